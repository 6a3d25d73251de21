"""Which tags are missing or extra: the noise model of two classes, applied to cells.

A *cell* is one tag of one row. Everything here is a function of arrays [N, T].
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from sgn_tf.learners.problem import FOLDS
from sgn_tf.noise.posterior import infer_classes
from sgn_tf.targets.slots import Agreed
from sgn_tf.targets.tags.stacking import fit_weights, log_losses, shares_of, weighed

# A tag is judged if its labels are this much likelier by the judges than by its share, in nats.
_LEAST_GAIN = 4.0
# A tag that so many rows have, and so many lack, can show its own noise. The others are pooled.
_COMMON = 100
# The noise model reads samples of these sizes: of one tag's cells, and of a pool's.
_MOST_ROWS, _MOST_CELLS = 5_000, 200_000
# The other tags lower a tag's own log-odds by at most this: it may be the only one that is noisy.
_MOST_PULL = 1.0


class Doubts(NamedTuple):
    cells: np.ndarray  # [N, T], that a given tag is extra, or that an absent one is missing
    is_judged: np.ndarray  # [T]; the other tags' cells are 0


def infer_tags(
    odds: np.ndarray, labels: np.ndarray, verified: np.ndarray, are_judged: bool = False
) -> Doubts:
    """From held-out log-odds that each tag is given. A cell can be wrong in two ways.

    A *slip* changes one cell. It shows best beside the row's other tags, so it is judged by
    `with_other_tags`, twice: among all cells, and among those of its own tag or of all rare ones.
    The mean of the two log-odds lets a tag have its own rates without resting on its few rows.

    A *swap* puts one tag in the place of another, and then each error explains the other away.
    It is judged by the inputs alone, and needs both an extra and a missing tag in the row.

    Where labels `are_judged`, a person who misreads a row may get all of its tags wrong in a way
    that fits together. So half of the answer is then by the inputs alone, with no such condition.
    """
    informed, tags = with_other_tags(odds, labels), np.arange(labels.shape[1])
    chance = logit(shares_of(labels))
    gains = (log_losses(chance, labels) - log_losses(informed, labels)).sum(axis=0)
    sizes = np.minimum(labels.sum(axis=0), (~labels).sum(axis=0))
    # Among many tags, some would pass by luck.
    is_judged = (gains > _LEAST_GAIN + np.log(len(tags))) & (sizes >= FOLDS)
    if not is_judged.any():
        return Doubts(np.zeros(labels.shape, np.float32), is_judged)
    slips = _odds_of_error(informed, labels, verified)
    for pool in [*tags[is_judged & (sizes >= _COMMON), None], tags[sizes < _COMMON]]:
        if is_judged[pool].any():
            own = _odds_of_error(informed[:, pool], labels[:, pool], verified)
            slips[:, pool] = np.maximum((own + slips[:, pool]) / 2, own - _MOST_PULL)
    alone = expit(_odds_of_error(odds, labels, verified)) * is_judged
    is_paired = np.where(labels, any_of(alone * ~labels)[:, None], any_of(alone * labels)[:, None])
    cells = np.maximum(expit(slips), alone * is_paired)
    cells = (cells + alone) / 2 if are_judged else cells
    return Doubts(cells * is_judged * ~verified[:, None], is_judged)


def any_of(cells: np.ndarray) -> np.ndarray:
    return np.maximum(1 - np.prod(1 - cells, axis=1), cells.max(axis=1))


def with_other_tags(odds: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each cell's log-odds, given its row's other tags too, and never its own label."""
    expected = expit(odds)
    spreads = np.sqrt(np.mean(expected * (1 - expected), axis=0) + 1e-3)
    surprises = (labels - expected) / spreads
    gram, implied = surprises.T @ surprises, np.empty_like(surprises)
    ridge = (3 * len(gram) + 20) * np.eye(len(gram), dtype=np.float32)
    for fold in range(FOLDS):
        # One inverse holds the ridge regression of every tag's surprise on all the others'.
        own = surprises[fold::FOLDS]
        precision = np.linalg.inv(gram - own.T @ own + ridge)
        implied[fold::FOLDS] = (own - own @ precision / precision.diagonal()) / spreads
    others = labels.sum(axis=1, keepdims=True, dtype=np.float32) - labels
    excess = np.log1p(others) - np.log1p((expected.sum(axis=1, keepdims=True) - expected).clip(0))
    terms = [odds, implied, others == 0, excess]
    return weighed(terms, fit_weights(terms, labels, shares_of(labels), signed=2))


def _odds_of_error(odds: np.ndarray, labels: np.ndarray, verified: np.ndarray) -> np.ndarray:
    """The noise model's, with all these cells as rows of two classes.

    Its answer follows from a cell's label and log-odds, so a sample gives it for all of them. The
    prior is that of outcomes: the one of judgements needs twin models, which cells do not have.
    """
    count = min(odds.size, _MOST_ROWS * odds.shape[1], _MOST_CELLS)
    some = np.random.default_rng(0).choice(odds.size, count, replace=False)
    rows, tags = np.divmod(some, odds.shape[1])
    seen, given, is_sure = odds[rows, tags], labels[rows, tags].astype(int), verified[rows]
    posterior = infer_classes([np.outer(seen, [-0.5, 0.5])], given, "outcome", verified=is_sure)
    wrong = logit(((1 - posterior.chance_of(given)) * posterior.knows).clip(1e-6, 1 - 1e-6))
    found, order = np.full(odds.shape, wrong.min(), np.float32), seen.argsort()
    for label in (0, 1):
        if len(known := order[(given[order] == label) & ~is_sure[order]]):
            cells = labels == label
            found[cells] = np.interp(odds[cells], seen[known], wrong[known])
    return found


def consensus(items: np.ndarray, annotators: np.ndarray, votes: np.ndarray, count: int) -> Agreed:
    """Dawid and Skene's model, in which each annotator misses and adds tags at their own rates.

    An annotator's accuracy is the F1 of their tags against the consensus.
    """
    votes, each = votes.astype(np.float32), np.arange(len(items))
    by_item = sparse.csr_array((np.ones(len(each)), (items, each)), (count, len(each)))

    def totals(values: np.ndarray) -> np.ndarray:
        return np.bincount(annotators, values.sum(axis=1))

    def rates(weights: np.ndarray) -> np.ndarray:
        """How often each vote's annotator gives the tag in such cells, leaning on the crowd."""
        given, cells = totals(weights * votes), totals(weights)
        usual = (given.sum() + 0.5) / (cells.sum() + 1)
        leaning = 5 * cells.sum() / len(each) + 1e-6
        return ((given + leaning * usual) / (cells + leaning))[annotators, None]

    beliefs = by_item @ votes / by_item.sum(axis=1).clip(1)[:, None]
    for _ in range(10):
        hits, adds = rates(beliefs[items]), rates(1 - beliefs[items])
        evidence = votes * (logit(hits) - logit(adds)) + np.log((1 - hits) / (1 - adds))
        beliefs = expit(by_item @ evidence + logit(shares_of(beliefs)))
    # No model overrules all of an item's annotators.
    agreed = (by_item @ votes > 0) & ((beliefs > 0.5) | (by_item @ (1 - votes) == 0))
    return Agreed(
        agreed, (2 * totals(votes * agreed[items]) + 1) / (totals(votes + agreed[items]) + 1)
    )
