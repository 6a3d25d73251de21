"""Learns where the labeller errs from a person's decisions, and tells it to every other row."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, logit

from sgn_tf.noise.posterior import UNDECIDED, Posterior
from sgn_tf.noise.stacking import Scores

_SUREST = 1e-6
# The deviations of the Gaussian priors on each term of the log-odds.
_SHIFT, _SLOPE, _LABEL, _CONFUSION, _MEMBERSHIP, _LIKENESS = 1.5, 0.7, 1.2, 0.7, 1.0, 2.0
# So many rows of the less suspect half stand for the noise model, with this weight in all.
_ANCHORS, _ANCHORS_WEIGHT = 100, 10
# With so many decisions, the probabilities mean something although the judges know nothing.
_ENOUGH_DECISIONS = 50


class Traits(NamedTuple):
    """What rows can have in common, beside their labels."""

    surprise: np.ndarray  # [N]; see `surprise_of`
    # Views of the inputs, each [N, D], dense or sparse. A dot product is two rows' likeness, to 1.
    vectors: Sequence[Any] = ()
    # Sparse [N, M]: each row's share in each annotator, source or other category.
    memberships: Any = None
    # [N]. Where few rows share a label, as with numbers, those of a stratum stand for each other.
    strata: np.ndarray | None = None


def surprise_of(scores: Sequence[Scores], posterior: Posterior) -> np.ndarray:
    """The judges' log-odds against each label, before the noise model has weighed them."""
    labels = posterior.classes[:, 0]
    if not scores:
        return np.zeros(len(labels))
    parts = [q[np.arange(len(q)), labels[rows]] for rows, q in posterior.stack.batches(scores)]
    return _odds_against(np.concatenate(parts))


def with_lessons(posterior: Posterior, decisions: np.ndarray, traits: Traits) -> Posterior:
    """A Bayesian logistic regression of "this label is wrong", whose prior is the noise model.

    For a row with the label y, the likeliest rival r and the noise model's log-odds z:

        log-odds = z + a + b z + c surprise + u[y] + v[y, r] + m · memberships + w[y] · vectors

    The weights are the likeliest under Gaussian priors around 0. A review sees suspects, and a
    line through those alone would accuse the other rows too. So a few unsuspected rows join the
    fit, with the noise model's probability as their answer.

    Args:
        posterior: The noise model's.
        decisions: A person's class for each row, or `NO_CLASS` or `UNDECIDED`. They must include
            the labels that were found right.
    """
    if not (count := np.sum(decisions != UNDECIDED)):
        return posterior
    wrong = expit(_log_odds(posterior, decisions, traits)) * ~posterior.verified
    classes, shares = _rivals(posterior, decisions, traits.strata is None)
    return replace(
        posterior,
        classes=np.column_stack([posterior.classes[:, 0], classes]),
        probabilities=np.column_stack([1 - wrong, wrong[:, None] * shares]),
        knows=bool(posterior.knows or count >= _ENOUGH_DECISIONS),
    )


def _log_odds(posterior: Posterior, decisions: np.ndarray, traits: Traits) -> np.ndarray:
    labels, count = posterior.classes[:, 0], len(posterior.stack.bias)
    is_wrong, rivals = decisions != labels, posterior.rivals_of(labels)
    if traits.strata is not None:
        labels, rivals = traits.strata, np.zeros_like(rivals)
    odds, is_open = _odds_against(posterior.probabilities[:, 0]), ~posterior.verified
    doubts = np.column_stack([odds, traits.surprise])
    doubts = (doubts - doubts[is_open].mean(axis=0)) / doubts[is_open].std(axis=0).clip(0.1)
    terms = [
        sparse.csr_array(np.column_stack([np.full(len(odds), _SHIFT), _SLOPE * doubts])),
        _LABEL * _one_hot(labels),
        _CONFUSION * _one_hot(labels * count + rivals),
    ]
    if traits.memberships is not None:
        terms.append(_MEMBERSHIP * traits.memberships)
    common, decided = sparse.hstack(terms, "csr"), np.flatnonzero(decisions != UNDECIDED)

    ranked = np.argsort(doubts.sum(axis=1), kind="stable")
    ranked = ranked[is_open[ranked]]
    anchors = ranked[np.linspace(0, (len(ranked) - 1) / 2, _ANCHORS).astype(int)]
    taught = np.concatenate([decided, anchors])
    answers = np.concatenate([is_wrong[decided], expit(odds[anchors])])
    weights = np.repeat([1, _ANCHORS_WEIGHT / _ANCHORS], [len(decided), _ANCHORS])

    likeness = _LIKENESS / max(len(traits.vectors), 1) ** 0.5
    own = [likeness * _by_label(x[taught], labels[taught]) for x in traits.vectors]
    pulls = _pulls(sparse.hstack([common[taught], *own], "csr"), odds[taught], answers, weights)
    odds = odds + common @ (common[taught].T @ pulls)
    for label in np.unique(labels[taught]):
        rows, alike = np.flatnonzero(labels == label), labels[taught] == label
        for x in traits.vectors:
            odds[rows] += x[rows] @ (likeness**2 * x[taught[alike]].T @ pulls[alike]).astype("f4")
    return odds


def _pulls(design: Any, offsets: np.ndarray, answers: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The residuals at the likeliest weights, which are `design.T @ residuals`."""
    design = design[:, np.unique(design.indices)]
    turned = design.T.tocsr()

    def residuals(odds: np.ndarray) -> np.ndarray:
        return counts * (answers - expit(odds))

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = offsets + design @ weights
        misfit = counts @ (np.logaddexp(0, odds) - answers * odds)
        return misfit + weights @ weights / 2, weights - turned @ residuals(odds)

    def curvature(weights: np.ndarray, direction: np.ndarray) -> np.ndarray:
        chances = expit(offsets + design @ weights)
        return direction + turned @ (counts * chances * (1 - chances) * (design @ direction))

    start, options = np.zeros(design.shape[1]), {"gtol": 1e-4}
    found = minimize(loss, start, jac=True, hessp=curvature, method="trust-ncg", options=options)
    return residuals(offsets + design @ found.x)


def _rivals(
    posterior: Posterior, decisions: np.ndarray, are_classes: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's rivals, with the probability of each if its label is wrong.

    That is a mixture of the noise model's, and of what the row's label was corrected to.
    """
    labels, count = posterior.classes[:, 0], len(posterior.stack.bias)
    classes = posterior.classes[:, 1:]
    rivals = posterior.probabilities[:, 1:] + _SUREST**2
    wrong = np.maximum(1 - posterior.probabilities[:, :1], rivals.sum(axis=1, keepdims=True))
    shares = rivals / wrong
    found = np.flatnonzero((decisions != UNDECIDED) & (decisions != labels))
    moved = found[decisions[found] >= 0]
    if not len(moved) or count == 2 or not are_classes:
        return classes, shares
    corrections = sparse.csr_array(
        (np.ones(len(moved)), (labels[moved], decisions[moved])), (count, count)
    )
    totals = np.bincount(labels[found], minlength=count)

    def usual(rows: np.ndarray, others: np.ndarray, left_out: int = 0) -> np.ndarray:
        alike = corrections[labels[rows], others] - left_out
        return (alike + 1 / (count - 1)) / (totals[labels[rows]] - left_out + 1)

    # The mixture's weight is its posterior mean, with each correction left out of its own count.
    weights = np.linspace(0.01, 0.99, 50)[:, None]
    by_model = posterior.chance_of(np.where(decisions >= 0, decisions, labels)) / wrong[:, 0]
    mixed = weights * by_model[moved] + (1 - weights) * usual(moved, decisions[moved], 1)
    fits = np.log(mixed).sum(axis=1) + 4 * np.log(weights[:, 0])
    weight = np.average(weights[:, 0], weights=np.exp(fits - fits.max()))
    # The label's commonest correction takes the last rival's place, unless it is among them.
    commonest = np.ravel(corrections.argmax(axis=1))  # a column in older SciPy
    commonest = np.where(corrections.sum(axis=1) > 0, commonest, -1)[labels]
    is_new = (commonest >= 0) & (classes != commonest[:, None]).all(axis=1)
    classes, everyone = classes.copy(), np.arange(len(labels))
    classes[is_new, -1] = commonest[is_new]
    parts = [
        weight * posterior.chance_of(c) / wrong[:, 0] + (1 - weight) * usual(everyone, c)
        for c in classes.T
    ]
    return classes, np.column_stack(parts)


def _one_hot(keys: np.ndarray) -> sparse.csr_array:
    places = np.unique(keys, return_inverse=True)[1]
    return sparse.csr_array((np.ones(len(keys)), places, np.arange(len(keys) + 1)))


def _by_label(x: Any, labels: np.ndarray) -> sparse.csr_array:
    """Each row of `x`, in columns that only the rows with its label share."""
    x = sparse.coo_array(x)
    columns = np.unique(labels[x.row].astype(np.int64) * x.shape[1] + x.col, return_inverse=True)[1]
    return sparse.csr_array((x.data, (x.row, columns)), (len(labels), columns.max(initial=0) + 1))


def _odds_against(chances: np.ndarray) -> np.ndarray:
    return -logit(chances.astype(float).clip(_SUREST, 1 - _SUREST))
