"""coseg cuts out what your pictures have in common."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from coseg.version import __version__ as __version__

if TYPE_CHECKING:
    from coseg.core.errors import ClusterError as ClusterError
    from coseg.core.errors import CosegError as CosegError
    from coseg.core.errors import CosegWarning as CosegWarning
    from coseg.core.errors import ModelError as ModelError
    from coseg.core.errors import ReadError as ReadError
    from coseg.core.errors import UnreadableWarning as UnreadableWarning
    from coseg.core.errors import UsageError as UsageError
    from coseg.core.segmentation import Instance as Instance
    from coseg.core.segmentation import Segmentation as Segmentation
    from coseg.editor.server import Editor as Editor
    from coseg.editor.server import edit as edit
    from coseg.exports.options import ExportOptions as ExportOptions
    from coseg.graphcut.grid import GridCut as GridCut
    from coseg.papers.rother2006.energy import Match as Match
    from coseg.papers.rother2006.energy import Parts as Parts
    from coseg.papers.rother2006.solve import match_histogram as match_histogram
    from coseg.search.rank import Hit as Hit
    from coseg.tasks.align import Alignment as Alignment
    from coseg.tasks.align import congeal as congeal
    from coseg.tasks.carrying import CarriedPoint as CarriedPoint
    from coseg.tasks.distance import distance as distance
    from coseg.tasks.distance import learn_background_penalty as learn_background_penalty
    from coseg.tasks.evaluate import ClassScore as ClassScore
    from coseg.tasks.evaluate import Evaluation as Evaluation
    from coseg.tasks.evaluate import ImageScore as ImageScore
    from coseg.tasks.evaluate import evaluate as evaluate
    from coseg.tasks.export import export as export
    from coseg.tasks.indexing import Changes as Changes
    from coseg.tasks.model import Model as Model
    from coseg.tasks.model import load as load
    from coseg.tasks.result import Result as Result
    from coseg.tasks.search import Answer as Answer
    from coseg.tasks.search import Index as Index
    from coseg.tasks.segment import cosegment as cosegment
    from coseg.tasks.segment import learn as learn
    from coseg.tasks.summarize import Summary as Summary
    from coseg.tasks.summarize import summarize as summarize
    from coseg.tasks.track import Track as Track
    from coseg.tasks.track import track as track

# Loaded on first use, so that `coseg --help` waits for neither Numba nor ONNX Runtime.
_NAMES = {
    "core.errors": [
        "ClusterError",
        "CosegError",
        "CosegWarning",
        "ModelError",
        "ReadError",
        "UnreadableWarning",
        "UsageError",
    ],
    "core.segmentation": ["Instance", "Segmentation"],
    "editor.server": ["Editor", "edit"],
    "exports.options": ["ExportOptions"],
    "graphcut.grid": ["GridCut"],
    "papers.rother2006.energy": ["Match", "Parts"],
    "papers.rother2006.solve": ["match_histogram"],
    "search.rank": ["Hit"],
    "tasks.align": ["Alignment", "congeal"],
    "tasks.carrying": ["CarriedPoint"],
    "tasks.distance": ["distance", "learn_background_penalty"],
    "tasks.evaluate": ["ClassScore", "Evaluation", "ImageScore", "evaluate"],
    "tasks.export": ["export"],
    "tasks.indexing": ["Changes"],
    "tasks.model": ["Model", "load"],
    "tasks.result": ["Result"],
    "tasks.search": ["Answer", "Index"],
    "tasks.segment": ["cosegment", "learn"],
    "tasks.summarize": ["Summary", "summarize"],
    "tasks.track": ["Track", "track"],
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'coseg' has no attribute {name!r}")
    return getattr(import_module(f"coseg.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
