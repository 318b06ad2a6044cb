"""coseg cuts out what your pictures have in common."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from coseg.version import __version__ as __version__

if TYPE_CHECKING:
    from coseg.cut.grid import GridCut
    from coseg.errors import CosegError
    from coseg.exports.options import ExportOptions
    from coseg.matching.solve import match_histogram
    from coseg.runs.align import congeal
    from coseg.runs.distance import distance, learn_background_penalty
    from coseg.runs.evaluate import evaluate
    from coseg.runs.export import export
    from coseg.runs.result import Result
    from coseg.runs.search import Index
    from coseg.runs.segment import cosegment
    from coseg.runs.summarize import summarize
    from coseg.runs.track import track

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
    "CosegError": "errors",
    "ExportOptions": "exports.options",
    "GridCut": "cut.grid",
    "Index": "runs.search",
    "Result": "runs.result",
    "congeal": "runs.align",
    "cosegment": "runs.segment",
    "distance": "runs.distance",
    "evaluate": "runs.evaluate",
    "export": "runs.export",
    "learn_background_penalty": "runs.distance",
    "match_histogram": "matching.solve",
    "summarize": "runs.summarize",
    "track": "runs.track",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'coseg' has no attribute {name!r}")
    return getattr(import_module(f"coseg.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
