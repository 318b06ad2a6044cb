"""From a part to its whole. A wheel or a face often recurs more exactly than a car or a person."""

from collections.abc import Sequence

import numpy as np

from coseg.core.arrays import Array, Mask, unit
from coseg.objects.regions import Regions
from coseg.objects.ridge import Labels
from coseg.objects.settings import Settings, ramp
from coseg.objects.view import View


def is_part(
    parts: Sequence[Mask], wholes: Sequence[Mask], views: Sequence[View], settings: Settings
) -> bool:
    """Whether it mostly lies in the other, or on the other while drawing less attention."""

    def is_attached(part: Mask, whole: Mask, view: View) -> bool:
        joined = whole & view.pieces_with(part, whole | part)
        is_inside = 2 * (part & whole).sum() > part.sum() and (joined & ~part).any()
        return bool(is_inside or view.attention @ part < view.attention @ (joined & ~part))

    attached = [is_attached(*each) for each in zip(parts, wholes, views) if each[0].any()]
    return sum(attached) >= settings.part_of * len(attached)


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
        added = near[number] * ~old.inside * ramp(support, settings.counterpart)
        result[number] = Labels(np.maximum(old.belief, added), np.maximum(old.weight, added))
    return result


def with_recurring(
    labels: Sequence[Labels],
    views: Sequence[View],
    regions: Sequence[Regions],
    vectors: Array,
    settings: Settings,
) -> list[Labels]:
    """The labels, with what joins the object and recurs far better than the backgrounds do.

    A mushroom's stem draws no attention, but it is there wherever the cap was photographed.
    """
    words = [table[: len(each.sizes)] for table, each in zip(vectors, regions)]
    holding = [number for number, each in enumerate(labels) if each.inside.any()]
    if len(holding) < 2 or all(each.inside.all() for each in labels):
        return list(labels)
    supports = [
        np.quantile(
            [(own @ words[n].T).max(1) for n in holding if n != number], settings.may_lack, axis=0
        )
        for number, own in enumerate(words)
    ]
    behind = [
        s[r.word_of][~each.inside[r.word_of]] for s, r, each in zip(supports, regions, labels)
    ]
    usual, result = np.quantile(np.concatenate(behind), 1 - settings.may_lack / 2), []
    for old, view, each, support in zip(labels, views, regions, supports):
        added = ramp(support - usual, settings.recurring)
        joined = view.pieces_with(
            old.inside[each.word_of], (old.inside | (added > 0))[each.word_of]
        )
        added *= each.per_word(joined) > 0.5
        result.append(Labels(np.maximum(old.belief, added), np.maximum(old.weight, added)))
    return result


def _adjoining(labels: Labels, view: View, regions: Regions, settings: Settings) -> Mask:
    """The object's words, and those that stand out and are connected to it."""
    inside, words = labels.inside, slice(len(regions.sizes))
    if not inside.any():
        return inside
    salient, patches = inside | (regions.objectness[words] > 0.5), inside[regions.word_of]
    joined = view.pieces_with(patches, salient[regions.word_of])
    connected = salient & (regions.per_word(joined) > 0.5)
    border = connected[regions.word_of][view.around(patches) & ~patches]
    if border.sum() < (1 - settings.may_lack) * border.size:
        mean = unit((regions.sizes * inside) @ regions.deep[words])
        connected &= regions.deep[words] @ mean > settings.attached
    return inside | connected
