"""The method "histogram": the energy of Rother et al. 2006 alone."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

import numpy as np

from coseg.core.arrays import Array
from coseg.core.choices import Features
from coseg.core.errors import UsageError
from coseg.core.method import NO_REST, Earlier, Learned, Rest
from coseg.core.picture import Picture
from coseg.core.resize import resize, scaled_shape
from coseg.core.segmentation import Segmentation
from coseg.core.workers import Map
from coseg.networks.backbone import Backbone
from coseg.outlines.finish import Outline, finish
from coseg.papers.rother2006.appearance import Appearance
from coseg.papers.rother2006.group import Member, match_group
from coseg.papers.rother2006.settings import HistogramSettings
from coseg.papers.rother2006.single import agreement, match_common


@dataclass(frozen=True, kw_only=True)
class CommonHistogram(Learned):
    method = "histogram"
    features: Features
    common: Array
    """The object's histogram."""
    words: Array
    masks: Mapping[str, Array]
    """The sample's masks as packed bits, by picture digest. They beat what `common` gives."""
    energy: Mapping[str, float]
    trace: tuple[float, ...]
    stopped: str


class HistogramMethod:
    def __init__(self, settings: HistogramSettings, backbone: Backbone | None) -> None:
        self._model = backbone.identity if backbone else None
        self._settings, self._backbone = settings, backbone
        # JSON has no infinity.
        constants = {
            **asdict(settings),
            "background_penalty": min(settings.background_penalty, 1e300),
        }
        self.settings = {
            "method": "histogram",
            "model": self._model,
            "network": backbone and backbone.variant,
            **constants,
        }
        self.sample_size = settings.sample

    def members(
        self, pictures: Sequence[Picture], map_: Map = map
    ) -> tuple[Appearance, list[Member]]:
        """The pictures at the working size, with an appearance model learned on them."""
        working = [self._working(picture) for picture in pictures]
        images = [picture.rgb for picture in working]
        appearance, bins = Appearance.learn(self._settings.features, images, self._backbone, map_)
        return appearance, [Member(p.rgb, each, p.guidance) for p, each in zip(working, bins)]

    def learn(
        self, pictures: Sequence[Picture], map_: Map, earlier: Earlier, rest: Rest = NO_REST
    ) -> CommonHistogram:
        appearance, members = self.members(pictures, map_)
        # A lone picture, which has guidance or was given twice, is its own partner.
        members *= 2 if len(members) == 1 else 1
        group = match_group(members, appearance.bin_count, self._settings, map_)
        return CommonHistogram(
            backbone=self._model,
            ids=(1,) * group.is_found,
            features=appearance.features,
            common=group.common,
            words=appearance.words,
            masks={p.digest: np.packbits(mask) for p, mask in zip(pictures, group.masks)},
            energy=asdict(group.parts),
            trace=group.trace,
            stopped=group.stopped,
        )

    def check(self, learned: CommonHistogram) -> None:
        learned.check_backbone(self._model)
        appearance = Appearance(learned.features, learned.words, self._backbone)
        try:
            appearance.bins(np.zeros((8, 8, 3), np.uint8))
            learned.common.reshape(appearance.bin_count)
        except (ValueError, IndexError) as error:
            raise UsageError(
                "The saved object is damaged: it does not fit its features."
            ) from error

    def predict(self, learned: CommonHistogram, picture: Picture) -> Segmentation:
        working = self._working(picture.overview)
        bins = Appearance(learned.features, learned.words, self._backbone).bins(working.rgb)
        member = Member(working.rgb, bins, working.guidance)
        if (known := learned.masks.get(picture.overview.digest)) is not None:
            mask = np.unpackbits(known, count=bins.size).reshape(working.shape) > 0
        else:
            mask = match_common(member, learned.common, self._settings).mask
        return finish(picture, Outline(agreement(member, mask, learned.common), mask))

    def _working(self, picture: Picture) -> Picture:
        shape = scaled_shape(picture.shape, self._settings.pixels)
        return Picture(resize(picture.rgb, shape), picture.guidance.resized(shape))
