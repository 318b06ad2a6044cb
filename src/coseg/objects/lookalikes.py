"""Telling the object from things of the same kind by its colours: the red team from the blue."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from coseg.core.arrays import Array, Mask
from coseg.core.colour import BINS, to_lab
from coseg.core.guidance import OBJECT
from coseg.core.resize import resize, touched
from coseg.graphcut.edges import EIGHT, contrast_edges, overlap
from coseg.graphcut.grid import GridCut
from coseg.objects.settings import LEAST_PEAK, NEGLIGIBLE, Settings
from coseg.objects.view import View


@dataclass(frozen=True)
class ColourSignature:
    """The colours that the object keeps from picture to picture, if any."""

    signature: Array
    """Its part of a colour histogram in four pictures of five, less the background's."""
    kinship: Array
    """For each colour, from -1 (look-alikes have it) to 1. All 0 if there are no look-alikes."""

    @classmethod
    def unknown(cls) -> ColourSignature:
        return cls(*np.zeros((2, BINS), np.float32))

    @classmethod
    def learn(
        cls,
        views: Sequence[View],
        scores: Sequence[Array],
        rejected: Sequence[Mask],
        settings: Settings,
    ) -> ColourSignature:
        """Look-alikes that stand apart, or that the guidance `rejected`, show their colours."""
        plain = cls(_signature(views, scores, settings), np.zeros(BINS, np.float32))
        own, others = [], []
        for view, score, told in zip(views, scores, rejected):
            mask = (score > settings.margin_of_error).reshape(view.shape)
            kept = plain._without_strangers(mask, view, settings).ravel() & ~told
            dropped = (mask.ravel() & ~kept) | told
            if kept.any():
                own.append(view.colours[kept].mean(0))
            if dropped.sum() > max(NEGLIGIBLE * kept.sum(), 2):
                others += [view.colours[dropped].mean(0)] * (
                    settings.finished_weight if told.any() else 1
                )
        is_constant = plain.signature.sum() >= settings.least_signature
        if not (own and is_constant and len(others) >= max(2, NEGLIGIBLE * len(views))):
            return plain
        mine, theirs = np.median(own, axis=0), np.mean(others, axis=0)
        return cls(plain.signature, (mine - theirs) / (mine + theirs + 0.5 / BINS))

    def own_part(self, mask: Mask, view: View, settings: Settings) -> tuple[Mask, float]:
        """A mask of the view without look-alikes, and the share of that which may still be one."""
        if view.picture.guidance.boxes is not None or not mask.any():
            return mask, 0.0
        if not self.kinship.any():
            return self._without_strangers(mask, view, settings), 0.0
        kinship = resize((view.colours @ self.kinship).reshape(view.shape), mask.shape)
        mask = self._without_strangers(_parted(mask, view, kinship, settings), view, settings)
        return mask, float(np.mean(kinship[mask] < 0))

    def _without_strangers(self, mask: Mask, view: View, settings: Settings) -> Mask:
        """Remove the pieces that have far less of the signature than the best piece."""
        count, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
        if count <= 2 or self.signature.sum() < settings.least_signature:
            return mask
        pieces, areas = np.asarray(labels, np.int32), stats[:, cv2.CC_STAT_AREA]
        sizeable = [n for n in range(1, count) if areas[n] >= 2 * mask.size / len(view)]
        colours = [
            np.average(view.colours, 0, view.covered(pieces == n) ** 2 + 1e-9) for n in sizeable
        ]
        keep = np.arange(count) > 0
        keep[sizeable] = self._are_own(np.reshape(colours, (-1, BINS)), settings)
        if (strokes := view.picture.guidance.strokes) is not None:
            keep[pieces[mask & touched(strokes == OBJECT, mask.shape)]] = True
        return keep[pieces]

    def _are_own(self, colours: Array, settings: Settings) -> Mask:
        if not self.kinship.any():
            shared = np.minimum(colours, self.signature).sum(1)
            return shared >= settings.look_alike * shared.max(initial=0)
        # Once the colours that tell them apart are known, a copy in the shade has enough of them.
        telling = np.maximum(self.kinship, 0)
        shown = colours @ telling
        return 2 * shown >= min(shown.max(initial=0), self.signature @ telling)


def _signature(views: Sequence[View], scores: Sequence[Array], settings: Settings) -> Array:
    inside = [
        np.average(view.colours, axis=0, weights=np.maximum(score, 0) ** 2)
        for view, score in zip(views, scores)
        if score.max() > LEAST_PEAK
    ]
    outside = [
        view.colours[score < 0].mean(0) for view, score in zip(views, scores) if score.min() < 0
    ]
    if len(inside) < 3 or not outside:
        return np.zeros(BINS, np.float32)
    kept = np.quantile(inside, settings.may_lack, axis=0)
    return (kept * kept / (kept + np.mean(outside, axis=0) + 1e-9)).astype(np.float32)


def _parted(mask: Mask, view: View, kinship: Array, settings: Settings) -> Mask:
    """Cut thick bodies in the others' colours off the object, where the join is weakest."""
    depth = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 5)
    pieces = np.asarray(cv2.connectedComponents(mask.view(np.uint8))[1], np.int32)
    radii = np.zeros(pieces.max() + 1, np.float32)
    np.maximum.at(radii, pieces[mask], depth[mask])
    patch = (mask.size / len(view)) ** 0.5
    weight = np.minimum(depth / patch, 1)
    side = (2 * round(min(max(depth.max(), patch), min(mask.shape) / 3)) + 1,) * 2
    local = cv2.stackBlur(kinship * weight, side) / (cv2.stackBlur(weight, side) + 1e-6)
    ours = (depth > radii[pieces] / 2) & (local > settings.kin)
    theirs = (depth > 0.5 * np.maximum(radii[pieces], patch)) & (local < -settings.kin)
    if not (ours.any() and theirs.any()):
        return mask
    edges = contrast_edges(to_lab(view.picture.rgb), EIGHT, floor=NEGLIGIBLE, gain=1)
    for offset, weights in edges.items():
        here, there = overlap(mask.shape, offset)
        weights[here] *= mask[here] & mask[there]
    cost = np.select([theirs | ~mask, ours], [np.inf, -np.inf], -1e-5)
    return GridCut(edges).solve(view.picture.guidance.constrain(cost))
