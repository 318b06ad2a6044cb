"""Robust Gauss-Newton alignment of any number of channels to a weighted template."""

from dataclasses import dataclass

import cv2
import numpy as np

from coseg.core.arrays import Array
from coseg.core.poses import from_pixels, look, similarity
from coseg.core.resize import resize

# Columns: the two scales, the two shifts, and a turn.
_WITHOUT_SHEAR = np.eye(6, dtype=np.float32)[:, [0, 4, 2, 5, 3]] - np.outer(
    np.eye(6, dtype=np.float32)[1], np.eye(5, dtype=np.float32)[4]
)


@dataclass(frozen=True)
class Template:
    mean: Array
    """(side, side, channels)."""
    weights: Array
    """(side, side), from 0 to 1: where the group agrees."""

    def at(self, side: int) -> Template:
        return Template(resize(self.mean, (side, side)), resize(self.weights, (side, side)))

    def matched(self, window: Array) -> tuple[Array, float]:
        """A window with the template's brightness and contrast, and their correlation."""
        weights = self.weights.ravel() / (self.weights.sum() + 1e-9)
        theirs, ours = (each.reshape(len(weights), -1) for each in (window, self.mean))
        their_mean, our_mean = weights @ theirs, weights @ ours
        theirs, ours = theirs - their_mean, ours - our_mean
        their_power, our_power, shared = (
            float(weights @ np.einsum("pc,pc->p", a, b)) + 1e-9
            for a, b in ((theirs, theirs), (ours, ours), (theirs, ours))
        )
        fitted = theirs * (our_power / their_power) ** 0.5 + our_mean
        return fitted.reshape(window.shape), (shared - 1e-9) / (their_power * our_power) ** 0.5

    def align(
        self,
        image: Array,
        pose: Array,
        *,
        steps: int = 6,
        stiffness: float = 1e-3,
        robust: bool = True,
        shear: bool = True,
    ) -> tuple[Array, float]:
        """Inverse compositional steps on the affine parameters. Returns pose and correlation.

        `stiffness` damps the steps, relative to the mean curvature.
        """
        side = len(self.mean)
        used = np.flatnonzero(self.weights > 0.05)
        y, x = (np.array(np.divmod(used, side), np.float32) + 0.5) * (2 / side) - 1
        down, across = (
            each.reshape(side * side, -1)[used] * side / 2
            for each in np.gradient(self.mean, axis=(0, 1))
        )
        basis = np.stack([x, y, np.ones_like(x)], axis=1)[:, None]
        jacobian = np.concatenate(
            [across[..., None] * basis, down[..., None] * basis], axis=2
        ).reshape(-1, 6)
        free = np.eye(6, dtype=np.float32) if shear else _WITHOUT_SHEAR
        jacobian = jacobian @ free
        for _ in range(steps):
            window, correlation = self.matched(look(image, pose, side))
            errors = (window - self.mean).reshape(side * side, -1)[used]
            squares = np.einsum("pc,pc->p", errors, errors)
            if not len(used) or correlation <= 0:
                break
            # Cauchy weights let highlights and occlusions go.
            trust = self.weights.ravel()[used] / (
                1 + robust * squares / (6 * np.median(squares) + 1e-6)
            )
            weighted = jacobian.T * np.repeat(trust, errors.shape[1])
            curvature = (weighted @ jacobian).astype(np.float64)
            curvature += np.eye(len(curvature)) * (stiffness * curvature.diagonal().mean() + 1e-9)
            change = free @ np.linalg.solve(curvature, weighted @ errors.ravel())
            size = np.abs(change).max()
            change *= min(1, 0.15 / max(size, 1e-9))
            pose = pose @ np.linalg.inv(np.eye(3) + np.vstack([change.reshape(2, 3), np.zeros(3)]))
            if size * side < 0.04:
                break
        return pose, correlation

    def search(self, image: Array, radii: Array, count: int = 4) -> list[Array]:
        """The most promising poses, of all positions and angles at these radii, found coarsely."""
        side = 24
        small = self.at(side)
        found = []
        for radius in radii:
            factor = side / (2 * radius)
            shape = tuple(max(1, round(length * factor)) for length in image.shape[:2])
            scene = np.pad(resize(image, shape), [(side // 2,) * 2] * 2 + [(0, 0)], mode="edge")
            for degrees in range(0, 360, 15):
                turn = np.linalg.inv(from_pixels(side)) @ similarity(0, 0, 1, -degrees)
                mean, weights = (
                    look(small.mean, turn, side),
                    look(small.weights, turn, side, cv2.BORDER_CONSTANT),
                )
                errors = cv2.matchTemplate(scene, mean, cv2.TM_SQDIFF, mask=np.sqrt(weights))
                least, _, (x, y), _ = cv2.minMaxLoc(errors)
                found.append(
                    (
                        least / (weights.sum() + 1e-9),
                        similarity(x / factor - 0.5, y / factor - 0.5, radius, degrees),
                    )
                )
        return [pose for _, pose in sorted(found, key=lambda each: each[0])[:count]]
