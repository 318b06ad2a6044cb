"""A class of objects whose pixels differ: one instance's pose, from its deep features."""

from dataclasses import dataclass, field, replace

import numpy as np

from coseg.alignment.glimpse import Eye, Glimpse, Subject, oddities, with_flips
from coseg.alignment.matching import Matches, solid
from coseg.alignment.settings import SETTINGS
from coseg.core.arrays import Array, unit
from coseg.core.poses import MIRROR, angle_of, is_mirrored

_MATCHED = 4  # So many of the glimpses that fit best as they are get matched.
_QUARTERS = np.array([90, 180, 270])
_LEAST_ALIKE = 0.4  # Where nothing matches, the ratio of two small numbers would mean nothing.
_ROUGHNESS = 0.3  # A closer look raises a merit by up to about this.


@dataclass(frozen=True)
class Placement:
    glimpse: Glimpse
    """The instance in the template's window."""
    fits: bool


@dataclass(frozen=True)
class ClassModel:
    features: Array
    """(grid, grid, width): the mean of the group's aligned glimpses."""
    shape: Array
    """The share of the group's instances that cover each pixel of the same window."""
    frame: Array = field(default_factory=lambda: np.eye(3))
    """From the common window to that one."""
    turn_cost: float = SETTINGS.turn_cost
    """Of a quarter turn away from the angle at which an instance is expected."""
    facing: Array | None = None
    """How a glimpse differs from its mirror image. None if the objects face no way."""
    least_lean: float = 0.0
    """The cosine with the opposite of that from which an instance is mirrored."""
    is_any_way_up: bool = False
    """Whether the objects lie at any angle."""
    up: Array | None = None
    """If so: how the summary of an upright view differs from those of turned ones."""
    edges: Array | None = None
    """(side, side, 2), like `shape`: the group's mean strength of edges in two directions."""

    def place(self, eye: Eye, subject: Subject, hint: Array | None = None) -> Placement:
        """`hint` is a rough pose, if one is known."""
        start = self.roughly(eye, subject).pose if hint is None else hint
        return self._look_again(eye, subject, start)

    def set_upright(self, eye: Eye, subject: Subject, misfit: Placement) -> Placement:
        """The better placement, if this is the one picture that lies on its side."""
        turned = self.best(subject, eye.glance(subject, _QUARTERS - angle_of(self.frame)))
        if self.merit(subject, turned) < self.merit(subject, misfit.glimpse) - _ROUGHNESS:
            return misfit
        other = self._look_again(eye, subject, turned.pose)
        return max(misfit, other, key=lambda each: self.merit(subject, each.glimpse))

    def roughly(self, eye: Eye, subject: Subject) -> Glimpse:
        if not self.is_any_way_up:
            return self.best(subject, eye.glance(subject, [-angle_of(self.frame)]))
        glimpses = eye.all_round(subject)
        return self.best(replace(subject, angle=self.way_up(glimpses, subject.angle)), glimpses)

    def way_up(self, glimpses: list[Glimpse], otherwise: float) -> float:
        """The angle of that one of a subject's glimpses all round which looks upright."""
        if self.up is None:
            return otherwise
        return angle_of(glimpses[np.argmax(oddities(glimpses) @ self.up)].pose)

    def best(self, subject: Subject, glimpses: list[Glimpse]) -> Glimpse:
        """The one that fits best once it is matched, as it is or flipped."""
        coarse = Glimpse(np.eye(3), self.features).moved(np.eye(3), len(glimpses[0].features))
        likely = sorted(
            with_flips(glimpses),
            key=lambda each: -self.net_merit(each.fit(coarse.features), subject, each.pose),
        )
        moved = (self.matched(subject, each) for each in likely[:_MATCHED])
        return max(moved, key=lambda each: self.merit(subject, each))

    def surplus(self, glimpse: Glimpse, lean: float | None) -> float:
        """At least 0 for an instance in the group's pose.

        Its layout is its fit, over what that would be if each patch could go wherever it matches
        best. So an odd-looking object in that pose rates well, and a usual one in another badly.
        """
        clarity = 0.5 if lean is None else abs(lean) / SETTINGS.clear_lean
        least = float(np.interp(clarity, (0, 1), SETTINGS.least_layout))
        free = (unit(glimpse.features) @ unit(solid(self.features)[1]).T).max(2)
        weights = np.square(glimpse.features).sum(2) + 1e-9
        best = max(np.average(free, weights=weights), _LEAST_ALIKE)
        return glimpse.fit(self.features) / best - least

    def merit(self, subject: Subject, glimpse: Glimpse) -> float:
        return self.net_merit(glimpse.fit(self.features), subject, glimpse.pose)

    def net_merit(self, fit: float, subject: Subject, pose: Array) -> float:
        """What a fit is worth, less the cost of the turn that it takes."""
        doubt = 270 / SETTINGS.turns if self.is_any_way_up else 0  # Of the expected angle itself.
        cost = self.turn_cost * np.clip((abs(self._tilt(subject, pose)) - doubt) / 90, 0, 1)
        cost += SETTINGS.flip_cost * (self.is_any_way_up and is_mirrored(pose))
        return float(-np.log(max(1 - fit, 1e-3)) - cost)

    @property
    def grid(self) -> int:
        return len(self.features)

    def _look_again(self, eye: Eye, subject: Subject, pose: Array) -> Placement:
        """Flipped features are too far from a mirror image's to tell which way an object faces."""
        pose = pose @ MIRROR if is_mirrored(pose) else pose
        glimpse, lean = eye.see(subject, pose, self.grid), None
        if self.facing is not None:
            mirrored = eye.see(subject, pose @ MIRROR, self.grid)
            lean = float(unit(glimpse.vector - mirrored.vector) @ unit(self.facing.ravel()))
            glimpse = mirrored if lean < -self.least_lean else glimpse
        glimpse = self.matched(subject, glimpse)
        return Placement(glimpse, self.surplus(glimpse, lean) >= 0)

    def matched(self, subject: Subject, glimpse: Glimpse) -> Glimpse:
        """Turned as the matches say, or by as much of that as pays."""
        matches, pose = Matches(self.features, glimpse.features), glimpse.pose
        level = self._tilt(subject, pose) * (1 if is_mirrored(pose) else -1)
        angles = [matches.angle]
        if not self.is_any_way_up and abs(level) < SETTINGS.most_turn:
            angles += [level, (level + matches.angle) / 2]
        options = (glimpse.moved(matches.change(angle), self.grid) for angle in angles)
        return max(options, key=lambda each: self.merit(subject, each))

    def _tilt(self, subject: Subject, pose: Array) -> float:
        return (angle_of(pose @ self.frame) - subject.angle + 180) % 360 - 180
