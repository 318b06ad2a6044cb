"""Masks for clicks and boxes from SAM 2.1 (Ravi et al. 2024), on ONNX Runtime."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from PIL import Image

from coseg.core.arrays import Array, Rgb, Shape
from coseg.networks.network import Network
from coseg.networks.runtime import CPU, Session
from coseg.networks.sam_layout import CELL, STRIDE, layout, position_weights, windows

_PATCH, _BORDER = 7, 3
_CELLS_AT_ONCE = 16  # Their activations fit in the processor's cache.
_LEVELS = 127
_BOX_LABELS = (2, 3)


@dataclass(frozen=True)
class Embedding:
    """An image as the decoder needs it. Make it once, and prompt it many times."""

    shape: Shape
    """The height and width of the image."""
    size: Shape
    """The height and width that it was stretched to."""
    inputs: Mapping[str, Array]


@dataclass(frozen=True)
class Proposals:
    """SAM's four masks. The first is trained for prompts that leave no doubt, such as a box or
    several clicks. The other three are the readings of a single click."""

    logits: Array
    """(4, size[0] / 4, size[1] / 4), covering the image exactly. Positive on the object."""
    quality: Array
    """(4,): SAM's estimate of each mask's IoU."""
    object_score: float
    """The logit that there is an object at all."""


class Sam(Network):
    """Runs the graphs from `build_encoder` and `build_decoder`. Threads may share one instance."""

    def __init__(
        self, graphs: Mapping[str, bytes], *, identity: str, variant: str = "", provider: str = CPU
    ) -> None:
        super().__init__(identity, variant)
        self._sizes = json.loads(graphs["sizes"])
        self._stem, self._trunk, self._prepare, self._decode = (
            Session(graphs[name], provider) for name in ("stem", "trunk", "prepare", "decode")
        )
        self._cells_at_once = _CELLS_AT_ONCE if provider == CPU else 1024

    def embed(self, image: Rgb, side: int | tuple[int, int]) -> Embedding:
        """Look at an image stretched to `side` square, or to (height, width): multiples of 32."""
        height, width = map(int, np.broadcast_to(side, 2))
        if min(height, width) < CELL or height % CELL or width % CELL:
            raise ValueError(f"SAM's sides must be positive multiples of {CELL}; got {side}.")
        if image.dtype != np.uint8 or image.shape[2:] != (3,) or not image.size:
            raise ValueError(f"SAM needs an 8-bit RGB image; got {image.dtype} {image.shape}.")
        packed = self.remembered(
            np.ascontiguousarray(image).data,
            f"{image.shape} {height} {width}",
            lambda: _pack(self._encode(image, height, width)),
        )
        return self._embedding(_unpack(packed), image.shape[:2], (height, width))

    def prompt(
        self,
        embedding: Embedding,
        *,
        points: ArrayLike | None = None,
        labels: ArrayLike | None = None,
        box: ArrayLike | None = None,
    ) -> Proposals:
        """Propose masks for clicks, a box, or both, in the pixels of the embedded image.

        points: (count, 2), the column x and row y of each clicked pixel.
        labels: (count,), true on the object and false off it. All are on it by default.
        box: x0, y0, x1, y1, as in `image[y0:y1, x0:x1]`.
        """
        places, kinds = _as_prompt(points, labels, box)
        places = (places / embedding.shape[::-1]).astype(np.float32)
        answer = self._decode({**embedding.inputs, "points": places, "labels": kinds})
        return Proposals(
            logits=answer["logits"].take(layout(*embedding.size).raster, axis=1),
            quality=answer["quality"].ravel(),
            object_score=answer["presence"].item(),
        )

    def _encode(self, image: Rgb, height: int, width: int) -> Array:
        """A row for each 16 pixels square: a quarter coarse, a quarter middle and half fine."""
        resized = Image.fromarray(image).resize((width, height), Image.Resampling.BILINEAR)
        padded = np.zeros((height + 2 * _BORDER, 3 * (width + 2 * _BORDER)), np.float32)
        np.subtract(
            np.asarray(resized).reshape(height, -1),
            np.tile(np.array(self._sizes["mean"], np.float32), width),
            out=padded[_BORDER:-_BORDER, 3 * _BORDER : -3 * _BORDER],
        )
        patches = sliding_window_view(padded, (_PATCH, 3 * _PATCH))[::STRIDE, :: 3 * STRIDE]
        tokens = layout(height, width)
        places = position_weights(height, width, self._sizes["positions"])
        parts = []
        for start in range(0, len(places), self._cells_at_once):
            cells = slice(start, start + self._cells_at_once)
            pixels = patches[tokens.rows[cells], tokens.columns[cells]]
            pixels = pixels.reshape(*pixels.shape[:2], -1)
            parts.append(self._stem({"pixels": pixels, "places": places[cells]}))
        stem = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        lists = windows(height, width, self._sizes["window"])
        coarse = self._trunk({"stream": stem["stream"], **lists})["coarse"]
        levels = (coarse, stem["middle"], stem["fine"])
        return np.hstack([level.reshape(len(tokens.centres), -1) for level in levels])

    def _embedding(self, table: Array, shape: Shape, size: Shape) -> Embedding:
        quarter = table.shape[1] // 4
        levels = np.split(table[None], [quarter, 2 * quarter], axis=-1)
        coarse, middle, fine = map(np.ascontiguousarray, levels)
        prepared = self._prepare({"coarse": coarse, "centres": layout(*size).centres})
        return Embedding(shape, size, {"coarse": coarse, "middle": middle, "fine": fine} | prepared)


def _pack(table: Array) -> Array:
    """8 bits for each value, under eight rows that hold each column's centre and step."""
    low, high = table.min(0), table.max(0)
    centre, step = (low + high) / 2, np.maximum((high - low) / (2 * _LEVELS), 1e-12)
    table -= centre
    table /= step
    levels = np.rint(table, out=table).clip(-_LEVELS, _LEVELS, out=table).astype(np.int8)
    return np.vstack([np.stack([centre, step]).view(np.int8).reshape(8, -1), levels])


def _unpack(packed: Array) -> Array:
    centre, step = packed[:8].reshape(2, -1).view(np.float32)
    table = packed[8:].astype(np.float32)
    table *= step
    table += centre
    return table


def _as_prompt(
    points: ArrayLike | None, labels: ArrayLike | None, box: ArrayLike | None
) -> tuple[Array, Array]:
    """Distances from the image's top left corner, and SAM's label for each."""
    places = np.asarray([] if points is None else points, float)
    if places.size and places.shape[1:] != (2,):
        raise ValueError(f"points must have the shape (count, 2); got {places.shape}.")
    places = places.reshape(-1, 2) + 0.5
    kinds = np.ones(len(places)) if labels is None else np.asarray(labels)
    if kinds.shape != (len(places),) or not np.isin(kinds, (0, 1)).all():
        raise ValueError(f"labels must be a 0 or 1 for each of {len(places)} points; got {kinds}.")
    if box is not None:
        if np.shape(box) != (4,):
            raise ValueError(f"box must be x0, y0, x1, y1; got {box!r}.")
        places, kinds = np.vstack([places, np.reshape(box, (2, 2))]), np.append(kinds, _BOX_LABELS)
    if not len(places) or not np.isfinite(places).all():
        raise ValueError("A prompt needs a point or a box, with finite coordinates.")
    return places, kinds.astype(np.int64)
