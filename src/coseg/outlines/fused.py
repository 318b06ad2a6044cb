"""SAM's logits, the object model's scores and the local colours, as the costs of one cut."""

from dataclasses import asdict, dataclass, field

import numpy as np

from coseg.core.arrays import Rgb, sigmoid
from coseg.core.guidance import Guidance
from coseg.core.metrics import jaccard
from coseg.core.resize import resize, resize_mask, shrink, signed_distance
from coseg.networks.sam import Sam
from coseg.outlines.colour import ColourCut, LocalColours, Rough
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
    """Also keeps SAM's embedding and answers."""

    def __init__(self, image: Rgb, outliner: SamOutliner) -> None:
        super().__init__(image, outliner.colours)
        self._shapes = shapes = outliner.shapes
        most = round(shapes.enlarge * (image.size / 3) ** 0.5)
        self._prompter = Prompter(outliner.sam, image, min(shapes.side, max(most, 256)))
        self._small = ColourCut(shrink(image, shapes.draft_pixels), outliner.colours)
        self._guided = Prompter(outliner.sam, image, shapes.guided_side)

    def outline(self, sighting: Sighting, guidance: Guidance) -> Cut:
        settings, size = self._shapes, self._lab.shape
        leads = len(guidance.frames) > 0 or (sighting.is_alone and guidance.clicks[:, 2].any())
        if leads:
            shapes = select(self._guided, sighting, guidance, settings)
        else:
            draft = self._small.cut(sighting.unstroked, Guidance())
            shapes = cover(self._prompter, sighting.unstroked, draft, settings)
        if not shapes.trust.any():
            return super().outline(sighting, guidance)
        rough = Rough(sighting.scores, guidance, size, self._settings)
        logits = enlarge(np.clip(shapes.logits, -16, 16), size)
        trust = resize(shapes.trust, size)
        shape = trust * np.clip(settings.weight * logits, -settings.cap, settings.cap)
        prior = shape + (settings.lead * np.clip(rough.prior, -2, 2) if leads else rough.prior)
        guess = logits > 0
        inside, outside = guess, ~guess
        if not leads:
            drafted = resize_mask(draft, size)
            inside = guess & (drafted if settings.mode & 2 else rough.mask)
            if settings.mode & 1: outside = outside & ~drafted
            if settings.mode & 4: prior = shape + np.clip(signed_distance(drafted) / rough.patch * 2, -4, 1.5)
            if settings.mode & 8: return Cut(guess, shapes.trust)
            if settings.mode & 16: return Cut(drafted, shapes.trust)
            if trust.min() < 1:
                inside = trust * inside + (1 - trust) * drafted
                outside = trust * outside + (1 - trust) * ~drafted
        colours = LocalColours(self._lab, guess | (rough.depth > -2), sighting.scores.shape, self._settings)
        odds = prior + (1 + trust * (settings.colour - 1)) * colours.evidence(inside, outside, settings.spill)
        mask = self._cut.solve(guidance.constrain(-odds))
        if not mask.any():
            return super().outline(sighting, guidance)
        soft = shrink(sigmoid(guidance.constrain(-odds).clip(-9, 9) * -1), _SOFT_CELLS)
        return Cut(mask, soft, shapes.quality, jaccard(mask, guess))
