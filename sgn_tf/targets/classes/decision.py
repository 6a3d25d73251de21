"""From probabilities to a label: the class whose probability, times its weight, is highest."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sgn_tf.targets.classes.metrics import auroc

# A class is neglected if it is predicted this many times less often than it occurs.
_NEGLECT = 3
# It is ranked well from this AUROC on, if that is also this many standard errors above chance.
_GOOD_RANKING, _ERRORS = 0.7, 3
_POWERS = np.linspace(0, 2, 41)


def decided(probabilities: np.ndarray, weights: Sequence[float] | None) -> np.ndarray:
    return (probabilities if weights is None else probabilities * weights).argmax(axis=-1)


def choose_rule(
    probabilities: np.ndarray, labels: np.ndarray, optimize: str | None = None
) -> dict[str, Any]:
    """What the rule aims to `optimize`, and its `class_weights`, or None where all are 1.

    A class gets the weight (the largest class's share / its share) ** t, and t is chosen on these
    held-out rows. By default only neglected classes that are ranked well get one, for the best F1.
    Wrong labels make a rare class look commoner than it is, and so do probabilities that are too
    flat. So t is sought once with each as the truth, and the smaller counts.
    """
    count, shares = probabilities.shape[1], probabilities.mean(axis=0, dtype=float) + 1e-9
    raised = np.ones(count, bool) if optimize else _neglected(probabilities, labels)
    if optimize == "accuracy" or not raised.any():
        return {"optimize": "accuracy", "class_weights": None}
    # Of two classes, F1 usually means that of the rarer.
    is_balanced = optimize == "balanced-accuracy"
    scored = [shares.argmin()] if count == 2 and not is_balanced else slice(None)
    ratios = np.where(raised, shares.max() / shares, 1)
    choices = [decided(probabilities, ratios**power) for power in _POWERS]

    def best_power(is_right: Callable[[np.ndarray], np.ndarray], sizes: np.ndarray) -> float:
        hits = np.array([np.bincount(c, is_right(c), count) for c in choices])
        if not is_balanced:
            sizes = sizes + np.array([np.bincount(c, minlength=count) for c in choices])
        values = (hits / np.maximum(sizes, 1e-9))[:, scored].mean(axis=1)
        # A few rows of a rare class make a jagged curve.
        smooth = np.convolve(np.pad(values, 2, "edge"), [1, 2, 3, 2, 1], "valid")
        return _POWERS[smooth.round(9).argmax()]

    rows = np.arange(len(labels))
    power = min(
        best_power(lambda chosen: chosen == labels, np.bincount(labels, minlength=count)),
        best_power(lambda chosen: probabilities[rows, chosen], shares * len(labels)),
    )
    weights = [float(f"{weight:.3g}") for weight in ratios**power]
    if max(weights) == 1:
        return {"optimize": optimize or "accuracy", "class_weights": None}
    return {"optimize": optimize or "f1", "class_weights": weights}


def _neglected(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    rows, count = probabilities.shape
    given, predicted = (np.bincount(c, minlength=count) for c in (labels, probabilities.argmax(1)))
    found = _NEGLECT * predicted < np.minimum(given, probabilities.sum(axis=0))
    for k in np.flatnonzero(found):
        area = auroc(labels == k, probabilities[:, k]) or 0
        error = np.sqrt((rows + 1) / (12 * given[k] * max(rows - given[k], 1)))  # under chance
        found[k] = area >= max(_GOOD_RANKING, 0.5 + _ERRORS * error)
    return found
