"""SAM 2.1's memory (Ravi et al. 2024, section 4): finding in one frame what another one showed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from coseg.core.arrays import Array, Shape
from coseg.core.resize import Window
from coseg.networks.network import Network
from coseg.networks.runtime import CPU, Session
from coseg.networks.sam import Embedding, Proposals
from coseg.networks.sam_layout import STRIDE, layout

TOKEN = 16
"""A token's side in pixels of the network's input."""
_GUIDED_AGE = 6  # The last entry of the table of ages marks a frame that was prompted.
_WAVELENGTH = 10_000
_PER_TOKEN = TOKEN // STRIDE


@dataclass(frozen=True)
class Tokens:
    """An embedding as (rows, columns, width) grids, of which any rectangle can be used alone."""

    levels: Mapping[str, Array]

    @classmethod
    def of(cls, embedding: Embedding) -> Tokens:
        order = layout(*embedding.size).raster[::_PER_TOKEN, ::_PER_TOKEN] // _PER_TOKEN**2
        return cls({n: embedding.inputs[n][0][order] for n in ("coarse", "middle", "fine")})

    @property
    def shape(self) -> Shape:
        return self.levels["coarse"].shape[:2]

    def part(self, cells: Window) -> Tokens:
        return Tokens({name: np.ascontiguousarray(a[cells]) for name, a in self.levels.items()})


class SamMemory(Network):
    """Runs the graphs from `build_memory`. Threads may share one instance."""

    def __init__(
        self, graphs: Mapping[str, bytes], *, identity: str, variant: str = "", provider: str = CPU
    ) -> None:
        super().__init__(identity, variant)
        self._remember, self._recall = (
            Session(graphs[name], provider) for name in ("remember", "recall")
        )

    def remember(self, tokens: Tokens, share: Array) -> Array:
        """A (rows, columns, 64) memory, given the object's share of each pixel of the input."""
        inputs = {"coarse": tokens.levels["coarse"][None], "mask": share[None, None]}
        return self._remember(inputs)["memory"][0]

    def recall(self, tokens: Tokens, guided: Sequence[Array], recent: Sequence[Array]) -> Proposals:
        """The object of these memories. Of up to six `recent` ones, the nearest comes first."""
        rows, columns = tokens.shape
        memories = [*guided, *recent]
        shapes = [each.shape[:2] for each in memories]
        ages = [*[_GUIDED_AGE] * len(guided), *range(len(recent))]
        centres = (np.indices(tokens.shape).reshape(2, -1).T + 0.5) / tokens.shape
        answer = self._recall(
            {
                **{name: a.reshape(1, rows * columns, -1) for name, a in tokens.levels.items()},
                "sines": _sines(tokens.shape, tokens.levels["coarse"].shape[2]),
                "angles": _angles(tokens.shape),
                "centres": centres[:, ::-1].astype(np.float32),
                "memory": np.vstack([each.reshape(-1, each.shape[2]) for each in memories])[None],
                "memory_sines": np.vstack([_sines(s, memories[0].shape[2]) for s in shapes]),
                "memory_angles": np.vstack([_angles(shape) for shape in shapes]),
                "ages": np.repeat(ages, np.prod(shapes, axis=1)).astype(np.int64),
            }
        )
        # Within a token, logits follow a Z-order curve: two levels of two rows by two columns.
        logits = answer["logits"].reshape(-1, rows, columns, 2, 2, 2, 2)
        logits = logits.transpose(0, 1, 3, 5, 2, 4, 6)
        return Proposals(
            logits=logits.reshape(-1, _PER_TOKEN * rows, _PER_TOKEN * columns),
            quality=answer["quality"].ravel(),
            object_score=answer["presence"].item(),
        )


@lru_cache(maxsize=32)
def _sines(shape: Shape, width: int) -> Array:
    """(tokens, width): absolute positions, which span one turn on each axis."""
    places = 2 * np.pi * (np.indices(shape).reshape(2, -1).T + 1) / shape
    angles = places[..., None] * _frequencies(width // 4)
    return np.stack([np.sin(angles), np.cos(angles)], -1).reshape(-1, width).astype(np.float32)


@lru_cache(maxsize=32)
def _angles(shape: Shape) -> Array:
    """(tokens, 128): rotary positions. They count from the middle, as if the camera followed."""
    places = np.indices(shape).reshape(2, -1).T - (np.array(shape) - 1) / 2
    return (places[:, ::-1, None] * _frequencies(64)).reshape(len(places), -1).astype(np.float32)


def _frequencies(count: int) -> Array:
    return _WAVELENGTH ** -(np.arange(count) / count)
