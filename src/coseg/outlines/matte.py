"""Soft edges for cut-outs: alpha, and the object's own colour where it is mixed."""

import cv2
import numpy as np

from coseg.core.arrays import Array, Mask
from coseg.core.errors import missing_extra
from coseg.core.resize import as_bytes, bounding_window, resize, scaled_shape, signed_distance
from coseg.outlines.lift import OutlineTiles, object_share

_COLOUR_NOISE = 20.0
_MATTING_PIXELS = 1_500_000


def soft_edge(image: Array, mask: Mask) -> tuple[Array, Array]:
    """Colours and alpha, in the image's integer type. Only pixels on the outline change."""
    full = np.iinfo(image.dtype).max
    colours, alpha = image.copy(), mask.astype(image.dtype) * full
    # Lenses blur over more pixels in larger photos.
    band = float(np.clip(mask.size**0.5 / 1000, 2, 5))
    window = 2 * round(3 * band) + 1
    tiles = OutlineTiles(mask, reach=int(band) + 1, margin=window // 2 + 2)
    for strip in tiles.strips:
        pixels = tiles.gather(image, strip).astype(np.float32) * (255 / full)
        depth = signed_distance(tiles.gather(mask, strip))
        share, contrast, behind = object_share(pixels, depth, window)
        trust = contrast / (contrast + _COLOUR_NOISE**2)
        smooth = cv2.GaussianBlur((depth > 0).astype(np.float32), (0, 0), 0.35 * band)
        soft = np.clip((trust * share + (1 - trust) * smooth - 0.5) * 1.15 + 0.5, 0, 1)
        # Towards the band's rim, alpha is held to what the mask says.
        slack = np.clip((band + 1 - np.abs(depth)) / band, 0, 1)
        soft = np.where(depth > 0, np.maximum(soft, 1 - slack), np.minimum(soft, slack))
        tiles.scatter(np.rint(soft * full), strip, alpha)
        tiles.scatter(np.rint(_unmix(pixels, behind, soft) * (full / 255)), strip, colours)
    return colours, alpha


def closed_form(image: Array, mask: Mask) -> tuple[Array, Array]:
    """The same by closed-form matting (Levin et al. 2008) in a wide band, for hair and fur."""
    try:
        from pymatting import estimate_alpha_cf, estimate_foreground_ml
    except ImportError as error:
        raise missing_extra("--matting", "matting") from error
    full = np.iinfo(image.dtype).max
    colours, alpha = soft_edge(image, mask)
    if not mask.any():
        return colours, alpha
    band = max(3, round(np.count_nonzero(mask) ** 0.5 / 40))
    window = bounding_window(mask, 3 * band)
    region = image[window]
    shape = scaled_shape(region.shape, min(_MATTING_PIXELS, mask[window].size))
    small = resize(region, shape) / full
    depth = resize(signed_distance(mask[window]), shape)
    trimap = np.select([depth > min(band, depth.max() / 2), depth < -band], [1.0, 0.0], 0.5)
    if trimap.min() > 0:
        return colours, alpha
    soft = np.clip(estimate_alpha_cf(small, trimap), 0, 1)
    change = (estimate_foreground_ml(small, soft) - small) * ((soft > 0) & (soft < 1))[..., None]
    alpha[window] = np.rint(resize(soft, region.shape) * full)
    colours[window] = np.clip(np.rint(region + resize(change, region.shape) * full), 0, full)
    return colours, alpha


def with_alpha(colours: Array, alpha: Array) -> Array:
    """RGBA. What was cut away must not travel on, unseen, under the transparency."""
    pixels = np.zeros((*alpha.shape, 4), alpha.dtype)
    cv2.copyTo(cv2.merge([colours, alpha]), (alpha > 0).view(np.uint8), pixels)
    return pixels


def grown(mask: Mask, pixels: int) -> Mask:
    """The mask with its outline moved outwards, or inwards if `pixels` is negative."""
    if pixels == 0:
        return mask
    beyond = as_bytes(~mask if pixels > 0 else mask)
    distance = cv2.distanceTransform(beyond, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return distance <= pixels if pixels > 0 else distance > -pixels


def _unmix(pixels: Array, behind: Array, alpha: Array) -> Array:
    """Take the background's share out of partly covered pixels, which would show as a halo."""
    share = alpha[..., None]
    pure = np.clip(behind + (pixels - behind) / np.maximum(share, 0.1), 0, 255)
    return np.where((share > 0) & (share < 1), pure, pixels)
