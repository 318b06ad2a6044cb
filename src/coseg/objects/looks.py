"""The views of one picture. They depend on neither object nor guidance, and so are kept."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

from coseg.core.picture import Picture
from coseg.core.resize import Box, Window, box_of, scale_window, shrink, whole, window_of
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
        self.shape = picture.shape
        self.whole = Look(whole(picture.shape), overview, outliner)

        @lru_cache(_KEPT)
        def close(cells: Box, patches: int) -> Look:
            window = scale_window(window_of(cells), overview.shape, picture.shape)
            crop = Picture(shrink(picture.rgb[window], settings.cut_pixels))
            if patches:
                return Look(window, View(crop, backbone, patches, settings), outliner)
            return Look(window, overview.part(window_of(cells), crop), outliner)

        self._close = close

    def close(self, cells: Window, patches: int = 0) -> Look:
        """A look at these patches of the overview. With no `patches`, it keeps their features."""
        if not patches and cells == whole(self.whole.view.shape):
            return self.whole
        return self._close(box_of(cells), patches)
