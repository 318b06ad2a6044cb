"""An image's own pixels, depth, profile and camera data, for files that are made from it."""

import io
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image, ImageCms

from coseg.core.arrays import Array
from coseg.core.errors import ReadError
from coseg.reading import images
from coseg.reading.containers import rewritten_jpeg, rewritten_png
from coseg.reading.depth import rescaled
from coseg.reading.exif import camera_data, exif_bytes
from coseg.reading.sources import Source

_LONGEST_SIDE = {".webp": 16_383, ".png": 10**6}
_LONGEST_JPEG_SIDE = 65_500
_QUALITY = 95


@dataclass(frozen=True)
class Original:
    colours: Array
    """(height, width, 3), upright, uint8 or uint16. 12-bit data keeps its values."""
    alpha: Array | None
    """Of the same type as the colours, and opaque at that type's maximum."""
    profile: bytes
    exif: bytes
    white: int | None = None
    """The colour value that is shown as white, if it is not the type's maximum."""

    def stretched(self) -> Original:
        """The same picture with white at its type's maximum, where viewers expect it."""
        if self._white == np.iinfo(self.colours.dtype).max:
            return self
        return replace(self, colours=rescaled(self.colours, 0, self._white, np.uint16), white=None)

    def in_own_colours(self, srgb: tuple[int, ...]) -> Array:
        """An sRGB colour in this image's profile and range of values."""
        swatch = Image.new("RGB", (1, 1), srgb)
        if self.profile:
            with suppress(OSError, ImageCms.PyCMSError):  # Scanner profiles convert one way only.
                own = ImageCms.ImageCmsProfile(io.BytesIO(self.profile))
                standard = ImageCms.createProfile("sRGB")
                swatch = ImageCms.profileToProfile(swatch, standard, own) or swatch
        return np.asarray(swatch, np.float32)[0, 0] * self._white / 255

    def encode(self, pixels: Array, suffix: str) -> bytes:
        """RGB or RGBA pixels as a file with this metadata. Only PNG keeps 16 bits."""
        if max(pixels.shape) > _LONGEST_SIDE.get(suffix, _LONGEST_JPEG_SIDE):
            raise ReadError(
                f"{pixels.shape[1]}x{pixels.shape[0]} pixels are too many for {suffix}."
            )
        profile = self.profile if pixels.ndim == 3 else b""
        try:
            if suffix == ".png":
                return rewritten_png(images.encode(pixels, suffix), self.exif, profile)
            image, file = Image.fromarray(self._to_8_bits(pixels)), io.BytesIO()
            kind = "WEBP" if suffix == ".webp" else "JPEG"
            image = image.convert("RGB") if kind == "JPEG" and image.mode == "RGBA" else image
            exif = self.exif and b"Exif\0\0" + self.exif
            image.save(file, kind, quality=_QUALITY, exif=exif, icc_profile=profile)
            return file.getvalue()
        except (OSError, ValueError, RuntimeError, MemoryError) as error:
            raise ReadError(f"The picture cannot be written as {suffix}: {error}") from error

    @property
    def _white(self) -> int:
        return self.white or int(np.iinfo(self.colours.dtype).max)

    def _to_8_bits(self, pixels: Array) -> Array:
        if pixels.dtype == np.uint8:
            return pixels
        shown = rescaled(pixels, 0, self._white)
        if pixels.shape[2:] == (4,):
            shown[..., 3] = rescaled(pixels[..., 3])
        return shown


def read_original(source: Source, *, keep_location: bool) -> Original:
    with source.open() as file:
        image = images.decoded(file, keep_depth=True)
        exif = exif_bytes(camera_data(file, keep_location=keep_location))
        orientation, profile = images.Orientation.of(image), _rgb_profile(image)
        alpha, white = images.alpha_of(image), None
        if deep := images.deep_pixels(image):
            colours = deep.colours if deep.colours.ndim == 3 else np.dstack([deep.colours] * 3)
            white = deep.white
            if alpha is not None:
                alpha = alpha.astype(np.uint16) * 257 if deep.alpha is None else deep.alpha
        elif profile:
            colours = images.rgb_array(image.convert("RGBA") if image.mode == "P" else image)
        else:
            colours = images.to_srgb(image)
    alpha = None if alpha is None else orientation.upright(alpha)
    return Original(orientation.upright(colours), alpha, profile, exif, white)


def upright_name(source: Source) -> str:
    is_jpeg = PurePosixPath(source.name).suffix.lower() in (".jpg", ".jpeg")
    return source.name if is_jpeg else f"{source.stem}.png"


def upright_copy(source: Source) -> bytes:
    """The image as JPEG or PNG with nothing left to turn, and without its location.

    Only a JPEG that must be turned loses anything. So a file that is only named like a JPEG
    becomes a PNG under that name; readers go by the content.
    """
    with source.open() as image:
        as_jpeg = images.is_jpeg(image) and not upright_name(source).endswith(".png")
        can_copy = isinstance(source.content, Path) and (as_jpeg or image.format == "PNG")
        if can_copy and images.Orientation.of(image).tag == 1:
            file = Path(source.label).read_bytes()
            exif = exif_bytes(camera_data(image, keep_location=False))
            if not as_jpeg:
                return rewritten_png(file, exif, image.info.get("icc_profile") or b"")
            if stripped := rewritten_jpeg(file, exif):
                return stripped
    original = read_original(source, keep_location=False)
    layers = [original.colours] + ([] if original.alpha is None else [original.alpha])
    return original.encode(np.dstack(layers), ".jpg" if as_jpeg else ".png")


def _rgb_profile(image: Image.Image) -> bytes:
    embedded = image.info.get("icc_profile") or b""
    try:
        space = ImageCms.ImageCmsProfile(io.BytesIO(embedded)).profile.xcolor_space
    except OSError, TypeError:
        return b""
    return embedded if space == "RGB " and image.mode not in ("CMYK", "LAB") else b""
