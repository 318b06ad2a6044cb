"""From a caller's options to a method that is ready to run."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from coseg.alignment.method import AlignMethod
from coseg.core import choices
from coseg.core.choices import check_choice
from coseg.core.errors import UsageError
from coseg.core.method import Learned, Method
from coseg.core.progress import Progress
from coseg.networks.backbone import Backbone
from coseg.networks.hub import DINOV2, DINOV2_BASE
from coseg.networks.loading import load_backbone, load_sam
from coseg.objects.classes.method import ClassMethod
from coseg.objects.each import EachMethod
from coseg.objects.folders import FolderMethod
from coseg.objects.method import ObjectMethod
from coseg.objects.settings import QUALITIES
from coseg.outlines.colour import ColourOutliner
from coseg.outlines.fused import SamOutliner
from coseg.outlines.outliner import Outliner
from coseg.outlines.settings import SHAPE_QUALITIES, OutlineSettings
from coseg.papers.moore2008.method import EntropyMethod
from coseg.papers.rother2006.method import HistogramMethod
from coseg.papers.rother2006.settings import HistogramSettings
from coseg.reading.sources import PathLike

_HISTOGRAM_OPTIONS = ("features", "solver", "divergence", "background_penalty")


@dataclass(frozen=True)
class Recipe:
    method: str = "auto"
    """As a stored object names it: auto, each, folders, classes, histogram, align or entropy."""
    quality: choices.Quality = "balanced"
    model: PathLike | None = None
    device: str = "cpu"
    features: choices.Features | None = None
    solver: choices.Solver | None = None
    divergence: choices.Divergence | None = None
    background_penalty: float | None = None
    network: str | None = None
    """The identity of the published DINOv2 to use, where that must not follow the quality."""
    instances: choices.Instances = "best"
    """Which of a picture's instances are aligned."""

    def __post_init__(self) -> None:
        check_choice("quality", self.quality, choices.Quality)
        check_choice("instances", self.instances, choices.Instances)
        stray = [name for name, value in self._histogram_options.items() if value != "deep"]
        if stray and self.method != "histogram":
            raise UsageError(f"`{stray[0]}=` needs `method='histogram'`.")

    @property
    def options(self) -> dict[str, Any]:
        """Those that are saved with an object."""
        each = {"instances": self.instances} if self.instances == "each" else {}
        return {"quality": self.quality, **self._histogram_options, **each}

    def applying(self, learned: Learned) -> Recipe:
        """The recipe for an object that was learned before."""
        features = getattr(learned, "features", self.features)
        if self.features not in (None, features):
            raise UsageError(f"The object was learned with `features='{features}'`.")
        return replace(self, method=learned.method, features=features, network=learned.backbone)

    def build(self, progress: Progress, classes: tuple[str, ...] = ()) -> Method[Any]:
        """`classes` are those to learn, for the method that has classes."""
        match self.method:
            case "classes":
                return ClassMethod(self.object_method(progress), classes)
            case "histogram":
                return self.histogram_method(progress)
            case "entropy":
                return EntropyMethod()
            case "each":
                return EachMethod(self.object_method(progress))
            case "folders":
                return FolderMethod(self.object_method(progress))
            case "align":
                return AlignMethod(self.object_method(progress), each=self.instances == "each")
        return self.object_method(progress)

    def backbone(self, progress: Progress) -> Backbone:
        is_base = self.quality == "best" and self.method in ("auto", "each", "folders", "classes")
        if self.network is not None:
            is_base = self.network == DINOV2_BASE.identity
        release = DINOV2_BASE if is_base else DINOV2
        return load_backbone(self._folder, self.device, progress, release)

    def object_method(self, progress: Progress) -> ObjectMethod:
        backbone, constants = self.backbone(progress), QUALITIES[self.quality]
        shapes = SHAPE_QUALITIES.get(self.quality)
        if not (shapes and (sam := load_sam(self._folder, self.device, progress))):
            return ObjectMethod(backbone, colour_outliner(), constants)
        return ObjectMethod(backbone, SamOutliner(sam, shapes), constants)

    def histogram_method(self, progress: Progress) -> HistogramMethod:
        settings = HistogramSettings(**self._histogram_options)
        return HistogramMethod(
            settings, self.backbone(progress) if self.features == "deep" else None
        )

    @property
    def _folder(self) -> Path | None:
        return None if self.model is None else Path(self.model)

    @property
    def _histogram_options(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in _HISTOGRAM_OPTIONS}
        return {name: value for name, value in values.items() if value is not None}


def colour_outliner(**constants: Any) -> Outliner:
    return ColourOutliner(OutlineSettings(**constants))
