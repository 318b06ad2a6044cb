"""The tuned constants of the default method. One set serves every kind of picture.

Similarities are cosines. Scores run from about -1 (background) to 1 (object). Lengths are in
patches unless they say otherwise. A threshold on similarity is the middle of a `ramp`.
"""

from dataclasses import dataclass

import numpy as np

from coseg.core.arrays import Array

# These hold for every quality, and for objects that were saved.
RAMP = 0.1
"""Within this of a threshold, a decision goes from no to yes."""
SHARPNESS = 8.0
"""The log odds of the object at a score of 1."""
FULL_PEAK = 0.9
"""An object whose best scores stay below this is faint, and its threshold is lowered."""
LEAST_PEAK = 0.1
"""The object is present if its best scores are above this."""
HINT_NOISE = 0.1
"""The variance of a hint's error on one patch."""
SAME_OBJECT = 0.5
"""Hypotheses whose patches overlap this much are one object, and share its number."""
NEGLIGIBLE = 0.1
"""A piece with less than this share of another's area is a speck. No factor falls below it."""
PEAK_PATCHES = 4
"""An object's best scores are the mean of so many."""
RAREST = 0.005
"""Classes are balanced as if each had at least this share of the patches."""
LEAST_SPREAD = 0.05
"""The least unlikeness that a picture's patches are taken to have, however plain it is."""

# Limits on work and memory.
MOST_OBJECTS = 4
STARTS, SHIFTS = 400, 3
"""Discovery starts from so many regions, and shifts each so many times."""
NOISE_GRID = 16
"""The side of the picture of noise that shows how features depend on position."""
SELF_TRAINING, POWER_ITERATIONS = 2, 8
MOST_SUPPORTS = 1000
"""Of the patches that hints settle, so many carry a correction."""
MOST_TILED_PICTURES, MOST_TILES = 8, 48
"""A small object is learned from no more than these."""
REST_SHRINKING = 3
"""Pictures beyond the sample get so many times fewer patches."""
ROUGH_PATCH_PIXELS = 4
"""A patch's side in the colour cuts that an object is fitted to."""


def ramp(values: Array, threshold: float) -> Array:
    return np.interp(values, (threshold - RAMP, threshold + RAMP), (0, 1))


@dataclass(frozen=True)
class Settings:
    # Sizes, which trade time for detail
    patches: int = 768
    """For the look at the whole picture."""
    zoom_patches: int = 800
    """For the second look, at the object alone. 0 skips it."""
    least_zoom_patches: int = 400
    zoom_gain: int = 4
    """That look has up to this many patches for each one of the first, and at least two."""
    cut_pixels: int = 300_000
    """The largest region that is cut in one piece; the outline is lifted from there."""
    least_patch_pixels: int = 12
    """A tile's patches are at least this wide. Smaller pictures have no more to show."""
    words: int = 40
    """Groups of similar patches, which are the smallest regions."""
    sample: int = 64
    """Objects are discovered in so many pictures, at 4 MB each. All others add to their fit."""

    # Looking
    temperature: float = 0.13
    """Patches share their evidence within this part of a picture's spread of similarities."""
    worth_a_look: float = -0.4
    """Below this first score there is no second look."""
    copy_length: float = 4.0
    """Copies of less than half this length are sought in tiles, in which they have all of it."""
    box_margin: float = 0.25
    """The context around a box, as a share of its side. With less, SAM takes the background."""
    wide_box: float = 0.3
    """A box over more of the picture than this may be drawn loosely round a smaller thing."""
    related: float = 0.2
    """In a lone picture, patches more alike than this may be parts of one object."""
    motion_weight: float = 2.0
    """In video, how much motion adds to a patch's objectness."""
    flat_colour: float = 10.0
    """Lab distance within which a stroke, or a plain background, carries on."""

    halo: int = 16
    """Scores spill less far than this over a plain background."""
    isolation_power: float = 4.0
    """In a lone picture, how much a region's outline counts beside the attention that it draws."""

    # Discovery
    near_copy: float = 0.93
    """Pictures whose patches are this similar on average, place by place, count once."""
    position_axes: int = 12
    """Directions in feature space that say where a patch is. Regions are matched without them."""
    many: int = 16
    """The weight of colour in a match is one over the root of the pictures' number, up to this."""
    wholeness: float = 0.3
    """What a region gains in a match by being a whole object, in similarity."""
    few: int = 10
    """Beyond so many pictures that gain falls, since the group itself shows where a thing ends."""
    part_of: float = 0.65
    """What is attached to another thing in this share of the pictures is a part of it."""
    constant_colour: float = 0.45
    """At this colour similarity between copies, a kind becomes one very object."""
    very_object: float = 0.6
    """Such an object leads a kind if it has this share of the kind's merit times likeness."""
    may_lack: float = 0.2
    """The share of pictures that an object may be missing from at no cost."""
    softness: float = 0.02
    """Answers whose merits are within this of each other are equally good."""
    trusted: float = 0.55
    """A region or piece is the object if it has this share of its copies' usual similarity."""
    strictness: float = 0.13
    """That share rises by this much for an object whose colours are constant."""
    lone_likeness: float = 0.7
    """The usual similarity that is assumed for an object that was seen only once."""
    unrelated: float = 0.25
    """The quantile of the similarities between pictures' regions that counts as chance."""
    least_shared: tuple[float, float] = (0.2, 0.33)
    """How far from chance towards equal its copies must be, or a group shares nothing.

    The second part is divided by the number of pictures, since few can match by luck.
    """
    counterpart: float = 0.62
    """What stands out beside an object joins it, if the other pictures have one this similar."""
    attached: float = 0.35
    """It must be this similar to the object, unless it surrounds it as a can does its label."""
    recurring: float = 0.18
    """What does not stand out joins it if it recurs this much better than backgrounds do."""
    runner_up: float = 0.3
    """Other objects are offered if they have this share of the best one's merit."""
    classifier_colour: float = 0.35
    """The weight of colour beside deep features, in the classifier."""

    # Guidance
    finished_weight: int = 10
    """A picture with a finished mask counts for so many without, or at most for half of them."""
    mended_weight: float = 5.0
    """In a mask that is being edited, a patch that was changed counts for so many that were not."""
    anchor: float = 0.5
    """The weight of what the user pointed at, beside its matches in the other pictures."""
    residual_reach: float = 2.5
    """A correction carries to patches that are similar within so many temperatures."""
    margin_of_error: float = 0.3
    """A score this far on the right side is safe. A guided patch that has it changes nothing."""
    unlabelled: float = 0.15
    """How much it counts against an object that it takes what the guidance is silent on."""
    merit_power: float = 0.3
    """How much an object's support in the group counts beside its agreement with guidance."""
    switch_margin: tuple[float, float] = (0.05, 0.3)
    """By how much another object must agree better: always, and more to explain a mere miss."""
    stroke_temperature: float = 0.55
    """A stroke spreads to patches nearby within about this similarity, and anywhere within half."""
    stroke_reach: float = 8.0
    """How far nearby is, where strokes are all there is. Their colours carry half as far."""
    unstroked: float = -0.3
    """The first score of the patches that such strokes do not touch, less what stands out."""

    # Look-alikes
    least_signature: float = 0.2
    """The share of its colours that the object must keep in all pictures to be told by them."""
    look_alike: float = 0.8
    """A piece is dropped if it has less than this share of the best piece's signature."""
    kin: float = 0.15
    """A body whose colours lean this far either way is the object, or a look-alike."""


QUALITIES = {
    "fast": Settings(patches=320, zoom_patches=400, cut_pixels=150_000, sample=32),
    "balanced": Settings(),
    "best": Settings(
        patches=1300,
        zoom_patches=1800,
        zoom_gain=6,
        cut_pixels=600_000,
        sample=128,
        # The larger network sees more difference within a kind, but not within one very object.
        trusted=0.45,
        strictness=0.23,
    ),
}
