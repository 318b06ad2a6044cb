"""What both ways of aligning report: transforms, and pictures of the stack."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from coseg.core.arrays import Array, Rgb
from coseg.core.picture import Picture
from coseg.core.poses import from_pixels, look, similarity
from coseg.core.resize import rescaling
from coseg.core.segmentation import Segmentation
from coseg.papers.moore2008.entropy import EdgeImage, entropy_image

CROP_SIDE = 256
_FIGURE_SIDE = 160


def aligned(picture: Picture, found: Segmentation) -> Segmentation:
    """Turn poses in a picture's overview into transforms, from a crop's pixels to the picture's."""
    if found.transform is None:
        return replace(found, score=round(found.score / 2, 4))
    enlarge = rescaling(picture.overview.shape, picture.shape)

    def transform(pose: Array | None) -> Array | None:
        return None if pose is None else (enlarge @ pose @ from_pixels(CROP_SIDE)).round(8)

    instances = (replace(each, transform=transform(each.transform)) for each in found.instances)
    return replace(found, instances=tuple(instances), transform=transform(found.transform))


def edge_entropy(images: Sequence[Rgb], poses: Sequence[Array], side: int) -> Array:
    windows = [
        EdgeImage(image, pose, side).window(np.zeros(7)) for image, pose in zip(images, poses)
    ]
    return entropy_image(np.array(windows))


def before_and_after(pictures: Sequence[Picture], poses: Sequence[Array]) -> dict[int, Rgb]:
    """Figure 4 of the paper, with the mean image beside it. Low entropy is dark."""
    images = [picture.rgb for picture in pictures]
    starts = [_whole(picture) if picture.pose is None else picture.pose for picture in pictures]
    entropies = np.array([edge_entropy(images, each, _FIGURE_SIDE) for each in (starts, poses)])
    shades = (255 * (entropies - entropies.min()) / (np.ptp(entropies) + 1e-9)).astype(np.uint8)
    figures = []
    for each, shade in zip((starts, poses), shades):
        mean = np.mean([look(image, pose, _FIGURE_SIDE) for image, pose in zip(images, each)], 0)
        heat = cv2.applyColorMap(shade, cv2.COLORMAP_INFERNO)[..., ::-1]
        figures.append(np.hstack([mean.astype(np.uint8), heat]))
    return dict(enumerate(figures, 1))


def _whole(picture: Picture) -> Array:
    height, width = picture.shape
    return similarity(width / 2, height / 2, (height * width) ** 0.5 / 2)
