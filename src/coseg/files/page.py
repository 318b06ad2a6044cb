"""`index.html`: overlays of a run, the doubtful ones first. It needs no script and no network."""

import os
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from urllib.parse import quote

import cv2
import numpy as np

from coseg.arrays import Mask, Rgb
from coseg.files.images import encode
from coseg.files.report import Report
from coseg.resize import coverage, resize, shrink

NOTHING_SHARED = (
    "These pictures have no object in common. If they do, point at it with --box, --strokes or "
    "--examples."
)
_PREVIEW_PIXELS = 200_000
_OUTLINE = (255, 200, 0)
_DOUBTFUL = 0.7

Figure = tuple[str, str]
"""A caption, and the name of its picture in the output folder."""


def preview_name(mask_name: str) -> str:
    return "previews/images/" + mask_name.removeprefix("masks/").removesuffix(".png") + ".jpg"


def preview(image: Rgb, mask: Mask, pixels: int = _PREVIEW_PIXELS) -> bytes:
    return encode_preview(overlay(shrink(image, pixels), mask))


def encode_preview(image: Rgb) -> bytes:
    return encode(image, ".jpg", cv2.IMWRITE_JPEG_QUALITY, 85)


def overlay(image: Rgb, mask: Mask) -> Rgb:
    """The object at full brightness, outlined, on its dimmed background."""
    share = coverage(mask, image.shape)
    shown = cv2.blendLinear(image, image // 3, share, 1 - share)
    inside = (share > 0.5).view(np.uint8)
    shown[cv2.dilate(inside, np.ones((3, 3), np.uint8)) > inside] = _OUTLINE
    return shown


def side_by_side(images: Sequence[Rgb], height: int = 160) -> Rgb:
    widths = [np.clip(height * image.shape[1] // image.shape[0], 1, 2 * height) for image in images]
    return np.hstack([resize(image, (height, width)) for image, width in zip(images, widths)])


def render_page(report: Report, heading: str, figures: Sequence[Figure]) -> bytes:
    present = sum(image["present"] for image in report.images)
    parts = [f"<h1>Found in {present} of {len(report.images)} pictures</h1>"]
    if not report.objects:
        parts.append(f'<p class="notice">{escape(NOTHING_SHARED)}</p>')
    parts += [f'<p class="notice">{escape(failure["error"])}</p>' for failure in report.failed]
    if figures:
        cards = "".join(_card(name, name, escape(caption)) for caption, name in figures)
        parts.append(f'<h2>{escape(heading)}</h2><div class="wide">{cards}</div>')
    parts.append("<h2>Masks, the least sure first</h2><div>")
    for image in sorted(report.images, key=lambda image: image["score"]):
        label = f"{image['score']:.2f}" if image["present"] else f"absent, {image['score']:.2f}"
        if image.get("aligned") is False and image["present"]:
            label = f"not aligned, {label}"
        kind = "doubtful" if image["score"] < _DOUBTFUL else "sure"
        caption = f'<span>{escape(image["image"])}</span><b class="{kind}">{label}</b>'
        parts.append(_card(preview_name(image["mask"]), image["mask"], caption))
    template = files("coseg.files").joinpath("page.html").read_text("utf-8")
    return template.replace("<!-- content -->", "\n".join([*parts, "</div>"])).encode(
        errors="replace"
    )


def _card(picture: str, link: str, caption_html: str) -> str:
    return (
        f'<figure><a href="{quote(os.fsencode(link))}">'
        f'<img src="{quote(os.fsencode(picture))}" loading="lazy" alt=""></a>'
        f"<figcaption>{caption_html}</figcaption></figure>"
    )
