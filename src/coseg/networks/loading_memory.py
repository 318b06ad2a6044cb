"""Loading SAM's memory, which only tracking needs."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from coseg.core.progress import Progress
from coseg.networks.loading import _SAM, Config, Weights, _shared
from coseg.networks.sam_memory import SamMemory


def _build(weights: Weights, config: Config, int8: bool) -> dict[str, bytes]:
    from coseg.networks.sam_memory_graph import build_memory

    return build_memory(weights, config, int8=int8)


_MEMORY: Any = replace(
    _SAM,
    name="sam2-memory",
    description="a SAM 2.1 video model",
    notice="Preparing the tracking model. This happens once.",
    build=_build,
    start=SamMemory,  # type: ignore[arg-type]
)


def load_sam_memory(
    folder: Path | None, device: str, progress: Progress | None = None
) -> SamMemory:
    """From the same files as `load_sam`."""
    return _shared(_MEMORY, folder, device, progress, load_sam_memory)
