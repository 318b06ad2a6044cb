"""One rigid object: matches give first poses, pixels refine them, and agreement gives the shape."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial

import cv2
import numpy as np

from coseg.alignment.template import Template
from coseg.core import poses as frames
from coseg.core.arrays import Array, Mask, sigmoid, two_levels
from coseg.core.colour import to_lab
from coseg.core.corners import Corners, Similarity, find_similarity
from coseg.core.morphology import dilated
from coseg.core.picture import Picture
from coseg.core.poses import MIRROR, look, radius_of, similarity
from coseg.core.workers import Map

SIDE = 192
ALIGNED = 0.8
"""The correlation with the template from which an image counts as aligned."""
_LEVELS = (32, 64, 128)
_REFERENCES = 4
_SCOUTS = 8  # A reference that matches none of so many pictures is not tried on the rest.
_MIRROR_COST = 0.03
_GREY = np.uint8(128)


@dataclass(frozen=True)
class RigidModel:
    template: Template
    """In Lab."""
    shape: Array
    """The object's share of each pixel of the window."""
    radius: float
    """The window's typical radius, over the square root of a picture's area."""

    def copies(self, picture: Picture, hint: Array | None, most: int) -> list[tuple[Array, float]]:
        """The poses and correlations of up to so many copies. Each is painted out in turn."""
        found: list[tuple[Array, float]] = []
        while len(found) < most and (placed := self.place(picture, hint))[1] >= ALIGNED:
            found.append(placed)
            taken = frames.project(self.shape, placed[0], picture.shape, 0) > 0.5
            picture, hint = Picture(np.where(taken[..., None], _GREY, picture.rgb)), None
        return found

    def place(self, picture: Picture, hint: Array | None = None) -> tuple[Array, float]:
        """The object's pose in a picture, and its correlation. Dearer starts follow on failure."""
        lab, best = to_lab(picture.rgb), (np.eye(3), -2.0)
        for start in self._starts(picture, lab, hint):
            best = max(best, self._refine(lab, start), key=_merit)
            if _merit(best) >= (1 + ALIGNED) / 2:
                break
        return best

    def _starts(self, picture: Picture, lab: Array, hint: Array | None) -> Iterator[Array]:
        yield from (pose for pose in (hint, picture.pose) if pose is not None)
        if found := _link(self._corners, Corners.of(picture.rgb)):
            yield found.matrix @ np.linalg.inv(frames.from_pixels(SIDE))
        if picture.pose is not None:
            yield picture.pose @ MIRROR
        radii = self.radius * (lab.size / 3) ** 0.5 * 1.2 ** np.arange(-2, 3)
        yield from self.template.search(lab, radii)
        flipped = Template(
            self.template.mean[:, ::-1].copy(), self.template.weights[:, ::-1].copy()
        )
        yield from (pose @ MIRROR for pose in flipped.search(lab, radii))

    def _refine(self, lab: Array, pose: Array) -> tuple[Array, float]:
        for template in self._levels:
            pose, correlation = template.align(lab, pose)
            if correlation < 0.3:
                break
        return pose, correlation

    @cached_property
    def _levels(self) -> list[Template]:
        return [self.template.at(side) for side in _LEVELS]

    @cached_property
    def _corners(self) -> Corners:
        lab = np.clip(self.template.mean * [2, 1, 1], 0, 255).astype(np.uint8)
        return Corners.of(cv2.cvtColor(lab, cv2.COLOR_LAB2RGB), self.shape > 0.5)


def learn_rigid(
    pictures: Sequence[Picture], masks: Sequence[Mask] | None = None, map_: Map = map
) -> tuple[RigidModel, dict[int, Array]] | None:
    """The model and the poses of the pictures that made it, or None if pixels do not agree.

    Without `masks`, the shape is where the pictures agree, and must lie clear of the window's rim.
    """
    poses = _first_poses(pictures, masks, map_)
    needed = max(2 if masks else 4, len(pictures) // 3)
    labs = {index: to_lab(pictures[index].rgb) for index in poses}
    template, shape = None, np.ones((1, 1))
    for side in (48, 64, 96, 128, SIDE):
        if len(poses) < needed:
            return None
        if side in (64, 128):
            poses, template = _reframed(poses, shape, pictures), None
        template, shape = _summarise(labs, poses, masks, side, template)
        if not (shape > 0.5).any():
            return None
        if side < SIDE:
            found = map_(partial(_align, template), [(labs[i], poses[i]) for i in poses])
            bar = ALIGNED if side > 64 else 0.3
            poses = {index: pose for index, (pose, fit) in zip(poses, found) if fit >= bar}
    rim = np.concatenate([shape[0], shape[-1], shape[:, 0], shape[:, -1]])
    if template is None or (masks is None and np.mean(rim > 0.5) > 0.01):
        return None
    sizes = [radius_of(pose) / (labs[index].size / 3) ** 0.5 for index, pose in poses.items()]
    return RigidModel(template, shape, float(np.median(sizes))), poses


def _merit(placed: tuple[Array, float]) -> float:
    return placed[1] - _MIRROR_COST * frames.is_mirrored(placed[0])


def _link(first: Corners, second: Corners) -> Similarity | None:
    """As a mirror image only if that explains twice the matches, since much is partly symmetric."""
    plain, mirrored = (find_similarity(first, each) for each in (second, second.mirrored))
    if mirrored and len(mirrored.inliers) > 2 * (len(plain.inliers) if plain else 0):
        return Similarity(MIRROR @ mirrored.matrix, mirrored.inliers)
    return plain


def _align(template: Template, start: tuple[Array, Array]) -> tuple[Array, float]:
    return template.align(*start)


def _first_poses(
    pictures: Sequence[Picture], masks: Sequence[Mask] | None, map_: Map
) -> dict[int, Array]:
    """From feature matches with the best of a few references, or else from the key points."""

    @cache
    def corners(index: int) -> Corners:
        picture = pictures[index]
        near = None if picture.pose is None else frames.covered(picture.pose, picture.shape, 1.4)
        return Corners.of(picture.rgb, masks[index] if masks else near)

    def link_to(first: Corners, index: int) -> Similarity | None:
        return _link(first, corners(index))

    best: dict[int, Array] = {}
    for reference in range(min(_REFERENCES, len(pictures))):
        links: dict[int, Similarity] = {}
        others = [index for index in range(len(pictures)) if index != reference]
        for batch in (others[:_SCOUTS], others[_SCOUTS:]):
            found = map_(partial(link_to, corners(reference)), batch)
            links |= {index: link for index, link in zip(batch, found) if link}
            if not links:
                break
        if len(links) + 1 > max(len(best), 1):
            # Medians, so that one shared backdrop cannot pull the window away.
            x, y = np.median([link.inliers.mean(0) for link in links.values()], axis=0)
            reach = np.median(
                [np.hypot(*(link.inliers - (x, y)).T).max() for link in links.values()]
            )
            frame = similarity(x, y, 2.2 * reach)
            best = {reference: frame} | {
                index: link.matrix @ frame for index, link in links.items()
            }
        if len(best) >= 0.7 * len(pictures) or (reference and not best):
            break
    given = {
        index: picture.pose for index, picture in enumerate(pictures) if picture.pose is not None
    }
    return best if len(best) >= max(4, len(pictures) / 3) or len(best) >= len(given) else given


def _reframed(
    poses: dict[int, Array], shape: Array, pictures: Sequence[Picture]
) -> dict[int, Array]:
    """Centre the window on the shape, and turn it to the key points' angles, or else upright."""
    given = [pictures[index].pose for index in poses]
    angles = [0.0 if pose is None else frames.angle_of(pose) for pose in given]
    change = frames.framing(shape > 0.5) @ frames.undistorted(list(poses.values()), angles)
    return {index: pose @ change for index, pose in poses.items()}


def _summarise(
    labs: dict[int, Array],
    poses: dict[int, Array],
    masks: Sequence[Mask] | None,
    side: int,
    previous: Template | None,
) -> tuple[Template, Array]:
    """The template of a stack and the object's shape in it."""
    stack = np.array([look(labs[index], pose, side) for index, pose in poses.items()])
    for _ in range(1 if previous else 2):
        if previous:
            guide = previous.at(side)
            stack = np.array([guide.matched(window)[0] for window in stack])
        mean = np.median(stack, axis=0)
        if masks:
            shapes = [
                look(masks[i].astype(np.float32), pose, side, cv2.BORDER_CONSTANT)
                for i, pose in poses.items()
            ]
            shape = np.mean(shapes, axis=0)
        else:
            shape = _agreement(np.linalg.norm(stack - mean, axis=3))
        previous = Template(mean, sigmoid(16 * (cv2.GaussianBlur(shape, (0, 0), 0.8) - 0.7)))
    return previous or Template(mean, shape), shape


def _agreement(deviations: Array) -> Array:
    """The object's share of each pixel: deviation grows linearly with the background's share."""
    kept = np.sort(deviations, axis=0)[: max(2, round(0.85 * len(deviations)))].mean(0)
    low, high = np.exp(two_levels(np.log(kept + 2).ravel())) - 2
    share = np.clip((high - kept) / max(high - low, 1e-3), 0, 1)
    count, pieces, stats, _ = cv2.connectedComponentsWithStats((share > 0.5).view(np.uint8))
    areas = stats[:, cv2.CC_STAT_AREA] * (np.arange(count) > 0)
    main = (areas >= max(0.1 * areas.max(), 1))[pieces]
    return (share * dilated(main, 2)).astype(np.float32)
