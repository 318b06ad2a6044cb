"""Where the deep model comes from: a folder, or the Hugging Face hub by way of two caches."""

import contextlib
import json
from functools import lru_cache
from pathlib import Path

from coseg.errors import ModelError
from coseg.features.deep import CPU, Backbone, find_provider
from coseg.files.atomic import file_digest, write_atomically
from coseg.files.cache import cache_folder, feature_cache
from coseg.progress import Progress

REPOSITORY = "facebook/dinov2-with-registers-small"
REVISION = "0d9846e56b43a21fa46d7f3f5070f0506a5795a9"
IDENTITY = "78e7f952c5af83cf"
"""The start of the SHA-256 of that revision's weights."""
_CONFIG, _WEIGHTS = "config.json", "model.safetensors"
_GRAPH_VERSION = 1  # Raise it when `dinov2.build_graph` changes.


def load_backbone(folder: Path | None, device: str, progress: Progress) -> Backbone:
    """The model in `folder`, or else the default one, ready to run on the device."""
    provider = find_provider(device)
    if folder is not None and not all((folder / name).is_file() for name in (_CONFIG, _WEIGHTS)):
        raise ModelError(
            f"The model folder {folder} must hold {_CONFIG} and {_WEIGHTS} of a DINOv2 model, "
            f"such as those at https://huggingface.co/{REPOSITORY}"
        )
    identity = IDENTITY if folder is None else file_digest(folder / _WEIGHTS)[:16]
    int8 = provider == CPU
    name = f"{identity}-{'int8' if int8 else 'float'}-v{_GRAPH_VERSION}.onnx"
    cached, store = cache_folder() / name, feature_cache()
    # ONNX Runtime's errors share no base class. A missing or damaged graph is built again.
    with contextlib.suppress(Exception):
        return _open(cached, identity, provider).remembering(store, name)
    progress.say("Preparing the model. This happens once.")
    graph = _build(folder or download(), int8)
    with contextlib.suppress(OSError):  # A read-only home only costs time.
        write_atomically(cached, graph)
    return Backbone(graph, identity=identity, provider=provider).remembering(store, name)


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


@lru_cache(maxsize=1)
def _open(graph: Path, identity: str, provider: str) -> Backbone:
    return Backbone(graph.read_bytes(), identity=identity, provider=provider)


def _build(folder: Path, int8: bool) -> bytes:
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    from coseg.features.dinov2 import build_graph

    try:
        config = json.loads((folder / _CONFIG).read_bytes())
        return build_graph(load_file(folder / _WEIGHTS), config, int8=int8)
    except (KeyError, TypeError, ValueError, OSError, SafetensorError) as error:
        raise ModelError(
            f"{folder} does not hold a small, base or large DINOv2 model as transformers saves "
            f"it ({type(error).__name__}: {error})."
        ) from error
