"""The order of SAM's tokens, chosen so that the graphs never have to rearrange an image.

The image is a list of cells, 32 pixels square. A cell is one attention window in the first two
stages, and one token in the last. Within a cell, tokens follow a Z-order curve, so pooling
merges four neighbours in the list, and upsampling turns one token into four neighbours.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from coseg.core.arrays import Array

CELL = 32
STRIDE = 4
"""Pixels per token in the first stage, and per logit."""
_ACROSS = CELL // STRIDE
_BITS = np.arange(_ACROSS**2)
Z_COLUMNS = (_BITS & 1) | (_BITS >> 1 & 2) | (_BITS >> 2 & 4)
Z_ROWS = (_BITS >> 1 & 1) | (_BITS >> 2 & 2) | (_BITS >> 3 & 4)
_CUBIC = -0.75  # PyTorch's bicubic kernel. Pillow's is another.


@dataclass(frozen=True)
class Layout:
    rows: Array
    """(cells, 64): the row of each token of the first stage."""
    columns: Array
    raster: Array
    """(height / 4, width / 4): where each of those tokens is in the list."""
    centres: Array
    """(4 * cells, 2): x and y, in 0..1, of the tokens that the decoder attends to."""


@lru_cache(maxsize=16)
def layout(height: int, width: int) -> Layout:
    cell_rows, cell_columns = np.indices((height // CELL, width // CELL)).reshape(2, -1, 1)
    rows, columns = cell_rows * _ACROSS + Z_ROWS, cell_columns * _ACROSS + Z_COLUMNS
    raster = np.empty((height // STRIDE, width // STRIDE), np.intp)
    raster[rows.ravel(), columns.ravel()] = np.arange(rows.size)
    centres = np.stack([columns, rows], -1).reshape(-1, 16, 2).mean(1) + 0.5
    return Layout(rows, columns, raster, (centres / raster.shape[::-1]).astype(np.float32))


@lru_cache(maxsize=16)
def windows(height: int, width: int, span: int) -> dict[str, Array]:
    """Lists of cells for the last two stages, whose windows are `span` cells square.

    SAM pads the image to whole windows. The padding is attended to, so `keys` point at it, as
    one extra cell. Its own results are dropped, so `queries` leave most of it out: large and
    small windows form two batches, each as long as its largest. `back` restores the order.
    """
    rows, columns = height // CELL, width // CELL
    cells = np.arange(count := rows * columns).reshape(rows, columns)
    corners = [(y, x) for y in range(0, rows, span) for x in range(0, columns, span)]
    members = [cells[y : y + span, x : x + span].ravel() for y, x in corners]
    members.sort(key=len, reverse=True)
    if len(members) == 1:  # A batch cannot be empty.
        members.append(members[0][:0])
    sizes = [max(len(window), 1) for window in members]
    split = min(range(1, len(sizes)), key=lambda n: n * sizes[0] + (len(sizes) - n) * sizes[n])
    lists: dict[str, Array] = {}
    slots = []
    for number, batch in enumerate((members[:split], members[split:])):
        keys = np.full((len(batch), span * span), count, np.int64)
        for row, window in zip(keys, batch):
            row[: len(window)] = window
        queries = keys[:, : max(len(batch[0]), 1)]
        slots.append(queries.ravel())
        lists |= {f"keys{number}": keys, f"queries{number}": queries % count}
    return lists | {"back": np.argsort(np.concatenate(slots))[:count].astype(np.int64)}


@lru_cache(maxsize=4)
def position_weights(height: int, width: int, side: int) -> Array:
    """(cells, 64, side * side): how each token mixes the entries of the position table."""
    tokens = layout(height, width)
    down = _bicubic(side, height // STRIDE)[tokens.rows]
    across = _bicubic(side, width // STRIDE)[tokens.columns]
    return (down[..., None] * across[..., None, :]).reshape(*tokens.rows.shape, -1)


def _bicubic(old: int, new: int) -> Array:
    source = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    taps = np.floor(source) + np.arange(-1, 3)
    gap = np.abs(source - taps)
    near = ((_CUBIC + 2) * gap - (_CUBIC + 3)) * gap**2 + 1
    far = _CUBIC * (((gap - 5) * gap + 8) * gap - 4)
    entries = np.eye(old)[np.clip(taps, 0, old - 1).astype(int)]
    return (np.where(gap <= 1, near, far)[..., None] * entries).sum(1).astype(np.float32)
