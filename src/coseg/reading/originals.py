"""An image's own pixels, depth, profile and camera data, for files that are made from it."""

import io
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import cv2
import numpy as np
import pi_heif
from PIL import ExifTags, Image, ImageCms

from coseg.core.arrays import Array
from coseg.core.errors import ReadError
from coseg.reading import images
from coseg.reading.sources import Source

_Tag = ExifTags.Base
_CAMERA_TAGS = (
    _Tag.Make,
    _Tag.Model,
    _Tag.DateTime,
    _Tag.Artist,
    _Tag.Copyright,
    _Tag.XResolution,
    _Tag.YResolution,
    _Tag.ResolutionUnit,
)
# Maker notes are opaque and can hold a position; the others describe the uncut picture.
_DROPPED_TAGS = (
    _Tag.MakerNote,
    _Tag.ExifImageWidth,
    _Tag.ExifImageHeight,
    _Tag.SubjectLocation,
    _Tag.ExifInteroperabilityOffset,
)


@dataclass(frozen=True)
class Original:
    colours: Array
    """(height, width, 3), upright, uint8 or uint16."""
    alpha: Array | None
    profile: bytes
    exif: bytes

    def in_own_colours(self, srgb: tuple[int, ...]) -> Array:
        """An sRGB colour as this image's profile and depth write it."""
        swatch = Image.new("RGB", (1, 1), srgb)
        if self.profile:
            own = ImageCms.ImageCmsProfile(io.BytesIO(self.profile))
            swatch = (
                ImageCms.profileToProfile(swatch, ImageCms.createProfile("sRGB"), own) or swatch
            )
        return np.asarray(swatch, np.float32)[0, 0] * (np.iinfo(self.colours.dtype).max // 255)

    def encode(self, pixels: Array, suffix: str) -> bytes:
        """RGB or RGBA pixels as a file with this metadata. Only PNG keeps 16 bits."""
        if pixels.dtype == np.uint16 and suffix != ".png":
            pixels = images.to_8_bits(pixels)
        if max(pixels.shape) > {".webp": 16_383, ".png": 10**6}.get(suffix, 65_500):
            raise ReadError(
                f"{pixels.shape[1]}x{pixels.shape[0]} pixels are too many for {suffix}."
            )
        blocks = {cv2.IMAGE_METADATA_EXIF: self.exif, cv2.IMAGE_METADATA_ICCP: self.profile}
        kinds = [kind for kind, block in blocks.items() if block]
        quality = {".png": [], ".webp": [cv2.IMWRITE_WEBP_QUALITY, 95]}.get(
            suffix, [cv2.IMWRITE_JPEG_QUALITY, 95]
        )
        metadata = [np.frombuffer(blocks[kind], np.uint8) for kind in kinds]
        return cv2.imencodeWithMetadata(
            suffix, images.swap_red_and_blue(pixels), kinds, metadata, quality
        )[1].tobytes()


def read_original(source: Source, *, keep_location: bool) -> Original:
    with source.open() as image:
        is_deep = _has_deep_colour(image)
        image.load()
        orientation = images.Orientation.of(image)
        profile = _rgb_profile(image)
        alpha = images.alpha_of(image)
        if image.mode.startswith("I;16"):
            colours = np.dstack([np.asarray(image).astype(np.uint16)] * 3)
        elif is_deep and isinstance(source.content, Path):
            colours = _deep_colours(source.content, image.format)
        else:
            colours = (
                np.asarray(image.convert("RGBA" if image.mode == "P" else "RGB"))[..., :3]
                if profile
                else images.to_srgb(image)
            )
        exif = _camera_data(image, keep_location)
    if alpha is not None:
        alpha = orientation.upright(alpha).astype(colours.dtype) * (
            np.iinfo(colours.dtype).max // 255
        )
    return Original(orientation.upright(colours), alpha, profile, exif)


def upright_name(source: Source) -> str:
    is_jpeg = PurePosixPath(source.name).suffix.lower() in (".jpg", ".jpeg")
    return source.name if is_jpeg else f"{source.stem}.png"


def upright_copy(source: Source) -> bytes:
    """The image as JPEG or PNG with nothing left to turn, and without its location."""
    suffix = PurePosixPath(upright_name(source)).suffix.lower()
    with source.open() as image:
        is_plain = image.format in ("JPEG", "PNG") and not {"exif", "xmp"} & image.info.keys()
        if is_plain and images.Orientation.of(image).tag == 1 and isinstance(source.content, Path):
            return source.content.read_bytes()
    original = read_original(source, keep_location=False)
    layers = (
        [original.colours]
        if original.alpha is None or suffix != ".png"
        else [original.colours, original.alpha]
    )
    return original.encode(np.dstack(layers), suffix)


def _has_deep_colour(image: Image.Image) -> bool:
    """Whether Pillow is about to drop the low bits."""
    raw_modes = "".join(str(tile.args) for tile in getattr(image, "tile", ()))
    deep_file = image.format in ("PNG", "TIFF") and ";16" in raw_modes
    return image.mode in ("RGB", "RGBA") and (deep_file or image.info.get("bit_depth", 8) > 8)


def _deep_colours(path: Path, kind: str | None) -> Array:
    if kind == "HEIF":
        return np.asarray(pi_heif.open_heif(path, convert_hdr_to_8bit=False))[..., :3]
    flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
    colours = cv2.imdecode(np.fromfile(path, np.uint8), flags)
    if colours is None:
        raise ValueError("its 16-bit pixels do not decode")
    return colours


def _rgb_profile(image: Image.Image) -> bytes:
    embedded = image.info.get("icc_profile") or b""
    try:
        space = ImageCms.ImageCmsProfile(io.BytesIO(embedded)).profile.xcolor_space
    except OSError:
        return b""
    return embedded if space == "RGB " and image.mode != "CMYK" else b""


def _camera_data(image: Image.Image, keep_location: bool) -> bytes:
    """Fresh EXIF from chosen tags, so that no thumbnail of the uncut picture comes along."""
    old, new = image.getexif(), Image.Exif()
    new.update({tag: old[tag] for tag in _CAMERA_TAGS if tag in old})
    if details := old.get_ifd(ExifTags.IFD.Exif):
        new[ExifTags.IFD.Exif] = {
            tag: value for tag, value in details.items() if tag not in _DROPPED_TAGS
        }
    if keep_location and (location := old.get_ifd(ExifTags.IFD.GPSInfo)):
        new[ExifTags.IFD.GPSInfo] = location
    return new.tobytes().removeprefix(b"Exif\0\0") if len(new) else b""
