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
    zoom_gain: int = 4
    """That look has up to this many patches for each one of the first."""
    worth_zooming: float = 2.0
    """It is taken only if it has this many. A larger object has been seen well enough."""
    box_margin: float = 0.25
    """The context around a box, as a share of its side. With less, SAM takes the background."""
    alone: bool = False
    """Whether the object was learned from no other picture than the one that is cut."""
    related: float = 0.2
    """In such a picture, patches more alike than this may be parts of one object."""
    whole_bonus: float = 0.02
    """There, the whole is preferred to its part unless SAM believes in it this much less."""
    cut_pixels: int = 300_000
    """The largest region that is cut in one piece; the outline is lifted from there."""
    temperature: float = 0.1
    """Patches within about this similarity share their evidence."""

    # Learning
    sample: int = 64
    """Learning holds about 8 MB for each. More help only the most varied groups."""
    partners: int = 20
    """How many other images each patch is matched against."""
    border_penalty: float = 0.75
    """What resembles the picture's rim is less like an object."""
    prior_objectness: float = 2.0
    """In video, how much motion adds to a patch's objectness."""
    group_objectness: float = 0.8
    """An object that is overlooked in one picture stands out in the others."""
    match_colour: float = 0.5
    """The weight of colour beside deep features in matches. It tells decoys from the object."""
    match_ranks: tuple[float, float] = (0.25, 0.7)
    """The quantiles of a patch's matches that count: absences and lucky matches fall outside."""
    chance: float = 0.3
    """How well unrelated things match."""
    least_shared: float = 0.39
    """A group whose best object matches no better than this shares nothing."""
    common_share: float = 0.6
    """How far from chance to the best match a patch must get to count as common."""
    usual_gap: float = 0.2
    """A patch whose best match exceeds its typical one by more is on something that few have."""
    ridge: float = 0.5
    rounds: int = 3
    """Of fitting the classifier to its own smoothed answers, which completes the object."""
    anchor: float = 0.6
    """Holds those rounds back from things that are not common."""
    benefit_of_doubt: float = 0.9
    """How much less is learned from what stands out in a picture that seems to lack the object."""
    classifier_colour: float = 0.5

    # Guidance
    guided_share: float = 1.0
    """Guided patches together weigh this much against all the others."""
    carry: float = 1.2
    """How much of a correction goes straight to similar patches of the other pictures."""
    guided_rounds: int = 3
    """More would let the group drift away from what the guidance means."""
    stroke_temperature: float = 0.5
    """Where guidance is all there is, it spreads to patches within about this similarity..."""
    stroke_reach: float = 8.0
    """...and those within about this distance twice as much as the rest."""
    mend_temperatures: tuple[float, float] = (0.28, 0.6)
    """Where it corrects an object that is known, it spreads less: anywhere, and nearby."""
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
    look_alike: float = 0.7
    """A piece is dropped if it has less than this share of the best piece's signature."""
    look_alike_pictures: float = 0.15
    """If this share of the pictures have such pieces, touching ones are looked for too."""
    kin: float = 0.25
    """A body whose colours lean this far either way is the object, or a look-alike."""


QUALITIES = {
    "fast": Settings(patches=320, zoom_patches=400, cut_pixels=150_000, sample=32, partners=12),
    "balanced": Settings(),
    "best": Settings(patches=1300, zoom_patches=1800, zoom_gain=6, cut_pixels=600_000, sample=128),
}
