"""Sources with rows and columns: manifests of images, and tables of features."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from sgn_tf._util.errors import SgnError, require, some, unknown_name
from sgn_tf._util.progress import log
from sgn_tf.data.cell_text import as_text, column_key, find_column, tidied, unescaped
from sgn_tf.data.dataset import Columns, Examples, Skipped, Source
from sgn_tf.data.inputs import MOST_COLUMNS_SHOWN, Table
from sgn_tf.data.labels import typed_labels
from sgn_tf.formats.cells import read_frame, with_plain_names
from sgn_tf.kinds.images import pixels as images
from sgn_tf.kinds.images.lists import Listed, check_files
from sgn_tf.kinds.tables.column_values import parse_columns
from sgn_tf.kinds.tables.feature_choice import useful_features, warn_of_similar_categories

_PATH_COLUMNS = ("path", "file_path", "image_path", "file_name", "file", "image")
_TOTAL = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt):?")


class Sheet:
    """A file's cells or a DataFrame, whose columns are found by the names that the user gave."""

    def __init__(self, source: Path | pd.DataFrame) -> None:
        if isinstance(source, Path):
            self.frame, self.name, self.root = read_frame(source), str(source), source.parent
        else:
            self.frame, self.name, self.root = with_plain_names(source), "the DataFrame", Path.cwd()
            require(len(self.frame), "The DataFrame has no rows.")
        self._is_typed = not isinstance(source, Path)

    def find(self, wanted: str | None) -> str | None:
        return None if wanted is None else find_column(self.frame.columns, str(wanted))

    def column(self, wanted: str, role: str) -> str:
        if (name := self.find(wanted)) is not None:
            return name
        names = list(self.frame.columns)
        if len(names) <= 30:
            raise SgnError(f"{self.name}: {unknown_name(role, wanted, names)}")
        raise SgnError(f"{self.name} has no {role} {wanted!r}. Its columns are {some(names, 20)}.")

    def labels(self, name: str) -> np.ndarray:
        twins = [other for other in self.frame if other.startswith(f"{name} (column ")]
        require(not twins, f"{self.name} has several columns named {name!r}. Rename all but one.")
        if self._is_typed:
            return self.frame[name].to_numpy(dtype=object)
        typed = as_text(self.frame[name])
        spellings = pd.Series(typed.unique())
        clashes = spellings[spellings.str.strip().duplicated(keep=False)]
        if len(clashes := clashes[clashes.str.strip() != ""]):
            log.warning(
                "Some labels in %s differ only in the spaces around them, which are ignored: %s.",
                self.name,
                some(map(repr, sorted(clashes, key=str.strip)), 10),
            )
        return typed_labels(unescaped(tidied(typed)).tolist())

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

    def apparent_totals(self) -> tuple[Skipped, ...]:
        """A file's last row, if it starts with a word such as Total."""
        row = len(self.frame) - 1
        first = next((str(cell).strip() for cell in self.frame.iloc[row] if str(cell).strip()), "")
        if self._is_typed or not row or not _TOTAL.fullmatch(first):
            return ()
        return (Skipped(first, f"totals in row {row}"),)

    def path_column(self, excluded: Sequence[str | None] = ()) -> str | None:
        """The column that makes this sheet a manifest."""
        names = [name for name in self.frame if name not in excluded]
        for wanted in _PATH_COLUMNS:
            if (name := find_column(names, wanted)) is None:
                continue
            paths = [path.replace("\\", "/") for path in self.texts(name)[:1000] if path]
            suffixed = [path for path in paths if path.lower().endswith(images.SUFFIXES)]
            # Beside other columns, names of absent files may just identify rows of features.
            if (wanted == "path" and suffixed) or any(map(self._has_file, paths[:100])):
                return name
            if len(names) == 1 and suffixed:
                return name
        return None

    def _has_file(self, path: str) -> bool:
        try:
            return (self.root / path).is_file()
        except OSError:
            return False


def read_sheet(
    sheet: Sheet,
    columns: Columns,
    labels: np.ndarray | None,
    for_test: bool,
    kinds: Mapping[str, str] | None,
) -> Source:
    """A manifest or a table. Its label column is no feature even where `labels` replace it."""
    label = sheet.find(columns.label)
    if not for_test:
        clean = columns.clean_label and sheet.column(columns.clean_label, "clean label column")
        id_name = columns.id and sheet.column(columns.id, "id column")
        ignored = [sheet.column(name, "column to ignore") for name in columns.ignore]
    else:
        label = sheet.find(columns.clean_label) or label or sheet.find(Columns.label)
        clean, id_name, ignored = None, sheet.find(columns.id), []
    totals: tuple[Skipped, ...] = ()
    if labels is None:
        label = label or sheet.column(columns.label, "label column")
        totals = sheet.drop_totals(label)
        labels = sheet.labels(label)

    if kinds is not None:
        listed = table_inputs(sheet, kinds, id_name)
    elif path := sheet.path_column([label, clean, *ignored]):
        if column_key(path) != "path":
            log.info("Reading the images that column %r of %s lists.", path, sheet.name)
        listed = manifest_inputs(sheet, path, id_name)
    else:
        require(not for_test, f"{sheet.name} needs a 'path' column that lists the test images.")
        others = {label, clean, id_name, *ignored}
        table = _table(sheet, [name for name in sheet.frame if name not in others])
        listed = _whole(sheet, table, id_name)
    inputs, rows, ids, skipped = listed
    clean_labels = sheet.labels(clean)[rows] if clean else None
    return Source(Examples(inputs, labels[rows], rows, ids, clean_labels), skipped=skipped + totals)


def manifest_inputs(sheet: Sheet, path_column: str, id_column: str | None) -> Listed:
    paths = sheet.texts(path_column)
    return check_files(sheet.root, paths, sheet.name, sheet.texts(id_column) if id_column else None)


def table_inputs(sheet: Sheet, kinds: Mapping[str, str] | None, id_column: str | None) -> Listed:
    """The columns in `kinds` under the names that they have there, or else all but the id."""
    if kinds is None:
        frame = sheet.frame.drop(columns=[id_column] if id_column else [])
    else:
        frame = select_columns(sheet.frame, list(kinds), sheet.name)
    return _whole(sheet, Table(parse_columns(frame, sheet.name, kinds)), id_column)


def without_totals(sheet: Sheet, listed: Listed) -> Listed:
    """With no label to go by, a row named Total is left out only if it sums a column."""
    table, rows, ids, skipped = listed
    if not (totals := sheet.apparent_totals()):
        return listed
    assert isinstance(table, Table)
    numbers = table.frame.select_dtypes("float")
    sums = numbers[:-1].sum()
    # The cells may have been rounded after they were summed.
    if not (np.isclose(numbers.iloc[-1], sums, rtol=0.01) & (sums != 0)).any():
        return listed
    return Listed(table.take(rows[:-1]), rows[:-1], ids[:-1], skipped + totals)


def select_columns(frame: pd.DataFrame, wanted: Sequence[str], where: str) -> pd.DataFrame:
    """The `wanted` columns, in that order and under those names."""
    by_key: dict[str, list[str]] = {}
    for name in frame:
        by_key.setdefault(column_key(name), []).append(name)
    found = {name: find_column(by_key.get(column_key(name), ()), name) for name in wanted}
    missing = [repr(name) for name, match in found.items() if match is None]
    require(
        not missing,
        f"Columns that the model reads are missing from {where}: {some(missing, 10)}. "
        f"It has {some(map(repr, frame.columns), 10)}.",
    )
    return frame[list(found.values())].set_axis(list(wanted), axis="columns")


def _whole(sheet: Sheet, table: Table, id_column: str | None) -> Listed:
    rows = np.arange(len(table))
    return Listed(table, rows, sheet.texts(id_column) if id_column else rows, ())


def _table(sheet: Sheet, names: list[str]) -> Table:
    require(names, f"{sheet.name} has no feature columns, and no 'path' column of images.")
    features = useful_features(parse_columns(sheet.frame[names], sheet.name), sheet.name)
    warn_of_similar_categories(features)
    shown = names[:MOST_COLUMNS_SHOWN]
    return Table(features, sheet.frame[shown], len(names) - len(shown))
