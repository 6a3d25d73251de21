"""Turns inputs into requests to a `Servable`, a batch at a time."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf

from sgn_tf._util.errors import SgnError, require, some
from sgn_tf.data.inputs import Answer, Inputs
from sgn_tf.data.options import ReadOptions
from sgn_tf.formats.folders import Folders
from sgn_tf.formats.memory import as_records
from sgn_tf.formats.sources import format_of
from sgn_tf.serving.servable import Servable

_FLOAT32_MAX = np.finfo(np.float32).max
_FEW_ROWS = 32
_FEW_RECORDS = 10  # more can show another unit, which only reading them in full looks for


def probabilities(model: Servable, inputs: Inputs, same_units: bool = False) -> np.ndarray:
    """The predictions [N, P], with a warning of any inputs that are unlike those of training."""
    if not same_units:
        inputs.require_same_scale(model.inputs)
    # A run's own pipeline is slow to start, but has its cache of features.
    if model.fitted and len(inputs) > _FEW_ROWS:
        model.fitted.plan.architecture.encoder.warn_of_unfamiliar(inputs)
        return model.fitted.probabilities(inputs)
    return _stacked(answers(model, inputs))


def of_records(model: Servable, data: Any, options: ReadOptions) -> np.ndarray | None:
    """`probabilities` for a few dicts or a short DataFrame, or None if it cannot be quick."""
    if isinstance(data, pd.DataFrame) and len(data) < _FEW_RECORDS and data.columns.is_unique:
        data = [dict(zip(data.columns, row, strict=True)) for row in data.to_numpy(object)]
    records = as_records(data, options.schema or ())
    if not (model.records and records and len(records) < _FEW_RECORDS):
        return None
    request = model.records.request(records, replace(options, purpose="predicting"))
    return None if request is None else _stacked(_ask(model, request))


def require_suitable(model: Servable, source: Any, options: ReadOptions) -> None:
    require(
        model.kind.are_files or not isinstance(format_of(source, options), Folders),
        f"{source} is a folder, but this model reads no images. Name one table or .npz file.",
    )


def answers(model: Servable, inputs: Inputs) -> Iterator[Answer]:
    """One answer for each input, in order. Inputs of the wrong kind are refused at once."""
    return model.kind.answers(model.inputs, inputs, partial(_ask, model))


def _ask(model: Servable, request: Mapping[str, np.ndarray]) -> list[Answer]:
    try:
        reply = model.signature(
            {name: _tensor(v, model.dtypes.get(name)) for name, v in request.items()}
        )
    except tf.errors.InvalidArgumentError as error:
        raise SgnError(f"The model cannot read these inputs: {error.message}") from error
    failure = Answer(None, "the model's output is not finite")
    rows = reply[model.target.served_as].numpy()
    return [Answer(row) if math.isfinite(row[0]) else failure for row in rows]


def _stacked(found: Iterable[Answer]) -> np.ndarray:
    rows, problems = zip(*found, strict=True)
    failed = some(f"input {at} ({problem})" for at, problem in enumerate(problems) if problem)
    require(not failed, f"Cannot predict for {failed}.")
    return np.array(rows)


def _tensor(values: np.ndarray, dtype: tf.DType | None) -> tf.Tensor:
    if values.dtype == object:
        return tf.constant(values, tf.string)
    return tf.constant(
        values.astype(np.float64).clip(-_FLOAT32_MAX, _FLOAT32_MAX), dtype or tf.float32
    )
