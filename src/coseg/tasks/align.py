"""`coseg.congeal`: align a group, and cut its object out with the help of the alignment."""

from collections.abc import Iterable, Sequence

from coseg.core import choices
from coseg.core.arrays import Array, Rgb
from coseg.core.choices import check_choice
from coseg.core.errors import UsageError
from coseg.exports.options import ExportOptions
from coseg.reading.guidance import KeyPoints, attach_keypoints, guidance_of
from coseg.reading.sources import ImageLike, PathLike, collect, named_paths
from coseg.reports.crops import cropped
from coseg.tasks.learning import obtain_object
from coseg.tasks.model import Model, given_object
from coseg.tasks.recipe import Recipe
from coseg.tasks.result import Result
from coseg.tasks.run import Run

_STORED_AS = {"auto": "align", "entropy": "entropy"}


class Alignment(Result):
    """A result that also has poses."""

    @property
    def transforms(self) -> list[Array | None]:
        """3x3, from a crop's pixels to the image's. None for an image that did not align."""
        return [found.transform if found else None for found in self._found]

    @property
    def aligned(self) -> list[bool]:
        return [transform is not None for transform in self.transforms]

    def crop(self, index: int) -> Rgb | None:
        """The image in the common window, if it aligned."""
        if (found := self._found[index]) is None or found.transform is None:
            return None
        return cropped(self._sources[index].read_pixels().rgb, found)


def congeal(
    images: ImageLike | Iterable[ImageLike],
    *,
    output: PathLike | None = None,
    keypoints: KeyPoints | None = None,
    object: PathLike | Model | None = None,
    method: choices.AlignMethod | None = None,
    quality: choices.Quality = "balanced",
    model: PathLike | None = None,
    device: str = "cpu",
    export: str | Sequence[str] = (),
    export_options: ExportOptions | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> Alignment:
    """Bring the common object into one pose, and cut it out.

    keypoints: a CSV file, a mapping from an image's name or index to (x, y[, scale[, angle]]), or
        one such point per image.
    method: "auto", or "entropy" for Moore et al. 2008, which needs key points and no model.
    The other arguments are those of `cosegment`.
    """
    named = named_paths(object, keypoints)
    collection = collect(images, skip=named)
    attach_keypoints(collection.sources, keypoints)
    run = Run(
        "align",
        collection,
        output,
        other_inputs=named,
        export=export,
        export_options=export_options,
        overwrite=overwrite,
        progress=progress,
    )
    check_choice("method", method or "auto", choices.AlignMethod)
    given = given_object(object, _STORED_AS, method)
    recipe = Recipe(
        given.learned.method if given else _STORED_AS[method or "auto"], quality, model, device
    )
    recipe = recipe.applying(given.learned) if given else recipe
    if given is None and len(run.pictures) == 1:
        raise UsageError("One image has nothing to be aligned with. Add more, or pass `object=`.")
    lacking = [source.name for source in run.sources if guidance_of(source).pose is None]
    if recipe.method == "entropy" and lacking:
        raise UsageError(
            f"`method='entropy'` needs `keypoints=` for every image, and {lacking[0]} has none."
        )
    chosen = recipe.build(run.progress)
    with run.started() as map_:
        run.begin(obtain_object(run, chosen, map_, given), recipe, chosen.settings)
        run.cut_each(chosen, map_)
        run.finish(map_)
    return Alignment(run)
