"""Cells under named columns."""

from __future__ import annotations

import copy
import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sgn_tf._util.errors import SgnError, require, some, unknown_name
from sgn_tf.data.cell_text import TEXT, as_text, cell_text, find_column, tidied, unescaped
from sgn_tf.data.dataset import Skipped
from sgn_tf.data.labels import as_cells, is_list, typed_labels
from sgn_tf.data.options import OPTIONS, ReadOptions
from sgn_tf.formats.base import named_columns
from sgn_tf.formats.cells import NUMERAL
from sgn_tf.kinds.images import pixels as images

# Columns that reading adds: the file that a line is from, and the item that it is about.
FILE, ITEM = "(file)", "(item)"

_PATH_COLUMNS = ("path", "file_path", "image_path", "file_name", "file", "image")
_ROWS_SAMPLED = 50
_ELSEWHERE = (
    " Name it with --label-column, or several annotators' with --vote-columns. If the labels lie "
    "in a file such as y_train.csv, give the folder."
)
_TOTAL = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt):?")


class Sheet:
    """A file's cells or a DataFrame, whose columns are found by the names that the user gave."""

    def __init__(
        self, frame: pd.DataFrame, path: Path | None, separator: str | None = None
    ) -> None:
        self.frame, self.separator, self._is_typed = frame, separator, path is None
        self.name, self.root = (str(path), path.parent) if path else ("the DataFrame", Path.cwd())
        require(len(frame), f"{path or 'The DataFrame'} has no rows.")
        self.verbatim: bool | None = None
        self.decided: dict[str, Any] = {}  # fields of a `Reading`
        # What a format knows of its columns. The user's own options come first.
        self.implied: dict[str, Any] = {}
        self.aside: dict[str, str] = {}  # no features, each for its reason
        self.embedded: list[str] = []  # with the paths of images in `embedded.folder()`
        self.one_hot: list[str] = []  # from which the label column was made
        self.listed: str | None = None  # the column whose lists of tags have become JSON
        self.parts: list[Path] = []  # the files, if it joins several
        self.added: list[str] = []  # the columns that their names gave
        self.is_rearranged = False  # so that it no longer has its files' own columns
        self.unless_votes = ""  # a refusal of the files, unless they label the same items
        self.gold: np.ndarray | None = None  # each line's known answer, which outranks the votes

    def with_frame(self, frame: pd.DataFrame) -> Sheet:
        other = copy.copy(self)
        other.frame, other.implied, other.aside = frame, {**self.implied}, {**self.aside}
        return other

    def settled(self, options: ReadOptions) -> ReadOptions:
        unset = {n: v for n, v in self.implied.items() if _is_unset(options, n)}
        if not options.reading.literal:
            ignored = set(map(self.find, options.ignore_columns))
            unset = {n: v for n, v in unset.items() if n != "split_column" or v not in ignored}
        return replace(options, **unset)

    def named_in(self, options: ReadOptions) -> set[str]:
        return {name for name in map(self.find, named_columns(options)) if name}

    def in_use(self, options: ReadOptions) -> Sheet:
        """Without the columns that are set aside, unless an option or a model names them."""
        if not self.aside or options.schema is not None:
            return self
        sheet, named = copy.copy(self), {self.find(options.label_column), *self.named_in(options)}
        named -= set(self.one_hot if self.listed else ())
        sheet.frame = self.frame.drop(columns=[name for name in self.aside if name not in named])
        return sheet

    def samples(self) -> dict[str, list[str]]:
        """Some filled cells of each column, from all over the sheet."""
        rows = self.frame.iloc[:: len(self.frame) // _ROWS_SAMPLED + 1]
        columns = zip(rows, rows.to_numpy(object).T, rows.notna().to_numpy().T, strict=True)
        texts = (
            (n, (cell_text(c)[:500].strip() for c in cells[is_set] if np.isscalar(c)))
            for n, cells, is_set in columns
        )
        return {name: list(filter(None, cells)) for name, cells in texts}

    def find(self, wanted: str | None) -> str | None:
        return None if wanted is None else find_column(self.frame.columns, str(wanted))

    def column(self, wanted: str, role: str) -> str:
        if (name := self.find(wanted)) is not None:
            return name
        self.require_header(wanted)
        names = list(self.frame.columns)
        hint = _ELSEWHERE if role == "label column" and wanted == "label" else ""
        if len(names) <= 30:
            raise SgnError(f"{self.name}: {unknown_name(role, wanted, names)}{hint}")
        raise SgnError(
            f"{self.name} has no {role} {wanted!r}. Its columns are {some(names, 20)}.{hint}"
        )

    def require_header(self, wanted: str) -> None:
        names = [name.partition(" (column ")[0] for name in self.frame]
        numbered = [name for name in names if not name.startswith("Unnamed: ")]
        if self._is_typed or numbered == list(map(str, range(max(len(numbered), 2)))):  # by pandas
            return
        recurs = any(
            name in cells for name, cells in zip(names, self.samples().values(), strict=True)
        )
        is_file = any(name.lower().endswith(images.SUFFIXES) for name in names)
        require(
            not (recurs or is_file or all(map(NUMERAL.fullmatch, names[:-1] or names))),
            f"{self.name} seems to have no header: its first row ({some(self.frame)}) looks like "
            f"data. Add a first line that names the columns, with {wanted!r} among them.",
        )

    def label_texts(self, name: str) -> pd.Series:
        cells = self.frame[name]
        may_be_lists = cells.dtype == object and not self.verbatim
        return as_text(cells.map(label_cell) if may_be_lists else cells)

    def labels(self, name: str) -> np.ndarray:
        twins = [other for other in self.frame if other.startswith(f"{name} (column ")]
        require(not twins, f"{self.name} has several columns named {name!r}. Rename all but one.")
        if name == self.listed:
            return np.fromiter(map(_tuple, self.frame[name]), object, len(self.frame))
        if self._is_typed:
            return self.frame[name].to_numpy(dtype=object)
        return typed_labels(unescaped(tidied(self.label_texts(name))).tolist())

    def keep_lists(self, name: str | None) -> None:
        """Lists become JSON, in which form they pass for any other label until `labels`."""
        if name and self.frame[name].dtype == object and any(map(is_list, self.frame[name])):
            cells = map(list_text, as_cells(self.frame[name].tolist(), f"labels in {name!r}"))
            self.frame = self.frame.assign(**{name: pd.array(list(cells), TEXT)})
            self.listed = self.listed or name

    def texts(self, name: str) -> np.ndarray:
        return unescaped(as_text(self.frame[name]).str.strip()).to_numpy(dtype=object)

    def drop_totals(self, label: str) -> tuple[Skipped, ...]:
        """Removes a last row of totals, where the sum of the labels would become a class."""
        if not (totals := self.apparent_totals()):
            return ()
        labels = self.texts(label)
        if labels[-1] and labels[-1] in labels[:-1]:
            return ()
        self.frame = self.frame.iloc[:-1]
        return totals

    def apparent_totals(self, first_row: int = 0) -> tuple[Skipped, ...]:
        """A file's last row, if it starts with a word such as Total."""
        row = len(self.frame) - 1
        first = next(
            filter(None, (str(cell).strip() for cell in self.frame.iloc[row].dropna())), ""
        )
        if self._is_typed or not row or not _TOTAL.fullmatch(first):
            return ()
        return (Skipped(first, f"totals in row {first_row + row}"),)

    def path_column(self, excluded: Sequence[str | None] = ()) -> str | None:
        """The column that makes this sheet a manifest."""
        names = [name for name in self.frame if name not in excluded]
        for wanted in _PATH_COLUMNS:
            if (name := find_column(names, wanted)) is None:
                continue
            paths = [path.replace("\\", "/") for path in self.texts(name)[:1000] if path]
            suffixed = [path for path in paths if path.lower().endswith(images.SUFFIXES)]
            # Beside other columns, names of absent files may just identify rows of features.
            if (wanted == "path" and suffixed) or any(
                has_file(self.root, path) for path in paths[:100]
            ):
                return name
            if len(names) == 1 and suffixed:
                return name
        return None


def _is_unset(options: ReadOptions, name: str) -> bool:
    return getattr(options, name) in (OPTIONS[name].default, [])


def has_file(root: Path, path: str) -> bool:
    return os.path.isfile(root / path)  # noqa: PTH113 (pathlib raises for a name that is too long)


def list_text(cell: Any) -> str:
    if is_list(cell):
        return json.dumps(list(map(cell_text, cell)), ensure_ascii=False)
    return "" if pd.isna(cell) else cell_text(cell)


def _tuple(cell: Any) -> Any:
    with suppress(ValueError, TypeError):
        if isinstance(found := json.loads(cell), list):
            return tuple(found)
    return None if pd.isna(cell) else cell


def label_cell(cell: Any) -> Any:
    """Labelling tools write even one class as a list. A one-hot list gives the place of its 1."""
    if not isinstance(cell, list | tuple | np.ndarray):
        return cell
    texts = list(map(cell_text, cell))
    is_one_hot = len(texts) > 1 and sorted(texts) == ["0"] * (len(texts) - 1) + ["1"]
    return texts.index("1") if is_one_hot else ", ".join(texts)
