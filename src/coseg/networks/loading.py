"""Where the deep model comes from: a folder, or the Hugging Face hub by way of two caches."""

import contextlib
import json
import threading
from functools import partial
from pathlib import Path

from coseg.core.errors import ModelError
from coseg.core.files import file_digest, write_atomically
from coseg.core.progress import Progress
from coseg.networks.cache import cache_folder, feature_cache
from coseg.networks.dinov2 import CPU, Backbone, find_provider

REPOSITORY = "facebook/dinov2-with-registers-small"
REVISION = "0d9846e56b43a21fa46d7f3f5070f0506a5795a9"
IDENTITY = "78e7f952c5af83cf"
"""The start of the SHA-256 of that revision's weights."""
_CONFIG, _WEIGHTS = "config.json", "model.safetensors"
_GRAPH_VERSION = 1  # Raise it when `dinov2.build_graph` changes.
_LOADING = threading.Lock()
_loaded: dict[object, Backbone] = {}


def load_backbone(folder: Path | None, device: str, progress: Progress | None = None) -> Backbone:
    """The model in `folder`, or else the default one, ready to run on the device."""
    provider = find_provider(device)
    if folder is not None and not all((folder / name).is_file() for name in (_CONFIG, _WEIGHTS)):
        raise ModelError(
            f"The model folder {folder} must hold {_CONFIG} and {_WEIGHTS} of a DINOv2 model, "
            f"such as those at https://huggingface.co/{REPOSITORY}"
        )
    folder = folder and folder.absolute()
    key = (folder, folder and (folder / _WEIGHTS).stat().st_ctime_ns, provider)
    with _LOADING:
        if key not in _loaded:
            _loaded.clear()
            _loaded[key] = _load(folder, provider, progress or Progress(False))
        backbone = _loaded[key]
    backbone.loader = partial(load_backbone, folder, device)
    return backbone.remembering(feature_cache(), _graph_name(backbone.identity, provider))


def download() -> Path:
    """The folder of the default model, fetched with a progress bar unless the hub has cached it."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    for name in (_CONFIG, _WEIGHTS):
        path = try_to_load_from_cache(REPOSITORY, name, revision=REVISION)
        try:
            if not isinstance(path, str):
                path = hf_hub_download(REPOSITORY, name, revision=REVISION)
        except Exception as error:  # Its HTTP client's errors come through unwrapped.
            raise ModelError(
                f"Could not download the model ({type(error).__name__}). Connect to the internet "
                f"once, or fetch {_CONFIG} and {_WEIGHTS} (88 MB) from "
                f"https://huggingface.co/{REPOSITORY} into a folder and pass --model FOLDER. "
                "--method histogram needs no model."
            ) from error
    return Path(str(path)).parent


def _load(folder: Path | None, provider: str, progress: Progress) -> Backbone:
    identity = IDENTITY if folder is None else file_digest(folder / _WEIGHTS)[:16]
    cached = cache_folder() / _graph_name(identity, provider)
    # ONNX Runtime's errors share no base class. A missing or damaged graph is built again.
    with contextlib.suppress(Exception):
        return Backbone(cached.read_bytes(), identity=identity, provider=provider)
    progress.say("Preparing the model and compiling. This happens once, and takes about a minute.")
    graph = _build(folder or download(), int8=provider == CPU)
    with contextlib.suppress(OSError):  # A read-only home only costs time.
        write_atomically(cached, graph)
    return Backbone(graph, identity=identity, provider=provider)


def _graph_name(identity: str, provider: str) -> str:
    return f"{identity}-{'int8' if provider == CPU else 'float'}-v{_GRAPH_VERSION}.onnx"


def _build(folder: Path, int8: bool) -> bytes:
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    from coseg.networks.dinov2_graph import build_graph

    try:
        config = json.loads((folder / _CONFIG).read_bytes())
        return build_graph(load_file(folder / _WEIGHTS), config, int8=int8)
    except (KeyError, TypeError, ValueError, OSError, SafetensorError) as error:
        raise ModelError(
            f"{folder} does not hold a small, base or large DINOv2 model as transformers saves "
            f"it ({type(error).__name__}: {error})."
        ) from error
