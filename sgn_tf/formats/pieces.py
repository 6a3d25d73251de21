"""Reads a table for prediction a piece at a time, with the result of reading it whole."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from sgn_tf._util.errors import require
from sgn_tf.data.dataset import Skipped, Source
from sgn_tf.data.inputs import Schema
from sgn_tf.data.options import ReadOptions
from sgn_tf.data.spelling import DAY_FIRST, MONTH_FIRST, Spelling
from sgn_tf.formats.roles import read_sheet
from sgn_tf.formats.sheet import Sheet

_CELLS_PER_PIECE = 1_000_000
_FEWEST_ROWS = 1000


def rows_per_piece(columns: int) -> int:
    return max(_CELLS_PER_PIECE // max(columns, 1), _FEWEST_ROWS)


def read_pieces(sheets: Iterator[Sheet], options: ReadOptions) -> Iterator[Source]:
    start = 0
    orders: dict[str, str] = {}
    for sheet, is_last in _without_a_short_end(sheets):
        totals: tuple[Skipped, ...] = ()
        if start:
            sheet.name += f" (whose row {start:,} counts as 0 here)"
        # The sums of a piece cannot confirm a row of totals, but so far down its name is enough.
        if start and is_last and options.skip_totals and sheet.apparent_totals():
            totals, sheet.frame = sheet.apparent_totals(start), sheet.frame.iloc[:-1]
        is_whole = is_last and not start
        settled = replace(sheet.settled(options), skip_totals=options.skip_totals and is_whole)
        found = read_sheet(sheet, settled)
        options = _keeping_date_order(options, found.train.inputs.schema or {}, orders, sheet.name)
        rows, ids = found.train.rows + start, found.train.ids
        train = replace(
            found.train, rows=rows, ids=rows if np.issubdtype(ids.dtype, np.integer) else ids
        )
        yield replace(found, train=train, skipped=found.skipped + totals)
        start += len(sheet.frame)


def _keeping_date_order(
    options: ReadOptions, found: Schema, orders: dict[str, str], where: str
) -> ReadOptions:
    """A piece may show that this table orders its dates otherwise than the training table did."""
    schema = dict(options.schema or {})
    for name, spelling in found.items():
        if (order := Spelling.of(spelling).kind) in (DAY_FIRST, MONTH_FIRST):
            require(
                orders.setdefault(name, order) == order,
                f"Column {name!r} of {where} has dates with the {order}, but earlier rows were "
                f"read with the {orders[name]}. Write the dates as YYYY-MM-DD.",
            )
            schema[name] = str(Spelling.of(schema[name])._replace(kind=order))
    return replace(options, schema=schema)


def _without_a_short_end(sheets: Iterator[Sheet]) -> Iterator[tuple[Sheet, bool]]:
    """A few rows say too little about how a column is spelled."""
    held = next(sheets)
    for sheet in sheets:
        if 2 * len(sheet.frame) < len(held.frame):
            held.frame = pd.concat([held.frame, sheet.frame], ignore_index=True)
        else:
            yield held, False
            held = sheet
    yield held, True
