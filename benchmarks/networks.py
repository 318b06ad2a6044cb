"""The networks: against transformers, in a loop of `predict`, and on a GPU."""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

import coseg
from benchmarks.common import groups, header, rgb, row, run_command, time_grabcut, timed
from coseg.core.metrics import jaccard
from coseg.networks.graph import IMAGENET_DEVIATION, IMAGENET_MEAN
from coseg.networks.hub import SAM2, download
from coseg.networks.loading import load_backbone, load_sam, load_sam_memory
from coseg.networks.runtime import find_provider
from coseg.networks.sam_memory import Tokens
from coseg.reading.masks import read_truth


def median_ms(function, items, *arguments):
    """Processor time, after one call to warm up."""
    seconds = []
    for item in [items[0], *items]:
        start = time.process_time()
        function(item, *arguments)
        seconds.append(time.process_time() - start)
    return 1000 * float(np.median(seconds[1:]))


def reference_encoder(precision):
    import torch
    import transformers

    torch.set_num_threads(1)
    dtype = getattr(torch, precision)
    network = transformers.Sam2Model.from_pretrained(download(SAM2)).to(dtype)

    @torch.inference_mode()
    def encode(image, side):
        resized = np.asarray(Image.fromarray(image).resize((side, side), Image.Resampling.BILINEAR))
        pixels = torch.tensor((resized / 255 - IMAGENET_MEAN) / IMAGENET_DEVIATION, dtype=dtype)
        return network.get_image_features(pixels.permute(2, 0, 1)[None])

    return encode


def sam_encoder(data):
    """Needs the `reference` extra. Both sides start from the decoded picture, on one core."""
    pictures = [rgb(group[0]) for group in groups(data / "coco")]
    sam = load_sam(None, "cpu").remembering(None)
    rivals = [reference_encoder(precision) for precision in ("float32", "bfloat16")]
    header("Side", "coseg, ms", "float32, ms", "bfloat16, ms", "Times faster", "A prompt, ms")
    for side, count in ((512, 7), (1024, 3)):
        ours, *theirs = (median_ms(run, pictures[:count], side) for run in (sam.embed, *rivals))
        embeddings = [sam.embed(pictures[0], side)] * 9
        prompt = median_ms(lambda embedding: sam.prompt(embedding, points=[(99, 99)]), embeddings)
        row(side, ours, *theirs, min(theirs) / ours, prompt)


def predict_loop(data):
    """Eight arrays of every third iCoseg group, one after another, with the group's saved model."""
    paths, seconds, busy = [], 0, 0
    for group in groups(data / "icoseg")[::3]:
        model, pictures = coseg.learn(group[:8]), [rgb(path) for path in group[-8:]]
        paths += group[-8:]
        with tempfile.TemporaryDirectory() as folder:
            model.save(Path(folder) / "object.npz")  # A model that just learned knows its pictures.
            model = coseg.load(Path(folder) / "object.npz")
        start = time.process_time()
        seconds += sum(timed(model.predict, picture)[1] for picture in pictures)
        busy += time.process_time() - start
    theirs, count = time_grabcut(paths), len(paths)
    header("Pictures", "predict, ms", "Cores in use", "grabCut, ms", "Times faster")
    row(count, 1000 * seconds / count, busy / seconds, 1000 * theirs / count, theirs / seconds)


def network_steps(device, pictures):
    """For each step of the networks, its median time in ms and its answers."""
    backbone, sam = (load(None, device).remembering(None) for load in (load_backbone, load_sam))
    memory, steps = load_sam_memory(None, device), {}

    def step(name, function, *columns):
        function(*(column[0] for column in columns))
        answers, seconds = zip(*map(partial(timed, function), *columns))
        steps[name] = 1000 * float(np.median(seconds)), answers
        return answers

    # Each picture gets shapes that no other had, as crops do.
    numbers = range(len(pictures))
    sides = [(384 + 32 * (n % 5), 384 + 32 * (n // 5)) for n in numbers]
    boxes = [np.outer((0.2, 0.8), picture.shape[1::-1]).ravel() for picture in pictures]
    step("DINOv2", lambda p, n: backbone.describe(p, 500 + 30 * n).flat, pictures, numbers)
    embeddings = list(map(sam.embed, pictures, sides))
    step("SAM's encoder", lambda p, s: sam.embed(p, s[::-1]).inputs["coarse"], pictures, sides)
    logits = step("SAM's decoder", lambda e, b: sam.prompt(e, box=b).logits, embeddings, boxes)
    tokens = list(map(Tokens.of, embeddings))
    shares = [np.kron(each[0] > 0, np.ones((4, 4), np.float32)) for each in logits]
    memories = step("Memory encoder", memory.remember, tokens, shares)
    step("Memory attention", lambda t, m: memory.recall(t, [m], [m]).logits, tokens, memories)
    return steps


def cosine(first, second):
    return np.vdot(first, second) / np.linalg.norm(first) / np.linalg.norm(second)


def command_masks(device, paths, quality):
    with tempfile.TemporaryDirectory() as output:
        options = "--quality", quality, "--device", device, "-o", output
        seconds = run_command("segment", *paths, *options)[0]
        return seconds, [read_truth(path)[0] for path in sorted(Path(output).glob("masks/*"))]


def device(data):
    """`cuda` against `cpu` on one machine, on iCoseg's geese."""
    try:
        find_provider("cuda")
    except coseg.ModelError as error:
        return print(error)
    (paths,) = (group for group in groups(data / "icoseg") if "goose" in str(group[0]))
    pictures = [rgb(path) for path in paths[:20]]
    cpu, cuda = (network_steps(name, pictures) for name in ("cpu", "cuda"))
    header("Step", "cpu, ms", "cuda, ms", "Cosine of the answers, median", "Least")
    for name in cpu:
        cosines = list(map(cosine, cpu[name][1], cuda[name][1]))
        row(name, cpu[name][0], cuda[name][0], f"{np.median(cosines):.4f}", f"{min(cosines):.4f}")
    print()
    header("`segment`", "Pictures", "cpu, s", "cuda, s", "J between their masks, mean", "Least")
    command_masks("cpu", paths[:4], "balanced")  # Compiles.
    for quality in ("fast", "balanced"):
        cpu, cuda = (command_masks(name, paths, quality) for name in ("cpu", "cuda"))
        overlaps = [100 * jaccard(*masks) for masks in zip(cpu[1], cuda[1])]
        row(quality, len(paths), cpu[0], cuda[0], np.mean(overlaps), min(overlaps))
