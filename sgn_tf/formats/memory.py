"""Data from Python: arrays, lists of paths and tf.data datasets."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sgn_tf._util.errors import SgnError, require, some
from sgn_tf.data.dataset import Examples, Source
from sgn_tf.data.inputs import Inputs
from sgn_tf.data.labels import as_labels
from sgn_tf.data.options import ReadOptions
from sgn_tf.formats.base import Format, blank_labels, refuse_columns
from sgn_tf.kinds import array_inputs
from sgn_tf.kinds.images.lists import check_files

_FLOAT32_MAX = np.finfo(np.float32).max


class InMemory(Format):
    def accepts(self, source: Any, options: ReadOptions) -> bool:
        pandas = sys.modules.get("pandas")
        return not isinstance(source, Path) and not (
            pandas and isinstance(source, pandas.DataFrame)
        )

    def read(self, source: Any, options: ReadOptions) -> Source:
        labels = options.labels
        require(
            labels is not None or options.purpose == "predicting",
            f"The {'test ' * (options.purpose == 'testing')}inputs ({type(source).__name__}) have "
            "no labels. Give them as a pair: (inputs, labels).",
        )
        refuse_columns(replace(options, number_columns=()), "An array")
        if (paths := _as_paths(source)) is None:
            return Source(array_examples(source, labels))
        labels = blank_labels(len(paths)) if labels is None else labels
        require_same_length(len(paths), len(labels), "paths")
        return check_files(Path.cwd(), paths, "the list").labelled(labels)


def as_records(data: Any, columns: Collection[str]) -> Sequence[Mapping[str, Any]] | None:
    """`data` as a list of dicts, if it is one or several, or a Series that has all `columns`."""
    import pandas as pd

    if isinstance(data, pd.Series) and columns and all(n in data.index for n in columns):
        return [data.to_dict()]
    if isinstance(data, Mapping):
        return [data]
    is_list = isinstance(data, list | tuple) and data
    return data if is_list and all(isinstance(item, Mapping) for item in data) else None


def framed(data: Any, columns: Collection[str] = ()) -> Any:
    """Dicts as a DataFrame. A dict with a list for each of a model's `columns` has many rows."""
    import pandas as pd

    if (records := as_records(data, columns)) is None:
        return data
    if isinstance(data, Mapping) and columns and all(np.ndim(data.get(n, 0)) == 1 for n in columns):
        lengths = {len(data[name]) for name in columns}
        require(len(lengths) == 1, f"The columns differ in length: {some(sorted(lengths))}.")
        return pd.DataFrame({n: list(v) for n, v in data.items() if np.shape(v) == (*lengths,)})
    return pd.DataFrame(list(map(dict, records)))


def as_arrays(values: Any, name: str = "inputs") -> Inputs:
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
    return array_inputs(array)


def array_examples(x: Any, y: Any, x_name: str = "inputs", y_name: str = "labels") -> Examples:
    inputs = as_arrays(x, x_name)
    labels = blank_labels(len(inputs)) if y is None else as_labels(y, y_name)
    require_same_length(len(inputs), len(labels), x_name, y_name)
    rows = np.arange(len(labels))
    return Examples(inputs, labels, rows, ids=rows)


def require_same_length(
    inputs: int, labels: int, x_name: str = "inputs", y_name: str = "labels"
) -> None:
    require(inputs == labels, f"The lengths differ: {inputs:,} {x_name}, but {labels:,} {y_name}.")


def drain(dataset: Any, needs_labels: bool = True) -> tuple[Any, np.ndarray | None]:
    """The inputs and labels of a `tf.data.Dataset` of pairs, batched or not."""
    spec = dataset.element_spec
    is_pair = isinstance(spec, tuple) and len(spec) == 2
    tensors = spec if is_pair else [spec]
    require(
        (is_pair or not needs_labels) and all(hasattr(part, "dtype") for part in tensors),
        f"A tf.data.Dataset must yield (inputs, label) pairs of tensors, not {spec}.",
    )
    infinite = -1  # tf.data.INFINITE_CARDINALITY
    require(
        int(dataset.cardinality()) != infinite, "The tf.data.Dataset never ends: drop repeat()."
    )
    elements = list(dataset.as_numpy_iterator())
    require(elements, "The tf.data.Dataset is empty.")
    if not is_pair:
        # batch() leaves the first axis open, since the last batch may be shorter.
        batched = bool(spec.shape.rank) and spec.shape[0] is None
        return _joined(list(map(np.asarray, elements)), batched), None
    xs, ys = ([np.asarray(value) for value in part] for part in zip(*elements, strict=True))
    batched = all(x.ndim and y.ndim and len(x) == len(y) for x, y in zip(xs, ys, strict=True))
    if batched and spec[1].shape.rank == 1 and (spec[1].shape[0] or 0) > 1:
        # K features with a one-hot label of K classes have the shapes of a batch of K.
        batched = not all((y == 1).sum() == 1 and (y == 0).sum() == len(y) - 1 for y in ys)
    return _joined(xs, batched), _joined(ys, batched)


def _joined(parts: list[np.ndarray], batched: bool) -> np.ndarray:
    try:
        return np.concatenate(parts) if batched else np.stack(parts)
    except ValueError:
        raise SgnError(
            "The examples of the tf.data.Dataset differ in shape: resize them with map()."
        ) from None


def is_labelled_pair(data: Any) -> bool:
    """Tells (inputs, labels) from a tuple of two examples, which are alike in shape."""
    if not isinstance(data, tuple) or len(data) != 2:
        return False
    if not all(hasattr(part, "shape") or isinstance(part, list | tuple) for part in data):
        return False
    inputs, labels = (getattr(part, "shape", None) or np.array(part, object).shape for part in data)
    if not inputs or inputs[:1] != labels[:1]:
        return False
    is_rows = len(inputs) > 1 and len(labels) <= 2 and inputs != labels
    return is_rows or hasattr(data[0], "columns") or _as_paths(data[0]) is not None


def _as_paths(data: Any) -> Sequence[str] | None:
    """`data` as a list of paths, if it is one."""
    is_list = isinstance(data, list | tuple) or getattr(data, "ndim", None) == 1
    if not is_list or not len(data):
        return None
    if not all(isinstance(item, str | bytes | os.PathLike) for item in data):
        return None
    return [str(os.fsdecode(item)) for item in data]
