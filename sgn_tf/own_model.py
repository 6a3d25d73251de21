"""Evidence from the user's own probabilities, embeddings or scikit-learn classifier."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
from scipy import sparse

from sgn_tf._util.errors import require
from sgn_tf._util.paths import existing_path
from sgn_tf._util.startup import start_tensorflow
from sgn_tf.auditing.evidence import Evidence
from sgn_tf.auditing.given import UNCONFIRMED, read_embeddings, read_probabilities
from sgn_tf.auditing.row_order import rows_in_order
from sgn_tf.data.dataset import Dataset
from sgn_tf.review.identity import audited_splits
from sgn_tf.runs.settings import ModelOptions

# The roles that keep a column from the user's model. It may well use one that ours would not.
_NO_FEATURES = ("label", "clean label", "id", "split", "group", "time", "verified")
_HIDING_REASONS = ("repeats the label", "named in --ignore-columns")


def own_evidence(
    dataset: Dataset,
    probabilities: Any = None,
    embeddings: Any = None,
    estimator: Any = None,
    data: Any = None,
    index: Any = None,
    **stated: Any,
) -> Evidence:
    """`dataset` was read from `data`, with this `index`. `stated` describes `probabilities`."""
    has_inputs = not dataset.columns or any(
        column.role not in (*_NO_FEATURES, "left out") for column in dataset.columns
    )
    evidence = Evidence(dataset, estimator=estimator, has_inputs=has_inputs)
    if probabilities is not None:
        require(
            not evidence.dataset.uncoded,
            "Your own probabilities can judge only classes. Give embeddings, or no model at all.",
        )
        evidence.probabilities, evidence.remarks = read_probabilities(
            probabilities, dataset, index, **stated
        )
        if not stated.get("held_out"):
            evidence.remarks = [*evidence.remarks, UNCONFIRMED]
    if embeddings is not None:
        evidence.embeddings = read_embeddings(embeddings, evidence.dataset, index)
        evidence.estimator_inputs = (lambda: evidence.embeddings,)
    elif estimator is not None and _reads_texts(estimator) and not _is_one_column(data):
        texts = _as_texts(dataset)
        evidence.estimator_inputs = (lambda: texts,)
    elif estimator is not None:
        data = data[0] if isinstance(data, tuple) else data
        if hasattr(data, "shape") or isinstance(data, list):
            evidence.estimator_inputs += (lambda: _as_given(data, dataset),)
        if not sparse.issparse(data):
            evidence.estimator_inputs += (lambda: _as_numbers(dataset),)
    return evidence


def request_of(dataset: Dataset, embeddings: Any) -> dict[str, Any]:
    """What `sgn audit --run-dir` needs for a second round, where there is no run to say it."""
    is_file = isinstance(embeddings, str | os.PathLike)
    path = str(existing_path(embeddings)) if is_file else None
    return {"options": dict(dataset.options), "embeddings": path}


def _as_given(data: Any, dataset: Dataset) -> Any:
    rows = rows_in_order(dataset)
    if not hasattr(data, "iloc"):
        if sparse.issparse(data):
            return data.tocsr()[rows]
        return np.asarray(data, object if isinstance(data[0], str) else None)[rows]
    if data.ndim == 1:
        return data.iloc[rows]
    # A column that was left out for repeating the label would make every label look right.
    hidden = {
        column.name
        for column in dataset.columns
        if column.role in _NO_FEATURES or column.reason in _HIDING_REASONS
    }
    return data.iloc[rows, [str(name).strip() not in hidden for name in data.columns]]


def _reads_texts(estimator: Any) -> bool:
    from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer

    if steps := getattr(estimator, "steps", getattr(estimator, "transformer_list", None)):
        return _reads_texts(steps[0][1])
    if (inner := getattr(estimator, "estimator", None)) is not None:  # a search or a calibration
        return _reads_texts(inner)
    return isinstance(estimator, CountVectorizer | HashingVectorizer)


def _is_one_column(data: Any) -> bool:
    data = data[0] if isinstance(data, tuple) else data
    return isinstance(data, list) or getattr(data, "ndim", 0) == 1


def _as_texts(dataset: Dataset) -> np.ndarray:
    splits = audited_splits(dataset) + ([dataset.unlabelled] if dataset.unlabelled else [])
    texts = [text for split in splits for text in split.inputs.texts()]
    require(texts, "Your model reads texts, and this data has none. Name them in text_columns.")
    return np.array(texts, object)


def _as_numbers(dataset: Dataset) -> Any:
    """As a network would read them."""
    start_tensorflow()
    from sgn_tf.training.spacing import standardized

    encoder = dataset.train.inputs.fit_encoder(ModelOptions(backbone="mlp"))
    splits = audited_splits(dataset) + ([dataset.unlabelled] if dataset.unlabelled else [])
    return np.concatenate([standardized(split.inputs, encoder) for split in splits])
