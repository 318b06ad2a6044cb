"""From a caller's options to a method that is ready to run."""

from pathlib import Path

from coseg import choices
from coseg.choices import check_choice
from coseg.discovery.settings import QUALITIES
from coseg.errors import UsageError
from coseg.files.model import load_backbone
from coseg.files.objects import StoredObject
from coseg.files.sources import PathLike
from coseg.matching.settings import HistogramSettings
from coseg.methods import Method
from coseg.methods.deep import DeepMethod
from coseg.methods.histogram import HistogramMethod
from coseg.progress import Progress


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
    folder = None if model is None else Path(model)
    if method == "auto":
        if stray := [*options, *(["features"] if features not in (None, "deep") else [])]:
            raise UsageError(f"--{stray[0].replace('_', '-')} needs --method histogram.")
        return DeepMethod(load_backbone(folder, device, progress), QUALITIES[quality])

    if given:
        learned_with = given.header.get("features")
        if features not in (None, learned_with):
            raise UsageError(f"The object was learned with --features {learned_with}.")
        features = learned_with
    settings = HistogramSettings(**options, **({"features": features} if features else {}))  # type: ignore[arg-type]
    backbone = load_backbone(folder, device, progress) if settings.features == "deep" else None
    return HistogramMethod(settings, backbone)
