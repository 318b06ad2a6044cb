"""Parting copies that touch."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from coseg.alignment.classes import ClassModel, Placement
from coseg.alignment.glimpse import Eye, Subject
from coseg.alignment.matching import solid
from coseg.alignment.settings import SETTINGS
from coseg.core.arrays import Array, Mask, unit
from coseg.core.morphology import grown
from coseg.core.poses import project, radius_of
from coseg.outlines.instances import nearest_labels, split_instances
from coseg.outlines.prompter import depth_in
from coseg.outlines.watershed import hills


def neighbours(eye: Eye, model: ClassModel, subject: Subject, placed: Placement) -> list[Mask]:
    """The parts of a piece that are other copies than its main one.

    A spread wing also lies beyond the group's shape, but it repeats few of the object's parts.
    """
    parts = [] if placed.fits else _lobes(subject)
    parts = parts if parts[1:] else _beyond_shape(model, subject, placed.glimpse.pose)
    if len(parts) < 2:
        return []
    main, window = parts[0], subject.window()
    features = eye.describe(subject.rgb, window, model.grid).features
    template = unit(solid(model.features)[1])
    # Without what all the object's parts share, a match says which part it is.
    alike = unit(features - template.mean(0)) @ unit(template - template.mean(0)).T

    def matches(part: Mask) -> Array:
        share = replace(subject, mask=part).share(window, model.grid)
        return alike[share >= 0.7 * share.max()].max(0)

    def is_whole(part: Mask) -> bool:
        repeated = np.mean(matches(part) > SETTINGS.repeats * matches(main))
        return bool(part.sum() > SETTINGS.whole * main.sum() and repeated > 0.5)

    def is_sliver(part: Mask) -> bool:
        contact = np.count_nonzero(part & grown(main, 1)) / main.sum() ** 0.5
        return placed.fits and is_firm and is_cut_off(part) and contact < SETTINGS.contact

    is_firm = firmness(model.shape) == 1
    return [part for part in parts[1:] if is_whole(part) or is_sliver(part)]


def firmness(shape: Array) -> float:
    """From 0, for a class whose outlines vary freely, to 1 for one that has a shape of its own."""
    return float(np.interp(np.square(shape).sum() / (shape.sum() + 1e-9), SETTINGS.firm, (0, 1)))


def is_cut_off(mask: Mask) -> bool:
    """Whether it reaches the picture's edge."""
    return bool(mask[[0, -1]].any() or mask[:, [0, -1]].any())


def _beyond_shape(model: ClassModel, subject: Subject, pose: Array) -> list[Mask]:
    """What the shape explains, then the large parts that reach out of it."""
    expected = project(model.shape, pose, subject.mask.shape, 0)
    core = subject.mask & (expected > 0.5)
    beyond = subject.mask & ~grown(expected > 0.25, SETTINGS.slack * radius_of(pose))
    seeds = [p.mask for p in split_instances(beyond) if p.area > SETTINGS.scrap * core.sum()]
    if not (seeds and core.any()):
        return []
    # They grow until they meet at an edge in the picture, or at a narrow place.
    fade = np.minimum(depth_in(subject.mask) / 3, 1)[..., None]
    relief = (cv2.GaussianBlur(subject.rgb, (0, 0), 1) * fade).astype(np.uint8)
    ground = len(seeds) + 2
    markers = np.where(subject.mask, labels_of([core, *seeds]), ground).astype(np.int32)
    owners = cv2.watershed(relief, markers)
    return _parts(nearest_labels(np.where(owners == ground, 0, owners.clip(0))) * subject.mask)


def _lobes(subject: Subject) -> list[Mask]:
    """The large parts between a piece's narrow places, the thickest first."""
    depth = depth_in(subject.mask)
    parts = _parts(hills(depth, subject.mask, least_dip=SETTINGS.neck * float(depth.max())))
    return [part for part in parts if part.sum() > SETTINGS.scrap * subject.mask.sum()]


def _parts(labels: Array) -> list[Mask]:
    return [labels == number for number in np.unique(labels[labels > 0])[: SETTINGS.most_instances]]


def labels_of(masks: Sequence[Mask]) -> Array:
    """A label image, from 1."""
    labels = np.zeros(masks[0].shape, np.int32)
    for number, mask in enumerate(masks, 1):
        labels[mask] = number
    return labels
