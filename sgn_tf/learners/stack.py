"""Weighs several models by how well they predict noisy labels, and separates out the noise.

The given label is modelled as softmax(weighted sum of held-out logits + bias) @ transitions, so
the softmax alone is the probability of the true class.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from sgn_tf.learners.transitions import estimate_transitions

_ROUNDS = 3
_MOST_ROWS, _MOST_LOGITS = 20_000, 1_000_000
# More rows than the larger of these would hardly move the noise matrix.
_MOST_ROWS_COUNTED, _ROWS_PER_CLASS = 200_000, 5_000
# Precisions of the priors on the weights of standardised logits, and on the bias.
_WEIGHT_PRECISION, _BIAS_PRECISION = 3.0, 3.0
# Of the prior that the weights are alike. It holds for few rows, which would pick by chance.
_EVEN_PRECISION, _FEW_ROWS = 10.0, 500
# Noise is cut by this share if that gains these nats, and these for each row. Once the estimate
# has proved too high, this share of such a gain is enough for a further cut.
_CUT, _TELLING_GAIN, _TELLING_GAIN_PER_ROW, _FURTHER = 0.35, 2.0, 0.001, 0.15


@dataclass(frozen=True, eq=False)
class Stack:
    weights: np.ndarray  # [J]
    bias: np.ndarray  # [K]
    transitions: np.ndarray  # [K, K]; P(given label | true class), by rows
    as_given: Stack | None = None  # the fit that takes every label for right

    def logits(self, parts: Sequence[np.ndarray]) -> np.ndarray:
        """Logits of the true class."""
        total = np.tile(self.bias.astype(np.float32), (len(parts[0]), 1))
        for weight, part in zip(self.weights, parts, strict=True):
            total += np.float32(weight) * part
        return total


def fit_stack(
    parts: Sequence[np.ndarray], labels: np.ndarray, verified: np.ndarray | None = None
) -> Stack:
    """`parts` holds each model's held-out logits [N, K]. `verified` marks labels known as right.

    The transitions are not fitted by likelihood: models that learned from noisy labels already
    hold the noise, so the likelihood is as high with none. But it does show an estimate that is
    too high. A class that lies between two others is never predicted surely, which passes for
    noise, yet that noise would also put the one neighbour's label beside the other neighbour.
    """
    rows, classes = parts[0].shape
    verified = np.zeros(rows, bool) if verified is None else verified
    shuffled = np.random.default_rng(0).permutation(rows)
    some = shuffled[: min(_MOST_ROWS, _MOST_LOGITS // classes)]
    own, identity = [part[some] for part in parts], np.eye(classes, dtype=np.float32)
    sample = np.array(own, np.float64)
    sample -= sample.mean(axis=2, keepdims=True)
    centres = sample.mean(axis=1)
    sample -= centres[:, None]
    spreads = np.maximum(sample.std(axis=(1, 2)), 1e-6)
    sample /= spreads[:, None, None]
    usual_bias = np.log(np.bincount(labels, minlength=classes) + 0.5)
    # A sample shows each class too seldom to move its bias as far as all rows could.
    firmness = max(rows / len(some) / 30, 1)
    precisions = np.repeat([_WEIGHT_PRECISION, _BIAS_PRECISION * firmness], [len(parts), classes])
    values = np.concatenate([np.full(len(parts), 1 / len(parts)), np.zeros(classes)])

    def chances(transitions: np.ndarray) -> np.ndarray:
        return np.where(verified[some, None], identity[labels[some]], transitions.T[labels[some]])

    def refitted(transitions: np.ndarray) -> Stack:
        values[:] = _likeliest(values, sample, usual_bias, chances(transitions), precisions)
        weights, bias = values[: len(parts)] / spreads, values[len(parts) :]
        return Stack(weights, usual_bias + bias - weights @ centres, transitions)

    def fit_of(stack: Stack) -> tuple[float, np.ndarray]:
        """The log-likelihood, and its slope as each class's noise falls."""
        prior, noisy = softmax(stack.logits(own), axis=1), chances(stack.transitions)
        likelihood = (prior * noisy).sum(axis=1, keepdims=True, dtype=float) + 1e-300
        return np.log(likelihood).sum(), (prior * (chances(identity) - noisy) / likelihood).sum(0)

    stack = as_given = refitted(identity)
    if verified.all():
        return as_given
    counted = np.sort(shuffled[: max(_MOST_ROWS_COUNTED, _ROWS_PER_CLASS * classes)])
    counted_parts = parts if len(counted) == rows else [part[counted] for part in parts]
    for _ in range(_ROUNDS):
        logits = stack.logits(counted_parts)
        stack = refitted(estimate_transitions(logits, labels[counted], verified[counted]))
    least = telling = _TELLING_GAIN + _TELLING_GAIN_PER_ROW * len(some)
    unchecked, learned = ~verified[some], softmax(as_given.logits(own), axis=1)
    misfit = _misfit(learned[unchecked], stack.transitions, labels[some][unchecked])
    # On few rows, a flexible model gains as much by chance.
    while rows > _FEW_ROWS and misfit > telling:
        fit, slopes = fit_of(stack)
        cuts = np.float32(_CUT) * (slopes > 0)[:, None]
        cleaner = refitted(stack.transitions + cuts * (identity - stack.transitions))
        if not fit_of(cleaner)[0] - fit > least:
            break
        stack, least = cleaner, _FURTHER * telling
    return replace(stack, as_given=as_given)


def _misfit(learned: np.ndarray, transitions: np.ndarray, labels: np.ndarray) -> float:
    """The nats that probabilities of the given labels lose if they must allow for this noise.

    It is about 0 if they have learned it, since undoing it then leaves none of them negative.
    """
    true = np.linalg.lstsq(transitions.T, learned.T)[0].T.clip(0)
    allowing = true / true.sum(axis=1, keepdims=True) @ transitions
    return float(np.log((learned + 1e-9) / (allowing + 1e-9))[np.arange(len(labels)), labels].sum())


def _likeliest(
    start: np.ndarray,
    parts: np.ndarray,
    offset: np.ndarray,
    chances: np.ndarray,
    precisions: np.ndarray,
) -> np.ndarray:
    """The weights, then the bias. `chances` [N, K] holds P(the row's label | each true class)."""
    count, rows, classes = parts.shape

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        prior = softmax(np.tensordot(values[:count], parts, 1) + values[count:] + offset, axis=1)
        joint = prior * chances
        likelihood = joint.sum(axis=1, keepdims=True) + 1e-300
        slopes = prior - joint / likelihood
        gradient = np.concatenate([np.tensordot(parts, slopes, 2), slopes.sum(axis=0)])
        pulls = precisions * values
        if rows <= _FEW_ROWS:
            pulls[:count] += _EVEN_PRECISION * (values[:count] - values[:count].mean())
        return (pulls @ values / 2 - np.log(likelihood).sum()) / rows, (gradient + pulls) / rows

    # A negative weight would read a row's label from the gap that leaving it out has made.
    bounds = [(0, None)] * count + [(None, None)] * classes
    options = {"maxiter": 50, "ftol": 1e-7}
    return minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
