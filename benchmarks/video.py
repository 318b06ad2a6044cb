"""coseg track on DAVIS: accuracy, steadiness, speed and memory."""

import tempfile
from pathlib import Path

import av
import numpy as np

import coseg
from benchmarks.common import (
    beside,
    groups,
    header,
    in_parallel,
    rgb,
    row,
    run_command,
    score,
    time_command,
    timed,
    truth,
)
from coseg import GridCut
from coseg.core.picture import Picture
from coseg.core.resize import resize, resize_mask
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
        "No guidance": lambda paths: coseg.track(paths).masks,
        "histogram": lambda paths: from_mask(paths, method="histogram"),
        "Plain trimap cut": plain,
    }

    def scores(paths):
        return [np.mean(list(map(score, way(paths)[1:-1], paths[1:-1]))) for way in ways.values()]

    sequences = groups(data / "davis")
    header("Sequence", *ways)
    table = in_parallel(scores, sequences)
    for paths, cells in zip(sequences, table):
        row(paths[0].parents[1].name, *cells)
    row("Mean", *np.mean(table, axis=0))


def speed(data):
    """The whole command, videos included, against a part of a rival. Needs torch."""
    import torch
    from transformers import Sam2Model

    encoder = Sam2Model.from_pretrained("facebook/sam2.1-hiera-tiny").eval().vision_encoder
    with torch.inference_mode():
        theirs = 1 / min(timed(encoder, torch.rand(1, 3, 1024, 1024))[1] for _ in range(4))
    sequences = groups(data / "davis")[::3]
    seconds = sum(
        time_command("track", paths[0].parent, "--examples", beside(paths[0], "masks"))
        for paths in sequences
    )
    ours = sum(map(len, sequences)) / seconds
    header("SAM 2.1 tiny's encoder, frames/s", "coseg track, frames/s", "Times faster")
    row(f"{theirs:.2f}", ours, ours / theirs)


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
