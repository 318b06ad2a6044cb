"""Print the tables of docs/benchmarks.md from a data folder."""

import argparse
import os
from pathlib import Path

from benchmarks import (
    accuracy,
    alignment,
    cuts,
    editor,
    guidance,
    histogram,
    labelling,
    large,
    mattes,
    networks,
    outlines,
    poses,
    search,
    speed,
    video,
)

BENCHMARKS = {
    "accuracy": accuracy.unguided,
    "speed": speed.command,
    "cuts": cuts.against_pymaxflow,
    "example": accuracy.with_example,
    "examples": accuracy.with_examples,
    "fresh": accuracy.fresh,
    "best": accuracy.best,
    "hints": guidance.hints,
    "steadiness": guidance.steadiness,
    "sampling": guidance.sampling,
    "previews": guidance.previews,
    "ranking": guidance.ranking,
    "products": outlines.products,
    "boxes": outlines.boxes,
    "clicks": outlines.clicks,
    "alone": outlines.alone,
    "labelling": labelling.classes,
    "counting": labelling.counting,
    "labelling-speed": labelling.class_speed,
    "strokes": accuracy.strokes,
    "parts": accuracy.parts,
    "strangers": accuracy.strangers,
    "quality": speed.qualities,
    "second-run": speed.second_run,
    "scale": speed.scale,
    "table1": histogram.table_1,
    "protocol": histogram.published_protocol,
    "pairs": histogram.pairs,
    "stacks": alignment.stacks,
    "classes": alignment.classes,
    "figures2008": alignment.figures,
    "align-speed": alignment.speed,
    "poses": poses.directions,
    "align-shapes": poses.shapes,
    "align-points": poses.points,
    "align-class-speed": poses.speed,
    "large": large.batch,
    "edges": large.edges,
    "mattes": mattes.alpha,
    "sam": networks.sam_encoder,
    "predict-loop": networks.predict_loop,
    "device": networks.device,
    "davis": video.davis,
    "track-corrections": video.corrections,
    "track-crowd": video.crowd,
    "track-flicker": video.flicker,
    "track-speed": video.speed,
    "track-memory": video.memory,
    "search": search.accuracy,
    "search-2006": search.paper_claim,
    "search-speed": search.speed,
    "editor": editor.simulated_user,
    "editor-speed": editor.latency,
}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("data", type=Path, help="the folder that holds icoseg/, pascal/ and the rest")
parser.add_argument(
    "names", nargs="*", help=f"{', '.join(BENCHMARKS)} or all; default: the first 3"
)
arguments = parser.parse_args()
names = list(BENCHMARKS) if "all" in arguments.names else arguments.names or list(BENCHMARKS)[:3]
if unknown := set(names) - set(BENCHMARKS):
    parser.error(f"there is no benchmark {unknown.pop()}")
if not arguments.data.is_dir():
    parser.error(f"{arguments.data} is not a folder")
# Timings set their own cache. Nothing else may fill the user's.
os.environ.setdefault("COSEG_CACHE_MB", "0")
for name in names:
    print(f"\n### {name}\n", flush=True)
    BENCHMARKS[name](arguments.data)
