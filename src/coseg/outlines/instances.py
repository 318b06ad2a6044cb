"""Dividing a mask into instances."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import cv2
import numpy as np

from coseg.core.arrays import Array, Mask
from coseg.core.boxes import redrawn
from coseg.core.metrics import jaccard
from coseg.core.resize import as_bytes, bounding_window, resize_mask, shrink, window_of
from coseg.core.segmentation import Instance, union_of

_SPECK = 0.02  # A piece below this share of the largest belongs to its nearest large neighbour.
_CROWD, _LEAST_AREA, _MOST_PIECES = 30, 25, 10_000
_GAP = 0.2  # Of the root of the smaller piece's area.
_MOST_JOINED, _JOINING_PIXELS = 8, 40_000


def split_instances(mask: Mask, given: Array | None = None) -> tuple[Instance, ...]:
    """All of the mask as instances: those `given` as a label image, then separate pieces."""
    if given is None:
        return tuple(_pieces(mask, first_id=1))
    numbered = instances_of(given * mask)
    return (*numbered, *_pieces(mask & (given == 0), first_id=int(given.max()) + 1))


def instances_of(ids: Array) -> tuple[Instance, ...]:
    """The instances of a label image, in one pass over its rows whatever their number."""
    rows, starts, stops = _runs(ids)
    values, owners = np.unique(ids[rows, starts], return_inverse=True)
    low, high = _corners(rows, starts, stops, owners)
    return tuple(
        Instance.of(value, ids[window_of((x0, y0, x1, y1))] == value, ids.shape, (x0, y0))
        for value, (x0, y0), (x1, y1) in zip(values.tolist(), low.tolist(), high.tolist())
    )


def conformed(
    instances: Sequence[Instance], mask: Mask, label: str, *, first_id: int = 1
) -> tuple[Instance, ...]:
    """The instances, trimmed and extended to fill a mask that was drawn without them.

    A piece that touches none of them is a new instance, of the nearest one's class or of `label`.
    """
    covered = union_of(instances, mask.shape)
    if np.array_equal(covered, mask):
        return tuple(instances)
    places = np.zeros(mask.shape, np.min_scalar_type(len(instances)))
    for place, each in enumerate(instances, 1):
        np.copyto(places[each.window], place, where=each.crop & mask[each.window])
    nearest = nearest_labels(places)
    count, labels = cv2.connectedComponents(mask.view(np.uint8))
    pieces, is_held = np.asarray(labels, np.int32), np.zeros(count, bool)
    is_held[pieces[places > 0]] = True
    attached = is_held[pieces]
    added = {each.id: each for each in instances_of(nearest * (attached & ~covered))}

    result = []
    for place, each in enumerate(instances, 1):
        masks, (x0, y0) = _side_by_side([each, *([added[place]] if place in added else [])])
        if (pixels := masks.any(0) & mask[y0:, x0:][: masks.shape[1], : masks.shape[2]]).any():
            result.append(redrawn(each, pixels, (x0, y0)))
    first_id = max([first_id, *(each.id + 1 for each in instances)])
    for new in _pieces(mask & ~attached, first_id):
        x, y = map(int, new.centre)
        result.append(
            replace(new, label=instances[nearest[y, x] - 1].label if nearest[y, x] else label)
        )
    return tuple(result)


def trimmed(instances: Sequence[Instance], mask: Mask) -> tuple[Instance, ...]:
    """What a mask holds of each instance."""
    parts = ((each, each.crop & mask[each.window]) for each in instances)
    return tuple(redrawn(each, pixels, each.box[:2]) for each, pixels in parts if pixels.any())


def rejoined(pieces: Sequence[Instance]) -> tuple[Instance, ...]:
    """Join the pieces that something thin, such as a collar or a railing, has cut apart.

    Their facing edges run side by side for much of their width. Two round copies, however close,
    come near each other only at a point.
    """
    pieces = list(pieces)
    for a, b in combinations(range(min(len(pieces), _MOST_JOINED)), 2):
        first, second = pieces[a], pieces[b]
        size = min(first.area, second.area) ** 0.5
        if (
            np.maximum(first.box[:2], second.box[:2]) - np.minimum(first.box[2:], second.box[2:])
        ).max() > _GAP * size:
            continue
        masks, corner = _side_by_side([first, second])
        small = [shrink(as_bytes(each), _JOINING_PIXELS) > 127 for each in masks]
        if _are_cut_apart(*small):
            pieces[a] = redrawn(first, masks[0] | masks[1], corner)
            del pieces[b]
            return rejoined([replace(each, id=n) for n, each in enumerate(pieces, 1)])
    return tuple(pieces)


def _are_cut_apart(first: Mask, second: Mask) -> bool:
    size = min(first.sum(), second.sum()) ** 0.5
    gaps = np.add(
        *(cv2.distanceTransform((~m).view(np.uint8), cv2.DIST_L2, 5) for m in (first, second))
    )
    between = (gaps < gaps.min() + max(2, size / 40)) & ~(first | second)
    if not between.any() or gaps.min() > _GAP * size:
        return False
    length = max(cv2.minAreaRect(np.argwhere(between).astype(np.int32))[1])
    # Across a cut, the two together are hardly narrower than the smaller one is by itself.
    smaller = np.argwhere(min(first, second, key=np.count_nonzero)).astype(np.int32)
    return length > 0.7 * min(cv2.minAreaRect(smaller)[1]) and not _are_alike(first, second)


def _are_alike(first: Mask, second: Mask) -> bool:
    """Boxes on a shelf have parallel edges too, but are the same shape."""
    a, b = (each[bounding_window(each)] for each in (first, second))
    return bool(
        np.allclose(a.shape, b.shape, rtol=0.2) and jaccard(a, resize_mask(b, a.shape)) > 0.85
    )


def _side_by_side(parts: Sequence[Instance]) -> tuple[Array, tuple[int, int]]:
    """The pixels of each within the box around all, and that box's corner."""
    corners = np.array([part.box for part in parts])
    x0, y0 = map(int, corners.min(0)[:2])
    x1, y1 = map(int, corners.max(0)[2:])
    masks = np.zeros((len(parts), y1 - y0, x1 - x0), bool)
    for mask, part in zip(masks, parts):
        mask[window_of(tuple(np.subtract(part.box, (x0, y0, x0, y0))))] = part.crop
    return masks, (x0, y0)


def as_given(instances: Sequence[Instance]) -> tuple[Instance, ...]:
    return tuple(replace(each, confidence=1.0, given=True) for each in instances)


def nearest_labels(labels: Array) -> Array:
    """A label image in which each background pixel has the label of the nearest other one."""
    if not labels.any():
        return labels
    sources = cv2.distanceTransformWithLabels(
        (labels == 0).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )[1]
    return labels[labels > 0][np.asarray(sources, np.int32) - 1]


def _runs(ids: Array) -> tuple[Array, Array, Array]:
    """The row, first column and end of each run of one value other than 0."""
    changes = np.ones(ids.shape, bool)
    np.not_equal(ids[:, 1:], ids[:, :-1], out=changes[:, 1:])
    firsts = np.flatnonzero(changes)
    rows, starts = np.divmod(firsts, ids.shape[1])
    stops = np.append(firsts[1:], ids.size) - rows * ids.shape[1]
    kept = ids[rows, starts] != 0
    return rows[kept], starts[kept], stops[kept]


def _corners(rows: Array, starts: Array, stops: Array, owners: Array) -> tuple[Array, Array]:
    """(x0, y0) and (x1, y1) of the box round each owner's runs."""
    high = np.zeros((owners.max(initial=-1) + 1, 2), int)
    np.maximum.at(high, owners, np.column_stack([stops, rows + 1]))
    low = high.copy()
    np.minimum.at(low, owners, np.column_stack([starts, rows]))
    return low, high


def _pieces(mask: Mask, first_id: int) -> Iterator[Instance]:
    """The connected pieces, the largest first."""
    rows, columns = bounding_window(mask)
    if not (crop := mask[rows, columns]).size:
        return
    # OpenCV's own statistics visit every pixel, and take five times as long as its labels.
    pieces = np.asarray(cv2.connectedComponents(crop.view(np.uint8))[1], np.int32)
    lines, starts, stops = _runs(crop)
    piece_of, lengths = pieces[lines, starts] - 1, stops - starts
    low, high = _corners(lines, starts, stops, piece_of)
    (left, top), (width, height), area = low.T, (high - low).T, np.bincount(piece_of, lengths)
    middles = ((starts + stops - 1) / 2, lines)
    centres = np.array([np.bincount(piece_of, lengths * each) / area for each in middles])
    # In a crowd, one large clump must not make specks of all the others.
    is_crowd = np.sum(area >= _LEAST_AREA) >= _CROWD
    least = _SPECK * (np.sort(area)[-_CROWD] if is_crowd else area.max())
    large = np.argsort(-area, kind="stable")[: min(np.sum(area >= least), _MOST_PIECES)]
    owner = np.arange(len(area))
    specks = np.setdiff1d(owner, large)
    for batch in np.array_split(specks, 1 + len(specks) * len(large) // 10**6):
        x, y = centres[:, batch, None]
        gaps = np.hypot(
            np.maximum(np.abs(x - left[large] - width[large] / 2) - width[large] / 2, 0),
            np.maximum(np.abs(y - top[large] - height[large] / 2) - height[large] / 2, 0),
        )
        owner[batch] = large[gaps.argmin(1)]
    for number, piece in enumerate(large, first_id):
        own = owner == piece
        x0, y0 = int(left[own].min()), int(top[own].min())
        window = window_of((x0, y0, (left + width)[own].max(), (top + height)[own].max()))
        pixels = crop if len(large) == 1 else np.append(False, own)[pieces[window]]
        yield Instance.of(number, pixels, mask.shape, (columns.start + x0, rows.start + y0))
