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

_SUREST = 1e-6


class Traits(NamedTuple):
    """What rows can have in common, beside their labels."""

    # Views of the inputs, each [N, D], dense or sparse. A dot product is two rows' likeness, to 1.
    vectors: Sequence[Any] = ()
    # Sparse [N, M]: each row's share in each annotator, source or other category.
    memberships: Any = None


class Deviations(NamedTuple):
    """Of the Gaussian priors on each term of the log-odds that a label is wrong."""

    shift: float = 1.5
    slope: float = 0.4
    label: float = 0.7
    confusion: float = 0.7
    membership: float = 0.7
    likeness: float = 2.0


def with_lessons(
    posterior: Posterior,
    decisions: np.ndarray,
    traits: Traits = Traits(),  # noqa: B008
    deviations: Deviations = Deviations(),  # noqa: B008
) -> Posterior:
    """A Bayesian logistic regression of "this label is wrong", whose prior is the noise model.

    For a row with the label y, the likeliest rival r and the noise model's log-odds z:

        log-odds = z + a + b z + u[y] + v[y, r] + m · memberships + w[y] · vectors

    Its size does not depend on the number of decisions.

    Args:
        posterior: The noise model's.
        decisions: A person's class for each row, or `NO_CLASS` or `UNDECIDED`. They must include
            the labels that were found right.
    """
    decided = np.flatnonzero(decisions != UNDECIDED)
    if not len(decided):
        return posterior
    wrong = expit(_log_odds(posterior, decisions, decided, traits, deviations))
    wrong[posterior.verified] = 0
    classes, shares = _rivals(posterior, decisions)
    return replace(
        posterior,
        classes=np.column_stack([posterior.classes[:, 0], classes]),
        probabilities=np.column_stack([1 - wrong, wrong[:, None] * shares]),
    )


def _log_odds(
    posterior: Posterior, decisions: np.ndarray, decided: np.ndarray, traits: Traits, d: Deviations
) -> np.ndarray:
    labels, count = posterior.classes[:, 0], len(posterior.stack.bias)
    odds = -logit(posterior.probabilities[:, 0].clip(_SUREST, 1 - _SUREST))
    terms = [
        sparse.csr_array(np.column_stack([np.full(len(odds), d.shift), d.slope * odds])),
        d.label * _one_hot(labels),
        d.confusion * _one_hot(labels * count + posterior.rivals_of(labels)),
    ]
    if traits.memberships is not None:
        terms.append(d.membership * traits.memberships)
    common = sparse.hstack(terms, "csr")
    seen, slots = np.unique(labels[decided], return_inverse=True)
    own = [d.likeness * _by_slot(x[decided], slots) for x in traits.vectors]
    design = sparse.hstack([common[decided], *own], "csr")
    pulls = _pulls(design, odds[decided], (decisions != labels)[decided])
    odds = odds + common @ (common[decided].T @ pulls)
    for slot, label in enumerate(seen):
        rows, taught = np.flatnonzero(labels == label), slots == slot
        for x in traits.vectors:
            weights = d.likeness**2 * (x[decided[taught]].T @ pulls[taught])
            odds[rows] += x[rows] @ weights.astype(np.float32)
    return odds


def _pulls(design: Any, offsets: np.ndarray, wrong: np.ndarray) -> np.ndarray:
    """The residuals at the likeliest weights, which are `design.T @ residuals`."""
    design = design[:, np.unique(design.indices)]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = offsets + design @ weights
        surprise = np.logaddexp(0, np.where(wrong, -odds, odds)).sum()
        return surprise + weights @ weights / 2, weights + design.T @ (expit(odds) - wrong)

    def curvature(weights: np.ndarray, direction: np.ndarray) -> np.ndarray:
        chances = expit(offsets + design @ weights)
        return direction + design.T @ (chances * (1 - chances) * (design @ direction))

    start, options = np.zeros(design.shape[1]), {"gtol": 1e-4}
    found = minimize(loss, start, jac=True, hessp=curvature, method="trust-ncg", options=options)
    return wrong - expit(offsets + design @ found.x)


def _rivals(posterior: Posterior, decisions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's rivals, with the probability of each if its label is wrong.

    That is a mixture of the noise model's, and of what the row's label was corrected to.
    """
    labels, count = posterior.classes[:, 0], len(posterior.stack.bias)
    classes = posterior.classes[:, 1:]
    wrong = (1 - posterior.probabilities[:, :1]).clip(_SUREST)
    shares = posterior.probabilities[:, 1:] / wrong
    found = np.flatnonzero((decisions != UNDECIDED) & (decisions != labels))
    moved = found[decisions[found] >= 0]
    if not len(moved):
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
    commonest = np.where(corrections.sum(axis=1) > 0, corrections.argmax(axis=1), -1)[labels]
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


def _by_slot(x: Any, slots: np.ndarray) -> sparse.csr_array:
    """Each row of `x`, in columns that only the rows of its slot share."""
    x = sparse.coo_array(x)
    columns = np.unique(slots[x.row].astype(np.int64) * x.shape[1] + x.col, return_inverse=True)[1]
    return sparse.csr_array((x.data, (x.row, columns)), (len(slots), columns.max(initial=0) + 1))
