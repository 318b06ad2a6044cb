"""The names of the files in an output folder."""

from pathlib import PurePosixPath

REPORT, PAGE, OBJECT = "report.json", "index.html", "object.npz"
TRANSFORMS, CARRIED, SUMMARY = "transforms.json", "carried.csv", "summary.png"
OVERLAY, CUTOUT_MOVIE = "overlay.mp4", "cutout.webm"
MASKS, FIGURES, EXPORTS = "masks/", "previews/figures/", "exports/"
OF_THE_WHOLE_RUN = (REPORT, PAGE, TRANSFORMS, SUMMARY, OVERLAY, CUTOUT_MOVIE)
"""They describe all masks together, so they are removed while any mask is out of date."""


def mask_name(image: str) -> str:
    return f"{MASKS}{_stem(image)}.png"


def instances_name(image: str) -> str:
    return f"instances/{_stem(image)}.png"


def preview_name(image: str) -> str:
    return f"previews/images/{_stem(image)}.jpg"


def crop_name(image: str) -> str:
    return f"aligned/{_stem(image)}.png"


def instance_crop_name(image: str, number: int) -> str:
    return f"aligned-instances/{_stem(image)}/{number}.png"


def figure_name(number: int) -> str:
    return f"{FIGURES}{number}.jpg"


def names_for(image: str) -> list[str]:
    """What every run writes for a picture."""
    return [mask_name(image), instances_name(image), preview_name(image)]


def _stem(image: str) -> str:
    return PurePosixPath(image).with_suffix("").as_posix()
