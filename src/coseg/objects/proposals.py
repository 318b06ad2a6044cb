"""The objects that a group offers unaided, and which of them leads."""

from collections.abc import Sequence

import numpy as np

from coseg.core.arrays import Mask
from coseg.core.metrics import jaccard
from coseg.objects.discovery import Match
from coseg.objects.extent import completed, is_part, with_recurring
from coseg.objects.group import Group, Hypothesis
from coseg.objects.ridge import Labels
from coseg.objects.settings import MOST_OBJECTS, SAME_OBJECT


def propose(group: Group) -> list[Hypothesis]:
    """The best first. There are none if the pictures share nothing."""
    settings, matcher = group.settings, group.matcher
    if all((view.picture.rgb == view.picture.rgb[0, 0]).all() for view in group.views):
        return []  # The features of blank pictures differ only by position.
    if matcher is None:
        return _standing_out(group)
    found, chance = matcher.discover(), matcher.chance
    best = found[0][0]
    always, by_luck = settings.least_shared
    if best.alike < chance + (always + by_luck / len(group.views)) * (1 - chance):
        return []
    found = [pair for pair in found if pair[0].merit >= settings.runner_up * best.merit]
    rival = _very_object(group, found)
    # In a clip, still scenery recurs best of all, so recurring does not make it part of the object.
    is_clip = group.views[0].picture.is_frame
    leader = matcher.rematched(*found.pop(rival or (0 if is_clip else _whole(group, found))))
    labels = group.labels(*leader)
    seen = [np.concatenate(_masks(group, labels))]
    if not rival:
        labels = completed(labels, group.views, group.regions, matcher.vectors, settings)
    if not is_clip:
        labels = with_recurring(labels, group.views, group.regions, matcher.vectors, settings)
    kept = [group.fit(labels, best.merit, leader[0])]
    for prototype, similarity in found:
        if len(kept) == MOST_OBJECTS:
            break
        labels = group.labels(prototype, similarity)
        patches = np.concatenate(_masks(group, labels))
        if all(jaccard(patches, each) < SAME_OBJECT for each in seen):
            seen.append(patches)
            new = group.fit(labels, prototype.merit, prototype)
            if all(jaccard(new.patches, old.patches) < SAME_OBJECT for old in kept):
                kept.append(new)

    def is_piece(part: Hypothesis) -> bool:
        held = [(part.patches & each.patches).sum() for each in kept[1:] if each is not part]
        return max(held, default=0) > (1 - settings.may_lack) * part.patches.sum()

    # The cup is offered before the coffee in it.
    return [kept[0], *sorted(kept[1:], key=is_piece)]


def _standing_out(group: Group) -> list[Hypothesis]:
    """In a lone picture: the region that is most apart, draws attention and is not the surround."""
    (view,), (regions,) = group.views, group.regions
    rim = np.pad(np.zeros(np.subtract(view.shape, 2)), 1, constant_values=1).ravel()
    columns = np.arange(len(view)) % view.shape[1]
    attention, edge, left, right = (
        (regions.members @ (regions.per_word(each) * regions.sizes) / each.sum()).clip(0, 1)
        for each in (view.attention, rim, columns == 0, columns == columns.max())
    )
    # A line of text can draw more attention than the subject, so the outline counts for most.
    # What runs from one side to the other is sky or ground.
    apart = regions.isolation**group.settings.isolation_power
    merits = apart * (1 - edge) * np.sqrt(attention * (1 - np.minimum(left, right)))
    belief = regions.blend(merits / max(merits.max(), 1e-9), group.settings.softness)
    return [group.fit([Labels(belief, np.ones_like(belief))], 1.0)]


def _very_object(group: Group, found: Sequence[Match]) -> int:
    """One toy in every picture says more than some animal in each.

    A face is no such toy, being a part. Nor are dark windows, which share little but their colour.
    """
    best, settings = found[0][0], group.settings
    if len(group.views) < settings.few:  # Something keeps its colour by luck.
        return 0

    def is_another_thing(match: Match) -> bool:
        own, leading = (np.concatenate(_masks(group, group.labels(*m))) for m in (match, found[0]))
        return jaccard(own, leading) < SAME_OBJECT and not _is_part(group, match, found[0])

    rivals = (
        number
        for number, (each, _) in enumerate(found)
        if each.sameness >= 1 - settings.may_lack
        and 2 * (each.sameness - best.sameness) > 1
        and each.merit * each.alike > settings.very_object * best.merit * best.alike
        and is_another_thing(found[number])
    )
    return max(rivals, key=lambda n: found[n][0].merit * found[n][0].sameness, default=0)


def _whole(group: Group, found: Sequence[Match]) -> int:
    """The parts of one very object recur as exactly as all of it does. The largest leads."""
    best, most = found[0][0], 1 - group.settings.may_lack
    wholes = [
        (each.area, number)
        for number, (each, _) in enumerate(found)
        if each.sameness >= most and each.merit >= most * best.merit
    ]
    area, number = max(wholes, default=(0, 0))
    # In a mere pair, things may well adjoin by chance.
    if most * area <= best.area or len(group.views) == 2:
        return 0
    return number if _is_part(group, found[0], found[number]) else 0


def _is_part(group: Group, part: Match, whole: Match) -> bool:
    parts, wholes = (_masks(group, group.labels(*each)) for each in (part, whole))
    return is_part(parts, wholes, group.views, group.settings)


def _masks(group: Group, labels: Sequence[Labels]) -> list[Mask]:
    return [each.inside[regions.word_of] for each, regions in zip(labels, group.regions)]
