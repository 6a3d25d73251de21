"""Weighs several models by how well they predict noisy labels, and separates out the noise.

The given label is modelled as softmax(weighted sum of held-out logits + bias) @ transitions, so
the softmax alone is the probability of the true class.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from sgn_tf.learners.transitions import estimate_transitions

_ROUNDS = 3
_MOST_ROWS, _MOST_LOGITS = 20_000, 1_000_000
# Precisions of the priors on the weights of standardised logits, and on the bias.
_WEIGHT_PRECISION, _BIAS_PRECISION = 3.0, 3.0
# Of the prior that the weights are alike. It holds for few rows, which would pick by chance.
_EVEN_PRECISION, _FEW_ROWS = 30.0, 500


@dataclass(frozen=True, eq=False)
class Stack:
    weights: np.ndarray  # [J]
    bias: np.ndarray  # [K]
    transitions: np.ndarray  # [K, K]; P(given label | true class), by rows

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
    hold the noise, so the likelihood is as high with none.
    """
    rows, classes = parts[0].shape
    verified = np.zeros(rows, bool) if verified is None else verified
    some = np.random.default_rng(0).permutation(rows)[: min(_MOST_ROWS, _MOST_LOGITS // classes)]
    sample = np.array([part[some] for part in parts], np.float64)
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

    def refitted(transitions: np.ndarray) -> Stack:
        chances = transitions.T[labels[some]]
        chances[verified[some]] = labels[some][verified[some], None] == np.arange(classes)
        values[:] = _likeliest(values, sample, usual_bias, chances, precisions)
        weights, bias = np.split(values, [len(parts)])
        return Stack(
            weights / spreads, usual_bias + bias - weights / spreads @ centres, transitions
        )

    stack = refitted(np.eye(classes, dtype=np.float32))
    for _ in range(_ROUNDS):
        stack = refitted(estimate_transitions(stack.logits(parts), labels, verified))
    return stack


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
