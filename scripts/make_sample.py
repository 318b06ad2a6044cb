"""Make the synthetic sample of `coseg demo` from CC0 photographs that scikit-image ships.

The cup and saucer of `coffee` (Rachel Michetti) are pasted on `chelsea` (Stefan van der Walt),
`rocket` (SpaceX) and the textures `grass`, `brick` and `gravel` (CC0Textures).

    python scripts/make_sample.py src/coseg/sample
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from skimage import data

SIZE = (480, 360)
# Background, tint, then the cup's centre, scale and angle.
SCENES = [
    ("grass", (0.55, 0.9, 0.4), (170, 200), 0.55, 8),
    ("chelsea", None, (360, 255), 0.42, -10),
    ("brick", (0.85, 0.85, 1.0), (300, 170), 0.7, -20),
    ("rocket", None, (120, 240), 0.45, 15),
    ("gravel", (1.0, 0.95, 0.8), (250, 180), 0.62, 30),
    ("rocket", None, None, 0, 0),
]


def cup():
    """The photograph, and an alpha made of two ellipses: the saucer and the rim."""
    photo = data.coffee()
    alpha = np.zeros(photo.shape[:2], np.uint8)
    cv2.ellipse(alpha, ((278, 230), (402, 312), 0), 255, -1, cv2.LINE_AA)
    cv2.ellipse(alpha, ((290, 112), (236, 190), 0), 255, -1, cv2.LINE_AA)
    return photo, alpha


def backdrop(name, tint):
    photo = getattr(data, name)()
    photo = photo[..., None] * np.array(tint) if tint else photo
    return cv2.resize(photo.astype(np.float32), SIZE, interpolation=cv2.INTER_AREA)


def paste(scene, thing, centre, scale, angle):
    """The scene with a (photo, alpha) pasted in, and the mask of where it went."""
    ys, xs = np.nonzero(thing[1])
    middle = (float(xs.mean()), float(ys.mean()))
    matrix = cv2.getRotationMatrix2D(middle, angle, scale)
    matrix[:, 2] += np.subtract(centre, middle)
    size = scene.shape[1::-1]
    photo, alpha = (
        cv2.warpAffine(cv2.GaussianBlur(x, (0, 0), 0.4 / scale), matrix, size) for x in thing
    )
    share = alpha[..., None] / 255
    return np.rint(scene + share * (photo - scene.astype(float))).astype(np.uint8), alpha > 127


def scenes():
    """Each picture with its true mask. The last one lacks the cup."""
    for name, tint, centre, scale, angle in SCENES:
        scene = backdrop(name, tint)
        if centre:
            yield paste(scene, cup(), centre, scale, angle)
        else:
            yield scene[:, ::-1].astype(np.uint8), np.zeros(SIZE[::-1], bool)


if __name__ == "__main__":
    for number, (picture, _) in enumerate(scenes(), 1):
        Image.fromarray(picture).save(Path(sys.argv[1]) / f"{number}.jpg", quality=88)
