"""`coseg.congeal`: align a group, and cut its object out with the help of the alignment."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from coseg.alignment.method import AlignMethod
from coseg.core import choices
from coseg.core.arrays import Array, Rgb
from coseg.core.choices import check_choice
from coseg.core.errors import UsageError
from coseg.core.guidance import Map
from coseg.core.method import Method
from coseg.core.poses import from_pixels, look
from coseg.exports.options import ExportOptions
from coseg.papers.moore2008.method import EntropyMethod
from coseg.papers.moore2008.stacks import CAPTIONS, CROP_SIDE
from coseg.reading.guidance import attach_keypoints
from coseg.reading.images import encode
from coseg.reading.sources import ImageLike, PathLike, Source
from coseg.tasks.configure import deep_method
from coseg.tasks.job import Job
from coseg.tasks.objects import saved_object
from coseg.tasks.result import Outcome, Result
from coseg.workspace.ledger import OutputFolder
from coseg.workspace.object_file import StoredObject
from coseg.workspace.record import CROPS, TRANSFORMS
from coseg.workspace.report import encode_json

_STORED_AS = {"auto": "align", "entropy": "entropy"}


class Alignment(Result):
    """A result that also has poses."""

    @property
    def transforms(self) -> list[Array | None]:
        """3x3, from a crop's pixels to the image's. None for an image that did not align."""
        return [
            np.array(o.facts["transform"]) if o.facts.get("aligned") else None
            for o in self._outcomes
        ]

    @property
    def aligned(self) -> list[bool]:
        return [transform is not None for transform in self.transforms]

    def crop(self, index: int) -> Rgb | None:
        """The image in the common window, if it aligned."""
        outcome = self._outcomes[index]
        return _crop(outcome) if outcome.facts.get("aligned") else None


def congeal(
    images: ImageLike | Iterable[ImageLike],
    *,
    output: PathLike | None = None,
    keypoints: PathLike
    | Mapping[Any, Sequence[float]]
    | Sequence[Sequence[float] | None]
    | None = None,
    object: PathLike | StoredObject | None = None,
    method: choices.AlignMethod | None = None,
    quality: choices.Quality = "balanced",
    model: PathLike | None = None,
    device: str = "cpu",
    export: str | Sequence[str] = (),
    export_options: ExportOptions | None = None,
    progress: bool = False,
) -> Alignment:
    """Bring the common object into one pose, and cut it out.

    keypoints: a CSV file, a mapping from an image's name or index to (x, y[, scale[, angle]]), or
        one such point per image.
    method: "auto", or "entropy" for Moore et al. 2008, which needs key points and no model.
    The other arguments are those of `cosegment`.
    """
    job = Job(images, output, other_inputs=[object, keypoints], progress=progress)
    attach_keypoints(job.items, keypoints)
    given = saved_object(object, _STORED_AS, method)
    method = method or ("entropy" if given and given.header["method"] == "entropy" else "auto")
    check_choice("method", method, choices.AlignMethod)
    check_choice("quality", quality, choices.Quality)
    if given is None and len(job.items) == 1:
        raise UsageError("One image has nothing to be aligned with. Add more, or pass --object.")
    crops = [_crop_name(item.source) for item in job.items]
    job.plan_exports(export, export_options, own_files=[TRANSFORMS, *crops])

    chosen: Method
    if method == "entropy":
        if lacking := [item.source.name for item in job.items if item.pose is None]:
            raise UsageError(
                f"--method entropy needs --keypoints for every image, and {lacking[0]} has none."
            )
        chosen = EntropyMethod()
    else:
        chosen = AlignMethod(deep_method(quality, model, device, job.progress))
    return Alignment(*job.run(chosen, given, captions=CAPTIONS, write_more=_write_poses))


def _write_poses(folder: OutputFolder, outcomes: Sequence[Outcome], map_: Map) -> None:
    placed = sorted((o for o in outcomes if o.facts.get("aligned")), key=lambda o: o.source.name)
    list(map_(lambda o: folder.write(_crop_name(o.source), encode(_crop(o), ".png")), placed))
    transforms = {outcome.source.name: outcome.facts["transform"] for outcome in placed}
    folder.write(TRANSFORMS, encode_json({"version": 1, "transforms": transforms}))


def _crop(outcome: Outcome) -> Rgb:
    pose = np.array(outcome.facts["transform"]) @ np.linalg.inv(from_pixels(CROP_SIDE))
    return look(outcome.source.read().rgb, pose, CROP_SIDE)


def _crop_name(source: Source) -> str:
    return f"{CROPS}{source.stem}.png"
