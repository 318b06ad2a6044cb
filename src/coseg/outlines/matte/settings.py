"""The tuned constants of the matte. Colours are on a scale of 0 to 255."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MatteSettings:
    # The crisp edge, in the picture's own pixels.
    blur: tuple[float, float] = (1.2, 3.0)
    """The least and greatest sigma of the mask's blur. The edge reaches twice as far."""
    side_per_blur: float = 1600.0
    """Between these limits sigma follows the picture's side: large photos have wider edges."""
    outward_slack: float = 2.5
    """Alpha is at most this many times the blurred mask. More lets in a rim of shadow."""
    inward_slack: float = 6.0
    """The same for transparency. It is more, because background inside the mask is a fringe."""
    least_contrast: float = 30.0
    """Sides that differ by less than this say little, and the mask's smoothed outline prevails."""
    clutter: float = 6.0
    """Likewise if they differ by less than this many standard deviations of their own colours."""
    sharpening: float = 1.15
    """Stretches alpha, so that noise leaves no faint specks on either side."""

    # Fur, in pixels of a reduced copy of the object.
    working_side: float = 560.0
    """The copy is reduced by the whole factor that brings its side nearest to this."""
    colour_depth: float = 8.0
    """Pixels nearer to the outline than this may be mixed, and count less towards a colour."""
    colour_spread: float = 12.0
    """The sigma over which each side's colours are pooled."""
    noise: float = 2.5
    """The standard deviation of sensor and JPEG noise."""

    strand_zone: float = 8.0
    """Strands are sought this far outside the mask. Inside it, print and texture mimic them."""
    plain_zone: tuple[float, float] = (14.0, 24.0)
    """At these distances outside the mask, the background shows its own texture."""
    strand_noise: float = 12.0
    """The noise allowed for in that search. Strands are lit unlike the body, so it is more."""
    separation: float = 20.0
    """Strands count half if the sides' colours are this far apart (Mahalanobis, squared)."""
    plain_margin: float = 1.2
    """Strands count only beyond this many times that texture, which varies by chance."""
    slant: float = 0.2
    """The share of an edge's slope that an imprecise outline turns into slope along it."""
    full_fur: float = 0.1
    """Fur is certain where the slope along the outline is this share of the slope across it."""
    fur_spread: tuple[float, float] = (32.0, 300.0)
    """Fur is pooled over both sigmas: it covers long stretches, and a corner or a screw doesn't."""
    fur_range: tuple[float, float] = (0.3, 0.42)
    """The edge turns from crisp to soft over these scores. Products seldom reach the first."""

    reach: float = 36.0
    """How far strands may stand out from the mask at a fur score of 1."""
    inward: float = 0.9
    """How deep the background may show through, as a share of that."""
    core: float = 0.6
    """Nor beyond this share of the depth nearby, so that a paw or a muzzle keeps a solid core."""
    falloff: float = 0.5
    """At this share of the reach, the odds of overruling the mask have fallen eightfold."""
    mixing: float = 6.0
    """The odds that a pixel on a furry outline is mixed and not pure."""
    colour_weight: float = 0.02
    """The pull of a pixel's own colour against its neighbours' alpha, at a variance of 1."""
    smoothness: float = 1.0
    """Levin's epsilon: alpha does not follow colour variance below this."""
    iterations: int = 12
    """Of conjugate gradients. The colours give a start so near that more change little."""


SETTINGS = MatteSettings()
