"""Image files as a viewer shows them."""

from __future__ import annotations

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from sgn_tf._util.errors import SgnError

if TYPE_CHECKING:
    from PIL.Image import Image

MOST_PIXELS = 64_000_000
SUFFIXES = (
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".gif", ".bmp", ".webp", ".tif", ".tiff", ".avif",
    ".ppm", ".pgm", ".pbm", ".jp2", ".ico", ".heic",
)  # fmt: skip

# Pillow knows more formats, but runs Ghostscript for one and takes text files for others.
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP", "TIFF", "AVIF", "PPM", "JPEG2000", "ICO")
_ORIENTATION = 0x0112


def read_pixels(path: str) -> np.ndarray:
    """The first frame as uint8 [H, W, 3]: upright, in RGB, and over white where transparent."""
    with opened(path) as image:
        return as_shown(image)


def thumbnail(source: str | np.ndarray, side: int) -> bytes:
    """A JPEG, at most `side` pixels wide and high, of a file or an array [H, W] or [H, W, C]."""
    from PIL import Image

    if isinstance(source, np.ndarray):
        pixels = source if source.dtype == np.uint8 else _stretched(source)
        is_grey = pixels.ndim == 3 and pixels.shape[2] == 1
        pixels = as_shown(Image.fromarray(pixels[..., 0] if is_grey else pixels))
    else:
        with opened(source) as image:
            image.draft(None, (2 * side, 2 * side))
            pixels = as_shown(image)
    small = Image.fromarray(pixels)
    small.thumbnail((side, side))
    encoded = io.BytesIO()
    small.save(encoded, "JPEG", quality=85, optimize=True)
    return encoded.getvalue()


def common_size(paths: Iterable[str]) -> tuple[int, int]:
    """The median height and width."""
    sizes, failure = [], SgnError("There are no images.")
    for path in paths:
        try:
            with opened(path) as image:
                # Pillow reports a TIFF's size as shown, and must decode a PNG to seek EXIF data.
                turned = (
                    image.format != "TIFF" and "exif" in image.info and exif_orientation(image) > 4
                )
                sizes.append(image.size if turned else image.size[::-1])
        except SgnError as error:
            failure = error
    if not sizes:
        raise failure
    height, width = np.median(sizes, axis=0)
    return int(height), int(width)


@contextmanager
def opened(path: str) -> Iterator[Image]:
    try:
        with Path(path).open("rb") as file:
            yield identify(file)
    except Exception as error:  # Pillow's decoders raise many kinds
        raise SgnError(f"Cannot read the image {path}: {describe_failure(error)}.") from error


def identify(file: BinaryIO) -> Image:
    """Reads the header alone, and refuses an image that is too large to decode."""
    from PIL import Image

    image = Image.open(file, formats=_formats())
    if image.width * image.height > MOST_PIXELS:
        raise Image.DecompressionBombError
    return image


@cache
def _formats() -> tuple[str, ...]:
    from PIL import Image

    Image.init()
    return tuple(name for name in _FORMATS if name in Image.OPEN)


def describe_failure(error: Exception) -> str:
    from PIL import Image

    if isinstance(error, Image.DecompressionBombError):
        return f"image of more than {MOST_PIXELS:,} pixels"
    if isinstance(error, Image.UnidentifiedImageError):
        return "not an image in a supported format"
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return "missing file"
    if isinstance(error, OSError) and error.strerror:
        return f"unreadable file: {error.strerror}"
    return "truncated or damaged image"


def exif_orientation(image: Image) -> int:
    """The EXIF orientation, from 1 (upright) to 8. Viewers ignore EXIF data that is damaged."""
    try:
        orientation = image.getexif().get(_ORIENTATION)
    except Exception:
        return 1
    return orientation if isinstance(orientation, int) and 1 <= orientation <= 8 else 1


def as_shown(image: Image) -> np.ndarray:
    image.load()
    if image.mode.startswith(("I", "F")):
        grey = _eight_bits(np.asarray(image), image.mode)
        if "transparency" in image.info:
            grey[np.asarray(image) == image.info["transparency"]] = 255
        pixels = np.stack([grey] * 3, axis=-1)
    elif image.has_transparency_data:
        rgba = np.asarray(image.convert("RGBA"), dtype=np.float32)
        opacity = rgba[..., 3:] / 255
        pixels = np.round(rgba[..., :3] * opacity + 255 * (1 - opacity)).astype(np.uint8)
    else:
        pixels = np.asarray(image.convert("RGB"))
    orientation = exif_orientation(image)
    if orientation > 4:
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return np.ascontiguousarray(pixels)


def _eight_bits(values: np.ndarray, mode: str) -> np.ndarray:
    """Pillow's own conversion would clip deep grey images to white."""
    low, high = values.min(), values.max()
    if mode == "F" and low >= 0 and high <= 255:
        return np.round(values * (255 if high <= 1 else 1)).astype(np.uint8)
    if mode != "F" and low >= 0 and high <= 0xFFFF:
        return (values >> 8).astype(np.uint8)
    return _stretched(values)


def _stretched(values: np.ndarray) -> np.ndarray:
    """Bytes in which the lowest value is black and the highest is white."""
    values = np.nan_to_num(values.astype(np.float64), posinf=0, neginf=0)
    return np.round((values - values.min()) * 255 / (np.ptp(values) or 1)).astype(np.uint8)
