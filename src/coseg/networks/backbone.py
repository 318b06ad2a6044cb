"""What the rest of coseg needs from a network that describes patches."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self

from coseg.core.arrays import Array, Rgb, Shape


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


class Backbone(Protocol):
    identity: str
    """Names the weights: features from different identities cannot be compared."""
    variant: str
    """Also names the precision and the device, which change features slightly."""
    width: int
    """The length of a feature vector."""

    def describe(self, image: Rgb, patch_count: int) -> Patches:
        """Describe an image by about `patch_count` nearly square patches."""

    def side_for(self, patches: int) -> int:
        """The length in pixels that becomes this many patches without being resized."""

    def remembered(
        self, content: bytes | memoryview, context: str, compute: Callable[[], Array]
    ) -> Array:
        """Something that follows from this network and these two alone, by way of the cache."""

    def remembering(self, store: None) -> Self:
        """The same network without its cache."""
