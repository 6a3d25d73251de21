"""How a table's columns become a row of inputs, without TensorFlow."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from sgn_tf._util.progress import log
from sgn_tf.data.words import FALSE, TRUE
from sgn_tf.kinds.tables.categories import category_codes
from sgn_tf.kinds.tables.column_values import CATEGORY, NUMBER, kinds_of
from sgn_tf.kinds.tables.identifiers import FEWEST_ROWS, is_identifier, may_identify
from sgn_tf.kinds.tables.numbers import as_sent, fit_number, number_inputs, number_width

if TYPE_CHECKING:
    from sgn_tf.kinds.tables.inputs import Table

MOST_CATEGORIES = 10_000

# With more one-hot inputs than this, a matrix is sparse.
_MOST_DENSE_CATEGORIES = 300
_CELLS_AT_ONCE = 1_000_000
_FEWEST_COMMON_ROWS = 10

Columns = Sequence[Mapping[str, Any]]


def fit_columns(table: Table) -> list[dict[str, Any]]:
    """Each column's `name` and `kind`, and how it is read.

    A category has its `vocabulary`. A number has a `centre`, a `scale` and `has_gaps`, and perhaps
    a `spelling`, a `dtype` other than float32, a date's `cycles`, and `yes_no` if it was in words.
    """
    columns, spelled, dates = [], table.schema, table.dates
    for name, kind in kinds_of(table.frame).items():
        values = table.frame[name]
        if kind == NUMBER:
            fitted = fit_number(values.to_numpy(), name in dates)
            fitted |= {"yes_no": True} if _is_yes_or_no(table, name) else {}
        else:
            fitted = {"vocabulary": _vocabulary(values)}
        fitted |= {"spelling": spelled[name]} if spelled[name] != kind else {}
        columns.append({"name": name, "kind": kind, **fitted})
    return columns


def with_common_values(columns: Columns, frame: pd.DataFrame, groups: np.ndarray | None) -> Columns:
    """Adds each category's `common` values, which too many share for one to be a row's name."""
    owners = pd.Series(np.arange(len(frame)) if groups is None else groups)

    def common(column: Mapping[str, Any]) -> list[str]:
        counts = owners.groupby(frame[column["name"]].to_numpy()).agg(["size", "nunique"])
        is_common = (counts["size"] >= _FEWEST_COMMON_ROWS) & (counts["nunique"] >= FEWEST_ROWS)
        values = set(counts.index[is_common])
        return [
            value for value in column["vocabulary"] if value in values and not may_identify(value)
        ]

    return [{**c, "common": common(c)} if c["kind"] == CATEGORY else c for c in columns]


def of_kind(columns: Columns, kind: str) -> Columns:
    return [column for column in columns if column["kind"] == kind]


def vocabulary_sizes(columns: Columns) -> list[int]:
    return [len(column["vocabulary"]) for column in of_kind(columns, CATEGORY)]


def row_width(columns: Columns) -> int:
    return sum(map(number_width, of_kind(columns, NUMBER))) + sum(vocabulary_sizes(columns))


def coded(frame: pd.DataFrame, columns: Columns) -> tuple[np.ndarray, np.ndarray]:
    """The inputs that the numbers give, and each category's place in its vocabulary, or -1."""
    numbers, categories = of_kind(columns, NUMBER), of_kind(columns, CATEGORY)
    codes = np.empty((len(frame), len(categories)), np.int32)
    for place, column in enumerate(categories):
        codes[:, place] = category_codes(frame[column["name"]], column["vocabulary"])
    inputs = np.empty((len(frame), row_width(numbers)), np.float32)
    if numbers:
        cells = [as_sent(frame[column["name"]].to_numpy(), column) for column in numbers]
        size = _CELLS_AT_ONCE // len(numbers) + 1
        for start in range(0, len(frame), size):
            block = np.stack([own[start : start + size] for own in cells], 1, dtype=np.float64)
            inputs[start : start + size] = np.hstack(number_inputs(block, numbers))
    return inputs, codes


def matrix(frame: pd.DataFrame, columns: Columns) -> Any:
    """Float32 [N, D]: an array, or sparse rows where the categories have many values."""
    (inputs, codes), starts = coded(frame, columns), np.cumsum([0, *vocabulary_sizes(columns)])
    rows, places = np.nonzero(codes >= 0)
    one_hot = sparse.csr_array(
        (np.ones(len(rows), np.float32), (rows, starts[places] + codes[rows, places])),
        shape=(len(frame), starts[-1]),
    )
    if starts[-1] <= _MOST_DENSE_CATEGORIES:
        return np.hstack([inputs, one_hot.toarray()])
    return sparse.hstack([sparse.csr_array(inputs), one_hot], format="csr")


def _is_yes_or_no(table: Table, name: str) -> bool:
    """Whether a column of numbers was written in words."""
    values = table.frame[name].dropna()
    if table.shown is None or name not in table.shown or not values.isin((0, 1)).all():
        return False
    return any(str(cell).strip().lower() in TRUE + FALSE for cell in table.shown[name].unique())


def _vocabulary(values: pd.Series) -> list[str]:
    counts = sorted(values.value_counts().items(), key=lambda item: (-item[1], item[0]))
    # A rarer value would point to its rows, and help to memorise their labels, right or wrong.
    shared = [(value, rows) for value, rows in counts if rows >= FEWEST_ROWS]
    repeated = [(value, rows) for value, rows in shared if not is_identifier(value)]
    if len(repeated) < len(shared):
        log.info(
            f"Column {values.name!r} has identifiers, such as e-mail addresses or telephone "
            "numbers. An export must not hold those, so the model reads them as unknown."
        )
    if lost := sum(rows for _, rows in repeated[MOST_CATEGORIES:]):
        log.info(
            f"Column {values.name!r} has {len(repeated):,} values that several rows share. The "
            f"model tells the {MOST_CATEGORIES:,} commonest apart, and reads the others, in "
            f"{lost:,} rows, as unknown."
        )
    # Every column has at least one input.
    return [value for value, _ in repeated[:MOST_CATEGORIES]] or [""]
