"""Image files as a viewer shows them: upright, in sRGB, 8 bits deep."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pi_heif
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from coseg.core.arrays import Array, Mask, Rgb, Shape
from coseg.core.errors import ReadError

PIXEL_LIMIT = 256_000_000
SUFFIXES = frozenset(
    [
        ".jpg",
        ".jpeg",
        ".jpe",
        ".jfif",
        ".mpo",
        ".png",
        ".tif",
        ".tiff",
        ".webp",
        ".avif",
        ".heic",
        ".heif",
        ".hif",
        ".bmp",
        ".gif",
        ".jp2",
        ".ppm",
        ".pgm",
        ".pbm",
    ]
)
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF", "BMP", "GIF", "JPEG2000", "PPM")

pi_heif.register_heif_opener()
# Pillow's guard is a global, and its default refuses the photos of 200 MP phones.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, PIXEL_LIMIT)


@dataclass(frozen=True)
class Orientation:
    """An EXIF orientation: how the stored grid of pixels is turned for display."""

    tag: int = 1

    @classmethod
    def of(cls, image: Image.Image) -> "Orientation":
        tag = image.getexif().get(ExifTags.Base.Orientation, 1)
        return cls(int(tag)) if tag in range(2, 9) else cls()

    def upright(self, stored: Array) -> Array:
        turned = stored.swapaxes(0, 1) if self.tag >= 5 else stored
        return np.ascontiguousarray(turned[self._flips()])

    def stored(self, upright: Array) -> Array:
        turned = upright[self._flips()]
        return np.ascontiguousarray(turned.swapaxes(0, 1) if self.tag >= 5 else turned)

    def _flips(self) -> tuple[slice, slice]:
        down, across = (-1 if self.tag in tags else 1 for tags in ((3, 4, 7, 8), (2, 3, 6, 7)))
        return slice(None, None, down), slice(None, None, across)


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """An image whose header is read. Whatever goes wrong with it becomes a `ReadError`."""
    too_large = f"{path} has more than {PIXEL_LIMIT // 10**6} megapixels. Scale it down first."
    try:
        with Image.open(path, formats=_FORMATS) as image:
            if image.width * image.height > PIXEL_LIMIT:
                raise ReadError(too_large)
            yield image
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise ReadError(too_large) from error
    except UnidentifiedImageError as error:
        raise ReadError(f"{path} is not an image that coseg can read, or is damaged.") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise ReadError(f"{path} cannot be read: {error}") from error


def upright_shape(image: Image.Image) -> Shape:
    """Height and width as displayed, without decoding."""
    # Pillow turns TIFF files itself, and reports their turned size from the start.
    turned = image.format != "TIFF" and Orientation.of(image).tag >= 5
    return (image.width, image.height) if turned else (image.height, image.width)


def as_displayed(image: Image.Image) -> tuple[Rgb, Mask | None]:
    """The picture, and its opaque pixels if some are transparent."""
    image.load()
    orientation = Orientation.of(image)
    rgb, alpha = to_srgb(image), alpha_of(image)
    if alpha is None or alpha.min() >= 128:
        return orientation.upright(rgb), None
    # Whatever colours lie under the transparency are invisible, and must not sway the result.
    shown = Image.new("RGB", image.size, "white")
    shown.paste(Image.fromarray(rgb), mask=Image.fromarray(alpha))
    return orientation.upright(np.asarray(shown)), orientation.upright(alpha >= 128)


def alpha_of(image: Image.Image) -> Array | None:
    if not image.has_transparency_data:
        return None
    if _is_deep_grey(image):
        return np.where(np.asarray(image) == image.info["transparency"], 0, 255).astype(np.uint8)
    return np.asarray((image if image.mode == "RGBA" else image.convert("RGBA")).getchannel("A"))


def to_srgb(image: Image.Image) -> Rgb:
    """The colours on the stored grid, through the embedded profile if there is a usable one."""
    embedded = image.info.get("icc_profile")
    if _is_deep_grey(image):
        image = Image.fromarray(to_8_bits(np.asarray(image)))
    elif image.mode in ("LA", "1"):
        image = image.convert("L")
    elif image.mode not in ("RGB", "L", "CMYK"):
        image = (image.convert("RGBA") if image.mode == "P" else image).convert("RGB")
    if embedded:
        try:
            profile = ImageCms.ImageCmsProfile(io.BytesIO(embedded))
            if not ImageCms.getProfileDescription(profile).startswith("sRGB"):
                srgb = ImageCms.createProfile("sRGB")
                image = ImageCms.profileToProfile(image, profile, srgb, outputMode="RGB") or image
        except (OSError, ImageCms.PyCMSError):
            pass  # Viewers, too, ignore a profile that is damaged or made for other channels.
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def to_8_bits(values: Array) -> Array:
    """Scale deep pixels by the bits they really use: sensors put 10 to 14 bits into 16."""
    values = np.nan_to_num(np.maximum(values, 0).astype(np.float32), posinf=0)
    peak = float(values.max())
    full = 1.0 if peak <= 1 else 2.0 ** int(peak).bit_length() - 1
    return np.minimum(values * (255 / full) + 0.5, 255).astype(np.uint8)


def encode(pixels: Array, suffix: str, *flags: int) -> bytes:
    """Grey, RGB or RGBA pixels as a file without metadata."""
    return cv2.imencode(suffix, swap_red_and_blue(pixels), flags)[1].tobytes()


def swap_red_and_blue(pixels: Array) -> Array:
    if pixels.ndim == 2:
        return pixels
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR if pixels.shape[2] == 3 else cv2.COLOR_RGBA2BGRA)


def _is_deep_grey(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))
