"""Formats with rows and columns."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from sgn_tf._util.errors import SgnError, require
from sgn_tf._util.lazy import resolved
from sgn_tf.data.cell_text import column_key
from sgn_tf.data.dataset import Column, Source
from sgn_tf.data.options import ReadOptions
from sgn_tf.formats import embedded
from sgn_tf.formats.base import Corrections, Format
from sgn_tf.formats.cells import flattened, with_plain_names
from sgn_tf.formats.copies import Edits, edits_of, with_spaces, write_delimited
from sgn_tf.formats.items import with_items
from sgn_tf.formats.limits import require_within_limit, unpacked_size
from sgn_tf.formats.one_hot import add_label_column
from sgn_tf.formats.pieces import read_pieces
from sgn_tf.formats.roles import read_sheet
from sgn_tf.formats.sheet import FILE, ITEM, Sheet
from sgn_tf.formats.tools import TOOLS
from sgn_tf.formats.tools.base import Tool

TEXT_COPIES = (".csv", ".tsv")

_BYTES_WORTH_STREAMING = 4_000_000


class SheetFormat(Format):
    """A format of files that hold a table. It needs only `suffixes` and `cells`."""

    copies: ClassVar[tuple[str, ...]] = TEXT_COPIES

    @abstractmethod
    def cells(self, path: Path, options: ReadOptions) -> Sheet: ...

    def cells_in_pieces(self, path: Path, options: ReadOptions) -> Iterator[Sheet]:
        """`cells`, some rows at a time where the format allows it."""
        yield self.sheet(path, options)

    def save(self, sheet: Sheet, edits: Edits, source: Path, output: Path) -> None:
        """Writes a copy in the format's own form, if it adds one to `copies`."""
        raise NotImplementedError

    def require_small(self, source: Path, options: ReadOptions) -> None:
        with _reading(source):
            require_within_limit(unpacked_size(source), source)

    def sheet(self, source: Any, options: ReadOptions) -> Sheet:
        with _reading(source):
            require(source.stat().st_size or source.is_dir(), f"{source} is empty.")
            if not options.reading.is_replay:
                self.require_small(source, options)
            sheet = self.cells(source, options)
        sheet.verbatim = options.reading.verbatim
        return sheet

    def read(self, source: Any, options: ReadOptions) -> Source:
        return _read(self.sheet(source, options), options)

    def pieces(self, source: Any, options: ReadOptions) -> Iterator[Source]:
        with _reading(source):
            # A manifest's rows are few beside its images, and are searched for together.
            if options.schema is not None and source.stat().st_size >= _BYTES_WORTH_STREAMING:
                sheets = self.cells_in_pieces(source, options)
                if not _tool_of(first := next(sheets), options):
                    yield from read_pieces(chain([first], sheets), options)
                    return
            yield self.read(source, options)

    def copies_of(self, source: Path, options: ReadOptions) -> tuple[str, ...]:
        tool = self.copies == TEXT_COPIES and _tool_of(self.sheet(source, options), options)
        return (*tool.copies, *self.copies) if tool else self.copies

    def write(self, corrections: Corrections) -> Mapping[str, Any]:
        source, output = corrections.source, corrections.output
        stored = self.sheet(source, corrections.options)
        sheet, options, tool = _understood(stored, corrections.options)
        edits = edits_of(sheet, options, corrections, is_tools=bool(tool))
        changes = self.adapt(sheet, edits, corrections)

        def save(sheet: Sheet, edits: Edits) -> None:
            if output.suffix.lower() not in TEXT_COPIES:
                self.save(sheet, edits, source, output)
                return
            if sheet.separator:
                with suppress(SgnError):  # as where a space comes before a quote
                    typed = self.sheet(source, replace(corrections.options, keeps_spaces=True))
                    sheet = with_spaces(sheet, typed)
            write_delimited(sheet, edits, source, output)

        if tool:  # which needs the images' addresses as they were
            tool.write(edits, output, save)
            if edits.manifest and edits.manifest.root != output.parent.resolve():
                changes["image_root"] = str(edits.manifest.root)
        else:
            save(sheet, edits)
        return changes | ({"id_column": None} if ITEM in sheet.frame else {})

    def adapt(self, sheet: Sheet, edits: Edits, corrections: Corrections) -> dict[str, Any]:
        """May change `edits`. Gives the options that differ for the copy."""
        return {"image_root": None}


class Frame(Format):
    def accepts(self, source: Any, options: ReadOptions) -> bool:
        return isinstance(source, pd.DataFrame)

    def read(self, source: Any, options: ReadOptions) -> Source:
        sheet = Sheet(with_plain_names(source), None)
        if not options.reading.verbatim:
            for name, cells in list(sheet.frame.items()):
                if cells.dtype == object and embedded.are_images(cells.dropna()[:5]):
                    embedded.add_images(sheet, name, cells)
            sheet.frame = flattened(sheet.frame)
        return _read(sheet, options)


def _tool_of(sheet: Sheet, options: ReadOptions) -> Tool | None:
    keys = set(map(column_key, sheet.frame))
    asked = [] if options.as_given else options.reading.tools
    names = (name for name in TOOLS if asked is None or name in asked)
    tools = (resolved(TOOLS[name])(sheet, options) for name in names)
    return next((tool for tool in tools if tool.wrote(keys)), None)


def _understood(sheet: Sheet, options: ReadOptions) -> tuple[Sheet, ReadOptions, Tool | None]:
    """With what its tool, its files and its columns imply."""
    if tool := _tool_of(sheet, options):
        sheet = tool.read()
    else:
        add_label_column(sheet, options)
    if options.keeps_lists and options.purpose != "predicting":
        for name in (sheet.settled(options).label_column, options.clean_label_column):
            sheet.keep_lists(sheet.find(name))
    sheet, found = with_items(sheet, options := sheet.settled(options))
    require(not sheet.unless_votes or found.get("annotator_column") == FILE, sheet.unless_votes)
    return sheet, replace(options, **found), tool


def _read(stored: Sheet, options: ReadOptions) -> Source:
    whole, options, _ = _understood(stored, options)
    sheet = whole.in_use(options)
    known = {*sheet.frame, FILE}
    aside = [Column(n, "left out", why) for n, why in whole.aside.items() if n not in known]
    source = read_sheet(sheet, options)
    decided = whole.decided | {"tools": list(TOOLS)}
    return replace(source, columns=(*source.columns, *aside), decided=decided)


@contextmanager
def _reading(source: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SgnError(f"Cannot read {source}: {error.strerror or error}.") from error
