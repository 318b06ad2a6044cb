"""The tuned constants of the outline step. Lengths are in patches."""

from dataclasses import dataclass


@dataclass(frozen=True)
class OutlineSettings:
    pull: float = 0.15
    """Any patch that touches the object reads as object, so the outline starts this far in."""
    depth_cap: float = 1.5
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

    # Looking
    side: int = 448
    """The most pixels square that SAM sees of a small crop. Its time grows with the area."""
    enlargement: float = 2.0
    """SAM answers at a quarter of its input's size, so small crops are enlarged up to this much."""
    selecting_side: int = 640
    """For large crops, whose flaws show, and for boxes, clicks and lone pictures."""
    draft_pixels: int = 50_000
    least_doubt: float = 0.07
    """Below this, colour alone outlines a small crop as well as SAM does, and far faster."""
    small_pixels: int = 250_000
    """In larger crops a flaw too small to raise that doubt still shows, so SAM is always asked."""

    # Prompting
    most_pieces: int = 6
    """Each costs two prompts. The rest keep their colour outlines."""
    slack: float = 0.75
    """Around a piece's box. SAM forgives a loose box, but repeats the bite of a tight one."""
    points: int = 4
    overruled: float = 0.3
    """Where the draft and the scores differ, the draft counts as a score of this size."""
    tolerance: float = 0.03
    """Answers within about this much IoU of the best are averaged."""
    ground: float = 0.3
    """In a wide box, a segment of which less than this share stands out is the ground."""
    sure: float = 0.85
    """Unless SAM rates it above this, and it does not line the box's sides."""
    alike: float = 0.25
    """How far from a picture's mean similarity to 1 a patch must be, to go with a click."""

    # Fusing
    trusted_overlap: tuple[float, float] = (0.5, 0.9)
    """SAM's weight rises from 0 to 1 over these overlaps with the draft."""
    reach: float = 2.0
    """SAM knows where its segment ends, but not whether another copy lies this far beyond."""
    cap: float = 4.0
    """On its logits, so that scores and colours together can keep a part that it dropped."""
    sure_quality: tuple[float, float] = (0.9, 0.97)
    """Over these estimates of its own IoU, its logits double and colour is discounted twice."""
    colour_discount: float = 0.5
    """Colour counts so much less where SAM is trusted: it takes shadows and leaves highlights."""
    led: float = 0.15
    """The weight of the scores where boxes or clicks select the object."""


SHAPE_QUALITIES = {
    "balanced": ShapeSettings(),
    "best": ShapeSettings(side=896, selecting_side=1024, least_doubt=0, most_pieces=16),
}
"""A quality that is not listed does without SAM."""
