"""SAM's logits, the object model's scores and the local colours, as the costs of one cut."""

from dataclasses import asdict, dataclass, field, replace

import numpy as np

from coseg.core.arrays import Array, Mask, Rgb, Shape, sigmoid
from coseg.core.guidance import Guidance
from coseg.core.metrics import jaccard
from coseg.core.resize import resize, resize_mask, shrink
from coseg.networks.sam import Sam
from coseg.outlines.colour import ColourCut, LocalColours, Rough
from coseg.outlines.corrections import correct, marks_of
from coseg.outlines.cover import cover
from coseg.outlines.draft import Draft
from coseg.outlines.outliner import Cut, Sighting, enlarge
from coseg.outlines.prompter import Prompter
from coseg.outlines.select import select
from coseg.outlines.settings import OutlineSettings, ShapeSettings
from coseg.outlines.shapes import Shapes

_SOFT_CELLS = 64 * 64
_LEAST_SIDE = 256  # Below this, SAM's windows of attention hold little but padding.


@dataclass(frozen=True)
class SamOutliner:
    sam: Sam
    shapes: ShapeSettings = field(default_factory=ShapeSettings)
    colours: OutlineSettings = field(default_factory=OutlineSettings)

    @property
    def settings(self) -> dict[str, object]:
        return {**asdict(self.colours), "network": self.sam.variant, "shapes": asdict(self.shapes)}

    def prepare(self, image: Rgb) -> FusedCut:
        return FusedCut(image, self)


class FusedCut(ColourCut):
    """Also keeps SAM's embedding and answers, so that a stroke runs no encoder."""

    def __init__(self, image: Rgb, outliner: SamOutliner) -> None:
        super().__init__(image, outliner.colours)
        self._shapes = settings = outliner.shapes
        side = np.clip(settings.enlargement * (image.size / 3) ** 0.5, _LEAST_SIDE, settings.side)
        self._is_small = image.size < 3 * settings.small_pixels
        self._selector = Prompter(outliner.sam, image, settings.selecting_side)
        self._prompter = Prompter(outliner.sam, image, side) if self._is_small else self._selector
        self._small = shrink(image, settings.draft_pixels)
        self._draft: Draft | None = None
        self._colours: dict[Shape, LocalColours] = {}

    def outline(self, sighting: Sighting, guidance: Guidance) -> Cut:
        leads = sighting.is_selected_by(guidance)
        prompter = self._selector if leads or sighting.is_alone else self._prompter
        shapes, draft = self._first_shapes(prompter, sighting, guidance)
        marks = marks_of(guidance, prompter.grid)
        # Mended scores would carry a click over to everything alike. It means only its segment.
        scores = sighting.unstroked if all(mark.click for mark in marks) else sighting.scores
        if not shapes.segments:  # A stroke must not wait for the encoder.
            marks = [mark for mark in marks if mark.click]
        found = np.where(shapes.trust > 0.5, shapes.logits > 0, resize_mask(draft, prompter.grid))
        correct(shapes, found, marks, prompter, sighting, self._shapes)

        rough = Rough(scores, replace(guidance, strokes=None), self._lab.shape, self._settings)
        draft = resize_mask(draft, self._lab.shape)
        if scores is not sighting.unstroked:  # The draft follows where strokes turned the scores.
            before = enlarge(sighting.unstroked, draft.shape) > 0
            draft = np.where(before == rough.mask, draft, rough.mask)
        cost = guidance.constrain(-self._odds(shapes, rough, draft, scores.shape, leads))
        mask = self._cut.solve(cost)
        if not mask.any():  # The object is too small or thin to pay for its outline.
            mask = guidance.enforce(draft.copy())
        soft = shrink(sigmoid(-cost.clip(-9, 9)), _SOFT_CELLS)
        agreement = jaccard(resize_mask(mask, prompter.grid), shapes.logits > 0)
        boxed = tuple(each.logits for each in shapes.segments[: len(guidance.frames)])
        return Cut(mask, soft, shapes.quality, agreement if shapes.segments else 1.0, boxed)

    def _first_shapes(
        self, prompter: Prompter, sighting: Sighting, guidance: Guidance
    ) -> tuple[Shapes, Mask]:
        """SAM's opinion before any corrections, and the mask to fall back on where it has none."""
        settings, scores = self._shapes, sighting.unstroked
        if sighting.is_selected_by(guidance):
            shapes = select(prompter, sighting, guidance, settings)
            return shapes, shapes.logits > 0
        if self._draft is None or not np.array_equal(self._draft.scores, scores):
            self._draft = Draft.of(self._small, scores, self._settings)
        if self._is_small and not sighting.is_alone and self._draft.doubt < settings.least_doubt:
            return Shapes.empty(prompter.grid), self._draft.mask
        return cover(prompter, scores, self._draft.mask, settings), self._draft.mask

    def _odds(self, shapes: Shapes, rough: Rough, draft: Mask, grid: Shape, leads: bool) -> Array:
        """Each pixel's log odds for the object."""
        settings, size = self._shapes, draft.shape
        logits = enlarge(shapes.logits, size)
        trust, settled = resize(shapes.trust, size), resize(shapes.settled, size)
        prior = settings.led * rough.prior.clip(-2, 2) if leads else rough.prior
        prior = prior + np.abs(settled) * (settings.cap / 2 * settled - prior)
        shaped = logits > 0
        # What SAM adds far from the scores must not teach the colours that would then confirm it.
        agreed = shaped if leads else shaped & (rough.mask | (settled > 0.5))
        colour = self._local_colours(grid).evidence(
            trust * agreed + (1 - trust) * draft,
            trust * ~shaped + (1 - trust) * ~draft,
            0 if shapes.segments else self._settings.spill[-1],
        )
        sure = np.interp(shapes.quality or 0, settings.sure_quality, (0, 1))
        shape = trust * ((1 + sure) * logits).clip(-settings.cap, settings.cap)
        return prior + shape + (1 - settings.colour_discount * trust) ** (1 + sure) * colour

    def _local_colours(self, grid: Shape) -> LocalColours:
        if grid not in self._colours:
            everywhere = np.ones(self._lab.shape[:2], bool)
            self._colours[grid] = LocalColours(self._lab, everywhere, grid, self._settings)
        return self._colours[grid]
