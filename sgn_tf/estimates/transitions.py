"""Estimates of label noise that need no clean labels.

A model is seldom wrong where it is surest, so its disagreements there measure the noise.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, logsumexp

from sgn_tf._util.quotas import first_of_each_class
from sgn_tf.estimates.opinions import Opinions

# Each class's confusions start from this many rows of evenly spread noise.
_PRIOR_ROWS = 10
# In counting suspects, the confusions of the easier rows say little about the harder ones.
_CONFUSION_WEIGHT = 0.15
_LEAST_RUNNER_UP_SHARE = 0.2
# A sample of this size tells as much as a million rows.
_MOST_ROWS = 200_000


def surest_half(opinions: Opinions) -> Opinions:
    """Taken within each predicted class, so that hard classes count as much as easy ones."""
    if (rows := len(opinions.labels)) > _MOST_ROWS:
        opinions = opinions.take(np.random.default_rng(0).choice(rows, _MOST_ROWS, replace=False))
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


def noise_floor(held_out: Opinions) -> float:
    """A share that the wrong labels are unlikely to fall below.

    It is the surest fifth's disagreement, less a margin for chance. Where other rows are disputed
    more, the classes overlap, and that may reach the surest rows too.
    """
    predicted = held_out.predicted
    surest = first_of_each_class(_by_sureness(held_out), predicted, np.bincount(predicted) / 5)
    rate = held_out.disagrees[surest].mean()
    overlap = 0.6 * max(held_out.disagrees.mean() - rate, 0)
    return max(float(rate - overlap - 3 * np.sqrt(rate * (1 - rate) / len(surest))), 0.0)


def overlap(held_out: Opinions) -> float:
    """How much less often the less sure half agrees than the surer one, as a share of the latter.

    Noise strikes both halves alike, so this measures the model's own mistakes.
    """
    surest = 1 - surest_half(held_out).disagrees.mean()
    return float(2 * (surest - 1 + held_out.disagrees.mean()) / max(surest, 1e-6))


def evenness(counts: np.ndarray, totals: np.ndarray, others: int) -> float:
    """How many rows of evenly spread mistakes to add to each class's own, to predict them best.

    `counts` are the rows of each confusion that occurred, and `totals` each class's mistakes.
    """

    def evidence(rows: float) -> float:
        cells = gammaln(counts + rows / others) - gammaln(rows / others)
        return cells.sum() + (gammaln(rows) - gammaln(totals + rows)).sum()

    return float(max(np.geomspace(0.3, 30 * others, 15), key=evidence))


def _by_sureness(opinions: Opinions) -> np.ndarray:
    # Equal rows must not be ranked by their place, since files are often sorted by label.
    shuffled = np.random.default_rng(0).permutation(len(opinions.labels))
    return shuffled[np.argsort(-opinions.sureness[shuffled], kind="stable")]


def runner_up_share(opinions: Opinions) -> float:
    """How often a wrong label is the model's second choice: often, if people made the mistakes."""
    sure = surest_half(opinions)
    classes_ahead = (sure.leads > 0).sum(axis=1)
    return (np.sum(classes_ahead == 1) + 1) / (np.sum(classes_ahead > 0) + 2)


def runner_up_excess(opinions: Opinions, num_classes: int) -> float:
    """The most that this share may exceed chance: 0 for evenly spread noise, 1 for near misses.

    With two classes, or few wrong labels, the two cannot be told apart, and it is high.
    """
    if num_classes == 2:
        return 1.0
    chance, mistakes = 1 / (num_classes - 1), surest_half(opinions).disagrees.sum()
    share = max(runner_up_share(opinions), chance)
    most = share + 2 * np.sqrt(share * (1 - share) / (mistakes + 2))
    return float((most - chance) / (1 - chance))


def suspected_share(opinions: Opinions, num_classes: int) -> float:
    """Of the labels that are probably wrong, if the mistakes are of the kind that people make."""
    given, transitions = opinions.labels[:, None], Transitions.estimate(opinions, num_classes)
    mix_ups = np.log(transitions(opinions.rivals, given) / transitions(given, given))
    # Where wrong labels ignore what a row looks like, a near miss is the model's own.
    near_misses = np.log(max(runner_up_share(opinions), _LEAST_RUNNER_UP_SHARE))
    odds = logsumexp(opinions.leads + _CONFUSION_WEIGHT * mix_ups, axis=1) + near_misses
    return float(np.mean((odds > 0) & opinions.disagrees))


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
        num_classes, rows = len(self._sizes), self._rows(true, given)
        rate = np.clip(self.rate, 1e-3, 1 - 1e-3)
        even = np.where(true == given, 1 - rate, rate / (num_classes - 1))
        return (rows + _PRIOR_ROWS * even) / (self._sizes[true] + _PRIOR_ROWS)

    def mix_ups(self, true: np.ndarray, given: np.ndarray) -> np.ndarray:
        """log P(given | another class) / P(given | its own), smoothed as the counts suggest."""
        classes = np.arange(len(self._sizes))
        mistakes = self._sizes - self._rows(classes, classes)
        pairs, counts = np.unique(self._pairs, return_counts=True)
        is_mistake = pairs // len(classes) != pairs % len(classes)
        even = evenness(counts[is_mistake], mistakes, len(classes) - 1)
        shares = (self._rows(true, given) + even / (len(classes) - 1)) / (mistakes[true] + even)
        right = self(classes, classes)
        return np.log((1 - right[true]) * shares / right[given])

    def _rows(self, true: np.ndarray, given: np.ndarray) -> np.ndarray:
        pair = true.astype(np.int64) * len(self._sizes) + given
        pairs, counts = np.unique(self._pairs, return_counts=True)
        places = np.searchsorted(pairs, pair).clip(max=len(pairs) - 1)
        return np.where(pairs[places] == pair, counts[places], 0)
