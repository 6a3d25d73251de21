"""Trains one contender on one dataset, and scores it by the clean labels."""

from typing import Any

import numpy as np
from sklearn.metrics import f1_score, roc_auc_score

from benchmarks.peers import AveragedCE, TunedCleanlab
from sgn_tf import Classifier, Dataset, audit_labels
from sgn_tf.data.inputs import Inputs
from sgn_tf.kinds.tables.inputs import Table
from sgn_tf.training.tensorflow.memory import graphs_released

Figures = dict[str, Any]


def score(contender: str, data: Dataset, seed: int) -> Figures:
    """`data` must have a test split and clean labels."""
    if contender == "cleanlab":
        return _cleanlab(data, seed)
    with graphs_released():
        is_averaged = contender == AveragedCE.name
        # Naming the backbone would take a table's learners away; pictures would default to a CNN.
        backbone = None if data.train.inputs.default_backbone == "mlp" else "mlp"
        model = Classifier(AveragedCE() if is_averaged else contender, backbone=backbone)
        metrics = model.fit(data, seed=seed).metrics
        if is_averaged:  # stopped early, by the noisy validation labels
            return {"accuracy": metrics["best_validation_epoch"]["test_accuracy"]}
        if contender != "sgn":
            return {"accuracy": metrics["test_accuracy"]}
        audit = audit_labels(data, model)
        found = audit.to_frame().set_index("row").loc[_joined(data, "rows")]
        probabilities = model._fitted.probabilities(data.test.inputs)
    return {
        "accuracy": metrics["test_accuracy"],
        "ece": calibration_error(probabilities, data.test.labels),
        "noise_rate": audit.noise_rate,
        **_detection(data, found["score"].to_numpy(), found["flagged"].to_numpy()),
    }


def calibration_error(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """Expected calibration error, in 15 equal bins of confidence."""
    confidence, correct = probabilities.max(axis=1), probabilities.argmax(axis=1) == labels
    bins = np.minimum((confidence * 15).astype(int), 14)
    return float(np.abs(np.bincount(bins, confidence - correct)).sum() / len(labels))


def _cleanlab(data: Dataset, seed: int) -> Figures:
    inputs = np.concatenate([_values(split.inputs) for split in (data.train, data.validation)])
    labels = _joined(data, "labels")
    peer = TunedCleanlab(inputs, labels, seed)
    suspicion = -peer.issues["label_quality"].to_numpy()
    return {
        "accuracy": float(np.mean(peer.predict(_values(data.test.inputs)) == data.test.labels)),
        **_detection(data, suspicion, peer.issues["is_label_issue"].to_numpy()),
        "out_of_fold": _detection(data, suspicion, peer.out_of_fold.argmax(axis=1) != labels),
    }


def _detection(data: Dataset, scores: np.ndarray, flagged: np.ndarray) -> Figures:
    figures = {"flagged": float(flagged.mean())}
    if data.train.clean_labels is None:
        return figures
    wrong = _joined(data, "labels") != _joined(data, "clean_labels")
    if wrong.any():
        figures |= {"auroc": roc_auc_score(wrong, scores), "f1": f1_score(wrong, flagged)}
    return figures | {"wrong": float(wrong.mean())}


def _joined(data: Dataset, field: str) -> np.ndarray:
    return np.concatenate([getattr(split, field) for split in (data.train, data.validation)])


def _values(inputs: Inputs) -> np.ndarray:
    return inputs.frame.to_numpy() if isinstance(inputs, Table) else inputs.values
