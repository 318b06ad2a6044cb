"""The views of one picture. They depend on neither object nor guidance, and so are kept."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

from coseg.core.picture import Picture
from coseg.core.resize import Box, Window, box_of, shrink, whole, window_of
from coseg.networks.backbone import Backbone
from coseg.objects.settings import Settings
from coseg.objects.view import View
from coseg.outlines.outliner import Outliner, PreparedCut

_KEPT = 4


@dataclass
class Look:
    """A window of the picture, as the backbone and the outline step see it."""

    window: Window
    view: View
    outliner: Outliner

    @cached_property
    def prepared(self) -> PreparedCut:
        return self.outliner.prepare(self.view.picture.rgb)

    def of(self, picture: Picture) -> View:
        """The view under the guidance of this picture, which has the same pixels."""
        if self.window != whole(picture.shape):
            picture = picture.cropped(self.window)
        return self.view.showing(picture.with_pixels(self.view.picture.rgb))


class Looks:
    def __init__(
        self,
        picture: Picture,
        overview: View,
        backbone: Backbone,
        outliner: Outliner,
        settings: Settings,
    ) -> None:
        self.whole = Look(whole(picture.shape), overview, outliner)

        @lru_cache(_KEPT)
        def close(box: Box, patches: int) -> Look:
            crop = Picture(shrink(picture.rgb[window_of(box)], settings.cut_pixels))
            return Look(window_of(box), View(crop, backbone, patches, settings), outliner)

        self._close = close

    def close(self, window: Window, patches: int) -> Look:
        return self._close(box_of(window), patches)
