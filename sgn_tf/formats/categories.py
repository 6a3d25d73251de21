"""A sheet's columns of few values, such as a source or an annotator, for a review to group by."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pandas as pd

from sgn_tf.data.cell_text import as_text
from sgn_tf.data.dataset import Column
from sgn_tf.data.spelling import CATEGORY
from sgn_tf.formats.features import LEFT_OUT
from sgn_tf.formats.sheet import Sheet

_MOST_COLUMNS, _MOST_VALUES, _FEWEST_ROWS_PER_VALUE = 20, 1000, 10
_ROWS_TRIED = 5000


def categories_in(sheet: Sheet, columns: Iterable[Column], rows: np.ndarray) -> np.ndarray | None:
    """A record for each of `rows`. Columns that no model reads come first."""
    roles = (LEFT_OUT, "group", CATEGORY)
    chosen = sorted((c for c in columns if c.role in roles), key=lambda c: roles.index(c.role))
    most = min(len(rows) // _FEWEST_ROWS_PER_VALUE, _MOST_VALUES)
    found: dict[str, np.ndarray] = {}
    for name in (column.name for column in chosen if column.name):
        if len(found) == _MOST_COLUMNS:
            break
        cells = sheet.frame[name].iloc[rows]
        if as_text(cells.iloc[:_ROWS_TRIED]).nunique() <= most:
            codes, values = pd.factorize(as_text(cells).str.strip())
            if 1 < len(values) <= most:
                found[name] = np.array(values, object)[codes]
    return np.rec.fromarrays([*found.values()], [(n, object) for n in found]) if found else None
