"""Reads labelled rows for a model that has never seen them, and gets its answers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sgn_tf._util.errors import SgnError, require, some
from sgn_tf._util.progress import log
from sgn_tf._util.validation import check_choice
from sgn_tf.data.cell_text import find_column
from sgn_tf.data.dataset import Column, Dataset, Examples, Source
from sgn_tf.data.options import JUDGING_OPTIONS, ReadOptions
from sgn_tf.data.unlabelled import set_unlabelled_aside
from sgn_tf.formats.digests import source_digest
from sgn_tf.formats.loading import read_dataset
from sgn_tf.formats.memory import framed
from sgn_tf.formats.sources import located, read_source
from sgn_tf.runs.reading import Reading, deciding
from sgn_tf.serving.client import probabilities, require_suitable
from sgn_tf.serving.servable import Servable
from sgn_tf.targets import target_of
from sgn_tf.targets.evaluation import Evaluation


def evaluated(
    model: Servable, data: Any, labels: Any, given: Mapping[str, Any], same_units: bool
) -> Evaluation:
    """By the clean labels, where there are any. `given` holds `JUDGING_OPTIONS`."""
    if isinstance(data, Dataset):
        rows, options = _test_rows(model, data, labels, given), ReadOptions()
    else:
        options = ReadOptions.of(_options(model, given), reading=_reading(model))
        source = read_source(data := _source(model, data), labels, options)
        _require_named_columns(source.columns, given)
        rows = source.test or source.train
        rows = replace(rows, labels=model.target.tidied(rows.labels, options))
        rows = set_unlabelled_aside(replace(source, train=rows, test=None), options).train
        if _has_seen(model, source_digest(data) if isinstance(data, Path) else None, len(rows)):
            log.warning(f"The model was trained on {data}, so these figures are too good.")
    labels = model.target.scored(rows, options)
    return Evaluation(
        model.target, probabilities(model, rows.inputs, same_units), labels, model.metrics
    )


def rows_to_check(model: Servable, data: Any, labels: Any, given: Mapping[str, Any]) -> Dataset:
    """A dataset whose `train` holds them, and whose classes are the model's."""
    if isinstance(data, Dataset):
        rows = _test_rows(model, data, labels, given)
        judged = ReadOptions(reading=_reading(model))
        _, found = model.target.read(Source(replace(rows, votes=None)), judged, is_file=False)
        return Dataset(found.train, None, None, model.class_names, reading=judged.reading)
    data = _source(model, data)
    fixed = {"validation_fraction": 0, "needs_features": False, "reading": _reading(model)}
    dataset = read_dataset(data, labels, **_options(model, given), **fixed)
    _require_named_columns(dataset.columns, given)
    require(
        not _has_seen(model, dataset.origin_digest, len(dataset.train)),
        f"The model was trained on {dataset.origin}, and would repeat its wrong labels. To find "
        "those, use `sgn audit` or sgn_tf.audit_labels.",
    )
    # The labels may have been found under another name than training's.
    options = dict(dataset.options)
    options["label_column"] = dataset.reading.column("label") or options["label_column"]
    reading = replace(dataset.reading, options=deciding(options))
    return replace(dataset, options=options, reading=reading)


def _source(model: Servable, data: Any) -> Any:
    data = located(framed(data, model.options.schema or ()))
    if isinstance(data, Path):
        require_suitable(model, data, ReadOptions(reading=_reading(model)))
    return data


def _test_rows(model: Servable, data: Dataset, labels: Any, given: Mapping[str, Any]) -> Examples:
    """With the user's own labels."""
    unused = [n for n, value in {**given, "labels": labels}.items() if value is not None]
    unused = [name for name in unused if name != "label_column"]  # which had a default
    require(not unused, f"The dataset is already loaded, so {some(unused)} cannot apply.")
    if (rows := (data := data.read_as(model.reading_of_cells)).test) is None:
        raise SgnError("This dataset has no test split. Give the new data itself.")
    cells = np.array(target_of(data).format(rows.labels), object)
    return replace(rows, labels=model.target.tidied(cells, ReadOptions()), clean_labels=None)


def _options(model: Servable, given: Mapping[str, Any]) -> dict[str, Any]:
    for name in given:
        check_choice("option", name, JUDGING_OPTIONS)
    own = {name: value for name, value in given.items() if value not in (None, [])}
    return {"id_column": model.options.id_column, **model.label_options, **own}


def _reading(model: Servable) -> Reading:
    return replace(
        model.reading_of_cells, model_classes=list(model.class_names), target=model.stored_target
    )


def _require_named_columns(columns: tuple[Column, ...], given: Mapping[str, Any]) -> None:
    """New data may lack a column of training's that is no feature, but none that is asked for."""
    names = [column.name for column in columns]
    for option, name in given.items():
        if option.endswith("_column") and name not in (None, "label"):
            role = option.replace("_", " ")
            require(find_column(names, name), f"The data has no {role} {name!r}.")


def _has_seen(model: Servable, digest: str | None, rows: int) -> bool:
    """Whether these are the rows of the training file, and more than its test split."""
    tested = model.metrics.get("test_rows", rows if "test_accuracy" in model.metrics else 0)
    return digest is not None and digest == model.source_digest and rows > tested
