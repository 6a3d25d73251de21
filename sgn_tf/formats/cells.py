"""The cells of a CSV, TSV, Parquet or xlsx file, as text."""

from __future__ import annotations

import csv
import io
import math
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sgn_tf._util.errors import SgnError, require, some
from sgn_tf._util.progress import log
from sgn_tf.data.cell_text import as_text, cell_text, column_key

if TYPE_CHECKING:
    import pandas as pd

TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt")
PARQUET_SUFFIXES = (".parquet", ".pq")
EXCEL_SUFFIXES = (".xlsx", ".xlsm")
SUFFIXES = TEXT_SUFFIXES + PARQUET_SUFFIXES + EXCEL_SUFFIXES
MOST_BYTES = 2_000_000_000
MOST_COLUMNS = 16_384  # as in Excel

_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]
_SEPARATORS = "\t;,|"
_ROWS_SEARCHED_FOR_HEADER = 100
_MOST_WIDE_NOTES = 6
_CELLS_PER_CHUNK = 200_000

Row = Sequence[str]


def read_cells(path: str | Path) -> pd.DataFrame:
    """Every column of a manifest or table, as the text that was typed, with "" for blanks.

    Titles above the header and empty rows are left out, so positions equal `Examples.rows`.
    """
    import pandas as pd

    frame = read_frame(Path(path))
    return pd.DataFrame({name: as_text(column) for name, column in frame.items()})


def read_frame(path: Path) -> pd.DataFrame:
    """Like `read_cells`, but the columns of a Parquet file keep their types.

    `attrs["separator"]` holds a text file's separator.
    """
    try:
        size = path.stat().st_size
        require(size, f"{path} is empty.")
        require(size <= MOST_BYTES, f"{path} is larger than the limit of {MOST_BYTES:,} bytes.")
        if path.suffix.lower() in PARQUET_SUFFIXES:
            return _read_parquet(path)
        if path.suffix.lower() in EXCEL_SUFFIXES:
            return _read_excel(path)
        return _read_text(path)
    except OSError as error:
        raise SgnError(f"Cannot read {path}: {error.strerror or error}.") from error


def with_plain_names(frame: pd.DataFrame) -> pd.DataFrame:
    """`frame` with distinct text names, and any named index as columns."""
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = (frame.reset_index(named) if named else frame).reset_index(drop=True)
    return frame.set_axis(_column_names([str(name) for name in frame.columns]), axis="columns")


def _read_parquet(path: Path) -> pd.DataFrame:
    import pyarrow
    import pyarrow.parquet

    try:
        with path.open("rb") as file:
            table = pyarrow.parquet.ParquetFile(file).read()
        frame = with_plain_names(table.to_pandas(integer_object_nulls=True))
    except pyarrow.ArrowException as error:
        raise SgnError(f"Cannot read {path} as a Parquet file: {error}") from error
    require(len(frame), f"{path} has no rows.")
    return frame


def _read_excel(path: Path) -> pd.DataFrame:
    import openpyxl

    def rows(sheet: Any) -> Iterator[Row]:
        sheet.reset_dimensions()  # some programs store wrong ones
        return _filled([_excel_text(cell) for cell in row] for row in sheet.iter_rows())

    try:
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            # A sheet of notes or totals often comes first.
            heads = [list(islice(rows(sheet), _ROWS_SEARCHED_FOR_HEADER)) for sheet in sheets]
            sheet = sheets[heads.index(max(heads, key=_likeness_to_data))]
            if sum(map(bool, heads)) > 1:
                log.warning("%s has several sheets. Reading only %r.", path, sheet.title)
            return _frame(rows(sheet), path)
    except SgnError:
        raise
    except Exception as error:  # openpyxl passes on what its zip and XML readers raise
        raise SgnError(f"Cannot read {path} as an xlsx workbook: {error}.") from error


def _likeness_to_data(head: Sequence[Row]) -> int:
    """The number of rows in the top of a sheet, or more than any if one names a label column."""
    rows = [row for row in head if _width(row) > 1]
    has_label = rows and "label" in map(column_key, rows[_header_position(rows)])
    return _ROWS_SEARCHED_FOR_HEADER + 1 if has_label else len(rows)


def _excel_text(cell: Any) -> str:
    """The cell's value, with the zeros that a format such as 000 shows."""
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format or ""):
        return str(cell.value).zfill(len(cell.number_format))
    return cell_text(cell.value)


def _read_text(path: Path) -> pd.DataFrame:
    import charset_normalizer

    # Tables hold too little prose for the library's ranking, which can pass over valid UTF-8.
    matches = charset_normalizer.from_path(path, cp_isolation=_ENCODINGS, threshold=math.inf)
    match = min(matches, key=lambda found: _ENCODINGS.index(found.encoding), default=None)
    if match is None:
        raise SgnError(f"{path} is not a text file in UTF-8. Save it as CSV in UTF-8.")
    if match.encoding == "cp1252":
        log.warning("Reading %s as Windows-1252. If its text looks wrong, save it as UTF-8.", path)
    # StringIO would hold four bytes per character.
    lines = io.TextIOWrapper(io.BytesIO(str(match).encode()), encoding="utf-8-sig", newline="")
    del match
    head = list(islice(filter(str.strip, lines), _ROWS_SEARCHED_FOR_HEADER))
    separator = max(_SEPARATORS, key=lambda candidate: _evidence(head, candidate))
    lines.seek(0)
    frame = _frame(_filled(_parsed(lines, separator, path)), path)
    frame.attrs["separator"] = separator
    return frame


def _evidence(lines: Sequence[str], separator: str) -> tuple[int, int]:
    """The length and width of the longest run of rows that `separator` makes into a table."""
    try:
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return (0, 0)
    shapes = [(len(row), _width(row)) for row in rows]

    def run_from(start: int) -> tuple[int, int]:
        columns = shapes[start][0]
        run = takewhile(lambda shape: shape[0] > 1 and shape[1] <= columns, shapes[start:])
        return len(list(run)), columns

    return max(map(run_from, range(len(rows))), default=(0, 0))


def _parsed(lines: Iterable[str], separator: str, path: Path) -> Iterator[Row]:
    last = "end of the file"
    reader = csv.reader(chain(lines, [last]), delimiter=separator, skipinitialspace=True)
    start, row, suspects = 1, [last], []
    try:
        row = next(reader)
        end = reader.line_num
        for following in reader:
            if end > start and _holds_rows(row, separator):
                suspects.append(start)
            yield row
            row, start, end = following, end + 1, reader.line_num
    except csv.Error as error:
        raise SgnError(
            f"Cannot read {path} near line {reader.line_num:,}: {error}. Is a quote left open?"
        ) from error
    # An open quote would silently swallow the rest of the file, and with it the last line.
    require(row == [last], f"A quote that opens in line {start:,} of {path} is never closed.")
    if suspects:
        log.warning(
            "In %s, a quoted cell that starts in line %s seems to hold whole rows. "
            "Is a quote left open?",
            path,
            some(suspects),
        )


def _holds_rows(row: Row, separator: str) -> bool:
    return any(0 < cell.count("\n") * (len(row) - 1) <= cell.count(separator) for cell in row)


def _filled(rows: Iterable[Row]) -> Iterator[Row]:
    """Leaves out empty rows, and the fences of a table that was copied from Markdown."""
    return (row for row in rows if any(map(str.strip, row)) and not row[0].startswith("```"))


def _width(row: Row) -> int:
    """The number of cells up to the last one that is filled."""
    width = len(row)
    while width and not row[width - 1].strip():
        width -= 1
    return width


def _frame(rows: Iterator[Row], path: Path) -> pd.DataFrame:
    import pandas as pd
    import pyarrow

    head = list(islice(rows, _ROWS_SEARCHED_FOR_HEADER))
    require(head, f"{path} is empty.")
    start = _header_position(head)
    header = head[start]
    if head[start + 1 :] and re.fullmatch(r"[\s:]*---[-\s:]*", "".join(head[start + 1])):
        del head[start + 1]  # a rule under the header
    width = len(header)
    require(width <= MOST_COLUMNS, f"{path} has more than the limit of {MOST_COLUMNS:,} columns.")

    def fitted(numbered: tuple[int, Row]) -> Row:
        number, row = numbered
        if len(row) == width:
            return row
        if _width(row) > width:
            raise SgnError(
                f"Row {number:,} of {path} (counting from 0: {some(row, 3)}) has {_width(row)} "
                f"cells, but the header ({some(header, 3)}) has {width}. Put quotes around cells "
                "that hold the separator."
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


def _header_position(rows: Sequence[Row]) -> int:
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
