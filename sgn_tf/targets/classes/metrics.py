"""How well predictions agree with labels. A figure that would divide by zero is None."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import betaincinv

# The confusions of more classes would swamp a JSON file.
MOST_CLASSES_IN_CONFUSION = 300


def class_metrics(
    probabilities: np.ndarray, predicted: np.ndarray, labels: np.ndarray, names: Sequence[Any]
) -> dict[str, Any]:
    """A label of -1, which names no class, is a miss. Means are over the classes that have rows."""
    from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

    classes, rows, hits = np.arange(len(names)), len(labels), int(np.sum(predicted == labels))
    *figures, sizes = precision_recall_fscore_support(
        labels, predicted, labels=classes, zero_division=np.nan
    )
    areas = [auroc(labels == k, probabilities[:, k]) for k in classes]
    per_class = [
        {"label": name, "precision": p, "recall": r, "f1": f1, "rows": int(size), "auroc": area}
        for name, p, r, f1, size, area in zip(
            names, *map(_defined, figures), sizes, areas, strict=True
        )
    ]
    confusion = None
    if len(names) <= MOST_CLASSES_IN_CONFUSION:
        # With -1 among them, scikit-learn also takes rows of which none has a known class.
        confusion = confusion_matrix(labels, predicted, labels=[*classes, -1])[:-1, :-1].tolist()
    has_several = np.count_nonzero(sizes) > 1
    return {
        "rows": rows,
        "accuracy": hits / rows,
        "accuracy_interval": list(share_interval(hits, rows)),
        "majority_share": float(sizes.max() / rows),
        "top5_accuracy": top_accuracy(probabilities, labels, 5),
        "balanced_accuracy": _mean([c["recall"] for c in per_class]) if has_several else None,
        "auroc": _mean(areas),
        "per_class": per_class,
        "confusion": confusion,
    }


def top_accuracy(scores: np.ndarray, labels: np.ndarray, top: int) -> float:
    """Labels of -1 and NaN scores are misses."""
    own = np.take_along_axis(scores, labels[:, None], axis=1)
    # Ties go to the earlier class, as in `argmax`.
    earlier = np.arange(scores.shape[1]) < labels[:, None]
    rank = ((scores > own) | ((scores == own) & earlier)).sum(axis=1)
    return float(np.mean((rank < top) & (labels >= 0) & ~np.isnan(scores).any(axis=1)))


def auroc(is_positive: np.ndarray, scores: np.ndarray) -> float | None:
    from sklearn.metrics import roc_auc_score

    is_defined = 0 < is_positive.sum() < len(scores) and np.isfinite(scores).all()
    return float(roc_auc_score(is_positive, scores)) if is_defined else None


def share_interval(hits: float, rows: float) -> tuple[float, float]:
    """Clopper and Pearson's, at 95%."""
    return (
        float(betaincinv(hits, rows - hits + 1, 0.025)) if hits > 0 else 0.0,
        float(betaincinv(hits + 1, rows - hits, 0.975)) if hits < rows else 1.0,
    )


def _defined(values: np.ndarray) -> list[float | None]:
    return [None if np.isnan(value) else value for value in values.tolist()]


def _mean(values: Sequence[float | None]) -> float | None:
    found = [value for value in values if value is not None]
    return float(np.mean(found)) if found else None
