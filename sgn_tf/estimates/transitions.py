"""Estimates of label noise that need no clean labels.

A model is seldom wrong where it is surest, so its disagreements there measure the noise.
"""

import math
from dataclasses import dataclass

import numpy as np

from sgn_tf._util.quotas import first_of_each_class
from sgn_tf.estimates.opinions import Opinions

# Each class's confusions start from this many rows of evenly spread noise.
_PRIOR_ROWS = 10


def surest_half(opinions: Opinions) -> Opinions:
    """Taken within each predicted class, so that hard classes count as much as easy ones."""
    predicted, order = opinions.predicted, np.argsort(-opinions.sureness, kind="stable")
    return opinions.take(first_of_each_class(order, predicted, np.bincount(predicted) / 2))


def noise_ceiling(held_out: Opinions | None) -> float:
    """A share that the wrong labels are unlikely to exceed, from rows that training never saw.

    It is twice the surest half's disagreement, since people err more on the harder half. Two
    disagreements are added, so that a few rows cannot prove the labels clean.
    """
    if held_out is None:
        return 1.0
    surest = np.argsort(-held_out.sureness)[: math.ceil(len(held_out.labels) / 2)]
    return min(2 * (held_out.disagrees[surest].sum() + 2) / (len(surest) + 2), 1.0)


def runner_up_share(opinions: Opinions) -> float:
    """How often a wrong label is the model's second choice: often, if people made the mistakes."""
    sure = surest_half(opinions)
    classes_ahead = (sure.leads > 0).sum(axis=1)
    return (np.sum(classes_ahead == 1) + 1) / (np.sum(classes_ahead > 0) + 2)


@dataclass(frozen=True, eq=False)
class Transitions:
    """P(given label | true class), held sparsely: a thousand classes have a million pairs."""

    rate: float  # of wrong labels among the surest rows
    _pairs: np.ndarray  # sorted, with repeats: true class × K + given label
    _sizes: np.ndarray  # [K]

    @classmethod
    def estimate(cls, opinions: Opinions, num_classes: int) -> "Transitions":
        sure = surest_half(opinions)
        true = sure.predicted.astype(np.int64)
        pairs, sizes = (
            np.sort(true * num_classes + sure.labels),
            np.bincount(true, None, num_classes),
        )
        return cls(float(sure.disagrees.mean()), pairs, sizes)

    def __call__(self, true: np.ndarray, given: np.ndarray) -> np.ndarray:
        num_classes = len(self._sizes)
        pair = true.astype(np.int64) * num_classes + given
        rows = np.searchsorted(self._pairs, pair, "right") - np.searchsorted(self._pairs, pair)
        rate = np.clip(self.rate, 1e-3, 1 - 1e-3)
        even = np.where(true == given, 1 - rate, rate / (num_classes - 1))
        return (rows + _PRIOR_ROWS * even) / (self._sizes[true] + _PRIOR_ROWS)
