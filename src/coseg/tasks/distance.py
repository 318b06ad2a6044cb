"""`coseg.distance` and `coseg.learn_background_penalty`: the 2006 energy on pairs of images."""

from collections.abc import Iterable, Sequence

from coseg.core import choices
from coseg.core.choices import check_choice
from coseg.core.errors import UsageError
from coseg.core.picture import Picture
from coseg.core.progress import Progress
from coseg.core.resize import resize_mask
from coseg.core.workers import parallel_map
from coseg.papers.rother2006.distance import energy_distance
from coseg.papers.rother2006.penalty import PENALTIES, sweep_penalty
from coseg.papers.rother2006.settings import HistogramSettings
from coseg.reading.guidance import attach_guidance
from coseg.reading.sources import ImageLike, PathLike, Source
from coseg.tasks.recipe import Recipe


def distance(
    a: ImageLike,
    b: ImageLike,
    *,
    part: choices.Part = "subject",
    features: choices.Features = "colour",
    solver: choices.Solver = "auto",
    divergence: choices.Divergence = "l1",
    background_penalty: float = 0.3,
    model: PathLike | None = None,
    device: str = "cpu",
) -> float:
    """How unlike two images are in what they share: the cosegmentation energy per pixel.

    It is symmetric, and 0 for identical images. It never exceeds twice the background penalty,
    the price of sharing nothing. With an infinite penalty it is the distance between the whole
    images' normalised histograms, from 0 to 2. `part="background"` gives that distance for what
    is left when the subjects are cut out.
    """
    check_choice("part", part, choices.Part)
    settings = HistogramSettings(features, solver, divergence, background_penalty)
    method = Recipe("histogram", model=model, device=device, features=features).histogram_method(
        Progress(False)
    )
    pictures = [Picture(Source.of(image, name).read().rgb) for image, name in ((a, "a"), (b, "b"))]
    with parallel_map() as map_:
        # The solvers are local, so only a fixed order makes the answer exactly symmetric.
        appearance, pair = method.members(
            sorted(pictures, key=lambda picture: picture.digest), map_
        )
        return energy_distance(pair[0], pair[1], appearance.bin_count, settings, part)


def learn_background_penalty(
    pairs: Iterable[tuple[Sequence[ImageLike], Sequence[ImageLike]]],
    *,
    penalties: Sequence[float] = PENALTIES,
    features: choices.Features = "colour",
    model: PathLike | None = None,
    device: str = "cpu",
) -> tuple[float, dict[float, float]]:
    """The penalty that segments labelled pairs best, and the mean J (0 to 1) of each one tried.

    Each pair is ([image, image], [mask, mask]).
    """
    settings = HistogramSettings(features)
    method = Recipe("histogram", model=model, device=device, features=features).histogram_method(
        Progress(False)
    )
    groups = []
    with parallel_map() as map_:
        for images, masks in pairs:
            sources = [Source.of(image, f"image-{index}") for index, image in enumerate(images)]
            attach_guidance(sources, list(masks))
            pictures = [source.read() for source in sources]
            appearance, members = method.members([Picture(each.rgb).overview for each in pictures])
            truths = [picture.guidance.example for picture in pictures]
            if len(sources) < 2 or any(truth is None for truth in truths):
                raise UsageError("Each pair needs two images and their two masks.")
            small = [resize_mask(t, m.bins.shape) for t, m in zip(truths, members) if t is not None]
            groups.append((members, appearance.bin_count, small))
        if not (groups and penalties):
            raise UsageError("Give at least one labelled pair, and one penalty to try.")
        scores = sweep_penalty(groups, settings, penalties, map_)
    return max(scores, key=scores.__getitem__), scores
