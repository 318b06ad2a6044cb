"""Patch features from DINOv2, on ONNX Runtime."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol

import llvmlite.binding
import numpy as np
import onnxruntime
from PIL import Image

from coseg.core.arrays import Array, Rgb, Shape, unit
from coseg.core.errors import ModelError

PATCH = 14
_POSITION_TABLE_SIDE = 37
_LEVELS = 32767
CPU = "CPUExecutionProvider"


@dataclass(frozen=True)
class Patches:
    """An image as the network sees it: a grid of patches that covers it exactly."""

    features: Array
    """(rows, columns, width) unit vectors."""
    attention: Array
    """(rows, columns): where the class token looks. It sums to 1."""
    summary: Array
    """(width,) unit vector: the class token."""

    @property
    def shape(self) -> Shape:
        return self.features.shape[:2]

    @property
    def flat(self) -> Array:
        return self.features.reshape(-1, self.features.shape[-1])


class Store(Protocol):
    def get(self, key: str) -> Array | None: ...
    def put(self, key: str, array: Array) -> None: ...


class Backbone:
    """Runs a graph from `dinov2.build_graph`. Threads may share one instance."""

    loader: Callable[[], "Backbone"]

    def __init__(self, graph: bytes, *, identity: str, provider: str = CPU) -> None:
        self.identity = identity
        """Names the weights: features from different identities cannot be compared."""
        self._store: Store | None = None
        self._store_prefix = ""
        options = onnxruntime.SessionOptions()
        # Images run side by side, which scales better than threads within one image and
        # makes the result independent of the number of cores.
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        processor = llvmlite.binding.get_host_cpu_features()
        if not (processor.get("avx512vnni") or processor.get("avxvnni")):
            # Older x86 processors saturate in fast 8-bit sums. The exact ones are slower.
            options.add_session_config_entry("session.x64quantprecision", "1")
        self._session = onnxruntime.InferenceSession(graph, options, providers=[provider])
        if provider not in self._session.get_providers():
            raise ModelError(
                f"{provider} is installed but did not start. Check its drivers, "
                "or use --device cpu."
            )
        self.width = self._run(np.zeros((1, 1, 3), np.uint8), 1, 1).shape[1] - 1
        """The length of a feature vector."""

    def __reduce__(self) -> tuple[Any, ...]:
        """A session does not pickle. Another process loads the model for itself."""
        return _reloaded, (self.loader, self._store is not None)

    def remembering(self, store: Store | None, prefix: str = "") -> "Backbone":
        """The same network, with its answers kept in a store. `prefix` names the graph."""
        twin = object.__new__(Backbone)
        vars(twin).update(vars(self), _store=store, _store_prefix=prefix)
        return twin

    def remembered(
        self, content: bytes | memoryview, context: str, compute: Callable[[], Array]
    ) -> Array:
        """Something that follows from this network and from these two alone."""
        if self._store is None:
            return compute()
        key = hashlib.sha256(content)
        key.update(f"{self._store_prefix} {context}".encode())
        if (known := self._store.get(key.hexdigest())) is None:
            self._store.put(key.hexdigest(), known := compute())
        return known

    def describe(self, image: Rgb, patch_count: int) -> Patches:
        """Describe an image by about `patch_count` nearly square patches."""
        rows, columns = grid_shape(image.shape, patch_count)
        pixels, grid = np.ascontiguousarray(image).data, f"{image.shape} {rows} {columns}"
        table = self.remembered(pixels, grid, lambda: self._run(image, rows, columns))
        values = table.astype(np.float32)
        return Patches(
            features=unit(values[1:, :-1]).reshape(rows, columns, -1),
            attention=(values[1:, -1] ** 2 / (values[1:, -1] ** 2).sum()).reshape(rows, columns),
            summary=unit(values[0, :-1]),
        )

    def _run(self, image: Rgb, rows: int, columns: int) -> Array:
        """A 16-bit row for the class token and each patch: features, then the root of attention."""
        size = (columns * PATCH, rows * PATCH)
        resized = np.asarray(Image.fromarray(image).resize(size, Image.Resampling.BICUBIC))
        pixels = resized.reshape(rows, PATCH, columns, PATCH, 3).transpose(0, 2, 4, 1, 3)
        inputs = {
            "pixels": pixels.reshape(rows * columns, -1).astype(np.float32),
            "rows": _position_resampler(rows),
            "columns": _position_resampler(columns),
        }
        tokens, attention = self._session.run(["tokens", "attention"], inputs)
        attention = attention[:, -rows * columns :]
        attention = np.sqrt(np.mean(attention / attention.sum(1, keepdims=True), axis=0))
        features = unit(np.vstack([tokens[0, :1], tokens[0, -rows * columns :]]))
        table = np.column_stack([features, np.append(np.float32(0), attention)])
        return np.rint(table * _LEVELS).astype(np.int16)


def _reloaded(loader: Callable[[], Backbone], remembering: bool) -> Backbone:
    return loader() if remembering else loader().remembering(None)


def grid_shape(shape: Shape, patch_count: int) -> tuple[int, int]:
    """Rows and columns of patches. Very long images are squeezed to keep four patches across."""
    rows = round((patch_count * shape[0] / shape[1]) ** 0.5)
    rows = min(max(rows, 4), patch_count // 4)
    return rows, round(patch_count / rows)


def find_provider(device: str) -> str:
    """The ONNX Runtime provider for a name such as cpu, cuda or CoreMLExecutionProvider."""

    def short(name: str) -> str:
        return name.lower().removesuffix("executionprovider")

    # Azure's provider calls web endpoints; it is no device.
    providers = {short(name): name for name in onnxruntime.get_available_providers()}
    providers.pop("azure", None)
    if short(device) not in providers:
        raise ModelError(
            f"The device {device!r} is not available; this ONNX Runtime has "
            f"{', '.join(providers)}. For cuda, run: "
            "pip uninstall onnxruntime, then pip install onnxruntime-gpu"
        )
    return providers[short(device)]


@cache
def _position_resampler(length: int) -> Array:
    """The antialiased bicubic resampling that DINOv2 applies to its positions, as a matrix."""
    identity = Image.fromarray(np.eye(_POSITION_TABLE_SIDE, dtype=np.float32))
    return np.asarray(identity.resize((_POSITION_TABLE_SIDE, length), Image.Resampling.BICUBIC))
