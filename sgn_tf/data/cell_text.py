"""Cells and column names as text, whatever file or frame they came from."""

from __future__ import annotations

import datetime
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from sgn_tf._util.errors import require, some
from sgn_tf._util.files import unescape_cell

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

TEXT = "string[pyarrow]"


def find_column(names: Iterable[str], wanted: str) -> str | None:
    """The one of `names` that is `wanted`, regardless of case, spaces and underscores."""
    names = list(names)
    if wanted in names:
        return wanted
    key = column_key(wanted)
    matches = [name for name in names if column_key(name) == key]
    require(
        len(matches) < 2,
        f"Several columns could be {wanted!r}: {some(map(repr, matches))}. Rename all but one.",
    )
    return matches[0] if matches else None


def select_columns(frame: pd.DataFrame, wanted: Sequence[str], where: str) -> pd.DataFrame:
    """The `wanted` columns, in that order and under those names."""
    by_key: dict[str, list[str]] = {}
    for name in frame:
        by_key.setdefault(column_key(name), []).append(name)
    found = {name: find_column(by_key.get(column_key(name), ()), name) for name in wanted}
    missing = [repr(name) for name, match in found.items() if match is None]
    require(
        not missing,
        f"Columns that the model reads are missing from {where}: {some(missing, 10)}. "
        f"It has {some(map(repr, frame.columns), 10)}.",
    )
    return frame[list(found.values())].set_axis(list(wanted), axis="columns")


def column_key(name: str) -> str:
    return re.sub(r"[\s_\ufeff\u200b]", "", unicodedata.normalize("NFKC", str(name))).casefold()


def as_text(column: pd.Series) -> pd.Series:
    """A column of any type as a file would spell it, with "" for missing values."""
    import pandas as pd

    if isinstance(column.dtype, pd.StringDtype):
        column = column if column.dtype == TEXT else column.astype(TEXT)
        return column.fillna("") if column.hasnans else column
    # NumPy's scalars print the shortest form for their precision.
    values = column.to_numpy() if column.dtype == "float32" else column.tolist()
    texts = ["" if blank else cell_text(v) for v, blank in zip(values, column.isna(), strict=True)]
    return pd.Series(texts, index=column.index, dtype=TEXT, name=column.name)


def tidied(text: pd.Series) -> pd.Series:
    """Evens out what no reader sees: outer spaces, no-break spaces and split accents."""
    import pandas as pd

    codes, spellings = text.str.strip().factorize()
    spellings = pd.Series(spellings)
    if (wide := spellings.str.contains("[^ -~]").to_numpy(dtype=bool)).any():
        spellings[wide] = spellings[wide].str.normalize("NFC").str.replace("\u00a0", " ")
    return spellings.take(codes).set_axis(text.index)


def unescaped(text: pd.Series) -> pd.Series:
    """Without the apostrophes that keep a spreadsheet from running our files' cells as formulas."""
    marked = text.str.startswith("'")
    return text.mask(marked, text[marked].map(unescape_cell)) if marked.any() else text


def cell_text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    # Integers with gaps among them arrive as floats.
    return str(value) if isinstance(value, str) else str(value).removesuffix(".0")


def matches(cells: pd.Series, pattern: str) -> np.ndarray:
    """Asks Arrow itself, since pandas takes long to examine the pattern at every call."""
    import pyarrow
    from pyarrow import compute

    found = compute.match_substring_regex(pyarrow.array(cells, "large_string"), f"^(?:{pattern})$")
    return found.to_numpy(zero_copy_only=False)


def mask(flags: pd.Series) -> np.ndarray:
    return flags.to_numpy(dtype=bool)
