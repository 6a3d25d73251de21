"""Warns of cells unlike those of training, which a model would answer without complaint."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sgn_tf._util.errors import some
from sgn_tf._util.progress import log
from sgn_tf.data.spelling import DATES, NUMBER, Spelling
from sgn_tf.kinds.tables.categories import category_codes
from sgn_tf.kinds.tables.identifiers import fingerprint

# In units of a column's scale. This far out, another unit is likelier than a drift.
FAR = 20


def warn_of_unfamiliar_cells(frame: pd.DataFrame, columns: Sequence[Mapping[str, Any]]) -> None:
    """`columns` are those of the model's `TableEncoder`."""
    for column in columns:
        describe = _of_numbers if column["kind"] == NUMBER else _of_categories
        if finding := describe(frame[column["name"]], column):
            log.warning(f"Column {column['name']!r} {finding}")


def other_unit(frame: pd.DataFrame, columns: Sequence[Mapping[str, Any]]) -> str:
    """Dates move on, so theirs is no other unit."""
    for column in (column for column in columns if column["name"] in frame):
        name, is_plain = column["name"], Spelling.of(column.get("spelling", "")).kind not in DATES
        if column["kind"] == NUMBER and is_plain and (finding := _if_far(frame[name], column)):
            return f"Column {name!r} {finding}"
    return ""


def _if_far(cells: pd.Series, column: Mapping[str, Any]) -> str:
    present = cells.dropna().to_numpy()
    if len(present) and np.median(np.abs(present - column["centre"])) > FAR * column["scale"]:
        return (
            f"has values around {np.median(present):g}, but had values around "
            f"{column['centre']:g} in training. Check its unit or date format."
        )
    return ""


def _of_numbers(cells: pd.Series, column: Mapping[str, Any]) -> str:
    if finding := _if_far(cells, column):
        return finding
    present = cells.dropna()
    if len(present) < len(cells) and not column["has_gaps"]:
        return (
            f"has no value in {len(cells) - len(present):,} of {len(cells):,} rows, but had no "
            f"gaps in training. The model reads {column['centre']:g} there."
        )
    return ""


def _of_categories(cells: pd.Series, column: Mapping[str, Any]) -> str:
    unknown = cells[category_codes(cells, column["vocabulary"]) < 0]
    if unlisted := set(column.get("fingerprints", ())):  # of an export's rarer values
        unknown = unknown[
            unknown.isin([v for v in unknown.unique() if fingerprint(v) not in unlisted])
        ]
    if unknown.empty:
        return ""
    return (
        f"has values that the model does not know, in {len(unknown):,} of {len(cells):,} rows: "
        f"{some(map(repr, unknown.value_counts().index), 3)}."
        + (f" It knows {known}." if (known := some(map(repr, column["vocabulary"]))) else "")
    )
