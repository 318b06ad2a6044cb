"""What hints do to the rest of a group, and whether scores put mistakes first."""

from unittest import mock

import cv2
import numpy as np

import coseg
from benchmarks.common import groups, header, row, score, truth
from coseg.core.guidance import BACKGROUND, OBJECT
from coseg.core.metrics import jaccard
from coseg.core.resize import bounding_window, box_of, resize_mask
from coseg.objects import preview
from coseg.tasks import learning
from coseg.tasks.sample import in_content_order


def hints(data):
    """One right hint on picture 0, 4 or 8 of twelve, from `pascal` and `coco`."""
    header("Groups", "Hurt by over 3, %", "Worst loss", "Mean gain", "Own picture worse, %")
    for half, start in (("even", 0), ("odd", 1)):
        sets = [
            paths[:12] for name in ("pascal", "coco") for paths in groups(data / name)[start::2]
        ]
        kinds, own, others = map(np.array, zip(*(t for paths in sets for t in _trials(paths))))
        worse = np.mean(own[kinds == "strokes"] < -1)
        row(half, 100 * np.mean(others < -3), -others.min(), others.mean(), 100 * worse)


def steadiness(data):
    """A correction's mask before and after the object is learned again, on the same pictures."""
    overlaps = []
    for paths in (paths[:12] for paths in groups(data / "coco")):
        model = coseg.learn(paths)
        for index in range(0, len(paths), 4):
            strokes = _correction(model.predict(paths[index]).mask, truth(paths[index]))
            if strokes.any():
                both = (model, coseg.learn(paths, strokes={index: strokes}))
                masks = (each.predict(paths[index], strokes=strokes).mask for each in both)
                overlaps.append(100 * jaccard(*masks))
    header("Corrections", "Mean overlap", "Least")
    row(len(overlaps), np.mean(overlaps), min(overlaps))


def sampling(data):
    """Groups too large for the sample, learned from either end. J is on their first 20 pictures."""
    header("Group", "Pictures", "J", "J from the other end", "Overlap")
    for paths in (paths for paths in groups(data / "pascal") if len(paths) > 70):
        models = [coseg.learn(paths)]
        with mock.patch.object(learning, "in_content_order", lambda *a: in_content_order(*a)[::-1]):
            models.append(coseg.learn(paths))
        masks = [[model.predict(path).mask for path in paths[:20]] for model in models]
        found = (np.mean(list(map(score, each, paths))) for each in masks)
        overlap = 100 * np.mean(list(map(jaccard, *masks)))
        row(paths[0].parent.parent.name, len(paths), *found, overlap)


def previews(data):
    """The overlap of each runner-up's thumbnails with the masks that picking it gives."""
    overlaps = []
    for paths in (paths[:12] for paths in groups(data / "coco")[1::2]):
        with mock.patch.object(preview, "drafted", wraps=preview.drafted) as spy:
            chosen = coseg.learn(paths).chosen
        shown = [call.args for call in spy.call_args_list if call.args[0].id != chosen]
        picks = {n: coseg.learn(paths, pick=n) for n in {model.id for model, *_ in shown}}
        for model, view, *rest in shown:
            draft = preview.drafted(model, view, *rest)[1]
            given = resize_mask(picks[model.id].predict(view.picture.rgb).mask, draft.shape)
            overlaps.append(100 * jaccard(draft, given))
    header("Thumbnails", "Median overlap", "Below 50, %")
    row(len(overlaps), np.median(overlaps), 100 * np.mean(np.less(overlaps, 50)))


def ranking(data):
    """How often a mask with J below 50 scores lower than one of its group with J above 80."""
    right = []
    for paths in groups(data / "coco"):
        result = coseg.cosegment(paths)
        found, scores = _overlaps(result, paths), np.array(result.scores)
        right += list(np.sign(scores[found > 80] - scores[found < 50, None]).ravel() / 2 + 0.5)
    header("Pairs", "In the right order, %")
    row(len(right), 100 * np.mean(right))


def _trials(paths):
    """The kind of each hint, the change of its own picture's J, and that of the others'."""
    first = coseg.cosegment(paths)
    before = _overlaps(first, paths)
    for index in range(0, len(paths), 4):
        wanted = truth(paths[index])
        given = {"examples": wanted, "box": box_of(bounding_window(_largest(wanted)))}
        if (strokes := _correction(first.masks[index], wanted)).any():
            given["strokes"] = strokes
        for kind, hint in given.items():
            change = _overlaps(coseg.cosegment(paths, **{kind: {index: hint}}), paths) - before
            yield kind, change[index], np.delete(change, index).mean()


def _overlaps(result, paths):
    return np.array(list(map(score, result.masks, paths)))


def _largest(mask):
    pieces = cv2.connectedComponents(mask.view(np.uint8))[1]
    return pieces == np.bincount(pieces[mask]).argmax()


def _correction(found, wanted):
    """The core of the thickest error, unless that is under 8 pixels thick."""
    errors = (np.pad(each, 1).view(np.uint8) for each in (wanted & ~found, found & ~wanted))
    depth = sum(cv2.distanceTransform(each, cv2.DIST_L2, 5) for each in errors)[1:-1, 1:-1]
    pieces = cv2.connectedComponents((depth > 0.7 * depth.max()).view(np.uint8))[1]
    core = (pieces == pieces.flat[depth.argmax()]) & (depth.max() >= 4)
    return (core * np.where(wanted, OBJECT, BACKGROUND)).astype(np.uint8)
