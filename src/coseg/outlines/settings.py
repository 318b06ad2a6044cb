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


@dataclass(frozen=True)
class ShapeSettings:
    """How SAM is asked, and how much its answers count."""

    side: int = 448
    least_side: int = 256
    enlargement: float = 2.0
    selecting_side: int = 640
    draft_pixels: int = 50_000
    most_pieces: int = 6
    slack: float = 0.5
    points: int = 4
    tolerance: float = 0.03
    trusted_overlap: tuple[float, float] = (0.3, 0.6)
    reach: float = 3.0
    cap: float = 4.0
    weight: float = 1.0
    colour_discount: float = 0.5
    led: float = 0.15
    alike: float = 0.25
    spill: float = 0
    q0: float = 0.9
    q1: float = 9
    qp: float = 4
    small_pixels: int = 250_000
    least_doubt: float = 0.07
    bf: float = .4
    bw: float = 0
    bt: float = 0.05
    cm: int = 0
    cq: float = 1
    worth_zooming: float = 4.0


SHAPE_QUALITIES = {
    "balanced": ShapeSettings(),
    "best": ShapeSettings(side=896, selecting_side=1024, most_pieces=16, worth_zooming=1.3),
}
