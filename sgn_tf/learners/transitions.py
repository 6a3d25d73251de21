"""Estimates how often each true class gets each label, without clean labels.

Where a model is surest of a class, other labels are either noise or overlap between the classes.
Overlap grows as the model gets less sure, and noise stays level, which tells them apart. Mistakes
that fall only on hard rows look like overlap, so this estimate is a floor.
"""

from __future__ import annotations

import numpy as np
from scipy.special import logsumexp, softmax

from sgn_tf.estimates.transitions import evenness

# The surest rows of a class: this share of it, or somewhat more where that would be too few.
_SUREST_SHARE, _ENOUGH_ROWS = 0.25, 60
_RATES, _LEAST_RATE = np.linspace(0, 0.8, 81), 1e-3
_OVERLAPS = np.linspace(0, 0.9, 46)
# The chance that a model has not learned a class, whose surest rows then say nothing.
_UNLEARNED = 0.05
# Rows that a model ranks together are alike, so each counts for less than one.
_ROW_WEIGHT = 0.7
# With less noise than this, the labels place the borders better than anything else does.
_LEAST_DISTORTING = 0.1
# Noise counts as even if moving under this share of the wrong labels would make it so.
_NEARLY_EVEN = 0.08


def estimate_transitions(
    logits: np.ndarray, labels: np.ndarray, verified: np.ndarray
) -> np.ndarray:
    """P(given label | true class) [K, K] of the rows that are not `verified`."""
    classes = logits.shape[1]
    if verified.all():
        return np.eye(classes, dtype=np.float32)
    if verified.any():
        logits, labels = logits[~verified], labels[~verified]
    counts, next_share = _labels_of_surest(logits, labels)
    rows, agreeing = counts.sum(axis=1), counts.diagonal().copy()
    rates = _pooled(_likelihoods(rows, rows - agreeing, next_share))
    rates = rates.clip(_LEAST_RATE, 0.98 - 1 / classes).astype(np.float32)
    np.fill_diagonal(counts, 0)
    transitions = rates[:, None] * _destinations(counts)
    np.fill_diagonal(transitions, 1 - rates)
    return transitions


def distorting_noise(transitions: np.ndarray, predicted: np.ndarray) -> float:
    """The share of wrong labels, or 0 where they leave the borders between classes in place.

    Evenly spread noise does, however heavy. Among two classes, any noise may pass for that.
    """
    classes, rates = len(transitions), 1 - transitions.diagonal()
    even = np.where(np.eye(classes), 1 - rates.mean(), rates.mean() / (classes - 1))
    moved = np.abs(transitions - even).sum() / 2
    is_even = classes > 2 and moved < _NEARLY_EVEN * rates.sum()
    noise = float(rates[predicted].mean())
    return 0.0 if is_even or noise < _LEAST_DISTORTING else noise


def _labels_of_surest(logits: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each class, the labels of its surest rows, and the disagreement of as many after them."""
    rows, classes = logits.shape
    by_class = np.ascontiguousarray((logits - logsumexp(logits, axis=1, keepdims=True)).T)
    counts, next_share = np.zeros((classes, classes), np.float32), np.zeros(classes)
    # Equal rows must not be ranked by their place, since files are often sorted by label.
    shuffled = np.random.default_rng(0).permutation(rows)
    for k, log_chances in enumerate(by_class):
        expected = np.exp(log_chances).sum()
        size = max(int(max(_SUREST_SHARE * expected, min(_ENOUGH_ROWS, 0.4 * expected))), 1)
        ends = [size - 1, min(2 * size, rows) - 1]
        ranked = shuffled[np.argpartition(-log_chances[shuffled], ends)]
        counts[k] = np.bincount(labels[ranked[:size]], minlength=classes)
        next_share[k] = np.sum(labels[ranked[size : 2 * size]] != k) / size
    return counts, next_share


def _likelihoods(rows: np.ndarray, disagreeing: np.ndarray, next_share: np.ndarray) -> np.ndarray:
    """How well each of `_RATES` explains each class's surest rows, whatever their overlap."""
    rise = (next_share - disagreeing / rows).clip(0)[:, None]
    # Overlap that grows evenly from nothing averages half its rise to the next rows.
    overlaps = softmax(-np.abs(_OVERLAPS - rise / 2) / (rise / 5 + 0.005), axis=1)
    overlaps = (1 - _UNLEARNED) * overlaps + _UNLEARNED / len(_OVERLAPS)
    chances = (_RATES[:, None] + (1 - _RATES[:, None]) * _OVERLAPS).clip(2e-3, 0.999)
    logs = np.multiply.outer(disagreeing, np.log(chances))
    logs += np.multiply.outer(rows - disagreeing, np.log1p(-chances))
    logs = logsumexp(_ROW_WEIGHT * logs + np.log(overlaps)[:, None], axis=2)
    return np.exp(logs - logs.max(axis=1, keepdims=True)) + 1e-30


def _pooled(likelihoods: np.ndarray) -> np.ndarray:
    """Each class's expected rate, where none, some or all are noisy, at more or less one rate."""
    priors = []
    for clean_share in (0, 0.5, 1):
        for deviation in (0.01, 0.04, 0.12):
            for usual in np.linspace(0.02, 0.5, 25):
                prior = (1 - clean_share) * softmax(-0.5 * ((_RATES - usual) / deviation) ** 2)
                prior[0] += clean_share
                priors.append(prior)
    evidence = likelihoods @ np.transpose(priors) + 1e-300
    means = (likelihoods * _RATES) @ np.transpose(priors) / evidence
    return means @ softmax(np.log(evidence).sum(axis=0))


def _destinations(counts: np.ndarray) -> np.ndarray:
    """Where each class's wrong labels go: as counted, and as evenly as the counts allow."""
    others, totals = len(counts) - 1, counts.sum(axis=1, keepdims=True)
    even = np.float32(evenness(counts[counts > 0], totals, others))
    return (counts + even / others) / (totals + even)
