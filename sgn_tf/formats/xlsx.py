"""Excel workbooks, read as they show."""

import re
import warnings
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from sgn_tf._util.errors import SgnError
from sgn_tf._util.progress import log
from sgn_tf.data.cell_text import cell_text, column_key
from sgn_tf.data.options import ReadOptions
from sgn_tf.formats.cells import (
    ROWS_SEARCHED_FOR_HEADER,
    Row,
    filled_rows,
    filled_width,
    header_position,
    table_in,
)
from sgn_tf.formats.sheet import Sheet
from sgn_tf.formats.sheets import SheetFormat


class Workbook(SheetFormat):
    suffixes = (".xlsx", ".xlsm")

    def cells(self, path: Path, options: ReadOptions) -> Sheet:
        import openpyxl

        def rows(sheet: Any) -> Iterator[Row]:
            sheet.reset_dimensions()  # some programs store wrong ones
            return filled_rows([_excel_text(cell) for cell in row] for row in sheet.iter_rows())

        try:
            with path.open("rb") as file, warnings.catch_warnings():
                warnings.simplefilter("ignore")  # about styles and extensions
                book = openpyxl.load_workbook(file, read_only=True, data_only=True)
                sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
                # A sheet of notes or totals often comes first.
                heads = [list(islice(rows(sheet), ROWS_SEARCHED_FOR_HEADER)) for sheet in sheets]
                sheet = sheets[heads.index(max(heads, key=_likeness_to_data))]
                if sum(map(bool, heads)) > 1:
                    log.warning("%s has several sheets. Reading only %r.", path, sheet.title)
                return Sheet(table_in(rows(sheet), path), path)
        except SgnError:
            raise
        except Exception as error:  # openpyxl passes on what its zip and XML readers raise
            raise SgnError(f"Cannot read {path} as an xlsx workbook: {error}.") from error


def _likeness_to_data(head: Sequence[Row]) -> int:
    """The number of rows in the top of a sheet, or more than any if one names a label column."""
    rows = [row for row in head if filled_width(row) > 1]
    has_label = rows and "label" in map(column_key, rows[header_position(rows)])
    return ROWS_SEARCHED_FOR_HEADER + 1 if has_label else len(rows)


def _excel_text(cell: Any) -> str:
    """The cell's value, with the zeros that a format such as 000 shows."""
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format or ""):
        return str(cell.value).zfill(len(cell.number_format))
    return cell_text(cell.value)
