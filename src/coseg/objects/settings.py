"""The tuned constants of the default method. One set serves every kind of picture.

Similarities are cosines. Scores run from about -1 (background) to 1 (object). Lengths are in
patches unless they say otherwise.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    # Looking
    patches: int = 768
    """For the look at the whole picture."""
    zoom_patches: int = 800
    """For the second look, at the object alone. 0 skips it."""
    least_zoom_patches: int = 400
    zoom_gain: int = 4
    """That look has up to this many patches for each one of the first."""
    worth_zooming: float = 2.0
    """It is taken only if it has this many. A larger object has been seen well enough."""
    box_margin: float = 0.25
    """The context around a box, as a share of its side. With less, SAM takes the background."""
    wide_box: float = 0.3
    """A box over more of the picture than this may be drawn loosely round a smaller thing."""
    related: float = 0.2
    """In a lone picture, patches more alike than this may be parts of one object."""
    whole_bonus: float = 0.02
    """There, the whole is preferred to its part unless SAM believes in it this much less."""
    cut_pixels: int = 300_000
    """The largest region that is cut in one piece; the outline is lifted from there."""
    temperature: float = 0.13
    """Patches share their evidence within this part of a picture's spread of similarities."""

    # Small objects
    copy_length: float = 4.0
    """Copies of less than half this length are sought in tiles, in which they have all of it."""
    least_patch_pixels: int = 12
    """A tile's patches are at least this wide. Smaller pictures have no more to show."""

    # Regions
    words: int = 40
    """Groups of similar patches, which are the smallest regions."""
    motion_weight: float = 2.0
    """In video, how much motion adds to a patch's objectness."""

    # Discovery
    sample: int = 64
    """Objects are discovered in so many pictures, at 4 MB each. All others add to their fit."""
    near_copy: float = 0.93
    """Pictures whose patches are this similar on average, place by place, count once."""
    position_axes: int = 12
    """Directions in feature space that say where a patch is. Regions are matched without them."""
    match_colour: float = 1.0
    """Over the root of the number of pictures: the weight of colour when regions are matched.

    Among few pictures, deep features alone find chance matches.
    """
    many: int = 16
    """Beyond so many pictures, that weight falls no further."""
    constant_colour: tuple[float, float] = (0.3, 0.6)
    """Over this range of colour similarity between copies, a kind becomes one very object."""
    part_of: float = 0.65
    """What is attached to another thing in this share of the pictures is a part of it."""
    wholeness: float = 0.3
    """What a region gains in a match by being a whole object, in similarity."""
    few: int = 10
    """Beyond so many pictures that gain falls, since the group itself shows where a thing ends."""
    may_lack: float = 0.2
    """The share of pictures that an object may be missing from at no cost."""
    softness: float = 0.02
    """Regions that match within this of the best one share its label."""
    trusted: tuple[float, float] = (0.4, 0.7)
    """Over this range of its copies' usual similarity, a region goes from other to the object."""
    strictness: float = 0.13
    """That range rises by this much for an object whose colours are constant."""
    likeness: tuple[float, float] = (0.45, 0.65)
    """The same range for the pieces that the classifier finds."""
    lone_likeness: float = 0.7
    """The usual similarity that is assumed for an object that was seen only once."""
    least_shared: tuple[float, float] = (0.2, 0.33)
    """How far from chance towards equal its copies must be, or a group shares nothing.

    The second part is divided by the number of pictures, since few can match by luck.
    """
    counterpart: tuple[float, float] = (0.56, 0.68)
    """Over this range of similarity with the other pictures, what adjoins an object joins it."""
    recurring: tuple[float, float] = (0.1, 0.25)
    attached: float = 0.35
    """It must be this similar to the object, unless it surrounds it as a can does its label."""
    same_object: float = 0.5
    """Hypotheses whose patches overlap this much are one object, and share its number."""
    runner_up: float = 0.3
    """Other objects are offered if they have this share of the best one's merit."""

    # The classifier
    ridge: float = 1.0
    classifier_colour: float = 0.35

    # Guidance
    finished_weight: int = 3
    """A picture with a finished mask counts for so many without."""
    residual_reach: float = 2.5
    """A correction carries to patches that are similar within so many temperatures."""
    margin_of_error: float = 0.3
    """A guided patch whose score is this far on the right side changes nothing."""
    unlabelled: float = 0.15
    """How much it counts against an object that it takes what the guidance is silent on."""
    merit_power: float = 0.3
    """How much an object's support in the group counts beside its agreement with guidance."""
    switch_margin: tuple[float, float] = (0.05, 0.3)
    """By how much another object must agree better: always, and more to explain a mere miss."""
    stroke_temperature: float = 0.5
    """Where guidance is all there is, it spreads to patches within about this similarity..."""
    stroke_reach: float = 8.0
    """...and those within about this distance twice as much as the rest."""
    mend_temperatures: tuple[float, float] = (0.28, 0.6)
    """Where it corrects an object that is known, it spreads less: anywhere, and nearby."""
    stroke_spread: tuple[float, float] = (12, 4)
    """A stroke stands for colours within this Lab distance, as far as so many patches."""
    unstroked: tuple[float, float] = (-0.55, -0.05)
    """The first score of plain and of standing-out patches, where both kinds of stroke exist."""

    # Presence
    least_peak: float = 0.1
    """The object is present if the second look finds a score above this."""
    worth_a_look: float = -0.4
    """Below this first score there is no second look."""

    # Look-alikes
    least_signature: float = 0.2
    """The share of its colours that the object must keep in all pictures to be told by them."""
    look_alike: float = 0.8
    """A piece is dropped if it has less than this share of the best piece's signature."""
    look_alike_pictures: float = 0.15
    """If this share of the pictures have such pieces, touching ones are looked for too."""
    kin: float = 0.15
    """A body whose colours lean this far either way is the object, or a look-alike."""


QUALITIES = {
    "fast": Settings(patches=320, zoom_patches=400, cut_pixels=150_000, sample=32),
    "balanced": Settings(),
    "best": Settings(patches=1300, zoom_patches=1800, zoom_gain=6, cut_pixels=600_000, sample=128),
}
