"""What a served model makes of its learners and its network: a value, and a 90% interval."""

from __future__ import annotations

import numpy as np
from scipy.special import softmax, stdtrit
from scipy.stats import norm

from sgn_tf.targets.base import Arrays
from sgn_tf.targets.numbers.learning import Judged, judge, network_scores
from sgn_tf.targets.numbers.noise import FREEDOM, log_student
from sgn_tf.targets.numbers.scale import Scale

_TAILS = np.array([0.05, 0.95])
_FEWEST_ROWS = 10
_SHARES = np.linspace(0, 1, 21)
# With less, the network is not worth its time in every request.
_LEAST_SHARE = 0.1
# So many rows at the lowest or highest label make it the end of a range, as 5 is of stars.
_TIED_ROWS = 5


def mix(scores: Arrays, labels: np.ndarray, outputs: np.ndarray, scale: Scale) -> Arrays:
    """`outputs` are the network's, for the last rows, which it never learned."""
    if not scores and len(outputs) < _FEWEST_ROWS:  # its own variance is all there is to go by
        own = {"network_share": 1, "weight of network": 1, "bias": 0, "spread": [0, 0, 0, 1]}
        own |= {"step": 0, "ends": norm.ppf(_TAILS), "range": _range(labels)}
        return {name: np.array(value, float) for name, value in own.items()}
    if not (has_learners := bool(scores)):
        scores = network_scores(outputs)
    judged = labels if has_learners else labels[-len(outputs) :]
    found = judge(scores, judged, scale)
    share = _network_share(found, scale.bounded(judged), outputs[:, 0]) if has_learners else 0
    weights = {"network": share} | {n: (1 - share) * w for n, w in found.weights.items()}
    is_believed = np.append(np.ones(len(labels) - len(judged), bool), found.belief.wrong < 0.5)
    own = {f"weight of {name}": weight for name, weight in weights.items()} | {
        "network_share": share if has_learners else 1,
        "bias": (1 - share) * found.bias,
        "spread": found.model.spread_weights,
        "step": found.model.step,
        "ends": interval_ends(found),
        "range": _range(labels[is_believed] if is_believed.any() else labels),
    }
    return {name: np.array(value, float) for name, value in own.items()}


def interval_ends(found: Judged) -> np.ndarray:
    """In spreads: conformal quantiles of the held-out misses, among the labels that are right."""
    misses, trust = found.belief.misses, 1 - found.belief.wrong + 1e-9
    levels = (0.5 + (_TAILS - 0.5) * (1 + 1 / trust.sum())).clip(0, 1)
    low, high = np.quantile(misses, levels, weights=trust, method="inverted_cdf")
    # The furthest of under 19 rows falls short of those quantiles, by as much as Student's t says.
    rows = max(len(misses), 2)
    stretch = max(stdtrit(FREEDOM, _TAILS[1]) / stdtrit(FREEDOM, rows / (rows + 1)), 1)
    # The same rows have fitted a bias, a weight and a spread, so new rows miss by more.
    return np.array([min(low, 0), max(high, 0)]) * stretch * (1 + 3 / rows)


def _network_share(found: Judged, z: np.ndarray, network: np.ndarray) -> float:
    """Its posterior mean, by the validation labels."""
    last = slice(len(z) - len(network), None)
    centres = np.outer(_SHARES, network) + np.outer(1 - _SHARES, found.centre[last])
    misses, trust = (z[last] - centres) / found.belief.spread[last], 1 - found.belief.wrong[last]
    logs = log_student(misses) @ trust
    share = float(softmax(logs) @ _SHARES) if len(network) >= _FEWEST_ROWS else 0
    return share if share >= _LEAST_SHARE else 0.0


def _range(labels: np.ndarray) -> list[float]:
    """An export holds it, so it never gives away one row's label."""
    ends = [0.0 if labels.min() >= 0 else -np.inf, np.inf]
    for side, end in enumerate((labels.min(), labels.max())):
        if np.sum(labels == end) >= _TIED_ROWS:
            ends[side] = end
    return ends
