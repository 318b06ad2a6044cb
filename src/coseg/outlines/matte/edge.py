"""Soft edges for cut-outs: alpha, and the object's own colour where it is mixed."""

from dataclasses import replace

import cv2
import numpy as np

from coseg.core.arrays import Array, Mask
from coseg.core.errors import missing_extra
from coseg.core.resize import bounding_window, resize, scaled_shape, signed_distance
from coseg.outlines.matte.crisp import paint_crisp
from coseg.outlines.matte.fur import paint_fur
from coseg.outlines.matte.settings import SETTINGS, MatteSettings

_MATTING_PIXELS = 1_500_000


def soft_edge(
    image: Array, mask: Mask, *, settings: MatteSettings = SETTINGS
) -> tuple[Array, Array]:
    """Colours and alpha for an RGB image, in its integer type: soft on fur, crisp elsewhere.

    The mask need only be roughly right. Partly covered pixels get the object's own colour, without
    the old background's. Opaque pixels keep theirs.
    """
    image, mask = np.require(image, None, ["C", "W"]), np.require(mask, bool, ["C"])
    colours, alpha = image.copy(), mask.astype(image.dtype)
    alpha *= np.iinfo(image.dtype).max
    if mask.all() or not mask.any():
        return colours, alpha
    window = bounding_window(mask, round(6 * settings.blur[1]))
    # A 16-bit file may use only some of its bits.
    gain = 255 / (2 ** max(8, int(image.max()).bit_length()) - 1)
    paint_crisp(image, mask, window, colours, alpha, gain=gain, settings=settings)
    paint_fur(image, mask, colours, alpha, gain=gain, settings=settings)
    return colours, alpha


def closed_form(image: Array, mask: Mask) -> tuple[Array, Array]:
    """The same by pymatting's closed form (Levin et al. 2008), in a wide band, furry or not."""
    try:
        from pymatting import estimate_alpha_cf, estimate_foreground_ml
    except ImportError as error:
        raise missing_extra("--matting", "matting") from error
    full = np.iinfo(image.dtype).max
    # No score reaches this range, so no fur is painted outside the window below.
    colours, alpha = soft_edge(image, mask, settings=replace(SETTINGS, fur_range=(2.0, 3.0)))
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
    if (shown := alpha > 0).any():
        window = bounding_window(shown)
        layers = cv2.cvtColor(colours[window], cv2.COLOR_RGB2RGBA)
        layers[..., 3] = alpha[window]
        cv2.copyTo(layers, shown[window].view(np.uint8), pixels[window])
    return pixels
