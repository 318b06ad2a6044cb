"""Patch features from DINOv2, on ONNX Runtime."""

from functools import cache

import numpy as np
from PIL import Image

from coseg.core.arrays import Array, Rgb, Shape, unit
from coseg.networks.backbone import Patches
from coseg.networks.network import Network
from coseg.networks.runtime import CPU, Session

PATCH = 14
_POSITION_TABLE_SIDE = 37
_LEVELS = 32767


class Dinov2(Network):
    """Runs a graph from `dinov2_graph.build_graph`. Threads may share one instance."""

    def __init__(
        self, graph: bytes, *, identity: str, variant: str = "", provider: str = CPU
    ) -> None:
        super().__init__(identity, variant)
        self._session = Session(graph, provider)
        self.width = self._run(np.zeros((1, 1, 3), np.uint8), 1, 1).shape[1] - 1
        """The length of a feature vector."""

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

    def side_for(self, patches: int) -> int:
        return patches * PATCH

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
        outputs = self._session(inputs)
        tokens, attention = outputs["tokens"], outputs["attention"][:, -rows * columns :]
        attention = np.sqrt(np.mean(attention / attention.sum(1, keepdims=True), axis=0))
        features = unit(np.vstack([tokens[0, :1], tokens[0, -rows * columns :]]))
        table = np.column_stack([features, np.append(np.float32(0), attention)])
        return np.rint(table * _LEVELS).astype(np.int16)


def grid_shape(shape: Shape, patch_count: int) -> tuple[int, int]:
    """Rows and columns of patches. Very long images are squeezed to keep four patches across."""
    rows = round((patch_count * shape[0] / shape[1]) ** 0.5)
    rows = min(max(rows, 4), patch_count // 4)
    return rows, round(patch_count / rows)


@cache
def _position_resampler(length: int) -> Array:
    """The antialiased bicubic resampling that DINOv2 applies to its positions, as a matrix."""
    identity = Image.fromarray(np.eye(_POSITION_TABLE_SIDE, dtype=np.float32))
    return np.asarray(identity.resize((_POSITION_TABLE_SIDE, length), Image.Resampling.BICUBIC))
