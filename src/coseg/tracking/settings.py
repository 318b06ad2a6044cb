"""The tuned constants of the default tracker. Scores and lengths are as in `objects`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TrackSettings:
    pixels: int = 420_000
    """Frames are tracked at this size, and the outline is lifted from there."""
    stride: int = 4
    """Frames that go through the network side by side, and share one look at the whole scene."""
    scene_share: float = 0.55
    close_share: float = 0.7
    """That look, and each frame's at the object, have these shares of a still's patches."""
    margin: float = 0.15
    """Around the expected object, as a share of its size."""

    remembered: int = 6
    """Earlier looks, spread over the whole track, that the object model is fitted to."""
    anchor_weight: float = 3.0
    """A frame with guidance counts this much more, which keeps the track from drifting."""

    doubted: tuple[float, float] = (-0.45, 0.3)
    """Nothing is learned from background above the first score, or object below the second."""
    doubt_reach: float = 4.0
    """Further from the object than this, background is background, whatever it resembles."""

    ridge: float = 0.5
    """Lower than for stills, since frames are more alike than photos."""
    classifier_colour: float = 0.2
    temperature: float = 0.18
    """Higher than for stills: a half-hidden object needs the support of its other patches."""
    colour_cap: float = 2.0
    """Colour counts for less than in stills: frames repeat its mistakes, which then take hold."""
    neighbours: float = 0.4
    """The weight of the labels of the most similar remembered patches, beside the classifier."""
    neighbour_temperature: float = 0.03
    expectation: float = 0.1
    """Added to the scores where the flow expects the object, and taken off elsewhere."""
    reach: float = 5.0
    """Scores fall by 1 over this distance from there, so that look-alikes are left alone."""
    steadiness: float = 0.5
    """What a pixel gains by keeping its label along the flow. It stops flicker."""

    least_peak: float = 0.1
    """Below this score the object is gone..."""
    return_peak: float = 0.5
    """...and above this it is back, unless it is a look-alike that was there all along."""
