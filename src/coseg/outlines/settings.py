"""The tuned constants of the outline step. Lengths are in patches."""

from dataclasses import dataclass


@dataclass(frozen=True)
class OutlineSettings:
    pull: float = 0.15
    """Any patch that touches the object reads as object, so the outline starts this far in."""
    depth_cap: float = 1.5
    solid_depth: float = 2.5
    """Deeper than this in a clear object, colour opens no holes: a white blaze is not sky."""
    score_weight: float = 0.3
    colour_reach: float = 2.0
    """Colours are compared with those this near, so that they may differ along the outline."""
    colour_cap: float = 3.0
    spill: tuple[float, ...] = (0.7, 0.4, 0.4)
    """For each cut: how much background is assumed to hide among the object's colours."""
    flat_colour: float = 6.0
    """Lab distance within which a pixel continues the background next to it."""
    edge_floor: float = 0.8
    edge_gain: float = 7.0
