"""NumPy's .npz files."""

from __future__ import annotations

import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sgn_tf._util.errors import SgnError, some
from sgn_tf._util.progress import log
from sgn_tf._util.publishing import atomic_path
from sgn_tf.data.dataset import Examples, Source
from sgn_tf.data.labels import are_blank, given_labels, is_list
from sgn_tf.data.options import ReadOptions
from sgn_tf.formats.base import DROP, Corrections, Format, refuse_columns
from sgn_tf.formats.limits import require_within_limit, unpacked_size
from sgn_tf.formats.memory import array_examples, require_same_length
from sgn_tf.targets import target_from

_VALIDATION = ("_val", "_valid", "_validation")
_MOST_EXPANSION = 50  # lets large arrays of images pass the limit for tables


class Npz(Format):
    suffixes = copies = (".npz",)

    def require_small(self, source: Path, options: ReadOptions) -> None:
        with suppress(OSError):  # which reading will name
            most = _MOST_EXPANSION * source.stat().st_size
            require_within_limit(unpacked_size(source), source, most)

    def read(self, source: Path, options: ReadOptions) -> Source:
        refuse_columns(replace(options, clean_label_column=None, number_columns=()), str(source))
        if not options.reading.is_replay:
            self.require_small(source, options)
        with _opened(source, options) as archive:
            if options.purpose == "predicting":
                if not (key := next((k for k in ("x", "x_train") if k in archive), None)):
                    raise archive.lacks("x or x_train")
                return Source(array_examples(archive[key], None, f"inputs in {key} of {source}"))
            is_test = options.purpose == "testing"
            train = archive.split("_test", "", "_train") if is_test else archive.split("_train", "")
            if train is None:
                raise archive.lacks("x_train and y_train")
            if is_test:
                if "x_test" not in archive and archive.split(*_VALIDATION):
                    raise archive.lacks("x_test and y_test")
                return Source(train)
            if (key := options.clean_label_column) is not None:
                clean = archive.labels(key.lower())
                require_same_length(
                    len(train), len(clean), f"inputs in {source}", f"labels in {key}"
                )
                train = replace(train, clean_labels=clean)
            if validation := archive.split(*_VALIDATION):
                rows = validation.rows + len(train)
                validation = replace(validation, rows=rows, ids=rows)
            return Source(train, validation, archive.split("_test"))

    def write(self, corrections: Corrections) -> Mapping[str, Any]:
        found: Any = self.read(corrections.source, corrections.options)
        stored, first = {}, "train"
        if corrections.options.purpose == "testing":  # test rows must not pass for training rows
            with _opened(corrections.source, corrections.options) as arrays:
                first = "test" if "x_test" in arrays else first
        for suffix, split in ((first, found.train), ("val", found.validation)):
            if split is not None:
                dropped = [corrections.outcomes.get(row) == DROP for row in split.rows.tolist()]
                remaining = split.take(np.flatnonzero(~np.array(dropped)))
                stored[f"x_{suffix}"] = remaining.inputs.values
                stored[f"y_{suffix}"] = _corrected_labels(remaining, corrections)
                if remaining.clean_labels is not None:
                    stored[str(corrections.options.clean_label_column)] = remaining.clean_labels
        if found.test is not None:
            stored |= {"x_test": found.test.inputs.values, "y_test": found.test.labels}
        if is_list(found.train.labels[0]):  # tags go back into their columns of 0 and 1
            with _opened(corrections.source, corrections.options) as arrays:
                like = arrays[next(key for key in ("y_train", "y", "y_test") if key in arrays)]
            stored |= {n: _flags(v, like) for n, v in stored.items() if v.dtype == object}
        with zipfile.ZipFile(corrections.source) as archive:
            others = {name.removesuffix(".npy") for name in archive.namelist()} - stored.keys()
        if lost := sorted(n for n in others if n.lower().partition("_")[0] not in ("x", "y")):
            log.info(f"The copy leaves out these arrays: {some(lost)}.")
        with atomic_path(corrections.output) as partial, partial.open("wb") as file:
            np.savez(file, **stored)
        return {}


def _corrected_labels(examples: Examples, corrections: Corrections) -> np.ndarray:
    """Rows without an outcome keep their label, blank or not."""
    names, outcomes = corrections.class_names, corrections.outcomes
    if is_list(next(iter(examples.labels), None)):
        target, cells = target_from(corrections.options.reading.target), examples.labels
        kept = zip(examples.rows.tolist(), cells, strict=True)
        return np.fromiter(
            (target.cell(names[outcomes[r]]) if r in outcomes else c for r, c in kept), object
        )
    are_texts = any(isinstance(name, str) for name in names)
    given = np.where(are_blank(examples.labels) & are_texts, "", examples.labels.astype(object))
    rows = zip(examples.rows.tolist(), given, strict=True)
    return np.array([names[outcomes[row]] if row in outcomes else label for row, label in rows])


def _flags(lists: np.ndarray, like: np.ndarray) -> np.ndarray:
    flags = np.zeros((len(lists), like.shape[1]), like.dtype)
    for row, tags in zip(flags, lists, strict=True):
        row[list(map(int, tags))] = 1
    return flags


class _Archive:
    """The arrays of an .npz file, by their names in lower case."""

    def __init__(self, path: Path, arrays: Mapping[str, np.ndarray], options: ReadOptions) -> None:
        self._path, self._arrays, self._options = path, arrays, options
        self._names = {name.lower(): name for name in arrays}

    def __contains__(self, key: str) -> bool:
        return key in self._names

    def __getitem__(self, key: str) -> np.ndarray:
        if key not in self:
            raise self.lacks(key)
        try:
            return self._arrays[self._names[key]]
        except ValueError as error:
            if "allow_pickle" not in str(error):
                raise
            raise SgnError(
                f"{key} in {self._path} is an object array, which is never loaded because "
                "unpickling can run code. Save it after .astype(str) or .astype('float32')."
            ) from None

    def labels(self, key: str) -> np.ndarray:
        return given_labels(self[key], self._options, f"labels in {key}")

    def split(self, *suffixes: str) -> Examples | None:
        for x, y in ((f"x{suffix}", f"y{suffix}") for suffix in suffixes):
            if x in self or y in self:
                names = f"inputs in {x} of {self._path}", f"labels in {y}"
                return array_examples(self[x], self.labels(y), *names)
        return None

    def lacks(self, wanted: str) -> SgnError:
        held = some(self._names.values(), 10) or "nothing"
        return SgnError(f"{self._path} needs {wanted}, but holds {held}.")


@contextmanager
def _opened(path: Path, options: ReadOptions) -> Iterator[_Archive]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            yield _Archive(path, arrays, options)
    except SgnError:
        raise
    except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise SgnError(f"Cannot read {path} as an .npz file: {error}.") from error
