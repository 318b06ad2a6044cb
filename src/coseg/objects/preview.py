"""An object's masks on a few pictures, to choose it by."""

from collections.abc import Sequence
from dataclasses import replace

from coseg.core.arrays import Mask, Rgb
from coseg.core.drawing import overlay, side_by_side
from coseg.core.picture import Picture
from coseg.core.resize import shrink
from coseg.networks.backbone import Backbone
from coseg.objects.find import find
from coseg.objects.looks import Looks
from coseg.objects.model import ObjectModel
from coseg.objects.settings import Settings
from coseg.objects.view import View
from coseg.outlines.colour import ColourOutliner
from coseg.outlines.finish import full_mask

_PICTURES, _PIXELS = 4, 35_000


def preview(
    model: ObjectModel, views: Sequence[View], backbone: Backbone, settings: Settings
) -> Rgb:
    drafts = (drafted(model, view, backbone, settings) for view in views[:_PICTURES])
    return side_by_side([overlay(*each) for each in drafts])


def drafted(
    model: ObjectModel, view: View, backbone: Backbone, settings: Settings
) -> tuple[Rgb, Mask]:
    """A thumbnail, cut as its picture would be, but without running a network again."""
    small, quick = Picture(shrink(view.picture.rgb, _PIXELS)), replace(settings, zoom_patches=0)
    looks = Looks(small, view.showing(small), backbone, ColourOutliner(), quick)
    return small.rgb, full_mask(small, find(model, small, looks, quick))
