"""Cells that hold several values. A vector, such as an embedding, gives a column per number."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from sgn_tf._util.errors import require
from sgn_tf.data.cell_text import as_text, find_column

_PART = re.compile(r"(.*)\[[0-9]+\]")
_WRITTEN = re.compile(
    r"\s*(?:array\(|tensor\()?[\[({][-+0-9.eE,;\sna]*[\])}](?:\)|, dtype=\w+\))?\s*"
)
_ANY_LIST = re.compile(r"(?s)\s*\[[-+0-9.eE,;\s\[\]]*[0-9][-+0-9.eE,;\s\[\]]*\]\s*")
_CONTAINERS = ((bytes, "binary data"), (Mapping, "records"), (list | tuple | np.ndarray, "lists"))


def vectors_in(column: pd.Series) -> np.ndarray | None:
    """[rows, numbers], with NaN for an empty cell, if the cells are vectors of one length."""
    if column.dtype.kind != "O":
        return None
    found = {}
    for row, cell in enumerate(column):
        if _is_empty(cell):
            continue
        if (vector := _vector(cell)) is None:
            return None
        found[row] = vector
    if len(lengths := set(map(len, found.values()))) != 1:
        return None
    values = np.full((len(column), *lengths), np.nan)
    values[list(found)] = list(found.values())
    return values


def spread(name: str, vectors: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(vectors, columns=[f"{name}[{at}]" for at in range(vectors.shape[1])])


def with_vectors_spread(frame: pd.DataFrame, wanted: Iterable[str], where: str) -> pd.DataFrame:
    """`frame` with the columns that those of its vectors give which a model reads."""
    parts = (_PART.fullmatch(name) for name in wanted if name not in frame)
    added = []
    for name, length in Counter(part[1] for part in parts if part).items():
        if (own := find_column(frame.columns, name)) is None:
            continue
        vectors = vectors_in(frame[own])
        if vectors is None and all(map(_is_empty, frame[own])):
            vectors = np.full((len(frame), length), np.nan)
        require(
            vectors is not None and vectors.shape[1] == length,
            f"Each cell in column {own!r} of {where} must hold {length:,} numbers, as in training.",
        )
        assert vectors is not None
        added.append(spread(name, vectors).set_axis(frame.index))
    return pd.concat([frame, *added], axis=1) if added else frame


def unreadable_content(column: pd.Series) -> str:
    """What the cells hold, if it is more than a value."""
    if column.dtype.kind != "O":
        return ""
    cell = next((cell for cell in column if not _is_empty(cell)), "")
    is_numbers = _ANY_LIST.fullmatch(cell) if isinstance(cell, str) else _vector(cell) is not None
    if is_numbers:
        return "lists of numbers that are cut short or differ in length"
    # Lists of tags recur, and then are categories.
    content = next((name for kind, name in _CONTAINERS if isinstance(cell, kind)), "")
    return content if content and 2 * as_text(column).nunique() > len(column) else ""


def _is_empty(cell: Any) -> bool:
    if isinstance(cell, str):
        return cell.strip() in ("", "[]")
    return not len(cell) if isinstance(cell, list | tuple) or np.ndim(cell) else bool(pd.isna(cell))


def _vector(cell: Any) -> np.ndarray | None:
    try:
        if isinstance(cell, str):
            if not _WRITTEN.fullmatch(cell):
                return None
            inside = re.split(r"[\])}]", re.split(r"[\[({]", cell)[-1])[0]
            numbers = inside.replace(",", " ").replace(";", " ").split()
            # In accounts, (5) is a negative number, and so is (1,234).
            is_amount = "[" not in cell and ", " not in cell and len(numbers) < 4
            return None if is_amount or len(numbers) < 2 else np.array(numbers, dtype=np.float64)
        values = np.asarray(cell)
    except ValueError:
        return None
    return values.ravel() if values.ndim and values.size and values.dtype.kind in "biuf" else None
