"""The tuned constants of the default tracker. Logits are SAM's."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TrackSettings:
    # Where the network is spent
    stride: int = 2
    """From one key frame to the next. Key frames always go through the network."""
    least_agreement: float = 0.9
    """So does a frame between, if the masks that flow brings from either side overlap less."""
    tokens: int = 676
    """For a look at one object. A token is 16 pixels square, and time grows with their number."""
    crowd_gain: float = 1.7
    """A look at several objects has up to so many times more."""
    margin: float = 0.15
    """Around where an object is expected, as a share of its size."""
    shared_look: float = 2.0
    """Objects share a look if it covers at most this many times what their own looks would."""
    recent: int = 2
    """Key frames in the memory, beside the guided ones. More cost time and gain nothing."""
    flow_pixels: int = 100_000

    # Edges
    cut_pixels: int = 200_000
    """The most for one object's cut. The outline is lifted from there."""
    edge_floor: float = 0.02
    edge_gain: float = 0.3
    """Far lower than for stills, where colour has to make up for coarse scores."""
    steadiness: float = 1.5
    """The logits that a pixel gains by keeping its label along the flow. It stops flicker."""
    carried_slope: float = 2.0
    """Logits for each cell of depth in a mask that flow has carried."""
    colour_cap: float = 1.0
    """Without SAM. It is lower than for stills, since frames repeat colour's mistakes."""
    fur: bool = True
    """Whether `cutout.webm` gets strands too. They would add a fifth to a fast run."""

    # Losing and finding
    sure_return: float = 2.0
    """The logit of presence that a lost object needs. One in view needs only 0."""
    doubtful: float = 0.6
    """Where SAM rates its mask lower, or the object was lost, deep features must confirm it..."""
    same_looks: tuple[float, float] = (0.45, 0.55)
    """...by these mean similarities. What takes its place after a cut has less than 0.4."""
    patience: int = 25
    """For so many frames, a lost object is also sought where it was last seen."""
    search_patches: int = 420
    alike: float = 0.6
    """Patches whose deep features are this similar to a lost object's may be it, or its kin."""

    # Corrections
    agreed: float = 0.92
    """An outline from a box or a click that overlaps the tracked one this much confirms it."""
    rim: float = 0.02
    """Of an object's size: about one of SAM's logits. A difference within twice this is noise."""
    fits: float = 0.85
    """A box that overlaps a tracked object's own this much only confirms it."""
    same: float = 0.7
    """What lies within an object by this share is that object."""
    traced: int = 100
    """A later box or click is followed back so many frames to see which object it means."""


TRACK_QUALITIES = {
    "fast": TrackSettings(
        stride=4,
        least_agreement=0.6,
        fur=False,
        tokens=324,
        recent=1,
        flow_pixels=40_000,
        search_patches=250,
    ),
    "balanced": TrackSettings(),
    "best": TrackSettings(least_agreement=1.0, tokens=1296, recent=3, cut_pixels=600_000),
}


@dataclass(frozen=True)
class SubjectSettings:
    """For finding what to follow, where no guidance says."""

    sample: int = 12
    outlined: int = 3
    """Of those frames, the most promising are outlined, and the best outline starts the track."""
    scan_step: int = 3
    flow_pixels: int = 130_000
    still: float = 0.0015
    """Of the diagonal per frame: less than this is noise, or wind."""
    least_share: float = 0.15
    """Of the main piece's weight in size and motion, for another piece to stay."""
    margin: float = 0.15
    clear_whole: float = 0.82
    """SAM must believe this much in the outline round all that moves together..."""
    least_gain: float = 1.25
    """...and it must be so many times larger. A smaller gain is mostly shadow and blur."""
