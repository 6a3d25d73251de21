"""CSV files, with whatever separator."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, takewhile, tee
from pathlib import Path
from typing import IO

from sgn_tf._util.errors import SgnError, require
from sgn_tf.data.cell_text import column_key
from sgn_tf.data.options import ReadOptions
from sgn_tf.formats.cells import (
    NUMERAL,
    ROWS_SEARCHED_FOR_HEADER,
    Row,
    filled_rows,
    filled_width,
    frame_under,
    header_and_body,
    known_names,
    table_in,
)
from sgn_tf.formats.limits import extent, require_few_cells
from sgn_tf.formats.pieces import rows_per_piece
from sgn_tf.formats.sheet import Sheet
from sgn_tf.formats.sheets import SheetFormat
from sgn_tf.formats.text_files import beginning, decoded, opened_text

_SEPARATORS = "\t;,|"
_BARE_QUOTE = re.compile(r'(?:^|\t) *"(?!(?:[^"]|"")*+" *(?:\t|\r?$))')
_LONGEST_CELL = 10_000_000


class Delimited(SheetFormat):
    suffixes = (".csv", ".tsv", ".tab", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz")

    def require_small(self, source: Path, options: ReadOptions) -> None:
        super().require_small(source, options)
        with suppress(csv.Error, OSError):  # which reading will name
            head = _head(io.StringIO(beginning(source), newline=""))
            rows = csv.reader(head, delimiter=_separator(head, options), skipinitialspace=True)
            require_few_cells(max(map(len, rows), default=0) * extent(source).lines, source)

    def cells(self, path: Path, options: ReadOptions) -> Sheet:
        # StringIO would hold four bytes per character.
        lines = io.TextIOWrapper(io.BytesIO(decoded(path).encode()), "utf-8", newline="")
        rows, separator = _rows(lines, path, options)
        return Sheet(table_in(rows, path, options), path, separator)

    def cells_in_pieces(self, path: Path, options: ReadOptions) -> Iterator[Sheet]:
        with opened_text(path) as lines:
            rows, separator = _rows(lines, path, options)
            header, body = header_and_body(rows, path, options)
            for first in body:
                piece = chain([first], islice(body, rows_per_piece(len(header)) - 1))
                yield Sheet(frame_under(header, piece, path), path, separator)


def _head(lines: IO[str]) -> list[str]:
    return list(islice(filter(str.strip, lines), ROWS_SEARCHED_FOR_HEADER))


def _separator(head: Sequence[str], options: ReadOptions) -> str:
    # R's write.table puts spaces between quoted names.
    is_spaced = head and re.fullmatch(r'"[^"]*"( "[^"]*")+\s*', head[0])
    return " " if is_spaced else max(_SEPARATORS, key=lambda s: _evidence(head, s, options))


def _rows(lines: IO[str], path: Path, options: ReadOptions) -> tuple[Iterator[Row], str]:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    separator = _separator(head := _head(lines), options)
    lines.seek(0)
    is_optional = options.reading.follows("allows_bare_quotes")
    is_unquoted = separator == "\t" and is_optional and _is_unquoted(lines)
    rows = filled_rows(_parsed(lines, separator, not is_unquoted, path, options))
    if _has_row_names(head, separator):
        rows = chain([["", *next(rows)]], rows)
    return rows, separator


def _is_unquoted(lines: IO[str]) -> bool:
    """Whether each line below the titles is a whole row, and some cell's quotes enclose no cell."""
    tabs, is_bare = 0, False
    for line in filter(str.strip, lines):
        if (count := line.count("\t")) < tabs:
            is_bare = False
            break
        tabs = count
        is_bare = is_bare or bool('"' in line and tabs and _BARE_QUOTE.search(line))
    lines.seek(0)
    return is_bare


def _has_row_names(head: Sequence[str], separator: str) -> bool:
    """Whether each row starts with a name for which the header has no cell, as in R."""
    with suppress(csv.Error, ValueError):
        header, *rows = csv.reader(head, delimiter=separator, skipinitialspace=True)
        is_wider = all(len(row) == len(header) + 1 for row in rows) and any(row[-1] for row in rows)
        # Unquoted, "1,5" is more likely a number with a decimal comma.
        is_clear = separator != "," or all(line.startswith('"') for line in head[1:])
        if rows and is_wider and is_clear and len({row[0] for row in rows}) == len(rows):
            # Under a title, the second row would be the header.
            is_data = any(map(NUMERAL.fullmatch, rows[0])) and "label" not in map(
                column_key, rows[0]
            )
            return is_data and len(header) > 1 and all(header)
    return False


def _evidence(lines: Sequence[str], separator: str, options: ReadOptions) -> tuple[int, ...]:
    """Known names, then the length and width of the longest run of rows that make a table."""
    try:
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return (0, 0, 0)
    shapes = [(len(row), filled_width(row)) for row in rows]

    def run_from(start: int) -> tuple[int, int]:
        columns = shapes[start][0]
        run = takewhile(lambda shape: shape[0] > 1 and shape[1] <= columns, shapes[start:])
        return len(list(run)), columns

    longest = max(map(run_from, range(len(rows))), default=(0, 0))
    return max(known_names(rows, options), default=0), *longest


def _parsed(
    lines: Iterable[str], separator: str, is_quoted: bool, path: Path, options: ReadOptions
) -> Iterator[Row]:
    last = "end-of-the-file"
    lines, again = tee(chain(lines, [last]))
    reader = csv.reader(
        lines,
        delimiter=separator,
        skipinitialspace=not options.keeps_spaces,
        quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE,
    )
    start = 1
    try:
        for row in reader:
            record = list(islice(again, reader.line_num + 1 - start))
            if record[-1] is last:
                # An open quote would silently swallow the rest of the file.
                require(
                    row == [last],
                    f"A quote that opens in line {start:,} of {path} is never closed.",
                )
                return
            if len(record) > 1 and not options.reading.is_replay and _holds_rows(row, separator):
                require(
                    _is_well_quoted(record, separator),
                    f"A quote that opens in line {start:,} of {path} is left open, and takes in "
                    f"the rows up to line {reader.line_num:,}.",
                )
            yield row
            start = reader.line_num + 1
    except csv.Error as error:
        raise SgnError(
            f"Cannot read {path} near line {reader.line_num:,}: {error}. Is a quote left open?"
        ) from error


def _is_well_quoted(record: list[str], separator: str) -> bool:
    with suppress(csv.Error):
        return bool(
            list(csv.reader(record, delimiter=separator, skipinitialspace=True, strict=True))
        )
    return False


def _holds_rows(row: Row, separator: str) -> bool:
    return any(0 < cell.count("\n") * (len(row) - 1) <= cell.count(separator) for cell in row)
