"""Files whose depth Pillow drops or cannot read: 16-bit colour, and float or 64-bit TIFF."""

import io
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
from PIL import ExifTags, Image, TiffImagePlugin

from coseg.core.arrays import Array
from coseg.reading.depth import DeepPixels, PixelError

_Tag = ExifTags.Base
_BY_PLANE, _PREMULTIPLIED = 2, (1,)


def deep_colour_file(image: Image.Image) -> bytes | None:
    """The file's bytes, if loading this image would drop the low bits of its colours."""
    file = getattr(image, "fp", None)
    if file is None or file.closed or image.mode not in ("RGB", "RGBA"):
        return None
    if image.format == "HEIF":
        is_deep = image.info.get("bit_depth", 8) > 8 and image.info.get("primary", True)
    elif image.tell() or not (tiles := getattr(image, "tile", ())):
        return None
    elif isinstance(image, TiffImagePlugin.TiffImageFile):
        is_deep = max(image.tag_v2.get(_Tag.BitsPerSample, [8])) > 8
        if is_deep and image.tag_v2.get(_Tag.PlanarConfiguration) == _BY_PLANE:
            if tiles[0].codec_name == "libtiff":
                return None  # Pillow reads the high bytes correctly, and OpenCV does not.
            raise _stored_by_plane()
    else:
        layout = str(tiles[0].args)
        is_deep = image.format == "JPEG2000" or ";16B" in layout or ", 65535" in layout
    if not is_deep:
        return None
    position = file.tell()
    file.seek(0)
    content = file.read()
    file.seek(position)
    return content


def decode_deep_colour(file: bytes, image: Image.Image) -> DeepPixels | None:
    """The pixels of `deep_colour_file`, on the same grid as the loaded image."""
    if image.format == "HEIF":
        heif = pillow_heif.open_heif(io.BytesIO(file), convert_hdr_to_8bit=False)
        return DeepPixels.of(np.asarray(heif), fills_range=True)
    pixels = _decode(file)
    if pixels.dtype != np.uint16 or pixels.shape[:2] != image.size[::-1] or pixels.ndim != 3:
        return None
    if not image.has_transparency_data:
        pixels = pixels[..., :3]
    elif getattr(image, "tag_v2", {}).get(_Tag.ExtraSamples) == _PREMULTIPLIED:
        gain = np.float32(65535) / np.maximum(pixels[..., 3:], 1)
        pixels[..., :3] = np.minimum(np.rint(pixels[..., :3] * gain), 65535)
    return DeepPixels.of(pixels)


def read_unusual_tiff(path: Path, pixel_limit: int) -> tuple[Array, int] | None:
    """The upright values and the orientation tag of a deep TIFF that Pillow does not open."""
    with path.open("rb") as file:
        header = file.read(16)
        if header[:4] not in (b"II*\0", b"MM\0*", b"II+\0") or len(header) < 16:
            return None
        directory = TiffImagePlugin.ImageFileDirectory_v2(
            header if header[2:3] == b"+" else header[:8]
        )
        file.seek(directory.next)
        directory.load(file)
        tags = dict(directory)  # Long values are read lazily, while the file is open.
    bits, channels = max(tags.get(_Tag.BitsPerSample, [1])), tags.get(_Tag.SamplesPerPixel, 1)
    if bits <= 8:
        return None
    if tags.get(_Tag.ImageWidth, 0) * tags.get(_Tag.ImageLength, 0) > pixel_limit:
        raise Image.DecompressionBombError
    if channels not in (1, 3, 4):
        raise PixelError(
            f"It has {channels} channels of {bits} bits. Save it as grey, RGB or RGBA."
        )
    if channels > 1 and tags.get(_Tag.PlanarConfiguration) == _BY_PLANE:
        raise _stored_by_plane()
    return _decode(path.read_bytes()), tags.get(_Tag.Orientation, 1)


def swap_red_and_blue(pixels: Array) -> Array:
    if pixels.ndim == 2:
        return pixels
    if pixels.dtype not in (np.uint8, np.uint16):
        return pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR if pixels.shape[2] == 3 else cv2.COLOR_RGBA2BGRA)


def _decode(file: bytes) -> Array:
    pixels = cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise PixelError("It is damaged, or has an unusual sample type. Save it with 8 or 16 bits.")
    return swap_red_and_blue(pixels)


def _stored_by_plane() -> PixelError:
    return PixelError("Its deep colours are stored plane by plane. Save them interleaved.")
