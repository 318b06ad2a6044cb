"""`--method histogram`: the energy of Rother et al. 2006 alone."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from coseg.core.arrays import Mask
from coseg.core.errors import UsageError
from coseg.core.guidance import Found, Map, Picture
from coseg.core.method import Finder, Learned, pixel_digest
from coseg.core.resize import resize, scaled_shape
from coseg.networks.dinov2 import Backbone
from coseg.outlines.lift import lift_mask
from coseg.papers.rother2006.appearance import Appearance
from coseg.papers.rother2006.group import Member, match_group
from coseg.papers.rother2006.settings import HistogramSettings
from coseg.papers.rother2006.single import agreement, match_common
from coseg.workspace.object_file import StoredObject


class HistogramMethod:
    def __init__(self, settings: HistogramSettings, backbone: Backbone | None) -> None:
        self._model = backbone.identity if backbone else None
        self._settings, self._backbone = settings, backbone
        # JSON has no infinity.
        constants = {
            **asdict(settings),
            "background_penalty": min(settings.background_penalty, 1e300),
        }
        self.settings = {"method": "histogram", "model": self._model, **constants}
        self.sample_size = settings.sample

    def members(
        self, pictures: Sequence[Picture], map_: Map = map
    ) -> tuple[Appearance, list[Member]]:
        """The pictures at the working size, with an appearance model learned on them."""
        working = [self._working(picture) for picture in pictures]
        images = [picture.rgb for picture in working]
        appearance, bins = Appearance.learn(self._settings.features, images, self._backbone, map_)
        return appearance, [Member(p.rgb, each, p.guidance) for p, each in zip(working, bins)]

    def learn(self, pictures: Sequence[Picture], map_: Map) -> Learned:
        appearance, members = self.members(pictures, map_)
        if (
            len(members) == 1
        ):  # Copies of one picture, or one guided picture: it is its own partner.
            members *= 2
        group = match_group(members, appearance.bin_count, self._settings, map_)
        header = {
            "method": "histogram",
            "features": appearance.features,
            "model": self._model,
            "things": int(group.is_found),
            "energy": asdict(group.parts),
            "trace": group.trace,
            "stopped": group.stopped,
        }
        arrays = {"common": group.common, "words": appearance.words}
        # The joint answer is better than what the common histogram alone would give back.
        for picture, mask in zip(pictures, group.masks):
            arrays[f"mask-{pixel_digest(picture)}"] = np.packbits(mask)
        return Learned(StoredObject(header, arrays))

    def finder(self, stored: StoredObject) -> Finder:
        if stored.header["model"] != self._model:
            raise UsageError(
                "The object was learned with another model. Pass the same --model as then."
            )
        common = stored.arrays["common"].astype(np.float64)
        appearance = Appearance(self._settings.features, stored.arrays["words"], self._backbone)
        probe = appearance.bins(np.zeros((8, 8, 3), np.uint8))
        if common.shape != (appearance.bin_count,) or not np.isfinite(
            common[probe].sum() + common.sum()
        ):
            raise ValueError("its histogram does not fit its features")

        def find_in(picture: Picture) -> Found:
            overview = picture.shrunk()
            working = self._working(overview)
            member = Member(working.rgb, appearance.bins(working.rgb), working.guidance)
            mask: Mask
            if (known := stored.arrays.get(f"mask-{pixel_digest(overview)}")) is not None:
                mask = np.unpackbits(known, count=member.bins.size).reshape(working.shape) > 0
            else:
                mask = match_common(member, common, self._settings).mask
            full = picture.guidance.enforce(lift_mask(mask, picture.rgb), True, False)
            return Found(full, agreement(member, mask, common))

        return find_in

    def _working(self, picture: Picture) -> Picture:
        shape = scaled_shape(picture.shape, self._settings.pixels)
        return Picture(resize(picture.rgb, shape), picture.guidance.resized(shape))
