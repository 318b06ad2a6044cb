"""From a part to its whole. A wheel or a face often recurs more exactly than a car or a person."""

from collections.abc import Sequence

import cv2
import numpy as np

from coseg.core.arrays import Array, Mask, unit
from coseg.objects.regions import Regions
from coseg.objects.ridge import Labels
from coseg.objects.settings import Settings
from coseg.objects.view import View


def completed(
    labels: Sequence[Labels],
    views: Sequence[View],
    regions: Sequence[Regions],
    vectors: Array,
    settings: Settings,
) -> list[Labels]:
    """The labels, with the words that adjoin the object and adjoin it in the other pictures too."""
    near = [_adjoining(*each, settings) for each in zip(labels, views, regions)]
    words = [table[: len(each.sizes)] for table, each in zip(vectors, regions)]
    holding, result = [number for number, each in enumerate(near) if each.any()], list(labels)
    for number in holding if len(holding) > 1 else ():
        matches = [(words[number] @ words[n][near[n]].T).max(1) for n in holding if n != number]
        support = np.quantile(matches, settings.may_lack, axis=0)
        old = labels[number]
        added = near[number] * ~old.inside * np.interp(support, settings.counterpart, (0, 1))
        result[number] = Labels(np.maximum(old.belief, added), np.maximum(old.weight, added))
    return result


def _adjoining(labels: Labels, view: View, regions: Regions, settings: Settings) -> Mask:
    """The object's words, and those that stand out and are connected to it."""
    inside, words = labels.inside, slice(len(regions.sizes))
    if not inside.any():
        return inside
    salient, patches = inside | (regions.objectness[words] > 0.5), inside[regions.word_of]
    pieces = cv2.connectedComponents(salient[regions.word_of].reshape(view.shape).view(np.uint8))[1]
    connected = salient & (regions.per_word(np.isin(pieces.ravel(), pieces.ravel()[patches])) > 0.5)
    # What runs out of the picture, such as a trail of smoke or a fence, is the object's setting.
    added = cv2.connectedComponents(
        (connected & ~inside)[regions.word_of].reshape(view.shape).view(np.uint8)
    )[1]
    at_the_edge = np.concatenate([added[0], added[-1], added[:, 0], added[:, -1]])
    connected &= regions.per_word(np.isin(added.ravel(), at_the_edge[at_the_edge > 0])) < 0.5
    border = connected[regions.word_of][view.around(patches) & ~patches]
    if border.sum() < (1 - settings.may_lack) * border.size:
        mean = unit((regions.sizes * inside) @ regions.deep[words])
        connected &= regions.deep[words] @ mean > settings.attached
    return inside | connected
