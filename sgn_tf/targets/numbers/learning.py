"""The learners of numbers, made robust as SGN is: each fit shifts the doubted targets."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from sgn_tf.learners.fitting import fit_learner
from sgn_tf.learners.problem import Learned, Problem
from sgn_tf.targets.numbers.noise import Belief, NoiseModel
from sgn_tf.targets.numbers.scale import Scale

Scores = Mapping[str, np.ndarray]  # by learner, [N, 1]

# Begins the name of a learner that predicts how far the others miss.
SPREAD = "spread by "
_QUICK = ("trees", "linear")
_ALL = (*_QUICK, "rotated trees", "kernel", "narrow kernel")
_PASSES = (_QUICK, _QUICK, _ALL)
# A learner with less weight is not worth its time in every request.
_LEAST_WEIGHT = 0.03


class Judged(NamedTuple):
    weights: dict[str, float]  # of the learners in the prediction
    bias: float
    centre: np.ndarray  # [N]
    model: NoiseModel
    belief: Belief


def learn(problem: Problem, labels: np.ndarray, scale: Scale, tabular: bool) -> dict[str, Learned]:
    """Expectation and maximisation under the noise model, from held-out predictions."""

    def fitted(names: tuple[str, ...], targets: np.ndarray, prefix: str = "") -> dict[str, Learned]:
        posed = replace(problem, beliefs=targets[:, None].astype(np.float32))
        suitable = (name for name in names if tabular or "trees" not in name)
        return {prefix + name: found for name in suitable if (found := fit_learner(posed, name))}

    z = targets = scale.bounded(labels)
    spreads: dict[str, Learned] = {}
    for names in _PASSES:
        if not (learned := fitted(names, targets)):
            return {}
        found = judge({n: f.held_out for n, f in (learned | spreads).items()}, labels, scale)
        wrong, usual = found.belief.wrong, found.belief.spread
        targets = shifted(z, found.belief)
        if names is not _PASSES[0]:
            misses = (1 - wrong) * np.abs(z - found.centre) + wrong * usual
            sizes = np.log(misses + np.median(misses) / 2 + 1e-3)
            spreads = fitted(_QUICK, sizes - sizes.mean(), SPREAD)
    return learned | spreads


def shifted(z: np.ndarray, belief: Belief) -> np.ndarray:
    """Each label's expected true value."""
    return z + belief.wrong * (belief.truth - z)


def judge(scores: Scores, labels: np.ndarray, scale: Scale) -> Judged:
    """Weighs the learners by the labels that the noise model believes, and fits that model."""
    names = [name for name in scores if not name.startswith(SPREAD)]
    parts = np.column_stack([scores[name] for name in names]).astype(float)
    hints = np.column_stack([parts[:, :0], *(scores[n] for n in sorted(scores.keys() - names))])
    z = scale.bounded(labels)
    centre = min(parts.T, key=lambda part: np.abs(part - z).mean())
    for _ in range(2):
        model = NoiseModel.fit(scale, labels, centre, hints)
        weights, bias = _stacked(parts, z, 1 - model.belief(labels, centre, hints).wrong + 1e-6)
        centre = parts @ weights + bias
    model = NoiseModel.fit(scale, labels, centre, hints)
    by_name = dict(zip(names, weights.tolist(), strict=True))
    return Judged(by_name, bias, centre, model, model.belief(labels, centre, hints))


def _stacked(parts: np.ndarray, z: np.ndarray, trust: np.ndarray) -> tuple[np.ndarray, float]:
    means, mean = np.average(parts, 0, trust), np.average(z, 0, trust)
    parts, z = (parts - means) * np.sqrt(trust)[:, None], (z - mean) * np.sqrt(trust)
    weights = nnls(parts, z)[0]
    weights = nnls(parts * (weights >= _LEAST_WEIGHT), z)[0]
    return weights, float(mean - means @ weights)
