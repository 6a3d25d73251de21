"""Formats with rows and columns, and their corrected copies."""

from __future__ import annotations

from abc import abstractmethod
from pathlib import Path
from typing import Any

import pandas as pd

from sgn_tf._util.errors import SgnError, require
from sgn_tf._util.files import escape_cell, unescape_cell, write_cells
from sgn_tf.data.cell_text import as_text, tidied, unescaped
from sgn_tf.data.dataset import Source
from sgn_tf.data.labels import positions_in
from sgn_tf.data.options import ReadOptions
from sgn_tf.formats.base import DROP, Corrections, Format, changed, paths_from
from sgn_tf.formats.cells import with_plain_names
from sgn_tf.formats.roles import read_sheet
from sgn_tf.formats.sheet import Sheet

MOST_BYTES = 2_000_000_000


class SheetFormat(Format):
    """A format of files that hold a table. It needs only `suffixes` and `cells`."""

    copies = (".csv", ".tsv")

    @abstractmethod
    def cells(self, path: Path, options: ReadOptions) -> Sheet: ...

    def sheet(self, source: Any, options: ReadOptions) -> Sheet:
        try:
            size = source.stat().st_size
            require(size, f"{source} is empty.")
            require(
                size <= MOST_BYTES, f"{source} is larger than the limit of {MOST_BYTES:,} bytes."
            )
            return self.cells(source, options)
        except OSError as error:
            raise SgnError(f"Cannot read {source}: {error.strerror or error}.") from error

    def read(self, source: Any, options: ReadOptions) -> Source:
        return read_sheet(self.sheet(source, options), options)

    def write(self, corrections: Corrections) -> dict[str, Any]:
        source, options, outcomes = corrections.source, corrections.options, corrections.outcomes
        sheet = self.sheet(source, options)
        label = sheet.column(options.label_column, "label column")
        others = [label, options.clean_label_column, *options.ignore_columns]
        path_column = sheet.path_column([sheet.find(name) for name in others])
        # A text file's cells are copied as typed. Other formats' text could newly become formulas.
        copied = str if sheet.separator else escape_cell
        columns = {name: as_text(column).tolist() for name, column in sheet.frame.items()}
        before = unescaped(tidied(as_text(sheet.frame[label])))
        current = positions_in(corrections.class_names, before.to_numpy(dtype=object))
        # The digest misses an edit that was made while the audit's model trained.
        is_same = (
            row < len(current) and (options.noise or current[row] == k)
            for row, k in corrections.audited.items()
        )
        require(all(is_same), changed(source))
        for row, outcome in outcomes.items():
            if outcome not in (DROP, current[row]):
                columns[label][row] = str(corrections.class_names[outcome])
        for name, cells in columns.items():
            if name == path_column:
                columns[name] = paths_from(corrections.output, sheet.root, list(sheet.texts(name)))
            elif name == label:
                columns[name] = [escape_cell(unescape_cell(cell)) for cell in cells]
            else:
                columns[name] = [copied(cell) for cell in cells]
        lines = enumerate(zip(*columns.values(), strict=True))
        write_cells(
            corrections.output,
            [copied(name) for name in columns],
            (line for row, line in lines if outcomes.get(row) != DROP),
            # Decimal commas need their semicolons.
            sheet.separator if sheet.separator and source.suffix.lower() != ".tsv" else ",",
        )
        return {}


class Frame(Format):
    def accepts(self, source: Any, options: ReadOptions) -> bool:
        return isinstance(source, pd.DataFrame)

    def read(self, source: Any, options: ReadOptions) -> Source:
        return read_sheet(Sheet(with_plain_names(source), None), options)
