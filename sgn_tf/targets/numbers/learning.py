"""The learners of numbers, made robust as SGN is: each fit shifts the doubted targets."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import nnls

from sgn_tf.learners.fitting import fit_learner
from sgn_tf.learners.problem import Learned, Problem
from sgn_tf.targets.numbers.noise import Belief, NoiseModel
from sgn_tf.targets.numbers.scale import Scale
from sgn_tf.targets.slots import Rows

Scores = Mapping[str, np.ndarray]  # by learner, [N, 1]

# Ends the name of a learner that predicts how far the others miss.
SPREAD = ", spread"
_QUICK = ("trees", "linear")
_ALL = (*_QUICK, "rotated trees", "kernel", "narrow kernel")
# A learner with less weight is not worth its time in every request.
_LEAST_WEIGHT = 0.03


class Judged(NamedTuple):
    weights: dict[str, float]  # of the learners in the prediction
    bias: float
    centre: np.ndarray  # [N]
    hints: np.ndarray  # [N, H], of the spread
    model: NoiseModel
    belief: Belief


def learn(rows: Rows, strata: np.ndarray, scale: Scale) -> dict[str, Learned]:
    """Expectation and maximisation under the noise model, from held-out predictions.

    Quick learners draft the shifts, from which all then learn. Last comes the spread.
    """

    def fitted(names: tuple[str, ...], targets: np.ndarray) -> dict[str, Learned]:
        posed = Problem(rows.x, strata, 1, rows.groups, rows.seed, targets[:, None].astype("f4"))
        suitable = (name for name in names if rows.is_tabular or "trees" not in name)
        return {name: found for name in suitable if (found := fit_learner(posed, name))}

    def judged(learned: Mapping[str, Learned]) -> Judged:
        return judge({n: f.scores_of(rows.x) for n, f in learned.items()}, rows.labels, scale)

    z, draft = scale.bounded(rows.labels), dict(rows.earlier)
    if not draft:
        if not (draft := fitted(_QUICK, z)):
            return {}
        draft = fitted(_QUICK, shifted(z, judged(draft).belief))
    if rows.is_draft:
        return draft
    found = judged(learned := fitted(_ALL, shifted(z, judged(draft).belief)))
    wrong = found.belief.wrong
    misses = (1 - wrong) * np.abs(z - found.centre) + wrong * found.belief.spread
    sizes = np.log(misses + np.median(misses) / 2 + 1e-3)
    return learned | {n + SPREAD: f for n, f in fitted(_QUICK, sizes - sizes.mean()).items()}


def network_scores(outputs: Any) -> dict[str, Any]:
    """Its mean and its spread, in the place of the learners'."""
    return {"network": outputs[:, :1], "network" + SPREAD: outputs[:, 1:]}


def shifted(z: np.ndarray, belief: Belief) -> np.ndarray:
    """Each label's expected true value."""
    return z + belief.wrong * (belief.truth - z)


def judge(scores: Scores, labels: np.ndarray, scale: Scale, are_judged: bool = False) -> Judged:
    """Weighs the learners by the labels that the noise model believes, and fits that model."""
    names = [name for name in scores if not name.endswith(SPREAD)]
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
    return Judged(
        by_name, bias, centre, hints, model, model.belief(labels, centre, hints, are_judged)
    )


def _stacked(parts: np.ndarray, z: np.ndarray, trust: np.ndarray) -> tuple[np.ndarray, float]:
    means, mean = np.average(parts, 0, trust), np.average(z, 0, trust)
    parts, z = (parts - means) * np.sqrt(trust)[:, None], (z - mean) * np.sqrt(trust)
    weights = nnls(parts, z)[0]
    weights = nnls(parts * (weights >= _LEAST_WEIGHT), z)[0]
    return weights, float(mean - means @ weights)
