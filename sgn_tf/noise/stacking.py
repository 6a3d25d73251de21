"""Adds up several judges' held-out scores, each weighted by how well it predicts the labels."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

# A sample of this size settles the weights, and a batch of it fits in memory.
_MOST_ROWS, _MOST_LOGITS = 20_000, 1_000_000
# Precisions of Gaussian priors: on each value, and on the weights' differences from their mean.
_PRECISION, _EVEN_PRECISION = 3.0, 10.0


class Scores(Protocol):
    """Logits [N, K] on any scale: an array, or something smaller that can give its rows."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: np.ndarray | slice, /) -> np.ndarray: ...


class Stack(NamedTuple):
    weights: np.ndarray  # [J]
    bias: np.ndarray  # [K]

    def logits(self, scores: Sequence[np.ndarray]) -> np.ndarray:
        total = np.tile(self.bias.astype(np.float32), (len(scores[0]), 1))
        for weight, part in zip(self.weights, scores, strict=True):
            total += np.float32(weight) * part
        return total

    def batches(self, scores: Sequence[Scores]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Positions, with their probabilities."""
        rows, classes = scores[0].shape
        for some in np.array_split(np.arange(rows), -(-rows * classes // _MOST_LOGITS)):
            yield some, softmax(self.logits([part[some] for part in scores]), axis=1)


def label_chances(
    labels: np.ndarray, noise_matrix: np.ndarray, verified: np.ndarray | None = None
) -> np.ndarray:
    """P(each row's label | each true class), [N, K]."""
    is_sure = False if verified is None else verified[:, None]
    is_label = labels[:, None] == np.arange(len(noise_matrix))
    return np.where(is_sure, is_label, noise_matrix.T[labels])


def fit_stack(
    scores: Sequence[Scores],
    labels: np.ndarray,
    weights: np.ndarray | None = None,
    noise_matrix: np.ndarray | None = None,
    verified: np.ndarray | None = None,
) -> Stack:
    """Maximises the likelihood of the labels under softmax(stack) @ `noise_matrix`.

    Without a matrix, the stack thus predicts the given label, and with one the true class.
    `weights` are the rows' own, and the matrix does not apply to a `verified` row.
    """
    (rows, classes), judges = scores[0].shape, len(scores)
    some = np.random.default_rng(0).permutation(rows)[: min(_MOST_ROWS, _MOST_LOGITS // classes)]
    counts = np.ones(len(some)) if weights is None else weights[some]
    chances = labels[some, None] == np.arange(classes)
    if noise_matrix is not None:
        sure = None if verified is None else verified[some]
        chances = label_chances(labels[some], noise_matrix, sure)
    sample = np.array([part[some] for part in scores], np.float64)
    sample -= sample.mean(axis=2, keepdims=True)
    centres = sample.mean(axis=1)
    sample -= centres[:, None]
    spreads = np.maximum(sample.std(axis=(1, 2)), 1e-6)
    sample /= spreads[:, None, None]
    offset = np.log(np.bincount(labels, minlength=classes) + 0.5)
    # A sample shows each class too seldom to move its bias as far as all rows could.
    precisions = _PRECISION * np.repeat([1, max(rows / len(some) / 30, 1)], [judges, classes])

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        prior = softmax(np.tensordot(values[:judges], sample, 1) + values[judges:] + offset, axis=1)
        joint = prior * chances
        likelihood = joint.sum(axis=1) + 1e-300
        slopes = counts[:, None] * (prior - joint / likelihood[:, None])
        gradient = np.concatenate([np.tensordot(sample, slopes, 2), slopes.sum(axis=0)])
        pulls = precisions * values
        pulls[:judges] += _EVEN_PRECISION * (values[:judges] - values[:judges].mean())
        total = pulls @ values / 2 - counts @ np.log(likelihood)
        return total / len(some), (gradient + pulls) / len(some)

    start = np.repeat([1 / judges, 0], [judges, classes])
    # A negative weight would read a row's label from the gap that leaving it out has made.
    bounds = [(0, None)] * judges + [(None, None)] * classes
    options = {"maxiter": 60, "ftol": 1e-8}
    found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    own = found[:judges] / spreads
    return Stack(own, offset + found[judges:] - own @ centres)
