"""Data from Python: arrays, lists of image paths and tf.data datasets."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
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
        refuse_columns(options, "An array")
        if (paths := _as_paths(source)) is None:
            return Source(array_examples(source, labels))
        labels = blank_labels(len(paths)) if labels is None else labels
        require_same_length(len(paths), len(labels), "paths")
        return check_files(Path.cwd(), paths, "the list").labelled(labels)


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


def _as_paths(data: Any) -> Sequence[str] | None:
    """`data` as a list of paths, if it is one."""
    if not isinstance(data, list | tuple) and getattr(data, "ndim", None) != 1:
        return None
    if not len(data) or not all(isinstance(item, str | bytes | os.PathLike) for item in data):
        return None
    return [str(os.fsdecode(item)) for item in data]
