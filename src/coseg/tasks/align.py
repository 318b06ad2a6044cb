"""`coseg.congeal`: align a group, and cut its object out with the help of the alignment."""

from collections.abc import Iterable, Sequence

from coseg.alignment.glimpse import Eye
from coseg.alignment.method import AlignMethod
from coseg.alignment.model import CommonPose
from coseg.core import choices
from coseg.core.arrays import Array, Rgb
from coseg.core.choices import check_choice
from coseg.core.errors import UsageError
from coseg.core.method import Learned
from coseg.core.poses import is_mirrored
from coseg.core.workers import parallel_map
from coseg.exports.options import ExportOptions
from coseg.reading.classes import NamedGuidance
from coseg.reading.guidance import Boxes, KeyPoints, PerImage, Points, attach_keypoints, guidance_of
from coseg.reading.sources import ImageLike, PathLike, collect, named_paths
from coseg.reports.crops import cropped
from coseg.tasks.carrying import CarriedPoint, MarkedPoints, carry_in_run, carry_over, read_marks
from coseg.tasks.learning import keeping_picks, obtain_object
from coseg.tasks.model import Model, given_object
from coseg.tasks.recipe import Recipe
from coseg.tasks.result import Result
from coseg.tasks.run import Run
from coseg.workspace import layout

_STORED_AS = {"auto": "align", "entropy": "entropy"}


class Alignment(Result):
    """A result that also has poses."""

    def __init__(self, run: Run, eye: Eye | None, carried: list[CarriedPoint]) -> None:
        super().__init__(run)
        self._eye = eye
        self.carried = carried
        """The points of `carry=`, on every aligned instance."""

    @property
    def transforms(self) -> list[Array | None]:
        """3x3, from a crop's pixels to the image's. None for an image that did not align."""
        return [found.transform if found else None for found in self._found]

    @property
    def aligned(self) -> list[bool]:
        return [transform is not None for transform in self.transforms]

    @property
    def mirrored(self) -> list[bool]:
        """Whether each crop is a mirror image. Its transform's determinant is then negative."""
        return [transform is not None and is_mirrored(transform) for transform in self.transforms]

    def crop(self, index: int, instance: int | None = None) -> Rgb | None:
        """The image, or its instance with this id, in the common window, if it aligned."""
        found = self._found[index]
        own = found.instances if found else ()
        owner = found if instance is None else next((i for i in own if i.id == instance), None)
        if owner is None or owner.transform is None:
            return None
        return cropped(self._sources[index].read_pixels().rgb, owner.transform)

    def carry(self, points: MarkedPoints) -> list[CarriedPoint]:
        """Find points that are marked in some pictures on every aligned instance, as `carry=`."""
        found = {source: each for source, each in zip(self._sources, self._found) if each}
        with parallel_map() as map_:
            return carry_over(read_marks(points, self._sources), found, self._eye, map_)


def congeal(
    images: ImageLike | Iterable[ImageLike],
    *,
    output: PathLike | None = None,
    keypoints: KeyPoints | None = None,
    instances: choices.Instances = "best",
    carry: MarkedPoints | None = None,
    examples: PerImage | None = None,
    strokes: PerImage | None = None,
    box: Boxes | None = None,
    point: Points | None = None,
    object: PathLike | Model | None = None,
    pick: int | None = None,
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

    keypoints: where each object is. A CSV file, a mapping from an image's name or index to
        (x, y[, scale[, angle]]), or one such point per image.
    instances: align the "best" instance of each picture, or "each" one that fits.
    carry: points to find on every aligned instance. A CSV file, or a mapping from an image's name
        or index to {name: (x, y)}.
    method: "auto", or "entropy" for Moore et al. 2008, which needs key points and no model.
    The other arguments are those of `cosegment`.
    """
    guidance, named = (
        NamedGuidance(examples, strokes, box, point),
        named_paths(object, keypoints, carry),
    )
    collection = collect(images, skip=[*guidance.skipped, *named])
    guidance.sort(collection.sources)
    attach_keypoints(collection.sources, keypoints)
    run = Run(
        "align",
        collection,
        output,
        other_inputs=[*guidance.files, *named],
        export=export,
        export_options=export_options,
        overwrite=overwrite,
        progress=progress,
    )
    run.suggest_label(guidance.attach_as_one("an alignment", run.progress.warn))
    run.note_guidance(guidance.files)
    marks = None if carry is None else read_marks(carry, run.pictures)
    if marks and run.workspace:
        run.workspace.ledger.check([layout.CARRIED])
    check_choice("method", method or "auto", choices.AlignMethod)
    given = given_object(object, _STORED_AS, method)
    name = given.learned.method if given else _STORED_AS[method or "auto"]
    recipe = Recipe(name, quality, model, device, instances=instances)
    recipe = recipe.applying(given.learned) if given else keeping_picks(recipe, run, pick)
    if given is None and len(run.pictures) == 1:
        raise UsageError("One image has nothing to be aligned with. Add more, or pass `object=`.")
    if name == "entropy":
        _check_for_entropy(run, is_plain=pick is None and instances == "best")
    chosen = recipe.build(run.progress)
    if isinstance(chosen, AlignMethod):
        chosen.is_picking = pick is not None
    with run.started() as map_:
        adopted = obtain_object(run, chosen, map_, given, pick)
        learned = adopted.learned
        if adopted.picked and adopted.key is None and _kind(learned) == "none":
            raise UsageError(
                f"The saved alignment is not of object {pick}. To align that one, run on all the "
                "pictures, without `object=`."
            )
        run.begin(adopted, recipe, chosen.settings)
        run.cut_each(chosen, map_)
        is_class = _kind(learned) in ("class", "turned")
        eye = chosen.eye if isinstance(chosen, AlignMethod) and is_class else None
        try:
            carried, failures = carry_in_run(run, marks, eye, map_), {}
        except UsageError as error:  # Only now is it known, and the alignment is worth having.
            carried, failures = [], {layout.CARRIED: str(error)}
        run.finish(map_, failures)
    return Alignment(run, eye, carried)


def _kind(learned: Learned) -> str | None:
    return learned.kind if isinstance(learned, CommonPose) else None


def _check_for_entropy(run: Run, *, is_plain: bool) -> None:
    if lacking := [source.name for source in run.sources if guidance_of(source).pose is None]:
        raise UsageError(
            f"`method='entropy'` needs `keypoints=` for every image, and {lacking[0]} has none."
        )
    if not is_plain or any(guidance_of(source).given for source in run.sources):
        raise UsageError(
            "`method='entropy'` follows the key points alone. It takes no other guidance, no "
            "`pick=` and no `instances=`."
        )
