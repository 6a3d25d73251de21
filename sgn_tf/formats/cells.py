"""Finds the table in rows of cells, as people lay them out."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import pandas as pd
import pyarrow

from sgn_tf._util.errors import SgnError, require, some
from sgn_tf.data.cell_text import column_key

MOST_COLUMNS = 16_384  # as in Excel
ROWS_SEARCHED_FOR_HEADER = 100

_MOST_WIDE_NOTES = 6
_CELLS_PER_CHUNK = 200_000

Row = Sequence[str]


def with_plain_names(frame: pd.DataFrame) -> pd.DataFrame:
    """`frame` with distinct text names, and any named index as columns."""
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = (frame.reset_index(named) if named else frame).reset_index(drop=True)
    return frame.set_axis(_column_names([str(name) for name in frame.columns]), axis="columns")


def filled_rows(rows: Iterable[Row]) -> Iterator[Row]:
    """Leaves out empty rows, and the fences of a table that was copied from Markdown."""
    return (row for row in rows if any(map(str.strip, row)) and not row[0].startswith("```"))


def filled_width(row: Row) -> int:
    """The number of cells up to the last one that is filled."""
    width = len(row)
    while width and not row[width - 1].strip():
        width -= 1
    return width


def table_in(rows: Iterator[Row], path: Path) -> pd.DataFrame:
    head = list(islice(rows, ROWS_SEARCHED_FOR_HEADER))
    require(head, f"{path} is empty.")
    start = header_position(head)
    header = head[start]
    if head[start + 1 :] and re.fullmatch(r"[\s:]*---[-\s:]*", "".join(head[start + 1])):
        del head[start + 1]  # a rule under the header
    width = len(header)
    require(width <= MOST_COLUMNS, f"{path} has more than the limit of {MOST_COLUMNS:,} columns.")

    def fitted(numbered: tuple[int, Row]) -> Row:
        number, row = numbered
        if len(row) == width:
            return row
        if filled_width(row) > width:
            raise SgnError(
                f"Row {number:,} of {path} (counting from 0: {some(row, 3)}) has "
                f"{filled_width(row)} cells, but the header ({some(header, 3)}) has {width}. "
                "Put quotes around cells that hold the separator."
            )
        return [*row[:width], *[""] * (width - len(row))]

    # Files that were joined end to end repeat their header.
    body = map(fitted, enumerate(row for row in chain(head[start + 1 :], rows) if row != header))
    chunks = []
    while chunk := list(islice(body, _CELLS_PER_CHUNK // width + 1)):
        chunks.append([pyarrow.array(cells, "large_string") for cells in zip(*chunk, strict=True)])
    require(chunks, f"{path} has a header ({some(header)}) but no rows.")
    columns = (
        pd.Series(pd.arrays.ArrowStringArray(pyarrow.chunked_array(parts)))
        for parts in zip(*chunks, strict=True)
    )
    return pd.DataFrame(
        {
            name: column
            for name, typed, column in zip(_column_names(header), header, columns, strict=True)
            if typed.strip() or (column.str.strip() != "").any()
        }
    )


def header_position(rows: Sequence[Row]) -> int:
    """The first row that names most of the columns that the rows below it use."""
    filled = [{place for place, cell in enumerate(row) if cell.strip()} for row in rows]
    lower_half = filled[len(filled) // 2 :]
    uses = Counter(chain.from_iterable(lower_half))
    used = sorted(place for place, count in uses.items() if count >= len(lower_half) / 4)

    def could_be_header(position: int) -> bool:
        row = rows[position]
        # pandas and R leave the first column of their row numbers unnamed.
        is_unnamed_index = bool(used) and len(row) > used[0] and not row[used[0]].strip()
        needed = set(used[1:] if is_unnamed_index else used)
        is_caption = row[0].strip().endswith(":") and len(filled[position]) <= 2
        return len(filled[position] & needed) >= 0.75 * len(needed) and not is_caption

    def names_label(row: Row) -> bool:
        has_number = any(re.fullmatch(r"[-+.,\d]+", cell) for cell in row)
        return not has_number and "label" in map(column_key, row)

    candidates = list(filter(could_be_header, range(len(rows))))
    # Notes above a narrow table can be as wide as it is.
    labelled = [place for place in candidates[:-1] if names_label(rows[place])]
    if len(labelled) == 1 and labelled[0] in candidates[:_MOST_WIDE_NOTES]:
        return labelled[0]
    return candidates[0] if candidates else 0


def _column_names(header: Row) -> list[str]:
    names: dict[str, None] = {}
    for place, typed in enumerate(header):
        name = first_choice = typed.strip() or f"Unnamed: {place}"
        if name in names:
            name = f"{first_choice} (column {place + 1})"
        names[name] = None
    return list(names)
