"""Where the network looks in a frame, and what it makes of each object there."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from coseg.core.arrays import Array, Rgb, Shape
from coseg.core.boxes import area_of, around, common, holds, pixels_in, widened
from coseg.core.resize import Box, coverage, scale_window, scaled_shape, window_of
from coseg.core.segmentation import Instance
from coseg.networks.sam_layout import CELL
from coseg.networks.sam_memory import TOKEN, Tokens
from coseg.tracking.edges import Evidence
from coseg.tracking.matchers import Matcher
from coseg.tracking.settings import TrackSettings

_LEAST_MARGIN, _RIM = 16, 4
_LEAST_CELLS = 4  # Across a look, however narrow the object is.
_FURTHER = 0.3  # Of a cut-off object's length: how far the next look goes on.
_FEW = 8  # Beyond so many objects, a look grows with the root of their number...
_MOST_TOKENS = 64 * 64  # ...up to the size that SAM was trained at.
_SNAP = 8  # So that the look at a still object stays the same, pixel for pixel.

Wanted = tuple[int, Box]
"""An object's number, and where it may be."""


class Look:
    """A crop that goes through the encoder once, when it is first needed."""

    def __init__(self, matcher: Matcher, image: Rgb, box: Box, tokens: float) -> None:
        self.matcher, self._image, self.box = matcher, image, box
        self.shape: Shape = image[window_of(box)].shape[:2]
        count = tokens * (TOKEN / CELL) ** 2
        rows = int(np.clip(scaled_shape(self.shape, count)[0], _LEAST_CELLS, count // _LEAST_CELLS))
        self.size: Shape = (CELL * rows, CELL * round(count / rows))

    @cached_property
    def tokens(self) -> Tokens:
        crop = self._image[window_of(self.box)]
        return self.matcher.embed(crop, (self.size[0], self.size[1]))


class Sight:
    """The tokens of a look that lie round one object.

    Attention costs the square of their number, so several objects cost little more than one.
    """

    def __init__(self, look: Look, id_: int, box: Box) -> None:
        self.id, self.look = id_, look
        grid = tuple(side // TOKEN for side in look.size)
        within = window_of(tuple(np.subtract(box, look.box[:2] * 2)))
        self._cells = rows, columns = scale_window(within, look.shape, grid)
        corners = np.array([columns.start, rows.start, columns.stop, rows.stop])
        self._extent = corners * np.tile(np.divide(look.shape, grid)[::-1], 2) + look.box[:2] * 2

    def beyond(self, box: Box, shape: Shape) -> Box | None:
        """If a box runs into this sight's edges, other than the frame's own: a box that goes on."""
        outwards = np.array([-1, -1, 1, 1])
        touches = (widened(box, _RIM // 2, shape) - self._extent) * outwards >= 1 / 2
        step = round(_FURTHER * max(box[2] - box[0], box[3] - box[1]))
        return (
            widened(tuple((box + step * outwards * touches).tolist()), 0, shape)
            if touches.any()
            else None
        )

    def remember(self, instance: Instance) -> Array:
        share = coverage(pixels_in(instance, self.look.box), self.look.size)
        pixels = tuple(slice(TOKEN * span.start, TOKEN * span.stop) for span in self._cells)
        return self.look.matcher.remember(self._tokens, np.ascontiguousarray(share[pixels]))

    def recall(self, guided: Sequence[Array], recent: Sequence[Array]) -> Evidence:
        match = self.look.matcher.recall(self._tokens, guided, recent)
        return Evidence(self.id, self._extent, *match)

    @property
    def _tokens(self) -> Tokens:
        return self.look.tokens.part(self._cells)


@dataclass(frozen=True)
class Camera:
    """Frames the objects in as few looks as show them well."""

    matcher: Matcher
    settings: TrackSettings

    def aim(self, image: Rgb, wanted: Iterable[Wanted], taken: Sequence[Sight] = ()) -> list[Sight]:
        """A sight for each entry, in a look that is `taken` if that has room. No network runs."""
        sights, framed = [], []
        for id_, box in wanted:
            rim, wide = widened(box, _RIM, image.shape), self._framed(box, image.shape)
            own = (each.look for each in taken if each.id == id_)
            if look := next((each for each in own if holds(each.box, rim)), None):
                sights.append(Sight(look, id_, common(wide, look.box)))
            else:
                framed.append((id_, wide))
        for group in self._groups(framed):
            gain = min(len(group), self.settings.crowd_gain * max(len(group) / _FEW, 1) ** 0.5)
            tokens = min(gain * self.settings.tokens, _MOST_TOKENS)
            look = Look(self.matcher, image, around(box for _, box in group), tokens)
            sights += [Sight(look, id_, box) for id_, box in group]
        return sights

    def remember(
        self, image: Rgb, instances: Sequence[Instance], sights: Sequence[Sight] = ()
    ) -> dict[int, Array]:
        """A memory of each instance, from a sight that holds it or else from a new one."""
        chosen = {
            sight.id: sight
            for each in instances
            for sight in sights
            if sight.id == each.id and not sight.beyond(each.box, each.shape)
        }
        others = [(each.id, each.box) for each in instances if each.id not in chosen]
        chosen |= {sight.id: sight for sight in self.aim(image, others, sights)}
        return {each.id: chosen[each.id].remember(each) for each in instances}

    def _framed(self, box: Box, shape: Shape) -> Box:
        margin = max(_LEAST_MARGIN, round(self.settings.margin * area_of(box) ** 0.5))
        left, top, right, bottom = box
        snapped = (
            left - left % _SNAP,
            top - top % _SNAP,
            right + -right % _SNAP,
            bottom + -bottom % _SNAP,
        )
        return widened(snapped, margin + -margin % 4, shape)

    def _groups(self, framed: Sequence[Wanted]) -> list[list[Wanted]]:
        """Merge the two that waste least by sharing a look, for as long as that is little."""
        groups = [[each] for each in framed]
        boxes = np.array([box for _, box in framed], float).reshape(-1, 2, 2)
        # Enlarged more than twice, a look shows nothing new, so a small one might as well be wider.
        own = np.maximum(np.diff(boxes, axis=1).prod((1, 2)), self.settings.tokens * TOKEN**2 / 4)
        while len(groups) > 1:
            low = np.minimum(boxes[:, None, 0], boxes[:, 0])
            high = np.maximum(boxes[:, None, 1], boxes[:, 1])
            waste = (high - low).prod(2) / np.add.outer(own, own)
            np.fill_diagonal(waste, np.inf)
            first, second = pair = divmod(int(waste.argmin()), len(groups))
            if waste[pair] > self.settings.shared_look:
                break
            groups[first] += groups.pop(second)
            boxes[first], own[first] = (low[pair], high[pair]), own[first] + own[second]
            boxes, own = np.delete(boxes, second, 0), np.delete(own, second)
        return groups
