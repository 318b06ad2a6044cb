"""coseg cuts out what your pictures have in common."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from coseg.version import __version__ as __version__

if TYPE_CHECKING:
    from coseg.core.errors import CosegError
    from coseg.exports.options import ExportOptions
    from coseg.graphcut.grid import GridCut
    from coseg.papers.rother2006.solve import match_histogram
    from coseg.tasks.align import congeal
    from coseg.tasks.distance import distance, learn_background_penalty
    from coseg.tasks.evaluate import evaluate
    from coseg.tasks.export import export
    from coseg.tasks.result import Result
    from coseg.tasks.search import Index
    from coseg.tasks.segment import cosegment
    from coseg.tasks.summarize import summarize
    from coseg.tasks.track import track

__all__ = [
    "CosegError",
    "ExportOptions",
    "GridCut",
    "Index",
    "Result",
    "congeal",
    "cosegment",
    "distance",
    "evaluate",
    "export",
    "learn_background_penalty",
    "match_histogram",
    "summarize",
    "track",
]

# Loaded on first use, so that `coseg --help` waits for neither Numba nor ONNX Runtime.
_HOMES = {
    "CosegError": "core.errors",
    "ExportOptions": "exports.options",
    "GridCut": "graphcut.grid",
    "Index": "tasks.search",
    "Result": "tasks.result",
    "congeal": "tasks.align",
    "cosegment": "tasks.segment",
    "distance": "tasks.distance",
    "evaluate": "tasks.evaluate",
    "export": "tasks.export",
    "learn_background_penalty": "tasks.distance",
    "match_histogram": "papers.rother2006.solve",
    "summarize": "tasks.summarize",
    "track": "tasks.track",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'coseg' has no attribute {name!r}")
    return getattr(import_module(f"coseg.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
