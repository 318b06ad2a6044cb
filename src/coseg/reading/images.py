"""Image files as a viewer shows them: upright, in sRGB, 8 bits deep."""

import io
import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
from PIL import Image, ImageCms, PngImagePlugin, TiffImagePlugin, UnidentifiedImageError

from coseg.core.arrays import Array, Mask, Rgb, Shape
from coseg.core.errors import ReadError
from coseg.reading import deep_files
from coseg.reading.deep_files import swap_red_and_blue
from coseg.reading.depth import DeepPixels, rescaled, value_range
from coseg.reading.orientation import Orientation

PIXEL_LIMIT = 256_000_000
_STRIP_PIXELS = 200_000  # They stay in the processor's cache.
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
DECODING_ERRORS = (
    OSError,
    ValueError,
    SyntaxError,
    EOFError,
    RuntimeError,
    struct.error,
    cv2.error,
)

# Keys of `Image.info`, for what a PIL image cannot hold or forgets when it is copied.
DECODER_TURN = "original_orientation"  # pillow-heif's name, used for TIFF too.
IS_JPEG = "coseg_is_jpeg"
_DEEP_COLOUR = "coseg_deep_colour"

pillow_heif.register_heif_opener()
# Pillow's limits are globals. Its defaults refuse 200 MP phone photos and profiles above 1 MB.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, PIXEL_LIMIT)
PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, 16 * 2**20)


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """An image whose header is read. Whatever goes wrong with it becomes a `ReadError`."""
    too_large = f"{path} has more than {PIXEL_LIMIT // 10**6} megapixels. Scale it down first."
    try:
        with _open(path) as image:
            if image.width * image.height > PIXEL_LIMIT:
                raise ReadError(too_large)
            if image.format == "TIFF":  # Loading turns it, and deletes the tag.
                image.info[DECODER_TURN] = Orientation.of(image).tag
            yield image
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise ReadError(too_large) from error
    except UnidentifiedImageError as error:
        raise ReadError(f"{path} is not an image that coseg can read, or is damaged.") from error
    except DECODING_ERRORS as error:
        raise ReadError(f"{path} cannot be read: {error}") from error


def stored_orientation(image: Image.Image) -> Orientation:
    """The turn from the file's own grid, which photogrammetry tools read, to the upright picture.

    `Orientation.of` is what is left to turn after decoding, which for HEIF and TIFF is nothing.
    """
    if image.format == "HEIF" and (name := getattr(image, "filename", None)):
        with Path(name).open("rb") as file:
            return Orientation.of_heif(file)
    remaining = Orientation.of(image)
    return remaining if remaining.tag != 1 else Orientation.from_tag(image.info.get(DECODER_TURN))


def is_jpeg(image: Image.Image) -> bool:
    return image.format in ("JPEG", "MPO") or bool(image.info.get(IS_JPEG))


def upright_shape(image: Image.Image) -> Shape:
    """Height and width as displayed, without decoding."""
    # Pillow turns TIFF files itself, and reports their turned size from the start.
    turned = image.format != "TIFF" and Orientation.of(image).tag >= 5
    return (image.width, image.height) if turned else (image.height, image.width)


def as_displayed(image: Image.Image, pixels: int | None = None) -> tuple[Rgb, Mask | None]:
    """The picture, and its opaque pixels if some are transparent.

    If only so many `pixels` are needed, a JPEG that is not yet loaded is decoded at 1/2, 1/4 or
    1/8 of its size, but with no fewer. Images in memory are loaded, so they never change.
    """
    if pixels and is_jpeg(image) and getattr(image, "tile", None):
        factor = math.sqrt(pixels / (image.width * image.height))
        image.draft(None, (math.ceil(image.width * factor), math.ceil(image.height * factor)))
    image = decoded(image)
    orientation = Orientation.of(image)
    rgb, alpha = to_srgb(image), alpha_of(image)
    if alpha is None or alpha.min() >= 128:
        return orientation.upright(rgb), None
    # Whatever colours lie under the transparency are invisible, and must not sway the result.
    shown = Image.new("RGB", image.size, "white")
    shown.paste(Image.fromarray(rgb), mask=Image.fromarray(alpha))
    return orientation.upright(np.asarray(shown)), orientation.upright(alpha >= 128)


def decoded(image: Image.Image, *, keep_depth: bool = False) -> Image.Image:
    """The loaded image, or for 16-bit colour a new one that is scaled by the bits in use.

    With `keep_depth`, `deep_pixels` of the result has all the bits.
    """
    file = deep_files.deep_colour_file(image)
    image.load()
    if _has_wrapped_around(image):
        result = Image.fromarray(np.asarray(image).view(np.uint32).astype(np.float32))
        result.info |= image.info
        return result
    if file is None:
        return image
    if not keep_depth and (image.format == "HEIF" or np.asarray(image)[..., :3].max() >= 128):
        return image  # The high bytes, which Pillow keeps, are the picture.
    if (deep := deep_files.decode_deep_colour(file, image)) is None:
        return image
    result = _carrying(deep)
    result.info |= {key: value for key, value in image.info.items() if key != "transparency"}
    return result


def deep_pixels(image: Image.Image) -> DeepPixels | None:
    """The pixels of a `decoded` image at 16 bits, if it has more than 8."""
    return (
        DeepPixels.of(np.asarray(image)) if _is_deep_grey(image) else image.info.get(_DEEP_COLOUR)
    )


def from_values(values: Array) -> Image.Image:
    """An image that keeps the values of one channel, or the depth of three or four."""
    if values.ndim == 3:
        return _carrying(DeepPixels.of(values))
    if values.dtype in (bool, np.uint8, np.uint16):
        return Image.fromarray(values)
    if values.dtype.kind == "f":
        limit = np.finfo(np.float32).max
        if not (np.abs(values).max() < 2**63 and np.array_equal(values, np.rint(values))):
            return Image.fromarray(np.clip(values, -limit, limit).astype(np.float32))
    low, high = int(values.min()), int(values.max())
    if low < -(2**31) or high >= 2**31:
        # Too large for Pillow, so number them from 1 in the same order.
        levels, ranks = np.unique(np.maximum(values, 0), return_inverse=True)
        values = ranks.reshape(values.shape) + int(levels[0] > 0)
    return Image.fromarray(values.astype(np.uint8 if low >= 0 and 1 < high <= 255 else np.int32))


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
        except OSError, TypeError, ImageCms.PyCMSError:
            pass  # Viewers, too, ignore a profile that is damaged or made for other channels.
    return rgb_array(image)


def rgb_array(image: Image.Image) -> Rgb:
    """`np.asarray` of the image as RGB, which takes four times as long and holds a second copy."""
    image = image if image.mode == "RGB" else image.convert("RGB")
    rgb = np.empty((image.height, image.width, 3), np.uint8)
    rows = max(_STRIP_PIXELS // image.width, 1)
    for top in range(0, image.height, rows):
        strip = image.crop((0, top, image.width, min(top + rows, image.height)))
        padded = np.frombuffer(strip.tobytes("raw", "RGBX"), np.uint8).reshape(strip.height, -1, 4)
        cv2.cvtColor(padded, cv2.COLOR_RGBA2RGB, dst=rgb[top : top + rows])
    rgb.flags.writeable = False
    return rgb


def to_8_bits(values: Array) -> Array:
    """Scale colours, without alpha, by the range that they use."""
    return rescaled(values, *value_range(values, stretch_grey=True))


def encode(pixels: Array, suffix: str, *flags: int) -> bytes:
    """Grey, RGB or RGBA pixels as a file without metadata."""
    try:
        is_done, file = cv2.imencode(suffix, swap_red_and_blue(pixels), flags)
    except cv2.error:
        is_done = False
    if not is_done:
        raise ReadError(
            f"{pixels.shape[1]}x{pixels.shape[0]} pixels cannot be written as {suffix}."
        )
    return file.tobytes()


def _open(path: Path) -> Image.Image:
    try:
        return Image.open(path, formats=_FORMATS)
    except UnidentifiedImageError:
        if (tiff := deep_files.read_unusual_tiff(path, PIXEL_LIMIT)) is None:
            raise
    image = from_values(tiff[0])
    image.info[DECODER_TURN] = tiff[1]
    return image


def _carrying(deep: DeepPixels) -> Image.Image:
    """Pillow has no 16-bit colour modes, so the deep pixels travel beside an 8-bit image."""
    image = Image.fromarray(deep.to_8_bits())
    image.info[_DEEP_COLOUR] = deep
    return image


def _has_wrapped_around(image: Image.Image) -> bool:
    """Pillow reads unsigned 32-bit TIFF as signed."""
    if image.mode != "I" or not isinstance(image, TiffImagePlugin.TiffImageFile):
        return False
    is_unsigned = image.tag_v2.get(TiffImagePlugin.SAMPLEFORMAT, (1,))[0] == 1
    return is_unsigned and bool(np.asarray(image).min() < 0)


def _is_deep_grey(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))
