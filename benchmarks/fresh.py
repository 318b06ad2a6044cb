"""New groups like `decoys`, made from a seed, so that no setting can have been tuned on them."""

import cv2
import numpy as np
from PIL import Image

from benchmarks.common import images, rgb, truth

PICTURES, WITHOUT = 10, 2


def make_groups(data, folder, seed, count=12):
    """Each picture has a `grabcut50` object and a decoy on a Corel photo. Two lack the object."""
    random = np.random.default_rng(seed)
    objects, backdrops = images(data / "grabcut50"), sorted((data / "corel1000").rglob("*.jpg"))
    for common in random.choice(len(objects), count, replace=False):
        group = folder / objects[common].stem
        (group / "images").mkdir(parents=True), (group / "masks").mkdir()
        decoys = random.choice(np.delete(range(len(objects)), common), PICTURES, replace=False)
        for number, decoy in enumerate(decoys):
            scene = cv2.resize(rgb(random.choice(backdrops)), (576, 384))
            left, right = random.permutation([0, 288])
            _paste(scene, objects[decoy], left, random)
            mask = np.zeros(scene.shape[:2], bool)
            if number < PICTURES - WITHOUT:
                mask = _paste(scene, objects[common], right, random)
            Image.fromarray(scene).save(group / f"images/{number:02}.jpg", quality=90)
            Image.fromarray(mask).save(group / f"masks/{number:02}.png")


def _paste(scene, path, left, random):
    """Into one half of the scene, turned, scaled and exposed anew. Returns the object's mask."""
    mask = truth(path).astype(np.uint8)
    x, y, width, height = cv2.boundingRect(mask)
    scale = random.uniform(130, 230) / max(width, height)
    matrix = cv2.getRotationMatrix2D(
        (x + width / 2, y + height / 2), random.uniform(-20, 20), scale
    )
    centre = (left + random.uniform(115, 173), random.uniform(115, 269))
    matrix[:, 2] += np.subtract(centre, (x + width / 2, y + height / 2))
    layers = cv2.GaussianBlur(np.dstack([rgb(path), 255 * mask]), (0, 0), 0.35 / scale)
    moved = cv2.warpAffine(layers, matrix, scene.shape[1::-1]).astype(np.float32)
    alpha, colours = moved[..., 3:] / 255, moved[..., :3] * random.uniform(0.8, 1.15)
    scene[:] = np.clip(alpha * colours + (1 - alpha) * scene, 0, 255)
    return alpha[..., 0] > 0.5
