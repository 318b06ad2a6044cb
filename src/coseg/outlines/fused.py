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
from coseg.outlines.outliner import Cut, Sighting, enlarge
from coseg.outlines.prompter import Prompter
from coseg.outlines.select import select
from coseg.outlines.settings import OutlineSettings, ShapeSettings

_SOFT_CELLS = 64 * 64


@dataclass(frozen=True)
class SamOutliner:
    sam: Sam
    shapes: ShapeSettings = field(default_factory=ShapeSettings)
    colours: OutlineSettings = field(default_factory=OutlineSettings)

    @property
    def settings(self) -> dict[str, object]:
        return {**asdict(self.colours), "network": self.sam.variant, "shapes": asdict(self.shapes)}

    def prepare(self, image: Rgb) -> "FusedCut":
        return FusedCut(image, self)


class FusedCut(ColourCut):
    """Also keeps SAM's embedding and answers, so that a stroke runs no encoder."""

    def __init__(self, image: Rgb, outliner: SamOutliner) -> None:
        super().__init__(image, outliner.colours)
        self._shapes = settings = outliner.shapes
        side = np.clip(
            settings.enlargement * (image.size / 3) ** 0.5, settings.least_side, settings.side
        )
        self._prompter = Prompter(outliner.sam, image, side)
        self._selector = Prompter(outliner.sam, image, settings.selecting_side)
        self._small = shrink(image, settings.draft_pixels)
        self._draft: tuple[bytes, Mask] | None = None
        self._colours: dict[Shape, LocalColours] = {}

    def outline(self, sighting: Sighting, guidance: Guidance) -> Cut:
        settings, size = self._shapes, self._lab.shape
        leads = sighting.is_selected_by(guidance)
        prompter = self._selector if leads else self._prompter
        if leads:
            shapes = select(prompter, sighting, guidance, settings)
            draft = shapes.logits > 0
        else:
            draft = self._drafted(sighting.unstroked, guidance)
            shapes = cover(prompter, sighting.unstroked, draft, settings)
        found = np.where(shapes.trust > 0.5, shapes.logits > 0, resize_mask(draft, prompter.grid))
        marks = marks_of(guidance, prompter.grid)
        correct(shapes, found, marks, prompter, sighting, settings)
        if not shapes.trust.any():
            return super().outline(sighting, guidance)

        # Mended scores would carry a click over to everything alike. It means only its segment.
        scores = sighting.unstroked if all(mark.click for mark in marks) else sighting.scores
        rough = Rough(scores, replace(guidance, strokes=None), size, self._settings)
        prior = settings.led * rough.prior.clip(-2, 2) if leads else rough.prior
        logits, trust = enlarge(shapes.logits, size), resize(shapes.trust, size)
        guess, drafted = logits > 0, resize_mask(draft, size)
        inside = guess if leads else guess & rough.mask
        if marks and not leads:
            drafted &= rough.mask
            drafted |= rough.mask & (enlarge(sighting.unstroked, size) <= 0)
        if shapes.settled.any():
            settled = resize(shapes.settled, size)
            prior += np.abs(settled) * (2 * settled - prior)
            inside = inside | (settled > 0.5)
        inside = trust * inside + (1 - trust) * drafted
        outside = trust * ~guess + (1 - trust) * ~drafted
        colour = self._local_colours(scores.shape).evidence(inside, outside, settings.spill)
        trust = trust * (
            1 if leads else min(shapes.quality / settings.q0, settings.q1) ** settings.qp
        )
        odds = prior + trust * (settings.weight * logits).clip(-settings.cap, settings.cap)
        odds += (1 - settings.colour_discount * trust.clip(0, 1)) * colour
        cost = guidance.constrain(-odds)
        mask = self._cut.solve(cost)
        if not mask.any():
            mask = cost < 0
        soft = shrink(sigmoid(-cost.clip(-9, 9)), _SOFT_CELLS)
        return Cut(mask, soft, shapes.quality, jaccard(mask, guess))

    def _drafted(self, scores: Array, guidance: Guidance) -> Mask:
        """A small colour outline. The scores alone spill into holes, and SAM would follow."""
        key = scores.tobytes()
        if self._draft is None or self._draft[0] != key:
            self._draft = key, ColourCut(self._small, self._settings).cut(scores, Guidance())
        return self._draft[1]

    def _local_colours(self, grid: Shape) -> LocalColours:
        if grid not in self._colours:
            everywhere = np.ones(self._lab.shape[:2], bool)
            self._colours[grid] = LocalColours(self._lab, everywhere, grid, self._settings)
        return self._colours[grid]
