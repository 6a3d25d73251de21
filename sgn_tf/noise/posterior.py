"""From held-out scores and labels to the probability of each row's true class."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sgn_tf.noise.prior import Prior, choice, floor_terms, shipped_prior
from sgn_tf.noise.stacking import Scores, Stack, fit_stack
from sgn_tf.noise.statistics import RIVALS, Statistics

# In place of a class among the decisions: nobody has looked, or the row belongs to no class.
UNDECIDED, NO_CLASS = -2, -1
# Judges know something if the labels are this much likelier by them than by chance, in nats.
_LEAST_GAIN = 4.0
_ROWS_AT_ONCE = 20_000


@dataclass(frozen=True, eq=False)
class Posterior:
    """Whatever a row's `probabilities` leave is spread evenly over its other classes."""

    classes: np.ndarray  # [N, C]: the label, then its likeliest rivals
    probabilities: np.ndarray  # [N, C], that each is the true class
    verified: np.ndarray  # [N]; labels that were known to be right
    predicted: np.ndarray  # [N]; the label that the judges expected
    stack: Stack  # of the judges, as it predicts the given labels
    knows: bool  # whether the judges beat chance
    floor: float  # the share of wrong labels is seldom below this

    def chance_of(self, classes: np.ndarray) -> np.ndarray:
        """That each row's true class is the one in `classes` [N]."""
        is_listed = self.classes == classes[:, None]
        return np.where(is_listed.any(1), (self.probabilities * is_listed).sum(1), self._unlisted)

    def rivals_of(self, labels: np.ndarray) -> np.ndarray:
        """Each row's likeliest class but its label."""
        best = np.where(self.classes == labels[:, None], -1, self.probabilities).argmax(axis=1)
        return self.classes[np.arange(len(labels)), best]

    def beliefs(self) -> np.ndarray:
        """All the probabilities, [N, K]."""
        found = np.repeat(self._unlisted[:, None], len(self.stack.bias), axis=1)
        np.put_along_axis(found, self.classes, self.probabilities, axis=1)
        return found

    def believing(self, beliefs: np.ndarray) -> Posterior:
        """With other probabilities [N, K], such as the consensus of several votes."""
        labels = self.classes[:, :1]
        others = np.where(labels == np.arange(beliefs.shape[1]), 1, -beliefs)
        classes = np.hstack([labels, others.argsort(axis=1)[:, : self.classes.shape[1] - 1]])
        found = np.take_along_axis(beliefs, classes, axis=1)
        predicted = self.predicted if self.knows else beliefs.argmax(axis=1)
        return replace(self, classes=classes, probabilities=found, predicted=predicted, knows=True)

    def noise_matrix(self) -> np.ndarray:
        """P(label | true class) of the rows that are not verified, [K, K] by true class."""
        count, labels = len(self.stack.bias), self.classes[:, :1]
        listed = ((self.probabilities - self._unlisted[:, None]) * ~self.verified[:, None]).ravel()
        cells = np.bincount((self.classes * count + labels).ravel(), listed, count**2)
        cells = cells.reshape(count, count) + np.bincount(labels[:, 0], self._unlisted, count)
        cells = cells.clip(0) + 1e-6 * np.eye(count)
        return cells / cells.sum(axis=1, keepdims=True)

    @property
    def _unlisted(self) -> np.ndarray:
        others = max(len(self.stack.bias) - self.classes.shape[1], 1)
        return (1 - self.probabilities.sum(axis=1)).clip(0) / others


def infer_classes(
    scores: Sequence[Scores],
    labels: np.ndarray,
    labels_from: str | Prior,
    *,
    groups: np.ndarray | None = None,
    twins: np.ndarray | None = None,
    verified: np.ndarray | None = None,
) -> Posterior:
    """The noise model. For row i with label y:

        q_i = softmax(Σ_j w_j scores_j[i] + b)
        P(true class = c) = g_0 [c = y] + Σ_e g_e softmax_c(θ_e · statistics of i and c)

    w and b maximise the likelihood of the labels, so q predicts the label, right or wrong. The
    statistics of a class c are its q, its rank among the rows, and its posterior under the noise
    matrix that the surest rows show. Each e is a kind of noise. The gate g reads how much the
    judges know, and whether their misses stay level among the surest rows, as noise does, or fall
    away, as overlap does. Labels alone cannot settle that, so g and θ are a prior: they were fitted
    to audits of other data under known noise.

    Args:
        scores: Each judge's logits [N, K], from a fit that never saw the row's group.
        labels: Classes [N].
        labels_from: One of `LABELS_FROM`, which chooses f. Or a prior of your own.
        groups: Rows with equal values count as less evidence than separate ones.
        twins: The `twin_predictions`, where there are features to make them from.
        verified: Marks labels that are known to be right. They say nothing of the others' noise.
    """
    prior = shipped_prior(labels_from) if isinstance(labels_from, str) else labels_from
    verified = np.zeros(len(labels), bool) if verified is None else verified
    statistics = Statistics(scores, labels, groups, twins, verified)
    batches = np.array_split(np.arange(len(labels)), -(-len(labels) // _ROWS_AT_ONCE))
    parts = [
        (r, prior.probabilities(*numbers)) for r, *numbers in map(statistics.describe, batches)
    ]
    rivals, found = map(np.concatenate, zip(*parts, strict=True))
    odds = np.log(found[:, 1:] + 1e-12, dtype=float) - np.log(found[:, :1] + 1e-12)
    odds[verified] = -np.inf
    probabilities = choice(odds)[:, : RIVALS + 1]
    knows = statistics.gain > _LEAST_GAIN
    floor = max(float(floor_terms(1 - probabilities[:, 0], statistics.rows) @ prior.floor), 0)
    classes = np.column_stack([labels, rivals])
    predicted, stack = statistics.predicted, statistics.stack
    return Posterior(classes, probabilities, verified, predicted, stack, knows, floor * knows)


def true_class_stack(scores: Sequence[Scores], posterior: Posterior) -> Stack:
    """Weighs the judges to predict the true class of a row, without its label."""
    labels, matrix = posterior.classes[:, 0], posterior.noise_matrix()
    return fit_stack(scores, labels, noise_matrix=matrix, verified=posterior.verified)
