"""Excel workbooks, read as they show."""

from __future__ import annotations

import datetime
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from sgn_tf._util.errors import SgnError, require, some, unknown_name
from sgn_tf._util.progress import log
from sgn_tf.data.cell_text import cell_text, column_key, find_column
from sgn_tf.data.options import ReadOptions
from sgn_tf.formats.cells import (
    ROWS_SEARCHED_FOR_HEADER,
    Merged,
    Row,
    Typed,
    filled_rows,
    filled_width,
    header_position,
    known_names,
    sought_name,
    table_in,
)
from sgn_tf.formats.sheet import Sheet
from sgn_tf.formats.sheets import SheetFormat
from sgn_tf.formats.split_names import TEST, TRAIN, split_of

_MERGE = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+)(\d+):[A-Z]+(\d+)["']""")
_TYPES = (int, float, datetime.time, datetime.timedelta)


class Workbook(SheetFormat):
    suffixes = (".xlsx", ".xlsm")

    def cells(self, path: Path, options: ReadOptions) -> Sheet:
        import openpyxl

        try:
            with path.open("rb") as file, warnings.catch_warnings():
                warnings.simplefilter("ignore")  # about styles and extensions
                book = openpyxl.load_workbook(file, read_only=True, data_only=True)
                sheet = _chosen(book.worksheets, path, options)
                typed = not options.reading.verbatim
                omits_notes = options.reading.follows("omits_side_notes")
                width = _width(sheet, path, options) if omits_notes else None
                rows = filled_rows((_with_merged_cells if typed else _rows)(sheet, width))
                found = Sheet(table_in(rows, path, options, typed), path)
                found.decided["sheet"] = sheet.title
                return found
        except SgnError:
            raise
        except Exception as error:  # openpyxl passes on what its zip and XML readers raise
            raise SgnError(f"Cannot read {path} as an xlsx workbook: {error}.") from error


def _chosen(worksheets: Sequence[Any], path: Path, options: ReadOptions) -> Any:
    """A sheet of notes or totals often comes first."""
    sheets = {sheet.title: sheet for sheet in worksheets}
    is_test, stored = options.purpose == "testing", options.reading
    if options.purpose == "training" and stored.sheet in sheets:
        return sheets[stored.sheet]
    # When testing, the flag named the sheet of the training data.
    if options.sheet and not (is_test and TEST in map(split_of, sheets)):
        if title := find_column(sheets, str(options.sheet)):
            return sheets[title]
        if not is_test:
            raise SgnError(f"{path}: {unknown_name('sheet', options.sheet, sheets)}")
    heads = {
        title: list(islice(filled_rows(_rows(sheet)), ROWS_SEARCHED_FOR_HEADER))
        for title, sheet in sheets.items()
        if sheet.sheet_state == "visible"
    }
    ranks = {title: _likeness_to_data(head, options) for title, head in heads.items()}
    rivals = [title for title in ranks if ranks[title] == max(ranks.values())]
    if not stored.verbatim:
        wanted = TRAIN if options.purpose == "training" else TEST
        rivals = [title for title in rivals if split_of(title) == wanted] or rivals
        require(
            stored.is_replay or len(rivals) == 1 or not ranks[rivals[0]][0],
            f"Several sheets of {path} could hold the data: {some(map(repr, rivals))}. Name one "
            "with --sheet.",
        )
    if sum(map(bool, heads.values())) > 1:
        log.info(f"{path} has several sheets. Reading only {rivals[0]!r}; --sheet names another.")
    return sheets[rivals[0]]


def _likeness_to_data(head: Sequence[Row], options: ReadOptions) -> tuple[int, ...]:
    """The label column counts most, unless the sheet is a legend; then the rows at its top."""
    if known := max(known_names(head, options), default=0):
        return 3, known
    rows = [row for row in head if filled_width(row) > (options.purpose != "predicting")]
    start = header_position(rows, options) if rows else 0
    names = list(map(column_key, rows[start])) if rows else []
    if (sought := sought_name(options)) not in names:
        return 0, len(rows)
    place = names.index(sought)
    labels = [row[place] for row in rows[start + 1 :] if len(row) > place]
    is_legend = len(set(labels)) == len(labels) and options.purpose != "predicting"
    return (1, len(rows)) if is_legend else (2, 0)


def _width(sheet: Any, path: Path, options: ReadOptions) -> int | None:
    """Of the table, without notes beside it. It ends at its last name or much-used column."""
    from openpyxl.utils import get_column_letter

    head = list(islice(filled_rows(_with_merged_cells(sheet, None)), ROWS_SEARCHED_FOR_HEADER))
    if not head:
        return None
    header, *rows = head[header_position(head, options) :]
    if rows and any(isinstance(cell, Merged) for cell in rows[0]):  # a header of two rows
        header = max(header, rows[0], key=filled_width)
    uses = Counter(place for row in rows for place, cell in enumerate(row) if cell.strip())
    used = max((at + 1 for at in uses if uses[at] > max(len(rows) / 2, 1)), default=0)
    if used > len(header):
        raise SgnError(f"Column {get_column_letter(used)} of {path} has no name in the header.")
    width = max(filled_width(header), used)
    if max(uses, default=0) >= width:
        log.info(f"Cells of {path} to the right of its {width} columns are passed over as notes.")
    return width


def _rows(sheet: Any, width: int | None = None) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some programs store wrong ones
    return ([_shown(cell) for cell in row[:width]] for row in sheet.iter_rows())


def _with_merged_cells(sheet: Any, width: int | None) -> Iterator[Row]:
    """A cell that is merged down a column belongs to each of its rows."""
    from openpyxl.utils import column_index_from_string

    starts = defaultdict(list)
    # Only openpyxl's other mode lists merged cells, and that holds every cell in memory.
    with sheet._get_source() as xml:
        rest = b""
        while block := xml.read(1 << 20):
            whole, _, rest = (rest + block).rpartition(b">")
            for letters, top, bottom in _MERGE.findall(whole):
                starts[int(top)].append(
                    (column_index_from_string(letters.decode()) - 1, int(bottom))
                )
    spans: dict[int, tuple[str, int]] = {}
    for number, row in enumerate(_rows(sheet, width), 1):
        spans = {place: span for place, span in spans.items() if span[1] >= number}
        if filled_width(row):
            for place, (cell, _) in spans.items():
                row += [""] * (place + 1 - len(row))
                row[place] = Merged.of(cell, getattr(cell, "value", cell))
        spans |= {
            place: (row[place], end) for place, end in starts.get(number, ()) if place < len(row)
        }
        yield row


def _shown(cell: Any) -> str:
    """The cell's value, with the zeros that a format such as 000 shows."""
    if (value := cell.value) is None:
        return ""
    if type(value) is int and re.fullmatch("00+", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))
    return Typed.of(cell_text(value), value) if type(value) in _TYPES else cell_text(value)
