"""The editor: how fast a stroke is answered, and how far a simulated user gets."""

import tempfile
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from skimage.graph import MCP_Geometric

from benchmarks.common import groups, header, in_parallel, rgb, row, timed, truth
from benchmarks.large import enlarged
from coseg.core.metrics import jaccard
from coseg.core.resize import resize, resize_mask, scaled_shape
from coseg.editor.api import stencil
from coseg.editor.session import Session

STROKES = 10


def stroke_on_largest_error(mask, wanted):
    """A line along the middle of the largest wrong region, thin enough to stay inside it."""
    regions = []
    for label, wrong in ((1, wanted & ~mask), (2, mask & ~wanted)):
        # People do not see the slivers along an outline as one region.
        solid = cv2.morphologyEx(wrong.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3)))
        _, pieces, stats, _ = cv2.connectedComponentsWithStats(solid, connectivity=4)
        if len(stats) > 1:
            largest = 1 + stats[1:, cv2.CC_STAT_AREA].argmax()
            regions.append((stats[largest, cv2.CC_STAT_AREA], label, pieces == largest))
    if not regions:
        return {"kind": "accept"}
    _, label, region = max(regions, key=lambda each: each[0])
    depth = cv2.distanceTransform(np.pad(region, 1).view(np.uint8), cv2.DIST_L2, 5)[1:-1, 1:-1]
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


def mask_of(session, index):
    return session.found(index)[0].mask


def act(session, index, action):
    return session.act({**action, "id": index, "revision": session.state(10**9)["revision"]})


def simulate(paths):
    """Mean J before each stroke, and after the last."""
    truths, curve = [truth(path) for path in paths], []
    with tempfile.TemporaryDirectory() as output, Session(paths, output).running() as session:
        for step in range(STROKES + 1):
            session.wait()
            masks = [mask_of(session, index) for index in range(len(paths))]
            curve.append(100 * np.mean(list(map(jaccard, masks, truths))))
            if step < STROKES:
                first = session.gallery.order()[0]
                act(session, first, stroke_on_largest_error(masks[first], truths[first]))
    return curve


def simulated_user(data):
    curves = in_parallel(simulate, groups(data / "icoseg"))
    header("Strokes per group", *map(str, range(STROKES + 1)))
    row("Mean J", *np.mean(curves, axis=0))


def latency(data):
    """From the action to the PNG for the page, with the journal on disk and the group following."""
    header("Megapixels", "cv2.grabCut again, ms", "coseg, ms", "Times faster")
    for megapixels in (0.2, 24):
        ours, theirs = [], []
        for paths in groups(data / "icoseg")[2::5]:
            pane = None
            with tempfile.TemporaryDirectory() as folder:
                files = [Path(folder, f"{index}.jpg") for index in range(3)]
                shape = scaled_shape(rgb(paths[0]).shape, megapixels * 1e6)
                for file, path in zip(files, paths):
                    size = scaled_shape(rgb(path).shape, megapixels * 1e6)
                    Image.fromarray(enlarged(rgb(path), size, 0)).save(file, quality=90)
                with Session(files, Path(folder, "out")).running() as session:
                    session.wait()
                    image, wanted = session.open(0).rgb, resize_mask(truth(paths[0]), shape)
                    for _ in range(3):
                        action = stroke_on_largest_error(mask_of(session, 0), wanted)
                        if action["kind"] == "accept":
                            break
                        reply, seconds = timed(act, session, 0, action)
                        window, pane = reply.outline.window, reply.outline.mask
                        ours.append(seconds + timed(stencil, pane)[1])
                    session.wait()
            if pane is None:
                continue
            labels = np.where(pane, cv2.GC_PR_FGD, cv2.GC_PR_BGD).astype(np.uint8)
            arguments = (resize(image[window], pane.shape), labels, None, None, None, 5)
            theirs.append(timed(cv2.grabCut, *arguments, cv2.GC_INIT_WITH_MASK)[1])
        row(
            str(megapixels),
            1000 * np.mean(theirs),
            1000 * np.mean(ours),
            np.mean(theirs) / np.mean(ours),
        )
