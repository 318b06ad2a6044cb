"""Where the networks come from: a folder, or the Hugging Face hub by way of two caches."""

import contextlib
import json
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from coseg.core.arrays import Array
from coseg.core.errors import ModelError
from coseg.core.files import file_digest
from coseg.core.progress import Progress
from coseg.networks.cache import feature_cache
from coseg.networks.dinov2 import Dinov2
from coseg.networks.hub import CONFIG, DINOV2, SAM2, WEIGHTS, Release, download
from coseg.networks.network import Network
from coseg.networks.prepared import GRAPH_VERSION, Precision, read_graphs, write_graphs
from coseg.networks.runtime import find_provider, precision_of, short_name
from coseg.networks.sam import Sam
from coseg.networks.sam_memory import SamMemory

Weights = Mapping[str, Array]
Config = Mapping[str, Any]


@dataclass(frozen=True)
class _Kind[Loaded: Network]:
    name: str
    description: str
    notice: str
    release: Release
    build: Callable[[Weights, Config, Precision], dict[str, bytes]]
    start: Callable[..., Loaded]


# The builders import onnx, which is slow to load and not needed once the graphs are cached.
def _build_dinov2(weights: Weights, config: Config, precision: Precision) -> dict[str, bytes]:
    from coseg.networks.dinov2_graph import build_graph

    return {"backbone": build_graph(weights, config, precision)}


def _build_sam(weights: Weights, config: Config, precision: Precision) -> dict[str, bytes]:
    from coseg.networks.sam_decoder_graph import build_decoder
    from coseg.networks.sam_encoder_graph import build_encoder

    return build_encoder(weights, config, precision) | build_decoder(weights, config, precision)


def _build_memory(weights: Weights, config: Config, precision: Precision) -> dict[str, bytes]:
    from coseg.networks.sam_memory_graph import build_memory

    return build_memory(weights, config, precision)


_BACKBONE = _Kind(
    name="dinov2",
    description="a small, base or large DINOv2 model",
    notice="Preparing the model and compiling. This happens once, and takes about a minute.",
    release=DINOV2,
    build=_build_dinov2,
    start=lambda graphs, **names: Dinov2(graphs["backbone"], **names),
)
_SAM = _Kind(
    name="sam2",
    description="a SAM 2.1 model",
    notice="Preparing the outline model. This happens once.",
    release=SAM2,
    build=_build_sam,
    start=Sam,
)
_MEMORY = _Kind(
    name="sam2-memory",
    description="a SAM 2.1 video model",
    notice="Preparing the tracking model. This happens once.",
    release=SAM2,
    build=_build_memory,
    start=SamMemory,
)
_LOADING = threading.Lock()
_loaded: dict[str, tuple[object, Any]] = {}


def load_backbone(
    folder: Path | None, device: str, progress: Progress | None = None, release: Release = DINOV2
) -> Dinov2:
    """The DINOv2 model in `folder`, or else a published one, ready to run on the device."""
    kind = replace(_BACKBONE, release=release)
    return _shared(kind, folder, device, progress, partial(load_backbone, release=release))


def load_sam(folder: Path | None, device: str, progress: Progress | None = None) -> Sam | None:
    """The SAM model in `folder`/sam2, or else the default one. None if the folder has none."""
    if folder is not None and folder.is_dir() and not (folder / SAM2.subfolder).exists():
        return None
    return _shared(_SAM, folder, device, progress, _required_sam)


def load_sam_memory(
    folder: Path | None, device: str, progress: Progress | None = None
) -> SamMemory:
    """From the same files as `load_sam`."""
    return _shared(_MEMORY, folder, device, progress, load_sam_memory)


def _required_sam(folder: Path | None, device: str) -> Sam:
    """A worker whose folder lacks SAM must not go on without it."""
    return _shared(_SAM, folder, device, None, _required_sam)


def _shared[Loaded: Network](
    kind: _Kind[Loaded],
    root: Path | None,
    device: str,
    progress: Progress | None,
    loader: Callable[[Path | None, str], Loaded],
) -> Loaded:
    """A process keeps the last network of each kind, until its files change."""
    provider = find_provider(device)
    root = root and root.absolute()
    folder = root and root / kind.release.subfolder
    files = [folder / CONFIG, folder / WEIGHTS] if folder else []
    if not all(file.is_file() for file in files):
        raise ModelError(
            f"The model folder {folder} must hold {CONFIG} and {WEIGHTS} of {kind.description}, "
            f"such as those at {kind.release.address}"
        )
    times = [(file.stat().st_ctime_ns, file.stat().st_mtime_ns) for file in files]
    key = (folder or kind.release, times, provider)
    with _LOADING:
        if kind.name not in _loaded or _loaded[kind.name][0] != key:
            _loaded.pop(kind.name, None)
            _loaded[kind.name] = key, _load(kind, folder, provider, progress or Progress(False))
        network: Loaded = _loaded[kind.name][1].remembering(feature_cache())
    network.loader = partial(loader, root, device)
    return network


def _load[Loaded: Network](
    kind: _Kind[Loaded], folder: Path | None, provider: str, progress: Progress
) -> Loaded:
    weights, config = kind.release.weights_sha256, kind.release.config_sha256
    if folder is not None:
        try:
            weights, config = file_digest(folder / WEIGHTS), file_digest(folder / CONFIG)
        except OSError as error:
            raise ModelError(f"The model in {folder} cannot be read ({error}).") from error
    precision = precision_of(provider)
    name = f"{kind.name}-{weights[:16]}-{config[:8]}-{precision}-v{GRAPH_VERSION}"
    variant = f"{name}-{short_name(provider)}"
    start = partial(kind.start, identity=weights[:16], variant=variant, provider=provider)
    # ONNX Runtime's errors share no base class. A missing or damaged graph is built again.
    with contextlib.suppress(Exception):
        return start(read_graphs(name))
    folder = folder or download(kind.release, progress)
    progress.say(kind.notice)
    try:
        graphs = _build(kind, folder, precision)
        network = start(graphs)
    except ModelError, MemoryError, ImportError:
        raise
    except Exception as error:
        raise ModelError(
            f"{folder} does not hold {kind.description} as transformers saves it "
            f"({type(error).__name__}: {error})."
        ) from error
    write_graphs(name, graphs)
    return network


def _build(kind: _Kind[Any], folder: Path, precision: Precision) -> dict[str, bytes]:
    from safetensors.numpy import load_file

    config = json.loads((folder / CONFIG).read_bytes())
    return kind.build(load_file(folder / WEIGHTS), config, precision)
