"""The pages that show a run's overlays or a search's hits. They need no script and no network."""

import base64
import os
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from urllib.parse import quote

import cv2
import numpy as np

from coseg.core.arrays import Mask, Rgb
from coseg.core.resize import coverage, resize, shrink
from coseg.reading.images import encode
from coseg.workspace.report import Report

NOTHING_SHARED = (
    "These pictures have no object in common. If they do, point at it with --box, --strokes or "
    "--examples."
)
_PREVIEW_PIXELS = 200_000
_OUTLINE = (255, 200, 0)
_DOUBTFUL = 0.7

Figure = tuple[str, str]
"""A caption, and the name of its picture in the output folder."""
Result = tuple[str, float, bytes | None]
"""A hit's name, its score, and its preview if its file is still there."""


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


def render_page(report: Report, lead: str | None, heading: str, figures: Sequence[Figure]) -> bytes:
    """`lead` names a picture or a video to show first."""
    present = sum(image["present"] for image in report.images)
    parts = [f"<h1>Found in {present} of {len(report.images)} pictures</h1>"]
    if not report.objects:
        parts.append(f'<p class="notice">{escape(NOTHING_SHARED)}</p>')
    parts += [f'<p class="notice">{escape(failure["error"])}</p>' for failure in report.failed]
    if lead:
        tag = (
            '<video src="{}" controls loop></video>'
            if lead.endswith(".mp4")
            else '<img src="{}" alt="">'
        )
        parts.append(f'<p class="lead">{tag.format(lead)}</p>')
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
    return _document([*parts, "</div>"])


def render_search(answers: Sequence[tuple[str, bytes | None, Sequence[Result]]]) -> bytes:
    """For each query its name, its preview and its results. The pictures are inside the page."""
    parts = ["<h1>Search results</h1>"]
    for query, jpeg, results in answers:
        parts.append(f"<h2>{escape(query)}</h2><div>")
        cards = [(query, "query", "doubtful", jpeg)] * bool(jpeg)
        cards += [(name, f"{score:.2f}", "sure", shown) for name, score, shown in results]
        for name, label, kind, shown in cards:
            image = f'<img src="{data_uri(shown)}" alt="">' if shown else ""
            caption = f'<span>{escape(name)}</span><b class="{kind}">{label}</b>'
            parts.append(f"<figure>{image}<figcaption>{caption}</figcaption></figure>")
        parts.append("</div>")
    return _document(parts)


def data_uri(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"


def _document(parts: Sequence[str]) -> bytes:
    template = files("coseg.reports").joinpath("page.html").read_text("utf-8")
    return template.replace("<!-- content -->", "\n".join(parts)).encode(errors="replace")


def _card(picture: str, link: str, caption_html: str) -> str:
    return (
        f'<figure><a href="{quote(os.fsencode(link))}">'
        f'<img src="{quote(os.fsencode(picture))}" loading="lazy" alt=""></a>'
        f"<figcaption>{caption_html}</figcaption></figure>"
    )
