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
    """SAM sees about this many pixels square, in the picture's own proportions."""
    guided_side: int = 640
    most_prompts: int = 8
    weight: float = 1.0
    cap: float = 4.0
    lead: float = 0.15
    points: int = 3
    accept: float = 0.2
    least_depth: float = 0.6
    colour: float = 1.0
    choose: float = 1.0
    shrink: float = 0.0
    spill: float = 0.4
    enlarge: float = 2.0
    t0: float = 0.3
    t1: float = 0.6
    draft_pixels: int = 50_000
    against: float = 0.1
    mode: int = 0
    worth_zooming: float = 4.0


SHAPE_QUALITIES = {
    "balanced": ShapeSettings(),
    "best": ShapeSettings(side=896, guided_side=1024, most_prompts=16, worth_zooming=1.3),
}
