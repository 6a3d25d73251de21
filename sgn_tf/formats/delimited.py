"""CSV files, with whatever separator."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, takewhile
from pathlib import Path

from sgn_tf._util.errors import SgnError, require, some
from sgn_tf._util.progress import log
from sgn_tf.data.options import ReadOptions
from sgn_tf.formats.cells import (
    ROWS_SEARCHED_FOR_HEADER,
    Row,
    filled_rows,
    filled_width,
    table_in,
)
from sgn_tf.formats.sheet import Sheet
from sgn_tf.formats.sheets import SheetFormat

_SEPARATORS = "\t;,|"


class Delimited(SheetFormat):
    suffixes = (".csv", ".tsv", ".tab", ".txt")

    def cells(self, path: Path, options: ReadOptions) -> Sheet:
        # StringIO would hold four bytes per character.
        lines = io.TextIOWrapper(io.BytesIO(decoded(path).encode()), "utf-8", newline="")
        head = list(islice(filter(str.strip, lines), ROWS_SEARCHED_FOR_HEADER))
        separator = max(_SEPARATORS, key=lambda candidate: _evidence(head, candidate))
        lines.seek(0)
        return Sheet(table_in(filled_rows(_parsed(lines, separator, path)), path), path, separator)


def decoded(path: Path) -> str:
    from bs4 import UnicodeDammit

    found = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"])
    text, encoding = found.unicode_markup or "", found.original_encoding
    require("\0" not in text, f"{path} is not a text file in UTF-8. Save it as CSV in UTF-8.")
    if not str(encoding).startswith("utf"):
        log.warning(
            f"Reading {path} as {str(encoding).title()}. If its text looks wrong, save it as UTF-8."
        )
    return text


def _evidence(lines: Sequence[str], separator: str) -> tuple[int, int]:
    """The length and width of the longest run of rows that `separator` makes into a table."""
    try:
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return (0, 0)
    shapes = [(len(row), filled_width(row)) for row in rows]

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
