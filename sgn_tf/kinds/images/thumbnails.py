"""Small pictures for the review page, as data addresses."""

import base64
import io
from pathlib import Path

import numpy as np

from sgn_tf._util.errors import SgnError
from sgn_tf.kinds.images.pixels import opened, thumbnail

THUMBNAIL_SIDE = 160

_LARGER_SIDE = 1024
_SHOWN_BY_BROWSERS = (".jpg", ".jpeg", ".png", ".gif", ".webp", ".bmp")
_LARGEST_LOSSLESS_SIDE = 32


def file_address(path: str) -> str:
    try:
        return _data_address("jpeg", thumbnail(path, THUMBNAIL_SIDE))
    except SgnError:  # the file went away after training; the page says so
        return ""


def file_size(path: str) -> tuple[int, int, int] | None:
    try:
        with opened(path) as image:
            return *image.size, Path(path).stat().st_size
    except SgnError:
        return None


def array_address(pixels: np.ndarray) -> str:
    if pixels.shape[2:] in ((), (1,)) and max(pixels.shape) <= _LARGEST_LOSSLESS_SIDE:
        return _data_address("png", _grey_png(pixels.reshape(pixels.shape[:2])))
    return _data_address("jpeg", thumbnail(pixels, THUMBNAIL_SIDE))


def larger_address(image: str | np.ndarray) -> str:
    """A path or data address that shows more than the thumbnail, or "" if that is all."""
    if isinstance(image, str) and image.lower().endswith(_SHOWN_BY_BROWSERS):
        return str(Path(image).absolute())
    if isinstance(image, np.ndarray) and max(image.shape[:2]) <= THUMBNAIL_SIDE:
        return ""
    try:
        return _data_address("jpeg", thumbnail(image, _LARGER_SIDE))
    except SgnError:
        return ""


def _grey_png(pixels: np.ndarray) -> bytes:
    """JPEG's artefacts would be as large as the strokes of a tiny digit."""
    from PIL import Image

    levels = pixels.astype(np.float64)
    levels = (levels - levels.min()) * 255 / (np.ptp(levels) or 1)
    encoded = io.BytesIO()
    Image.fromarray(levels.round().astype(np.uint8)).save(encoded, "PNG")
    return encoded.getvalue()


def _data_address(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
