"""Each item's class and each annotator's accuracy, from votes: Dawid and Skene's model.

Most annotators give too few votes to fill a confusion matrix of their own. Each one's therefore
leans on their overall accuracy, with their mistakes spread as the whole crowd's are.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax

from sgn_tf._util.progress import log
from sgn_tf.data.dataset import Dataset, Examples
from sgn_tf.data.votes import Ballots, ballots_of, voted_parts

_MOST_ROUNDS, _TOLERANCE = 50, 1e-3
# How many votes the leanings are worth.
_CROWD_ACCURACY_VOTES, _VOTES_PER_CLASS = 2.0, 1.0


class Consensus(NamedTuple):
    probabilities: np.ndarray  # [items, K], of the true class
    accuracies: np.ndarray  # the share of each annotator's votes that is expected to be right


def with_consensus(dataset: Dataset, quietly: bool = False) -> Dataset:
    """The dataset with the consensus of its votes, if it has any, in place of their majority.

    Any target but classes has found its own consensus in reading.
    """
    if not (parts := voted_parts(dataset)) or dataset.reading.target:
        return dataset
    ballots = ballots_of(parts, dataset.class_names)
    found = weigh_votes(ballots, dataset.num_classes, settled_labels(parts))
    labels = found.probabilities.argmax(axis=1)
    changed = (labels != np.concatenate([part.labels for part in parts])).sum()
    if changed and not quietly:
        log.info("The annotators' consensus overrules the majority on %s items.", f"{changed:,}")
    train, validation = np.split(labels, [len(dataset.train)])
    return replace(
        dataset,
        train=replace(dataset.train, labels=train),
        validation=dataset.validation and replace(dataset.validation, labels=validation),
    )


def settled_labels(parts: Sequence[Examples]) -> np.ndarray:
    """The labels that no vote can change, as they are confirmed or have none; -1 elsewhere."""
    settled = []
    for part in parts:
        assert part.votes is not None
        is_settled = np.array([not cast for cast in part.votes])
        is_settled |= False if part.verified is None else part.verified
        settled.append(np.where(is_settled, part.labels, -1))
    return np.concatenate(settled)


def weigh_votes(
    ballots: Ballots, classes: int, settled: np.ndarray, model: np.ndarray | None = None
) -> Consensus:
    """`model` [items, K] holds probabilities from a model that has not seen the item's votes."""
    items = len(settled)
    # A kind of vote is an annotator with a class that they chose. Only those that occur are kept.
    kinds, kind = np.unique(ballots.annotators * classes + ballots.classes, return_inverse=True)
    annotator, choice = np.divmod(kinds, classes)
    cast = sparse.csr_array((np.ones(len(kind)), (ballots.items, kind)), (items, len(kinds)))

    beliefs = vote_shares(ballots, classes, settled)
    for _ in range(_MOST_ROUNDS):
        prior = beliefs.mean(axis=0) if model is None else model
        chances = _chances(cast.T @ beliefs, annotator, choice)
        before = beliefs
        beliefs = _with(settled, softmax(cast @ np.log(chances) + np.log(prior + 1e-6), axis=1))
        if np.abs(beliefs - before).max() < _TOLERANCE:
            break
    right = np.bincount(ballots.annotators, beliefs[ballots.items, ballots.classes])
    return Consensus(beliefs, right / np.bincount(ballots.annotators))


def vote_shares(ballots: Ballots, classes: int, settled: np.ndarray) -> np.ndarray:
    tally = np.zeros((len(settled), classes))
    np.add.at(tally, (ballots.items, ballots.classes), 1)
    return _with(settled, tally / tally.sum(axis=1, keepdims=True).clip(1))


def _with(settled: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    rows = settled >= 0
    probabilities[rows] = settled[rows, None] == np.arange(probabilities.shape[1])
    return probabilities


def _chances(counts: np.ndarray, annotator: np.ndarray, choice: np.ndarray) -> np.ndarray:
    """P(the kind's choice | its annotator, true class), from how often each met each true class."""
    classes, agreeing = counts.shape[1], (np.arange(len(choice)), choice)
    seen = _one_hot(annotator, annotator[-1] + 1).T @ counts
    right, votes = np.bincount(annotator, counts[agreeing]), seen.sum(axis=1)
    usual = (right.sum() + 1) / (votes.sum() + 2)
    accuracy = ((right + _CROWD_ACCURACY_VOTES * usual) / (votes + _CROWD_ACCURACY_VOTES))[
        annotator
    ]
    mistakes = _one_hot(choice, classes).T @ counts + 1 / classes  # [choice, true class]
    np.fill_diagonal(mistakes, 0)
    leaning = (1 - accuracy[:, None]) * (mistakes / mistakes.sum(axis=0))[choice]
    leaning[agreeing] = accuracy
    weight = _VOTES_PER_CLASS * classes
    return (counts + weight * leaning) / (seen[annotator] + weight)


def _one_hot(positions: np.ndarray, width: int) -> sparse.csr_array:
    count = len(positions)
    return sparse.csr_array((np.ones(count), (np.arange(count), positions)), (count, width))
