"""A model's accuracy on true labels, from its agreement with given ones and a spot check."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from sgn_tf.targets.classes.metrics import share_interval

# From a mark on each decided row to the number of such rows among all, with its 95% interval.
Count = Callable[[np.ndarray], Sequence[float]]


def true_accuracy(
    predicted: np.ndarray, labels: np.ndarray, truth: np.ndarray, count: Count
) -> tuple[float, float, float]:
    """An estimate and a 95% interval. `truth` matters only where `count` reads it.

        accuracy = agreement − the share that agrees with a wrong label
                             + the share that disagrees with one, and is right

    Agreement is known for every row, so the sample has only the two corrections to measure. Their
    margins and that of drawing these rows add in squares (Zou and Donner's MOVER).
    """
    rows, agrees, is_right = len(labels), predicted == labels, predicted == truth
    lost, gained = (np.array(count(m)) / rows for m in (agrees & ~is_right, ~agrees & is_right))
    value = float(np.clip(agrees.mean() - lost[0] + gained[0], 0, 1))
    low, high = share_interval(value * rows, rows)
    below = math.hypot(value - low, lost[2] - lost[0], gained[0] - gained[1])
    above = math.hypot(high - value, lost[0] - lost[1], gained[2] - gained[0])
    return value, max(value - below, 0), min(value + above, 1)
