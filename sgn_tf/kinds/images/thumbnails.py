"""Small pictures for the review page, as data addresses."""

import base64
import io

import numpy as np

from sgn_tf._util.errors import SgnError
from sgn_tf.kinds.images.pixels import thumbnail

_SIDE = 160
_LARGEST_LOSSLESS_SIDE = 32


def file_address(path: str) -> str:
    try:
        return _data_address("jpeg", thumbnail(path, _SIDE))
    except SgnError:  # the file went away after training; the page says so
        return ""


def array_address(pixels: np.ndarray) -> str:
    if pixels.shape[2:] in ((), (1,)) and max(pixels.shape) <= _LARGEST_LOSSLESS_SIDE:
        return _data_address("png", _grey_png(pixels.reshape(pixels.shape[:2])))
    return _data_address("jpeg", thumbnail(pixels, _SIDE))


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
