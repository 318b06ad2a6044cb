"""Built graphs in the cache folder: one zip file per network, whose checksums reveal damage."""

import contextlib
import re
import zipfile
from collections.abc import Mapping
from typing import Literal

from coseg.core.files import replacing
from coseg.networks.cache import cache_folder

Precision = Literal["int8", "half", "float"]

GRAPH_VERSION = 3
"""Raise it when any graph changes. That retires cached graphs and features alike."""
_OURS = re.compile(
    r"(?:dinov2-|sam2-(?:memory-)?)?[0-9a-f-]{16,}-(?:int8|half|float)-v(\d+)\.(?:onnx|zip)"
)


def read_graphs(name: str) -> dict[str, bytes]:
    """Raises if the file is missing or damaged."""
    with zipfile.ZipFile(cache_folder() / f"{name}.zip") as archive:
        return {part: archive.read(part) for part in archive.namelist()}


def write_graphs(name: str, graphs: Mapping[str, bytes]) -> None:
    """Also removes the graphs of earlier versions. A read-only home only costs time."""
    with contextlib.suppress(OSError):
        path = cache_folder() / f"{name}.zip"
        with replacing(path) as partial, zipfile.ZipFile(partial, "w") as archive:
            for part, graph in graphs.items():
                archive.writestr(part, graph)
        for other in cache_folder().iterdir():
            if (match := _OURS.fullmatch(other.name)) and int(match[1]) < GRAPH_VERSION:
                other.unlink(missing_ok=True)
