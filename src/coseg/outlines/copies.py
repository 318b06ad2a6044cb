"""From each class's belief map to separate instances, by way of SAM's proposals."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import cv2
import numpy as np

from coseg.core.arrays import Array, Mask, Shape, sigmoid
from coseg.core.guidance import Guidance
from coseg.core.metrics import jaccard
from coseg.core.resize import Box, bounding_window, box_of, resize
from coseg.outlines.instances import split_instances
from coseg.outlines.outliner import PreparedCut
from coseg.outlines.prompter import Frame, Point, Prompter, Segment, depth_in, spread_points
from coseg.outlines.shapes import SURE, blend


@dataclass(frozen=True)
class CopySettings:
    """Beliefs run from 0 (something else) to 1 (like the examples). Areas are in patches."""

    least_peak: float = 0.35
    """A class whose belief stays below this is absent."""
    least_belief: float = 0.25
    points: int = 8
    """The most clicks on one piece. Each proposes three segments."""
    boxed_again: int = 3
    """So many of those are asked for again by their boxes, which gives cleaner outlines."""
    powers: tuple[float, float, float] = (2.0, 2.0, 1.0)
    """A proposal's merit is the product of these powers of SAM's estimate of its quality, the
    share of it that is of the class, and the share of the piece that it covers."""
    least_merit: float = 0.2
    good_merit: float = 0.4
    """Once a proposal has this merit, no more clicks are spent inside it."""
    tolerance: float = 0.05
    """Proposals within about this much merit of the best are averaged with it."""
    scrap: float = 0.25
    """What touches an instance and has less than this share of its area is not another one."""
    small: float = 8.0
    """An instance of this area has half the confidence, since few patches are little evidence."""
    least_confidence: float = 0.3
    most_rounds: int = 32
    """Each asks about one piece, and gives at most one instance."""
    cap: float = 4.0
    """On SAM's logits in the cut."""
    class_weight: float = 3.0
    """The log odds that the beliefs add to them."""
    edges: tuple[float, float] = (1.2, 10.0)
    """The floor and the gain of the price of outline."""


@dataclass(frozen=True)
class Copy:
    kind: int
    """The index of its class."""
    segment: Segment
    confidence: float
    box: Box | None = None
    """The user's box that it comes from, in full-size pixels."""


def memberships(beliefs: Array, settings: CopySettings) -> Array:
    """(classes, rows, columns): how surely each cell is of that class and of no other.

    The threshold is half of the class's peak, so that a faint object is taken whole.
    """
    peaks = np.clip(beliefs.max((1, 2), keepdims=True), 1e-6, 1)
    ranked = np.sort(np.concatenate([beliefs, np.full_like(beliefs[:1], -1)]), axis=0)
    rivals = np.where(beliefs == ranked[-1], ranked[-2], ranked[-1])
    above = np.minimum(beliefs - np.maximum(peaks / 2, settings.least_belief), beliefs - rivals)
    return sigmoid(12 * above) * (peaks >= settings.least_peak)


def find_copies(
    prompter: Prompter, beliefs: Array, taken: Mask, patch: float, settings: CopySettings
) -> list[Copy]:
    """Take the best proposal for the strongest piece, then do the same with what is left of it.

    `beliefs` and `taken` are on the prompter's grid, where a patch has an area of `patch`.
    """
    own, free, spent = memberships(beliefs, settings), ~taken, taken.copy()
    found: list[tuple[int, Segment]] = []
    for _ in range(settings.most_rounds):
        pieces = _pieces((own > 0.5) & ~spent, patch)
        best = max(pieces, key=lambda pair: beliefs[pair[0]][pair[1]].sum(), default=None)
        if best is None:
            break
        kind, piece = best
        earlier = [each.mask for other, each in found if other == kind]
        # A segment may be larger than its piece, so only the smallest scraps are not asked about.
        is_leftover = _is_scrap(piece, earlier, settings.scrap / 2)
        wanted = own[kind] * free
        segment = None if is_leftover else _best_for(prompter, piece, wanted, patch, settings)
        if segment is None or not (segment.mask & piece).any():
            spent |= piece
            continue
        segment = Segment(np.where(free, segment.logits, -SURE), segment.quality)
        free, spent = free & ~segment.mask, spent | segment.mask
        if not _is_scrap(segment.mask, earlier, settings.scrap):
            found.append((kind, segment))
    rated = (_rated(*each, beliefs, own, patch, settings) for each in _joined(prompter, found))
    return [each for each in rated if each.confidence >= settings.least_confidence]


def colour_copies(
    prepared: PreparedCut, beliefs: Array, patches: Shape, settings: CopySettings
) -> list[Copy]:
    """Without SAM, each piece of a class's colour outline is an instance."""
    own, copies = memberships(beliefs, settings), []
    patch = beliefs[0].size / (patches[0] * patches[1])
    for kind in np.flatnonzero((own > 0.5).any((1, 2))).tolist():
        mask = prepared.cut(resize(2 * own[kind] - 1, patches), Guidance())
        for piece in split_instances(mask)[: settings.most_rounds]:
            segment = Segment(np.where(piece.mask, SURE, -SURE).astype(np.float32), 1.0)
            copies.append(_rated(kind, segment, beliefs, own, patch, settings))
    return [each for each in copies if each.confidence >= settings.least_confidence]


def _pieces(regions: Mask, patch: float) -> Iterator[tuple[int, Mask]]:
    """The connected pieces of each class's region, without the rims that segments leave."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (int(patch**0.5) | 1,) * 2)
    for kind in np.flatnonzero(regions.any((1, 2))):
        solid = cv2.morphologyEx(regions[kind].view(np.uint8), cv2.MORPH_OPEN, disc)
        _, labels, stats, _ = cv2.connectedComponentsWithStats(solid)
        for number in np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] > patch) + 1:
            yield int(kind), labels == number


def _best_for(
    prompter: Prompter, piece: Mask, own: Array, patch: float, settings: CopySettings
) -> Segment | None:
    total = own[piece].sum()

    def merit(segment: Segment) -> float:
        if not (inside := own[segment.mask]).size:
            return 0.0
        covered = own[segment.mask & piece].sum() / total
        return float(np.power([segment.quality, inside.mean(), covered], settings.powers).prod())

    count = int(min(settings.points, 1 + piece.sum() / patch / 3))
    points = spread_points(np.minimum(depth_in(piece), 2 * patch**0.5) * own, count)
    pool, boxed = _ask(prompter, [], _frame(piece)), list[Mask]()
    for number, point in enumerate(points):
        best = max(pool, key=merit)
        if number < 2 or merit(best) < settings.good_merit or not best.obeys(point):
            pool += _ask(prompter, [point])[1:]
    for each in sorted(pool, key=merit, reverse=True)[: settings.boxed_again]:
        if each.mask.any() and all(jaccard(each.mask, mask) < 0.85 for mask in boxed):
            pool += _ask(prompter, [], _frame(each.mask))
            boxed.append(each.mask)
    best = max(pool, key=merit)
    if merit(best) < settings.least_merit:
        return None
    alike = [each for each in pool if jaccard(each.mask, best.mask) > 0.7]
    return blend(alike, [*map(merit, alike)], settings.tolerance)


def _joined(prompter: Prompter, found: list[tuple[int, Segment]]) -> list[tuple[int, Segment]]:
    """Two segments are parts of one object if SAM is surer of the two together than of one."""
    for (a, (kind, first)), (b, (other, second)) in combinations(enumerate(found), 2):
        smaller = min(first.mask.sum(), second.mask.sum())
        if kind != other or _gap(first.mask, second.mask) > smaller**0.5 / 2:
            continue
        both = first.mask | second.mask
        for whole in _ask(prompter, [], _frame(both)):
            holds_both = all(whole.mask[each.mask].mean() > 0.8 for each in (first, second))
            is_surer = whole.quality > min(first.quality, second.quality)
            if holds_both and is_surer and jaccard(whole.mask, both) > 0.6:
                logits = np.max([whole.logits, first.logits, second.logits], axis=0)
                found = [*found[:b], *found[b + 1 :]]
                found[a] = kind, Segment(logits, whole.quality)
                return _joined(prompter, found)
    return found


def _is_scrap(mask: Mask, earlier: list[Mask], share: float) -> bool:
    return any(mask.sum() < share * each.sum() and _gap(mask, each) < 3 for each in earlier)


def _gap(first: Mask, second: Mask) -> float:
    distances = cv2.distanceTransform((~first).view(np.uint8), cv2.DIST_L2, 3)
    return float(distances[second].min(initial=1e6))


def _ask(prompter: Prompter, points: list[Point], frame: Frame | None = None) -> list[Segment]:
    """SAM's answers without their speckles, which would stretch their boxes."""
    return [
        Segment(cv2.GaussianBlur(each.logits.clip(-SURE, SURE), (0, 0), 1.5), max(each.quality, 0))
        for each in prompter.ask(points, frame)
    ]


def _frame(mask: Mask) -> Frame:
    return box_of(bounding_window(mask))


def _rated(
    kind: int, segment: Segment, beliefs: Array, own: Array, patch: float, settings: CopySettings
) -> Copy:
    inside = segment.mask
    size = inside.sum() / (inside.sum() + settings.small * patch)
    product = beliefs[kind][inside].mean() * own[kind][inside].mean() * segment.quality * size
    # The root brings the product of four shares back to the scale of a probability.
    return Copy(kind, segment, float(np.clip(product, 0, 1) ** 0.5))
