"""The editor: how fast a click or a stroke is answered, and how far a simulated user gets."""

import tempfile
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from skimage.graph import MCP_Geometric

from benchmarks.common import groups, header, in_parallel, rgb, row, timed, truth
from benchmarks.large import enlarged
from coseg.core.metrics import jaccard
from coseg.core.resize import resize_mask, scaled_shape, window_of
from coseg.editor.api import sketch
from coseg.editor.session import Session
from coseg.outlines.prompter import depth_in

ACTIONS = 10
CLOSE_ENOUGH = 0.7  # Of the error, net of what the preview would spoil.


def largest_error(mask, wanted):
    """Its label (1 if it is missing, 2 if it is too much), and each pixel's depth in it."""
    regions = []
    for label, wrong in ((1, wanted & ~mask), (2, mask & ~wanted)):
        # People do not see the slivers along an outline as one region.
        solid = cv2.morphologyEx(wrong.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3)))
        _, pieces, stats, _ = cv2.connectedComponentsWithStats(solid, connectivity=4)
        if len(stats) > 1:
            largest = 1 + stats[1:, cv2.CC_STAT_AREA].argmax()
            regions.append((stats[largest, cv2.CC_STAT_AREA], label, pieces == largest))
    if not regions:
        return None
    _, label, region = max(regions, key=lambda each: each[0])
    return label, depth_in(region)


def click_in(label, depth):
    y, x = np.unravel_index(depth.argmax(), depth.shape)
    return {"kind": "click", "label": label, "points": [[x + 0.5, y + 0.5]]}


def stroke_along(label, depth):
    """A line along the middle of an error, thin enough to stay inside it."""
    floor = max(depth.max() / 3, 1.5)
    pieces = cv2.connectedComponents((depth >= floor).view(np.uint8))[1]
    core = pieces == pieces.flat[depth.argmax()]
    points = [np.unravel_index(depth.argmax(), depth.shape)]
    if depth.max() >= floor:
        walk = MCP_Geometric(np.where(core, 1 / np.maximum(depth, 1), -1))
        for _ in range(2):  # The farthest point from the farthest point gives the longest way.
            lengths = np.nan_to_num(walk.find_costs(points[-1:])[0], posinf=-1)
            points = walk.traceback(np.unravel_index(lengths.argmax(), depth.shape))
    line = [[x + 0.5, y + 0.5] for y, x in points[:: max(1, int(floor))]]
    return {"kind": "stroke", "label": label, "radius": min(floor / 2, 4.0), "points": line}


def next_action(session, index, wanted):
    """Hover over the middle of the largest error. Click if the preview shows it; else stroke."""
    mask = session.found(index)[0].mask
    if not (error := largest_error(mask, wanted)):
        return {"kind": "accept"}
    click, taken = click_in(*error), np.zeros_like(mask)
    preview = session.look({**click, "id": index})
    window = window_of(preview.window)
    taken[window] = resize_mask(preview.region, taken[window].shape)
    change = taken & (mask != (click["label"] == 1))
    mended, spoiled = (change & (mask != wanted)).sum(), (change & (mask == wanted)).sum()
    is_shown = mended - spoiled > CLOSE_ENOUGH * np.count_nonzero(error[1])
    return click if is_shown else stroke_along(*error)


def simulate(paths):
    """Mean J before each action, and after the last."""
    truths, curve = [truth(path) for path in paths], []
    with tempfile.TemporaryDirectory() as output, Session(paths, output).running() as session:
        for step in range(ACTIONS + 1):
            session.wait()
            masks = [session.found(index)[0].mask for index in range(len(paths))]
            curve.append(100 * np.mean(list(map(jaccard, masks, truths))))
            if step < ACTIONS:
                first = session.gallery.order()[0]
                session.act({**next_action(session, first, truths[first]), "id": first})
    return curve


def simulated_user(data):
    header("Actions per group", *map(str, range(ACTIONS + 1)), "Largest fall")
    for name in ("icoseg", "pascal"):
        curve = np.mean(in_parallel(simulate, groups(data / name)), axis=0)
        row(f"Mean J, `{name}`", *curve, max(0.0, -np.diff(curve).min()))


def latency(data):
    """From the action to its outline for the page, with the journal on disk.

    No hover comes first, so a click does all of its work. The rival cuts the whole picture at our
    working size, from the mask that was shown.
    """
    header("Megapixels", "Action", "cv2.grabCut, ms", "coseg, ms", "Times faster")
    for megapixels in (0.2, 24):
        ours, theirs = {click_in: [], stroke_along: []}, []
        for paths in groups(data / "icoseg")[2::5]:
            with tempfile.TemporaryDirectory() as folder:
                files = [Path(folder, f"{index}.jpg") for index in range(3)]
                for file, path in zip(files, paths):
                    size = scaled_shape(rgb(path).shape, megapixels * 1e6)
                    Image.fromarray(enlarged(rgb(path), size, 0)).save(file, quality=90)
                with Session(files, Path(folder, "out")).running() as session:
                    session.wait()
                    session.look({"kind": "open", "id": 0})
                    small = session.picture(0).overview.rgb
                    theirs.append(_grabcut(small, session.found(0)[0].mask))
                    for gesture in (stroke_along, click_in) * 2:
                        ours[gesture] += _timed_gesture(session, gesture, truth(paths[0]))
        for name, seconds in zip(("Click", "Stroke"), map(np.mean, ours.values())):
            rival = np.mean(theirs)
            row(str(megapixels), name, 1000 * rival, 1000 * seconds, rival / seconds)


def _timed_gesture(session, gesture, wanted):
    """On the largest error, while the group follows the gesture before."""
    mask = session.found(0)[0].mask
    if not (error := largest_error(resize_mask(mask, wanted.shape), wanted)):
        return []
    action, scale = gesture(*error), mask.shape[0] / wanted.shape[0]
    action |= {"id": 0, "points": (np.array(action["points"]) * scale).tolist()}
    action["radius"] = scale * action.get("radius", 1)
    return [timed(lambda: sketch(session.act(action).reading))[1]]


def _grabcut(image, mask):
    labels = np.where(resize_mask(mask, image.shape), cv2.GC_PR_FGD, cv2.GC_PR_BGD)
    arguments = (image, labels.astype(np.uint8), None, None, None, 5, cv2.GC_INIT_WITH_MASK)
    return timed(cv2.grabCut, *arguments)[1]
