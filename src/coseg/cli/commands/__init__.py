"""The commands: parse, call the library, show."""

from collections.abc import Callable
from typing import Annotated

from typer import Exit, Option, Typer

import coseg
from coseg.cli import show
from coseg.cli.command import Command
from coseg.cli.commands import align, edit, results, search, segment, video

app = Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _version(asked: bool) -> None:
    if asked:
        show.say(f"coseg {coseg.__version__}")
        raise Exit


@app.callback()
def _coseg(
    version: Annotated[
        bool, Option("--version", callback=_version, help="Print the version.")
    ] = False,
) -> None:
    """Cut out what your pictures have in common. To see it work: coseg demo -o out"""


_EXAMPLES: dict[Callable[..., None], str] = {
    segment.demo: "-o out",
    segment.segment: "photos/ -o out --export cutout",
    edit.edit: "photos/ -o out",
    align.align: "photos/ -o out",
    video.track: "clip.mp4 -o out --box 0:80,40,300,420 --export prores",
    video.summarize: "clip.mp4 -o out",
    search.index: "photos/ -o photos.index",
    search.search: "photos.index cat.jpg --box cat.jpg:10,20,300,400",
    results.export: "out coco cutout --crop",
    results.distance: "a.jpg b.jpg --features texton",
    results.evaluate: "out truth/",
}
for command, words in _EXAMPLES.items():
    app.command(cls=Command, epilog=f"Example: coseg {command.__name__} {words}")(command)
