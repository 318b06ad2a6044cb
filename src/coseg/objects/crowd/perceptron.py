"""A small multi-layer perceptron with logistic outputs, trained by Adam."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from coseg.core.arrays import Array, sigmoid

_HIDDEN, _BATCH, _RATE, _DECAY = (64, 32), 512, 6e-3, 0.05


@dataclass(frozen=True)
class Perceptron:
    layers: tuple[Array, ...]
    """Each has its biases as the last row."""

    def logits(self, rows: Array) -> Array:
        return _forward(self.layers, rows)[-1]

    @classmethod
    def fit(
        cls, rows: Array, targets: Array, weights: Array, steps: int, noise: float
    ) -> Perceptron:
        """`targets` are from 0 to 1, and `weights` has one for each. The result is repeatable.

        `noise` is added to the rows, in units of each column's standard deviation.
        """
        rng, centre, spread = np.random.default_rng(0), rows.mean(0), rows.std(0) + 0.02
        rows = (rows - centre) / spread
        layers = tuple(
            np.vstack([rng.normal(0, (2 / a) ** 0.5, (a, b)), np.zeros(b)]).astype(np.float32)
            for a, b in pairwise((rows.shape[1], *_HIDDEN, targets.shape[1]))
        )
        moments = [np.zeros((2, *layer.shape), np.float32) for layer in layers]
        jitter = rng.standard_normal((2 * _BATCH, rows.shape[1]), np.float32)
        for step in range(1, steps + 1):
            batch = rng.integers(len(rows), size=_BATCH)
            *inputs, logits = _forward(
                layers, rows[batch] + noise * jitter[rng.integers(_BATCH) :][:_BATCH]
            )
            error = (sigmoid(logits) - targets[batch]) * weights[batch] / _BATCH
            rate = _RATE * min(step / 50, 1 - step / (steps + 1))
            for layer, given, (mean, square) in reversed([*zip(layers, inputs, moments)]):
                slope = np.vstack([given.T @ error, error.sum(0)])
                error = (error @ layer[:-1].T) * (given > 0)
                # The offset keeps idle units' moments from becoming denormal, which is slow.
                mean += 0.1 * (slope - mean) + 1e-20
                square += 0.01 * (slope * slope - square) + 1e-20
                layer -= rate * (
                    mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-8) + _DECAY * layer
                )
        first = layers[0][:-1] / spread[:, None]
        return cls((np.vstack([first, layers[0][-1] - centre @ first]), *layers[1:]))


def _forward(layers: tuple[Array, ...], rows: Array) -> list[Array]:
    values = [rows]
    for layer in layers:
        sums = values[-1] @ layer[:-1] + layer[-1]
        values.append(sums if layer is layers[-1] else np.maximum(sums, 0, out=sums))
    return values
