"""coseg track on DAVIS: accuracy, corrections, several objects, steadiness, speed and memory."""

import tempfile
from itertools import pairwise
from pathlib import Path

import av
import numpy as np
from PIL import Image

import coseg
from benchmarks.common import (
    beside,
    groups,
    header,
    images,
    rgb,
    row,
    run_command,
    score,
    time_command,
    timed,
    truth,
)
from coseg import GridCut
from coseg.core.metrics import jaccard
from coseg.core.picture import Picture
from coseg.core.resize import bounding_window, box_of, resize, resize_mask, signed_distance
from coseg.papers.rother2006.settings import HistogramSettings
from coseg.papers.rother2006.tracker import LEVELS, TrimapTracker


class PlainTrimapCut(TrimapTracker):
    """The rival in figure 8: a plain cut (Boykov and Jolly 2001) in the trimap."""

    def cut(self, old, previous, new, image, edges, trimap):
        inside, outside = (
            np.bincount(old[side], minlength=LEVELS**3) + 0.1 for side in (previous, ~previous)
        )
        cost = np.log(outside / outside.sum() / (inside / inside.sum()))[new]
        return GridCut(edges).solve(trimap.constrain(cost))


def davis(data):
    def from_mask(paths, **options):
        return coseg.track(paths, examples={0: beside(paths[0], "masks")}, **options).masks

    def plain(paths):
        frames = [Picture(rgb(path)) for path in paths]
        tracker = PlainTrimapCut(HistogramSettings())
        return [None, *(f.mask for f in tracker.follow(frames[0], truth(paths[0]), frames[1:]))]

    ways = {
        "First mask": from_mask,
        "First mask, fast": lambda paths: from_mask(paths, quality="fast"),
        "No guidance": lambda paths: coseg.track(paths).masks,
        "histogram": lambda paths: from_mask(paths, method="histogram"),
        "Plain trimap cut": plain,
    }

    def scores(paths):
        return [np.mean(list(map(score, way(paths)[1:-1], paths[1:-1]))) for way in ways.values()]

    sequences = groups(data / "davis")
    header("Sequence", *ways)
    table = []
    for paths in sequences:
        table.append(scores(paths))
        row(paths[0].parents[1].name, *table[-1])
    row("Mean", *np.mean(table, axis=0))


def corrections(data):
    """Frame 18 of 30 gets its true mask or box, after a true first mask or one click in it.

    Harmed frames had J above 80 and lose over 3 points.
    """
    changes = {}
    for paths in (paths[:30] for paths in groups(data / "davis")):
        first, later = truth(paths[0]), truth(paths[18])
        y, x = np.unravel_index(signed_distance(first).argmax(), first.shape)
        starts = {"mask": {"examples": {0: first}}, "click": {"point": {0: (x, y)}}}
        hints = {"mask": ("examples", later), "box": ("box", box_of(bounding_window(later)))}

        def scores(options, paths=paths):
            return np.array(list(map(score, coseg.track(paths, **options).masks, paths)))

        for start, options in starts.items():
            before = scores(options)
            for name, (keyword, hint) in hints.items():
                after = scores(options | {keyword: {**options.get(keyword, {}), 18: hint}})
                changes.setdefault((start, name), []).append((before, after))
    header("Start", "Correction", "J, frames 1 to 17", "J, frames 19 to 29", "Harmed frames, %")
    for names, pairs in changes.items():
        before, after = np.transpose(pairs, (1, 0, 2))
        sides = (f"{before[:, s].mean():.1f} to {after[:, s].mean():.1f}" for s in np.s_[1:18, 19:])
        row(*names, *sides, 100 * np.mean((before > 80) & (after < before - 3)))


def crowd(data):
    """Seven objects from one label image, against each of the two largest alone."""
    paths = images(data / "crowd/schoolgirls")
    labels = [np.array(Image.open(beside(path, "masks"))) for path in paths]
    with tempfile.TemporaryDirectory() as folder:

        def seconds(ids, name):
            Path(folder, name).mkdir()
            Image.fromarray(ids).save(example := Path(folder, name, f"{paths[0].stem}.png"))
            return run_command(
                "track", paths[0].parent, "--examples", example, "-o", example.with_suffix("")
            )[0]

        largest = 1 + np.argsort(-np.bincount(labels[0].ravel())[1:])[:2]
        one = np.mean([seconds(labels[0] == number, f"{number}") for number in largest])
        seven = seconds(labels[0], "all")
        found = [np.array(Image.open(p)) for p in sorted(Path(folder).glob("all/*/instances/*"))]
    pairs = list(zip(found, labels))[1:-1]
    overlaps = [np.mean([jaccard(a == n, b == n) for a, b in pairs if n in b]) for n in range(1, 8)]
    header("J", "Seconds", "Seconds for one object", "Ratio")
    row(100 * np.mean(overlaps), seven, one, seven / one)


def flicker(data):
    """Each first frame, held for ten frames under fresh noise: the % of a mask that changes."""
    random, changes = np.random.default_rng(0), []
    for first, *_ in groups(data / "davis"):
        image = rgb(first)
        frames = [np.clip(image + random.normal(0, 6, image.shape), 0, 255) for _ in range(11)]
        masks = coseg.track(frames, examples={0: truth(first)}).masks[1:]
        changes.append(np.mean([100 * (1 - jaccard(*pair)) for pair in pairwise(masks)]))
    header("Mean", "Worst sequence")
    row(f"{np.mean(changes):.2f}", f"{max(changes):.2f}")


def speed(data):
    """The whole command, videos included, against a part of a rival. Needs torch."""
    import torch
    from transformers import Sam2Model

    encoder = Sam2Model.from_pretrained("facebook/sam2.1-hiera-tiny").eval().vision_encoder
    with torch.inference_mode():
        theirs = 1 / min(timed(encoder, torch.rand(1, 3, 1024, 1024))[1] for _ in range(4))
    sequences = groups(data / "davis")[::3]
    header("Quality", "SAM 2.1 tiny's encoder, frames/s", "coseg track, frames/s", "Times faster")
    for quality in ("balanced", "fast"):
        seconds = sum(
            time_command(
                "track", first.parent, "--examples", beside(first, "masks"), "--quality", quality
            )
            for first, *_ in sequences
        )
        ours = sum(map(len, sequences)) / seconds
        row(quality, f"{theirs:.2f}", ours, ours / theirs)


def memory(data):
    """One sequence at half size, played back and forth, at --quality fast."""
    paths = groups(data / "davis")[0]
    frames = [resize(rgb(path), (240, 426)) for path in paths]
    ys, xs = np.nonzero(resize_mask(truth(paths[0]), (240, 426)))
    box = f"0:{xs.min()},{ys.min()},{xs.max()},{ys.max()}"
    header("Frames", "Seconds", "Peak MB")
    with tempfile.TemporaryDirectory() as folder:
        for count in (300, 3000):
            clip = Path(folder, f"{count}.mp4")
            with av.open(clip, "w") as container:
                stream = container.add_stream("libx264", 25, {"preset": "veryfast"})
                stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
                for frame in ((frames + frames[::-1]) * count)[:count]:
                    container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
                container.mux(stream.encode(None))
            options = ("--box", box, "--quality", "fast", "-o", clip.with_suffix(""))
            row(count, *run_command("track", clip, *options))
