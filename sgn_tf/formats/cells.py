"""Finds the table in rows of cells, as people lay them out."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, dropwhile, islice, zip_longest
from pathlib import Path
from typing import Any, Self

import pandas as pd
import pyarrow

from sgn_tf._util.errors import SgnError, require, some
from sgn_tf._util.progress import log
from sgn_tf.data.cell_text import TEXT, as_text, column_key
from sgn_tf.data.options import ReadOptions
from sgn_tf.data.words import MISSING
from sgn_tf.formats.limits import require_few_cells

MOST_COLUMNS = 16_384  # as in Excel
ROWS_SEARCHED_FOR_HEADER = 100
NUMERAL = re.compile(r"[-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?")

_AMOUNT = re.compile(r"[-+]?\d[-+\d.,/: eE]*")
_COMMENT = re.compile(r"\s*(?:#|//)+\s*[^\s#]")
_MOST_WIDE_NOTES = 6
# With more rows alive at once, the garbage collector would take longer than the parsing.
_CELLS_PER_CHUNK, _ROWS_PER_CHUNK = 200_000, 2_000

Row = Sequence[str]


class Typed(str):
    """A cell's text, with the value that the file holds."""

    value: Any

    @classmethod
    def of(cls, text: str, value: Any) -> Self:
        cell = cls(text)
        cell.value = value
        return cell


class Merged(Typed):
    """Continues the cell above it."""


def with_plain_names(frame: pd.DataFrame) -> pd.DataFrame:
    """`frame` with distinct text names, and any named index as columns."""
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = (frame.reset_index(named) if named else frame).reset_index(drop=True)
    return frame.set_axis(_column_names([str(name) for name in frame.columns]), axis="columns")


def flattened(frame: pd.DataFrame) -> pd.DataFrame:
    """`frame` with a column such as "meta.size" for each key of its cells that are objects."""
    columns = {}
    for name, cells in frame.items():
        if cells.dtype != object or not any(isinstance(c, dict) for c in cells.dropna()[:1]):
            columns[name] = cells
            continue
        rows = [
            {n: holder[key] for n, holder, key in fields_of({name: cell})}
            for cell in cells.dropna()
        ]
        for inner in dict.fromkeys(chain.from_iterable(rows)):
            columns[inner] = typed_column([row.get(inner) for row in rows]).set_axis(
                cells.dropna().index
            )
    return frame if list(columns) == list(frame) else pd.DataFrame(columns, index=frame.index)


def fields_of(
    record: dict[str, Any], prefix: str = ""
) -> Iterator[tuple[str, dict[str, Any], str]]:
    """Each column's name, and the object and key that hold its value."""
    for key, value in record.items():
        if isinstance(value, dict):
            yield from fields_of(value, f"{prefix}{key}.")
        else:
            yield prefix + str(key).strip(), record, key


def filled_rows(rows: Iterable[Row]) -> Iterator[Row]:
    """Leaves out empty rows, and the fences of a table that was copied from Markdown."""
    return (row for row in rows if any(map(str.strip, row)) and not row[0].startswith("```"))


def filled_width(row: Row) -> int:
    """The number of cells up to the last one that is filled."""
    width = len(row)
    while width and not row[width - 1].strip():
        width -= 1
    return width


def table_in(
    rows: Iterator[Row], path: Path, options: ReadOptions, typed: bool = False
) -> pd.DataFrame:
    """With `typed`, cells may be `Typed`."""
    return frame_under(*header_and_body(rows, path, options), path, typed)


def header_and_body(
    rows: Iterator[Row], path: Path, options: ReadOptions
) -> tuple[Row, Iterator[Row]]:
    """The body has at least one row, and none is wider than the header."""
    head = list(islice(rows, ROWS_SEARCHED_FOR_HEADER))
    require(head, f"{path} is empty.")
    start = header_position(head, options)
    header, below = head[start], head[start + 1] if head[start + 1 :] else []
    if re.fullmatch(r"[\s:]*---[-\s:]*", "".join(below)):
        del head[start + 1]  # a rule under the header
    elif any(isinstance(cell, Merged) for cell in below) and not _has_number(below):
        # A header of two rows, in which the upper one names groups of columns.
        header = [
            lower or upper
            for upper, lower in zip_longest(header, head.pop(start + 1), fillvalue="")
        ]
    elif options.reading.follows("omits_units") and _are_units(below, head[start + 2 :]):
        log.info(f"The row under the header of {path} is passed over as units: {some(below)}.")
        del head[start + 1]
    width = len(header)
    require(width <= MOST_COLUMNS, f"{path} has more than the limit of {MOST_COLUMNS:,} columns.")

    def fitted(numbered: tuple[int, Row]) -> Row:
        number, row = numbered
        if len(row) <= width:
            return row
        if filled_width(row) > width:
            raise SgnError(
                f"Row {number:,} of {path} (counting from 0: {some(row, 3)}) has "
                f"{filled_width(row)} cells, but the header ({some(header, 3)}) has {width}. "
                "Put quotes around cells that hold the separator."
            )
        return row[:width]

    # Files that were joined end to end repeat their header. pandas calls a lone column 0.
    repeated = None if list(header) == ["0"] else header
    below_header = chain(head[start + 1 :], rows)
    body = map(fitted, enumerate(row for row in below_header if row != repeated))
    first = list(islice(body, 1))
    require(first, f"{path} has a header ({some(header)}) but no rows.")
    return header, chain(first, body)


def frame_under(header: Row, body: Iterator[Row], path: Path, typed: bool = False) -> pd.DataFrame:
    pack, join = (_typed_cells, _typed_chunks) if typed else (_text_cells, _text_chunks)
    chunks, blanks, rows = [], [], 0
    for first in body:
        chunk = [first, *islice(body, min(_CELLS_PER_CHUNK // len(first), _ROWS_PER_CHUNK))]
        require_few_cells((rows := rows + len(chunk)) * len(header), path)
        chunks.append([pack(cells) for cells in zip_longest(*chunk, fillvalue="")])
        blanks.append(pack([""] * len(chunk)))  # shared by the columns that no row reaches
    columns, width, unreached = {}, max(map(len, chunks)), join(blanks)
    for place, (name, title) in enumerate(zip(_column_names(header), header, strict=True)):
        if place < width:
            parts = zip(chunks, blanks, strict=True)
            column = join([own[place] if place < len(own) else blank for own, blank in parts])
            if title.strip() or (as_text(column).str.strip() != "").any():
                columns[name] = column
        elif title.strip():
            columns[name] = unreached
    return pd.DataFrame(columns)


def typed_column(cells: Sequence[Any]) -> pd.Series:
    """Numbers stay numbers, so that 1.234 is never taken for a thousand. None is a gap."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds <= {str}:
        return pd.Series(cells, dtype=TEXT).fillna("")
    if kinds == {int} and all(abs(cell or 0) < 2**63 for cell in cells):
        return pd.Series(cells, dtype="Int64")
    if kinds <= {int, float} and all(type(cell) is not int or abs(cell) <= 2**53 for cell in cells):
        return pd.Series(cells, dtype="float64")
    return pd.Series(cells, dtype=object)


def sought_name(options: ReadOptions) -> str:
    """The key of a column that the header should have."""
    is_predicting = options.purpose == "predicting" and options.schema
    return column_key(next(iter(options.schema or ())) if is_predicting else options.label_column)


def known_names(rows: Sequence[Row], options: ReadOptions) -> list[int]:
    """How many of a stored run's columns each row names; nothing for a new source."""
    if not (stored := options.reading).is_replay:
        return []
    names = [options.label_column, *(stored.schema or ()), *(c[0] for c in stored.columns or ())]
    keys = set(map(column_key, names)) - {""}
    return [len(keys.intersection(map(column_key, row))) for row in rows]


def header_position(rows: Sequence[Row], options: ReadOptions) -> int:
    """The first row that names most of the columns that the rows below it use."""
    if any(counts := known_names(rows, options)):
        best = counts.index(max(counts))
        return best - 1 if best and any(isinstance(c, Merged) for c in rows[best]) else best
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
        return not _has_number(row) and sought_name(options) in map(column_key, row)

    def is_comment(place: int) -> bool:
        return bool(_COMMENT.match(rows[place][0])) and not names_label(rows[place])

    candidates = list(filter(could_be_header, range(len(rows))))
    # NumPy writes its header as a comment, so one counts unless names follow it.
    uncommented = list(dropwhile(is_comment, candidates))
    if len(uncommented) > 1 and not _has_number(rows[uncommented[0]]):
        candidates = uncommented
    # Notes above a narrow table can be as wide as it is.
    labelled = [place for place in candidates[:-1] if names_label(rows[place])]
    if len(labelled) == 1 and labelled[0] in candidates[:_MOST_WIDE_NOTES]:
        return labelled[0]
    return candidates[0] if candidates else 0


def _are_units(row: Row, below: Sequence[Row]) -> bool:
    """Whether `row` has words above numbers or dates, and at most a dash above anything else."""
    filled = {place: text for place, cell in enumerate(row) if (text := cell.strip().lower())}

    def is_unit(place: int, text: str) -> bool:
        cells = [own[place].strip() for own in below if own[place:] and own[place].strip()]
        are_numbers = sum(bool(_AMOUNT.fullmatch(cell)) for cell in cells) > 0.9 * len(cells)
        is_word = text == "-" or not (text in MISSING or re.match(r"\W*\d", text))
        return len(cells) > 2 and are_numbers and is_word

    others = [text for place, text in filled.items() if not is_unit(place, text)]
    return len(others) < len(filled) and set(others) <= {"-"}


def _has_number(row: Row) -> bool:
    return any(re.fullmatch(r"[-+.,\d]+", cell) for cell in row)


def _text_cells(cells: Row) -> Any:
    return pyarrow.array(cells, "large_string")


def _text_chunks(chunks: Sequence[Any]) -> pd.Series:
    return pd.Series(pd.arrays.ArrowStringArray(pyarrow.chunked_array(chunks)))


def _typed_cells(cells: Row) -> Any:
    return [getattr(cell, "value", cell) if cell else None for cell in cells]


def _typed_chunks(chunks: Sequence[Any]) -> pd.Series:
    return typed_column(list(chain.from_iterable(chunks)))


def _column_names(header: Row) -> list[str]:
    names: dict[str, None] = {}
    for place, typed in enumerate(header):
        name = first_choice = typed.strip() or f"Unnamed: {place}"
        if name in names:
            name = f"{first_choice} (column {place + 1})"
        names[name] = None
    return list(names)
