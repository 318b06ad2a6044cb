"""Our SAM encoder against transformers', at the same size and on one thread."""

import time

import numpy as np
from PIL import Image

from benchmarks.common import groups, header, rgb, row
from coseg.networks.graph import IMAGENET_DEVIATION, IMAGENET_MEAN
from coseg.networks.hub import SAM2, download
from coseg.networks.loading import load_sam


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
    """Needs the `reference` extra. Both sides start from the decoded picture."""
    pictures = [rgb(group[0]) for group in groups(data / "coco")]
    sam = load_sam(None, "cpu").remembering(None)
    rivals = [reference_encoder(precision) for precision in ("float32", "bfloat16")]
    header("Side", "coseg, ms", "float32, ms", "bfloat16, ms", "Times faster", "A prompt, ms")
    for side, count in ((512, 7), (1024, 3)):
        ours, *theirs = (median_ms(run, pictures[:count], side) for run in (sam.embed, *rivals))
        embeddings = [sam.embed(pictures[0], side)] * 9
        prompt = median_ms(lambda embedding: sam.prompt(embedding, points=[(99, 99)]), embeddings)
        row(side, ours, *theirs, min(theirs) / ours, prompt)
