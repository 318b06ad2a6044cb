"""Options that several commands share, so that one idea has one name everywhere."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, get_args

from typer import Argument, Option

from coseg.core import choices
from coseg.exports.options import FORMATS, CutoutFormat, ExportOptions


def one_of(values: Any) -> str:
    """A `Literal` type's values, as help shows them."""
    return "|".join(get_args(values))


def given(arguments: dict[str, Any], *but: str) -> dict[str, Any]:
    """Options are the library's keywords. Those left out keep the library's defaults."""
    return {
        name: choices.Repeated(value) if name in ("examples", "strokes") else value
        for name, value in arguments.items()
        if value is not None and name not in but
    }


def _in(panel: str, text: str, metavar: str) -> Any:
    return Option(help=text, rich_help_panel=panel, metavar=metavar)


Inputs = Annotated[
    list[Path], Argument(metavar="INPUT...", help="Image files, or folders to search.")
]
Clip = Annotated[Path, Argument(metavar="VIDEO|FOLDER", help="A video, or a folder of frames.")]
Output = Annotated[Path, Option("--output", "-o", metavar="OUT", help="The folder to write to.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace another run that is in OUT.")]
Json = Annotated[bool, Option("--json", help="Print everything as JSON.")]

Examples = Annotated[
    list[str] | None,
    _in(
        "Guidance",
        "Finished masks named like their images, a COCO file, or a YOLO, labelme or VOC folder. "
        "Repeatable.",
        "[CLASS=]DIR",
    ),
]
Strokes = Annotated[
    list[str] | None,
    _in(
        "Guidance",
        "Green (object) and red strokes, named like their images. Repeatable.",
        "[CLASS=]DIR",
    ),
]
Boxes = Annotated[
    list[str] | None,
    _in("Guidance", "A box around one object. Repeatable.", "[CLASS=]NAME:X0,Y0,X1,Y1"),
]
Points = Annotated[
    list[str] | None,
    _in("Guidance", "A click on the object, or off it. Repeatable.", "[CLASS=]NAME:X,Y[,off]"),
]
Object = Annotated[Path | None, _in("Guidance", "Apply an object.npz from an earlier run.", "FILE")]
Pick = Annotated[int | None, _in("Guidance", "Take a runner-up, by its number in the report.", "N")]

Quality = Annotated[
    choices.Quality,
    _in("Model", "Speed against accuracy. Default: balanced.", one_of(choices.Quality)),
]
Model = Annotated[Path | None, _in("Model", "A DINOv2 folder, in place of the download.", "FOLDER")]
Device = Annotated[
    str, _in("Model", "An ONNX Runtime provider, such as cuda. Default: cpu.", "NAME")
]

Scheduler = Annotated[str | None, _in("Model", "Run on this Dask cluster.", "ADDRESS")]

_HISTOGRAM = "Histogram energy"
Features = Annotated[
    choices.Features | None,
    _in(_HISTOGRAM, "What is counted. Default: colour.", one_of(choices.Features)),
]
Solver = Annotated[
    choices.Solver | None,
    _in(_HISTOGRAM, "trgc and ssp are the paper's. Default: auto.", one_of(choices.Solver)),
]
Divergence = Annotated[
    choices.Divergence | None,
    _in(_HISTOGRAM, "js is Jensen-Shannon. Default: l1.", one_of(choices.Divergence)),
]
Penalty = Annotated[
    float | None, _in(_HISTOGRAM, "Higher gives more foreground. Default: 0.3.", "X")
]

FORMAT_LIST = ", ".join(FORMATS)
Export = Annotated[list[str] | None, _in("Exports", f"One of {FORMAT_LIST}. Repeatable.", "NAME")]

# What each takes, unless it is a switch, and its help.
_EXPORT_HELP = {
    "grow": ("N", "Move the outline out by so many pixels, or in if negative."),
    "invert": (None, "Export the background in place of the object."),
    "label": ("NAME", "The class name. Default: object."),
    "template": ("TEXT", "File names for mask, from {folder}, {stem} and {name}."),
    "stored_grid": (None, "For mask: do not apply the EXIF orientation."),
    "polygons": (None, "For coco: polygons in place of run lengths."),
    "crop": (None, "Crop cut-outs to the object."),
    "margin": ("N|N%", "Crop, leaving so many pixels around the object, or a share such as 5%."),
    "square": (None, "Pad cut-outs to a square."),
    "background": ("COLOUR", "A colour behind cut-outs, such as white, '#f0f0f0' or transparent."),
    "format": (one_of(CutoutFormat), "The cut-outs' file format. Default: png."),
    "matting": (None, "Closed-form matting in a wide band. Needs the matting extra."),
    "keep_location": (None, "Keep GPS data in cut-outs."),
    "size": ("N|WxH", "Fit each object to a canvas, such as 1000 or 1200x800. 0 is none."),
    "min_confidence": ("X", "Leave out the instances below this confidence, from 0 to 1."),
    "split": ("SHARE", "The share of pictures for validation. Default: 0.2 for yolo, else 0."),
    "seed": ("N", "Another number gives another split."),
    "boxes": (None, "For yolo: boxes in place of polygons."),
}


def with_export_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command a flag for each field of `ExportOptions`, gathered as `export_options`."""

    @functools.wraps(command)
    def gathered(**arguments: Any) -> None:
        values = {name: arguments.pop(name) for name in _EXPORT_HELP}
        if (values["margin"] or "").isdecimal():
            values["margin"] = int(values["margin"])
        options = ExportOptions(
            **{name: value for name, value in values.items() if value is not None}
        )
        command(**arguments, export_options=options)

    own = [p for p in inspect.signature(command).parameters.values() if p.name != "export_options"]
    for field in fields(ExportOptions):
        name = field.name.replace("_", "-")
        flag = f"--{name}/--no-{name}" if field.type is bool else f"--{name}"
        metavar, text = _EXPORT_HELP[field.name]
        option = Option(flag, help=text, rich_help_panel="Exports", metavar=metavar)
        kind: Any = str if field.name in ("margin", "size") else field.type
        annotation = Annotated[kind | None, option]
        own.append(
            inspect.Parameter(
                field.name,
                inspect.Parameter.KEYWORD_ONLY,
                default=None,
                annotation=annotation,
            )
        )
    gathered.__signature__ = inspect.Signature(own)  # type: ignore[attr-defined]
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in own}
    return gathered
