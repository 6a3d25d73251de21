"""Cells under named columns."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from sgn_tf._util.errors import SgnError, require, some, unknown_name
from sgn_tf._util.progress import log
from sgn_tf.data.cell_text import as_text, find_column, tidied, unescaped
from sgn_tf.data.dataset import Skipped
from sgn_tf.data.labels import typed_labels
from sgn_tf.kinds.images import pixels as images

_PATH_COLUMNS = ("path", "file_path", "image_path", "file_name", "file", "image")
_TOTAL = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt):?")


class Sheet:
    """A file's cells or a DataFrame, whose columns are found by the names that the user gave."""

    def __init__(
        self, frame: pd.DataFrame, path: Path | None, separator: str | None = None
    ) -> None:
        self.frame, self.separator, self._is_typed = frame, separator, path is None
        self.name, self.root = (str(path), path.parent) if path else ("the DataFrame", Path.cwd())
        require(len(frame), f"{path or 'The DataFrame'} has no rows.")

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
