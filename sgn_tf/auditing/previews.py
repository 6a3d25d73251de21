"""What the review page shows of each input: a picture, or values."""

from __future__ import annotations

import base64
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from sgn_tf._util.errors import SgnError
from sgn_tf.auditing.page.writing import Previews
from sgn_tf.data.cell_text import as_text
from sgn_tf.data.inputs import MOST_COLUMNS_SHOWN, Arrays, ImageFiles, Inputs, Table
from sgn_tf.kinds.images.pixels import thumbnail

_THUMBNAIL_SIDE = 160
_SMALLEST_PICTURE_SIDE = 4
_LARGEST_LOSSLESS_SIDE = 32
_LONGEST_VALUE = 200
_ROWS_PER_CHUNK = 5000
_LONG_FRACTION = re.compile(r"-?[0-9]{1,7}\.[0-9]{8,}([eE][+-]?[0-9]{1,2})?")


def previews_of(parts: Sequence[Inputs], positions: np.ndarray) -> Previews:
    """Lazy previews of `positions`, which count through `parts` laid end to end."""
    first = parts[0]
    if isinstance(first, ImageFiles) or (isinstance(first, Arrays) and _are_pictures(first)):
        return Previews(_pictures(parts, positions))
    frame = pd.concat(map(_columns, parts)).iloc[positions]
    left_out = (
        first.columns_not_shown
        if isinstance(first, Table)
        else first.values[0].size - frame.shape[1]
    )
    return Previews(_rows(frame), columns=list(frame.columns), columns_left_out=left_out)


def _pictures(parts: Sequence[Inputs], positions: np.ndarray) -> Iterator[str]:
    for position in positions.tolist():
        part = 0
        while position >= len(parts[part]):
            position, part = position - len(parts[part]), part + 1
        yield _picture(parts[part], position)


def _are_pictures(inputs: Arrays) -> bool:
    shape = inputs.values.shape[1:]
    has_shape = len(shape) == 2 or (len(shape) == 3 and shape[2] in (1, 3, 4))
    return inputs.are_images or (has_shape and min(shape[:2]) >= _SMALLEST_PICTURE_SIDE)


def _picture(inputs: Inputs, position: int) -> str:
    if isinstance(inputs, ImageFiles):
        try:
            path = str(Path(inputs.root, inputs.paths[position]))
            return _data_address("jpeg", thumbnail(path, _THUMBNAIL_SIDE))
        except SgnError:  # the file went away after training; the page says so
            return ""
    assert isinstance(inputs, Arrays)
    pixels = inputs.values[position]
    if pixels.shape[2:] in ((), (1,)) and max(pixels.shape) <= _LARGEST_LOSSLESS_SIDE:
        return _data_address("png", _grey_png(pixels.reshape(pixels.shape[:2])))
    return _data_address("jpeg", thumbnail(pixels, _THUMBNAIL_SIDE))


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


def _columns(inputs: Inputs) -> pd.DataFrame:
    if isinstance(inputs, Table):
        assert inputs.shown is not None  # only test data lacks it
        return inputs.shown
    assert isinstance(inputs, Arrays)
    values = inputs.values.reshape(len(inputs), -1)[:, :MOST_COLUMNS_SHOWN]
    return pd.DataFrame(values).add_prefix("x")


def _rows(frame: pd.DataFrame) -> Iterator[list[str]]:
    for start in range(0, len(frame), _ROWS_PER_CHUNK):
        chunk = frame.iloc[start : start + _ROWS_PER_CHUNK]
        columns = (map(_shortened, as_text(column).tolist()) for _, column in chunk.items())
        yield from map(list, zip(*columns, strict=True))


def _shortened(text: str) -> str:
    if _LONG_FRACTION.fullmatch(text):
        return f"{float(text):.7g}"
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"
