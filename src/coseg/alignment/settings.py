"""The tuned constants for aligning a class.

A fit is the cosine between a window's features and the group's. Costs are in units of
-log(1 - fit), so a cost of 0.1 is paid by removing a tenth of the misfit. Lengths are in window
radii.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    # Looking
    sample: int = 32
    """The pose is learned from so many pictures. More would hardly change their mean."""
    grid: int = 16
    """Patches across a window."""
    rough_grid: int = 10
    """The same for trying many turns, at 40% of the time."""
    turns: int = 12
    """Features still match at half of the angle between these."""
    position_axes: int = 12
    """Directions in feature space that say where a patch is. They would hold a window in place."""

    # Matching
    temperature: float = 0.07
    """Patches within about this similarity of the best one share a match."""
    tolerance: float = 0.18
    """A match agrees with a pose within this distance, which is a patch and a half."""
    scales: tuple[float, float] = (0.35, 2.5)
    """One copy may be a third of a clump, and a close-up shows less than half of an object."""
    most_turn: float = 40
    """Degrees. Beyond this the network sees other features, so it must look again."""

    # Choosing
    turn_cost: float = 1.0
    """For a quarter turn or more in an upright group. A grazing cow is not to be tipped up."""
    turned_cost: float = 0.25
    """The same for pictures that were turned upright, where that may have gone wrong."""
    flip_cost: float = 0.1
    """Among objects at any angle, one that a half turn puts right is not mirrored instead."""
    handed: float = 0.23
    """Nothing is mirrored unless a quarter of the group leans this far (a cosine) to one side.
    Bottles reach 0.17, motorbikes 0.31 and cars 0.5."""
    least_lean: tuple[float, float] = (0.08, 0.45)
    """An instance is mirrored if it leans the other way by the second less the group's lean, and
    by the first if all the others face one way."""
    conformity: float = 3.0
    """A picture's weight in the mean is this power of its fit, so that the commonest view wins."""
    least_layout: tuple[float, float] = (0.88, 0.76)
    """From which an instance is aligned: if it faces neither way where the group faces one, as a
    front view does, and if it clearly faces that way. Side views of a class rate 0.8 to 1."""
    clear_lean: float = 0.3
    upright_share: float = 0.45
    """A group is upright if this share of it fits best unturned. At random angles it is 0.25."""

    # Shape
    draft_pixels: int = 100_000
    shape_weight: float = 0.6
    """Half of this comes off the scores where the group never has the object. Nothing is added
    where it always does, since that would bring in the shadows that the drafts share."""
    firm: tuple[float, float] = (0.76, 0.84)
    """It counts in full, or not at all, if the group's masks agree so much with their mean. Cars
    reach 0.87. With aeroplanes in flight, at 0.78, it would take off their wings."""
    ruled_out: float = -2.0
    """What it adds on a lesser copy, which is enough against any score."""
    shape_side: int = 64
    part_weight: float = 2.0
    """Of the features beside the outline, which shadows and bites mislead."""
    edge_weight: float = 0.3
    """Of the picture's edges. Wheels and windows are sharper than either."""
    most_stretch: float = 0.25
    """How far the outline may change the pose that the features gave."""

    # Instances
    most_instances: int = 32
    candidates: int = 3
    """The best instance is sought among so many of the largest."""
    lesser: float = 0.5
    """What has less than this share of an instance's area does not compete with it."""
    slack: float = 0.08
    """A piece that reaches further than this beyond the shape may hold another copy."""
    neck: float = 0.25
    """So may a piece that fits no pose, if it narrows by this share between two lobes."""
    scrap: float = 0.08
    """Such a part must have this share of the instance's area."""
    whole: float = 0.35
    """From this share it may be a whole copy, which a wing is too small for..."""
    repeats: float = 0.6
    """...if it matches most of the template this much as well as the instance does."""
    contact: float = 0.8
    """Less shows of a copy that the picture's edge cuts off. It touches along less than this share
    of the instance's size. It is told from a limb only where the shape is fully firm."""

    # Carrying points
    carry_grid: int = 28
    carry_reach: float = 0.2
    """About so far from where the pose puts it, a point goes to the patch that is most like it."""
    carry_temperature: float = 0.07
    carry_outline: float = 4.0
    """Keeps a point on the outline if it was marked there, where a patch is half background."""


SETTINGS = Settings()
