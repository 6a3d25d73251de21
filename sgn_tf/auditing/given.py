"""Reads and checks the user's own probabilities or embeddings."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from sgn_tf._util.errors import SgnError, require, some
from sgn_tf._util.paths import existing_path
from sgn_tf.auditing import column_order
from sgn_tf.auditing.row_order import places_of
from sgn_tf.data.cell_text import as_text, find_column
from sgn_tf.data.dataset import Dataset
from sgn_tf.formats.sources import read_cells
from sgn_tf.review.rounds import joined

_SUM_TOLERANCE = 0.02
UNCONFIRMED = (
    "The data cannot prove that your probabilities are held out. If the model was trained on these "
    "rows, it hides wrong labels, and there may be more than this report allows. --held-out "
    "confirms that it was not."
)


def read_probabilities(
    given: Any,
    dataset: Dataset,
    index: pd.Index | None = None,
    column_names: Sequence[Any] | None = None,
    held_out: bool = False,
) -> tuple[np.ndarray, list[str]]:
    """[rows, K] in the order of `Evidence`, and any remarks. `index` is that of the data."""
    names, labels = dataset.class_names, joined(dataset, "labels")
    found, ids, headers = _opened(given, "probabilities"), None, None
    if hasattr(found, "columns"):
        found, ids, headers = _of_table(found, dataset, column_names is not None)
    values = _numbers(found.toarray() if sparse.issparse(found) else found, "probabilities")
    headers = headers if column_names is None else list(map(str, column_names))
    if len(names) == 2 and values.shape[1:] in ((), (1,)):  # of the second class, unless named
        values = np.column_stack([1 - values, values])
        if headers and len(headers) == 1:
            is_first = column_order.named_columns(headers, names[:1]) is not None
            headers = [str(names[is_first]), *headers]
    width = values.shape[1] if values.ndim == 2 else 0
    is_turned = values.shape[:1] == (len(names),) and width > len(names)
    require(
        len(names) <= width == len(headers or range(width)) and not is_turned,
        f"The probabilities have shape {values.shape}, but need a column for each of the "
        f"{len(names):,} classes ({some(map(repr, names), 10)})"
        + (f" and a name for each column ({some(headers, 10)})." if headers else "."),
    )
    places = places_of(dataset, values, "probabilities", given, index, ids)
    values = values[places]
    is_sound = _sum_to_one(values) & (values.min(axis=1) >= -1e-6)
    require(
        is_sound.all(),
        f"The probabilities of row {some(np.sort(places[~is_sound]))} (counting from 0) are not "
        "numbers from 0 to 1 that sum to 1. Logits need a softmax first.",
    )
    values = values.clip(0) / values.sum(axis=1, keepdims=True)
    if headers is None:
        columns = column_order.unnamed_columns(values[: len(labels)], labels, names)
    else:
        columns = _class_columns(headers, dataset)
    if column_names is None:
        column_order.require_right_order(values[: len(labels)], labels, names, columns)
    remarks, others = [], np.delete(np.arange(values.shape[1]), columns)
    if len(others):
        listed = some(repr(headers[at]) if headers else f"column {at + 1}" for at in others)
        remarks.append(
            f"The probabilities know classes that no row has ({listed}), and so no "
            "row is given one of those."
        )
    # A row that the model gives to another class speaks for none of ours.
    values = values[:, columns] + values[:, others].sum(axis=1, keepdims=True) / len(names)
    if not held_out:
        _require_held_out(values[: len(labels)], labels)
    return values, remarks


def read_embeddings(given: Any, dataset: Dataset, index: pd.Index | None = None) -> Any:
    """[rows, D] in the order of `Evidence`, dense or sparse."""
    found = _opened(given, "embeddings")
    is_sparse = sparse.issparse(found)
    values = (
        sparse.csr_array(found, dtype=np.float32) if is_sparse else _numbers(found, "embeddings")
    )
    require(
        values.ndim == 2 and values.shape[1],
        f"The embeddings have shape {values.shape}, but need one row of numbers for each example.",
    )
    values = values[places_of(dataset, values, "embeddings", given, index)]
    require(
        np.isfinite(values.data if is_sparse else values).all(),
        "The embeddings hold NaN or infinite values.",
    )
    if is_sparse:
        return values
    values = values - values.mean(axis=0)
    return values / np.maximum(values.std(axis=0), 0.1 * values.std() + np.float32(1e-30))


def _opened(given: Any, name: str) -> Any:
    if not isinstance(given, str | os.PathLike):
        return given
    if (path := existing_path(given)).suffix.lower() != ".npy":
        require(name != "embeddings", f"Give the embeddings as an .npy file, not as {path.name}.")
        return read_cells(path).frame
    try:
        return np.load(path, allow_pickle=False)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise SgnError(f"Cannot read the {name} in {path} as an array of numbers.") from error


def _numbers(values: Any, name: str) -> np.ndarray:
    try:
        if hasattr(values, "__array__") and (values := np.asarray(values)).dtype == object:
            values = (values[:, 0] if values.shape[1:] == (1,) else values).tolist()  # vectors
        return np.asarray(values, np.float32)
    except (TypeError, ValueError) as error:
        raise SgnError(
            f"The {name} must be an array of numbers, with as many in every row ({error})."
        ) from None


def _sum_to_one(values: np.ndarray) -> np.ndarray:
    # Cells that were rounded to two decimals can be off by half a hundredth each.
    tolerance = min(max(_SUM_TOLERANCE, 0.005 * values.shape[1]), 0.2)
    return np.abs(values.sum(axis=1) - 1) <= tolerance


def _of_table(
    frame: pd.DataFrame, dataset: Dataset, is_renamed: bool
) -> tuple[pd.DataFrame, pd.Series | None, list[str] | None]:
    """The columns of probabilities, any ids, and the columns' names if they have any."""
    headers = [str(header) for header in frame.columns]
    frame = frame.set_axis(headers, axis=1)
    is_numbered = headers == [str(k) for k in range(len(headers))]
    if is_numbered and column_order.named_columns(headers, dataset.class_names) is None:
        return frame.apply(_parsed), None, None
    numbers = frame.apply(_parsed)
    # `predict` writes the last two.
    others = {find_column(headers, name) for name in ("id", "label", "confidence")}
    shares = [h for h in headers if h not in others and numbers[h].between(0, 1).all()]
    chosen = shares
    if not is_renamed:
        chosen = [headers[at] for at in _class_columns(headers, dataset)]
        if not _sum_to_one(numbers[chosen].to_numpy()).all():
            chosen = list(dict.fromkeys(chosen + shares))
        chosen.sort(key=headers.index)
    rest = frame.drop(columns=chosen)
    id_name = find_column(rest, dataset.options.get("id_column") or "id")
    return numbers[chosen], rest[id_name] if id_name else None, chosen


def _parsed(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "biuf":
        return column
    text = as_text(column).str.strip().str.replace(",", ".")  # no probability has thousands
    scale = np.where(text.str.endswith("%"), 0.01, 1)
    return pd.to_numeric(text.str.rstrip("% \u00a0"), errors="coerce").astype(float) * scale


def _class_columns(headers: Sequence[str], dataset: Dataset) -> np.ndarray:
    if (columns := column_order.named_columns(headers, dataset.class_names)) is None:
        raise SgnError(
            "The probabilities need one column named after each class "
            f"({some(map(repr, dataset.class_names), 10)}), but have "
            f"{some(map(repr, headers), 10)}."
        )
    return columns


def _require_held_out(values: np.ndarray, labels: np.ndarray) -> None:
    """Held-out probabilities are sometimes surprised, about as often as they expect to be."""
    own, top = values[np.arange(len(labels)), labels], values.max(axis=1)
    misses, doubt, rows = np.sum(own < top), np.sum(1 - top), len(labels)
    surprises, is_unlikely = np.sum(own < 0.2 * top), values < 0.2 * top[:, None]
    expected = values.sum(where=is_unlikely)
    # A model that often errs also errs where it is sure, even if it gives that no chance.
    least = misses / rows / (values.shape[1] - 1) / 4
    is_unsurprised = 10 * (surprises + 1) < np.maximum(values, least).sum(where=is_unlikely)
    is_unsurprised &= misses >= 10 * surprises  # a timid model's few firm misses are honest ones
    # A good model on clean labels agrees with nearly all of them too. But it firmly rejects a
    # few, or doubts some and errs about as often as it expects to. Pure leaves expect nothing.
    is_calibrated = expected > 0 and own.min() <= 0.9 and 10 * (misses + 1) >= doubt
    is_flawless = 5000 * (misses + 0.5) < rows or 25 * (misses + 1) < doubt
    errs_honestly = (surprises or is_calibrated) and not is_flawless
    require(
        not is_unsurprised and (150 * (misses + 0.5) >= rows or errs_honestly),
        "These probabilities look in-sample: they firmly contradict almost no label. A model that "
        "was trained on a row repeats its label, right or wrong. Give held-out probabilities, "
        "such as those of scikit-learn's cross_val_predict. If these are held out, give --held-out "
        "(in Python, held_out=True).",
    )
