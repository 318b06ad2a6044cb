"""From a caller's options to a method that is ready to run."""

from pathlib import Path

from coseg.core import choices
from coseg.core.choices import check_choice
from coseg.core.errors import UsageError
from coseg.core.method import Method
from coseg.core.progress import Progress
from coseg.networks.dinov2 import Backbone
from coseg.networks.loading import load_backbone
from coseg.objects.method import DeepMethod
from coseg.objects.settings import QUALITIES
from coseg.papers.rother2006.method import HistogramMethod
from coseg.papers.rother2006.settings import HistogramSettings
from coseg.reading.sources import PathLike
from coseg.workspace.object_file import StoredObject


def backbone(model: PathLike | None, device: str, progress: Progress) -> Backbone:
    return load_backbone(None if model is None else Path(model), device, progress)


def deep_method(
    quality: choices.Quality, model: PathLike | None, device: str, progress: Progress
) -> DeepMethod:
    check_choice("quality", quality, choices.Quality)
    return DeepMethod(backbone(model, device, progress), QUALITIES[quality])


def segment_method(
    method: str,
    given: StoredObject | None,
    progress: Progress,
    *,
    features: choices.Features | None,
    quality: choices.Quality,
    model: PathLike | None,
    device: str,
    **histogram_options: object,
) -> Method:
    check_choice("method", method, choices.SegmentMethod)
    options = {name: value for name, value in histogram_options.items() if value is not None}
    if method == "auto":
        if stray := [*options, *(["features"] if features not in (None, "deep") else [])]:
            raise UsageError(f"--{stray[0].replace('_', '-')} needs --method histogram.")
        return deep_method(quality, model, device, progress)

    if given:
        learned_with = given.header.get("features")
        if features not in (None, learned_with):
            raise UsageError(f"The object was learned with --features {learned_with}.")
        features = learned_with
    settings = HistogramSettings(**options, **({"features": features} if features else {}))  # type: ignore[arg-type]
    return histogram_method(settings, model, device, progress)


def histogram_method(
    settings: HistogramSettings, model: PathLike | None, device: str, progress: Progress
) -> HistogramMethod:
    needs_model = settings.features == "deep"
    return HistogramMethod(settings, backbone(model, device, progress) if needs_model else None)
