"""Sources of numbers: arrays, .npz files, tf.data datasets and the built-in digits."""

from __future__ import annotations

import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from sgn_tf._util.errors import SgnError, require, some
from sgn_tf.data.dataset import Columns, Examples, Source
from sgn_tf.data.inputs import Arrays
from sgn_tf.data.labels import as_labels

_FLOAT32_MAX = np.finfo(np.float32).max
_DIGITS_TEST_EVERY = 5


def as_arrays(values: Any, name: str = "inputs") -> Arrays:
    """Checks that `values` are finite numbers, one example per row."""
    try:
        array = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
        if array.dtype == object:
            array = array.astype(np.float32)
    except (TypeError, ValueError) as error:
        raise SgnError(
            f"The {name} must be numbers, with the same shape for every example ({error})."
        ) from None
    require(
        array.dtype.kind in "biuf",
        f"The {name} must be numbers, not {array.dtype}. Give text columns as a table.",
    )
    require(array.ndim and array.size, f"The {name} hold no examples: the shape is {array.shape}.")
    if array.ndim == 1:
        array = array[:, None]
    if array.dtype.kind == "f":
        axes = tuple(range(1, array.ndim))
        usable = (array.min(axes) >= -_FLOAT32_MAX) & (array.max(axes) <= _FLOAT32_MAX)
        require(
            usable.all(),
            f"The {name} hold NaN or infinite values in row {some(np.flatnonzero(~usable))} "
            "(counting from 0). Fill or remove them, or give a table, which may have gaps.",
        )
    return Arrays(array)


def array_examples(x: Any, y: Any, x_name: str = "inputs", y_name: str = "labels") -> Examples:
    inputs, labels = as_arrays(x, x_name), as_labels(y, y_name)
    require_same_length(len(inputs), len(labels), x_name, y_name)
    rows = np.arange(len(labels))
    return Examples(inputs, labels, rows, ids=rows)


def require_same_length(
    inputs: int, labels: int, x_name: str = "inputs", y_name: str = "labels"
) -> None:
    require(inputs == labels, f"The lengths differ: {inputs:,} {x_name}, but {labels:,} {y_name}.")


def read_digits() -> Source:
    """scikit-learn's 1,797 handwritten digits, with a fifth of each class kept for testing."""
    from sklearn.datasets import load_digits

    digits = load_digits()
    images, labels = digits.images.astype(np.float32), digits.target
    is_test = np.zeros(len(labels), dtype=bool)
    for digit in range(10):
        rows = np.flatnonzero(labels == digit)
        is_test[rows[_DIGITS_TEST_EVERY - 1 :: _DIGITS_TEST_EVERY]] = True
    return Source(
        train=array_examples(images[~is_test], labels[~is_test]),
        test=array_examples(images[is_test], labels[is_test]),
    )


def read_npz(path: Path, columns: Columns, *, for_test: bool = False) -> Source:
    """With `for_test`, the file's test arrays, or its only ones, come back as `train`."""
    with _opened(path) as archive:

        def split(*suffixes: str) -> Examples | None:
            for suffix in suffixes:
                x, y = f"x{suffix}", f"y{suffix}"
                if x in archive or y in archive:
                    return array_examples(
                        archive[x], archive[y], f"inputs in {x} of {path}", f"labels in {y}"
                    )
            return None

        train = split("_test", "", "_train") if for_test else split("_train", "")
        if train is None:
            raise archive.lacks("x_train and y_train")
        if for_test:
            if "x_test" not in archive and split("_val", "_valid", "_validation"):
                raise archive.lacks("x_test and y_test")
            return Source(train)
        if columns.clean_label is not None:
            name = f"labels in {columns.clean_label}"
            clean = as_labels(archive[columns.clean_label.lower()], name)
            require_same_length(len(train), len(clean), f"inputs in {path}", name)
            train = Examples(train.inputs, train.labels, train.rows, train.ids, clean)
        validation = split("_val", "_valid", "_validation")
        if validation is not None:
            rows = validation.rows + len(train)
            validation = Examples(validation.inputs, validation.labels, rows, ids=rows)
        return Source(train, validation, split("_test"))


def read_npz_inputs(path: Path) -> Arrays:
    with _opened(path) as archive:
        for key in ("x", "x_train"):
            if key in archive:
                return as_arrays(archive[key], f"inputs in {key} of {path}")
        raise archive.lacks("x or x_train")


def drain(dataset: Any) -> tuple[Any, np.ndarray]:
    """The inputs and labels of a `tf.data.Dataset` of pairs, batched or not."""
    spec = dataset.element_spec
    require(
        isinstance(spec, tuple) and len(spec) == 2 and all(hasattr(part, "dtype") for part in spec),
        f"A tf.data.Dataset must yield (inputs, label) pairs of tensors, not {spec}.",
    )
    infinite = -1  # tf.data.INFINITE_CARDINALITY
    require(
        int(dataset.cardinality()) != infinite, "The tf.data.Dataset never ends: drop repeat()."
    )
    pairs = list(dataset.as_numpy_iterator())
    require(pairs, "The tf.data.Dataset is empty.")
    xs, ys = ([np.asarray(value) for value in part] for part in zip(*pairs, strict=True))
    batched = all(x.ndim and y.ndim and len(x) == len(y) for x, y in zip(xs, ys, strict=True))
    if batched and spec[1].shape.rank == 1 and (spec[1].shape[0] or 0) > 1:
        # K features with a one-hot label of K classes have the shapes of a batch of K.
        batched = not all((y == 1).sum() == 1 and (y == 0).sum() == len(y) - 1 for y in ys)
    join = np.concatenate if batched else np.stack
    try:
        inputs, labels = join(xs), join(ys)
    except ValueError:
        raise SgnError(
            "The examples of the tf.data.Dataset differ in shape: resize them with map()."
        ) from None
    return inputs, labels


class _Archive:
    """The arrays of an .npz file, by their names in lower case."""

    def __init__(self, path: Path, arrays: Mapping[str, np.ndarray]) -> None:
        self._path, self._arrays = path, arrays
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

    def lacks(self, wanted: str) -> SgnError:
        held = some(self._names.values(), 10) or "nothing"
        return SgnError(f"{self._path} needs {wanted}, but holds {held}.")


@contextmanager
def _opened(path: Path) -> Iterator[_Archive]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            yield _Archive(path, arrays)
    except SgnError:
        raise
    except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise SgnError(f"Cannot read {path} as an .npz file: {error}.") from error
