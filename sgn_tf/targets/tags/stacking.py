"""From the learners' scores to each tag's log-odds, by regressions that the tags share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import expit, softmax

from sgn_tf.targets.base import Arrays

# A sample of this many cells settles the weights.
_MOST_CELLS = 1_000_000
# Precisions of Gaussian priors: on a tag's differences from the mean weights, and on that mean.
_OWN, _OWN_BIAS, _SHARED = 30.0, 2.0, 1.0
# How softly a least-squares score is clipped to a probability, in deviations of its tag.
_SOFTNESS = 0.15
TREES = "trees"  # the one learner whose scores are log-odds
_NETWORK = "network "  # starts the names of the network's own stack


def shares_of(labels: np.ndarray) -> np.ndarray:
    return ((labels.sum(axis=0) + 0.5) / (len(labels) + 1)).astype(np.float32)


def fit_weights(
    terms: Sequence[np.ndarray], labels: np.ndarray, shares: np.ndarray, signed: int = 0
) -> np.ndarray:
    """A logistic regression for each tag: [J + 1, T] weights of the `terms`, and then the bias.

    Each is drawn to the mean over the tags. So a common tag gets weights of its own, and a rare
    one those of the others. The bias is tied in the same way to the tags' `shares` of the rows.
    Only the last `signed` terms may weigh below 0: a learner that did would read a row's label
    from the gap that leaving it out has made.
    """
    tags, count, some = labels.shape[1], len(terms), _sample(labels)
    x, y = np.ones((tags, count + 2, len(some)), np.float32), labels[some].T.astype(np.float32)
    for place, term in enumerate(terms):
        x[:, place] = term[some].T
    centres = x[:, :count].mean(axis=2)
    x[:, :count] -= centres[..., None]
    spreads = x[:, :count].std(axis=(0, 2)).clip(1e-6)
    x[:, :count] /= spreads[:, None]
    odds = np.log(shares / (1 - shares))
    x[:, count] = odds[:, None]
    own = np.array([_OWN] * (count + 1) + [_OWN_BIAS])
    # Steps of about one standard error suit common and rare tags alike.
    units = ((shares * (1 - shares))[:, None] * np.square(x).sum(axis=2) + own) ** -0.5

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        weights = values.reshape(units.shape) * units
        z = (weights.astype(np.float32)[:, None] @ x)[:, 0] + odds[:, None]
        pulls = own * (weights - (mean := weights.mean(axis=0))) + _SHARED * mean / tags
        slopes = (x @ (expit(z) - y)[..., None])[..., 0] + pulls
        total = log_losses(z, y).sum(dtype=float) + np.sum(pulls * weights) / 2
        return total, (slopes * units).ravel()

    bounds = Bounds(np.tile(np.where(np.arange(count + 2) < count - signed, 0, -np.inf), tags))
    found = minimize(
        loss, np.zeros(units.size), jac=True, bounds=bounds, options={"maxiter": 80, "ftol": 1e-6}
    )
    weights = found.x.reshape(units.shape) * units
    slopes = weights[:, :count] / spreads
    bias = (1 + weights[:, count]) * odds + weights[:, -1] - (slopes * centres).sum(axis=1)
    return np.vstack([slopes.T, bias]).astype(np.float32)


def weighed(terms: Sequence[Any], weights: np.ndarray) -> Any:
    return sum(term * row for term, row in zip(terms, weights[:-1], strict=True)) + weights[-1]


def fit_stack(scores: Arrays, labels: np.ndarray, shares: np.ndarray | None = None) -> Arrays:
    """What `stacked` needs, from held-out scores [N, T]. `labels` may be probabilities."""
    shares = shares_of(labels) if shares is None else shares
    stack = {"shares": shares}
    if TREES in scores:
        stack["treeless"] = np.asarray(~scores[TREES].any(axis=0), np.float32)
    some = _sample(labels)
    terms, labels = _terms({n: v[some] for n, v in scores.items()}, stack, np), labels[some]
    first = fit_weights(terms, labels, shares)
    second = fit_weights([*terms, _room(weighed(terms, first), np)], labels, shares)
    return stack | {"first": first, "second": second}


def stacked(scores: Mapping[str, Any], stack: Arrays, ops: Any = np) -> Any:
    """Log-odds [N, T] that each tag is given. `ops` is NumPy or `keras.ops`."""
    terms = _terms(scores, stack, ops)
    return weighed([*terms, _room(weighed(terms, stack["first"]), ops)], stack["second"])


def fit_mixing(scores: Arrays, labels: np.ndarray, outputs: np.ndarray) -> Arrays:
    """The network is calibrated by the learners if there are any, and else by the labels."""
    shares, last = shares_of(labels), slice(len(labels) - len(outputs), None)
    mixing = dict(fit_stack(scores, labels)) if scores else {"shares": shares}
    if not len(outputs):
        return mixing | {"network_share": np.array(float(not scores))}
    odds = stacked({n: v[last] for n, v in scores.items()}, mixing) if scores else None
    own = fit_stack({"": outputs}, labels[last] if odds is None else expit(odds), shares)
    share = 1.0
    if odds is not None:
        grid, gap = np.linspace(0, 1, 21), stacked({"": outputs}, own) - odds
        losses = [log_losses(odds + s * gap, labels[last]).sum(dtype=float) for s in grid]
        share = float(softmax(np.negative(losses)) @ grid)
    named = {_NETWORK + name: values for name, values in own.items()}
    return mixing | named | {"network_share": np.array(share)}


def mixed(outputs: Any, scores: Mapping[str, Any], mixing: Arrays, ops: Any) -> Any:
    """A weighted mean of the network's log-odds and the learners'."""
    own = {n.removeprefix(_NETWORK): v for n, v in mixing.items() if n.startswith(_NETWORK)}
    odds = stacked({"": outputs}, own, ops) if own else _soft_odds(outputs, mixing["shares"], ops)
    share = float(mixing["network_share"])
    return odds * share + stacked(scores, mixing, ops) * (1 - share) if scores else odds


def _soft_odds(values: Any, shares: np.ndarray, ops: Any = np) -> Any:
    """The log-odds of probabilities by least squares, which may pass 0 and 1."""
    width = _SOFTNESS * np.sqrt(shares * (1 - shares))

    def log(part: Any) -> Any:
        softplus = ops.log1p(ops.exp(-ops.abs(part))) + ops.maximum(part, 0.0)
        return ops.log(softplus + 0.1 * width)

    return log(values / width) - log((1 - values) / width)


def log_losses(odds: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.log1p(np.exp(-np.abs(odds))) + np.maximum(odds, 0) - odds * labels


def _sample(labels: np.ndarray) -> np.ndarray:
    return np.random.default_rng(0).permutation(len(labels))[: _MOST_CELLS // labels.shape[1]]


def _terms(scores: Mapping[str, Any], stack: Arrays, ops: Any) -> list[Any]:
    """Where a tag has no trees, another learner stands in, so that it can share their weight."""
    terms = [_soft_odds(scores[n], stack["shares"], ops) for n in sorted(scores) if n != TREES]
    return [*terms, scores[TREES] + terms[0] * stack["treeless"]] if TREES in scores else terms


def _room(odds: Any, ops: Any) -> Any:
    """Where rows have few tags, one is likelier if no other is expected."""
    chances = (1 + ops.tanh(odds / 2)) / 2
    return -ops.log(ops.sum(chances, axis=1, keepdims=True) - chances + 0.05)
