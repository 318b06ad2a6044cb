"""One linear score for each class. Classes share the regression, and so refute each other."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from coseg.core.arrays import Array, sigmoid
from coseg.objects.view import View

_RIDGE, _COLOUR = 0.3, 0.1
_ROUNDS = 2
_UNLABELLED = 0.05
"""The weight that unlabelled pictures have as background before anything is known of them."""


@dataclass(frozen=True)
class Taught:
    """What one picture's guidance says about its patches."""

    view: View
    shares: Array
    """(patches, classes): how much of each patch is known to be of each class."""
    is_open: Array
    """(patches, classes): whether it might be of that class all the same."""

    @property
    def silent(self) -> Array:
        """The classes that the guidance says nothing of. For them, the picture is unlabelled."""
        return np.asarray(self.is_open.any(0) & ~self.shares.any(0))


def beliefs_of(weights: Array, view: View) -> Array:
    """(patches, classes): about 1 on what is like a class's examples, and 0 elsewhere."""
    raw = _rows(view) @ weights
    return (raw + view.smooth(raw)) / 2


def fit_classes(taught: Iterable[Taught], unlabelled: Sequence[View]) -> Array:
    """Ridge regression on the shares, with a column of weights for each class.

    What the guidance leaves open starts as background, and is then filled in by the fit itself.
    """
    gram = sums = np.zeros(())
    unfinished = []
    for each in taught:
        rows = _rows(each.view)
        gram, sums = gram + rows.T @ rows, sums + rows.T @ each.shares
        unfinished += [each] * bool(each.is_open.any())
    anchors = sums / np.maximum(sums[-1], 1e-6)  # The mean features of each class's examples.
    others = sum((rows.T @ rows for rows in map(_rows, unlabelled)), np.zeros_like(gram))
    # However many they are, the unlabelled pictures count about as much as the guided ones.
    scale = min(2 * gram[-1, -1] / max(others[-1, -1], 1), 1)
    first = gram + _UNLABELLED * scale * others
    doubts = [(silent, _gram(each, silent)) for each in unfinished if (silent := each.silent).any()]
    weights = _solve(first, sums, anchors)
    for kind in np.flatnonzero(np.any([silent for silent, _ in doubts], axis=0) & (sums[-1] > 0)):
        own = first - (1 - _UNLABELLED) * sum(part for silent, part in doubts if silent[kind])
        weights[:, [kind]] = _solve(own, sums[:, [kind]], anchors[:, [kind]])
    for _ in range(_ROUNDS if unfinished or unlabelled else 0):
        filled = sums.copy()
        for each in unfinished:
            filled += _rows(each.view).T @ (_guess(weights, each.view) * each.is_open)
        for view in unlabelled:
            filled += scale * _rows(view).T @ _guess(weights, view)
        weights = _solve(gram + scale * others, filled, anchors)
    return weights


def _gram(taught: Taught, kinds: Array) -> Array:
    """Of the patches that might be of any of these classes."""
    rows = _rows(taught.view)[taught.is_open[:, kinds].all(1)]
    return rows.T @ rows


def _guess(weights: Array, view: View) -> Array:
    """The threshold follows the peak, since copies in other pictures score lower."""
    beliefs = beliefs_of(weights, view)
    threshold = np.clip(0.55 * beliefs.max(0), 0.35, 0.5)
    return sigmoid(16 * (beliefs - threshold)) * (beliefs == beliefs.max(1, keepdims=True))


def _rows(view: View) -> Array:
    return np.column_stack([view.vectors(_COLOUR), np.ones(len(view), np.float32)])


def _solve(gram: Array, sums: Array, anchors: Array) -> Array:
    """Scaled so that each class's examples score 1 on average, be it rare or common."""
    ridge = np.append(np.full(len(gram) - 1, _RIDGE * gram[-1, -1] / len(gram)), 1e-6)
    weights = np.linalg.solve(gram + np.diag(ridge), sums)
    return (weights / np.maximum((weights * anchors).sum(0), 1e-3)).astype(np.float32)
