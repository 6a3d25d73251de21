"""A table's cells as the review page shows them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from sgn_tf.data.cell_text import as_text
from sgn_tf.data.inputs import Previews

if TYPE_CHECKING:
    import pandas as pd

_LONGEST_VALUE = 100_000
_ROWS_PER_CHUNK = 5000
_LONG_FRACTION = re.compile(r"-?[0-9]{1,7}\.[0-9]{8,}([eE][+-]?[0-9]{1,2})?")


def previews_of_frame(frame: pd.DataFrame, positions: np.ndarray, all_columns: int) -> Previews:
    return Previews(_rows(frame.iloc[positions]), list(frame), all_columns - frame.shape[1])


def _rows(frame: pd.DataFrame) -> Iterator[list[str]]:
    for start in range(0, len(frame), _ROWS_PER_CHUNK):
        chunk = frame.iloc[start : start + _ROWS_PER_CHUNK]
        columns = (map(_shortened, as_text(column).tolist()) for _, column in chunk.items())
        yield from map(list, zip(*columns, strict=True))


def _shortened(text: str) -> str:
    if _LONG_FRACTION.fullmatch(text):
        return f"{float(text):.7g}"
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"
