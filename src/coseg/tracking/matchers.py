"""Two ways to find in one crop what another showed: SAM's memory, or deep features and colour."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from coseg.core.arrays import Array, Rgb
from coseg.core.guidance import Guidance
from coseg.core.resize import resize, signed_distance
from coseg.networks.backbone import Backbone
from coseg.networks.sam import Sam
from coseg.networks.sam_memory import TOKEN, SamMemory, Tokens
from coseg.objects.model import peak_of
from coseg.outlines.outliner import Outliner
from coseg.outlines.shapes import SURE

_TEMPERATURE = 0.03  # Patches within this similarity of the nearest one share its vote.
_GUIDED_SHARE = 0.6

Match = tuple[Array, float, float]
"""Logits that cover the tokens, an estimate of their IoU, and the logit of presence."""


class Matcher(Protocol):
    def embed(self, image: Rgb, size: tuple[int, int]) -> Tokens:
        """The image, stretched to this height and width."""

    def remember(self, tokens: Tokens, share: Array) -> Array:
        """A memory, given the object's share of each pixel of that size."""

    def recall(self, tokens: Tokens, guided: Sequence[Array], recent: Sequence[Array]) -> Match: ...


@dataclass(frozen=True)
class SamMatcher:
    sam: Sam
    memory: SamMemory

    def embed(self, image: Rgb, size: tuple[int, int]) -> Tokens:
        return Tokens.of(self.sam.embed(image, size))

    def remember(self, tokens: Tokens, share: Array) -> Array:
        return self.memory.remember(tokens, share)

    def recall(self, tokens: Tokens, guided: Sequence[Array], recent: Sequence[Array]) -> Match:
        answer = self.memory.recall(tokens, guided, recent)
        best = 1 + int(answer.quality[1:].argmax())  # The first mask is for boxes and clicks.
        return answer.logits[best], float(answer.quality[best]), answer.object_score


@dataclass(frozen=True)
class PatchMatcher:
    """For a model folder without SAM. The nearest remembered patches vote, and colour outlines."""

    backbone: Backbone
    outliner: Outliner

    def embed(self, image: Rgb, size: tuple[int, int]) -> Tokens:
        rows, columns = size[0] // TOKEN, size[1] // TOKEN
        image = resize(image, size)
        pixels = image.reshape(rows, TOKEN, columns, TOKEN, 3).swapaxes(1, 2)
        features = self.backbone.describe(image, rows * columns).features
        return Tokens({"coarse": features, "pixels": pixels})

    def remember(self, tokens: Tokens, share: Array) -> Array:
        memory = np.dstack([tokens.levels["coarse"], resize(share, tokens.shape)])
        return memory.reshape(-1, memory.shape[2])

    def recall(self, tokens: Tokens, guided: Sequence[Array], recent: Sequence[Array]) -> Match:
        # The guided frames vote by themselves too, or the track would learn its own mistakes.
        sure, latest = (_votes(tokens, np.vstack(each)) for each in (guided, [*guided, *recent]))
        scores, (rows, columns) = _GUIDED_SHARE * sure + (1 - _GUIDED_SHARE) * latest, tokens.shape
        image = tokens.levels["pixels"].swapaxes(1, 2).reshape(TOKEN * rows, TOKEN * columns, 3)
        mask = self.outliner.prepare(image).cut(scores, Guidance())
        decisive = np.count_nonzero(scores > 1 / 2) / (np.count_nonzero(scores > -1 / 2) or 1)
        logits = resize(signed_distance(mask).clip(-SURE, SURE), (4 * rows, 4 * columns))
        return logits, float(decisive) ** 0.5, SURE * peak_of(scores)


def _votes(tokens: Tokens, memory: Array) -> Array:
    """From -1 to 1 for each token: the label of the remembered patches that are most like it."""
    similarity = tokens.levels["coarse"] @ memory[:, :-1].T
    similarity -= similarity.max(2, keepdims=True)
    weights = np.exp(np.maximum(similarity / _TEMPERATURE, -20))
    return 2 * (weights @ memory[:, -1]) / weights.sum(2) - 1
