"""Fits the learners and weighs the annotators by turns (as in Raykar et al., 2010)."""

from __future__ import annotations

import numpy as np
from scipy.special import softmax

from sgn_tf.data.votes import Ballots
from sgn_tf.estimates.consensus import vote_shares, weigh_votes
from sgn_tf.learners.fitting import MOST_ROWS_FITTED
from sgn_tf.learners.problem import Learned, Problem
from sgn_tf.learners.self_training import fit_beliefs
from sgn_tf.learners.stack import fit_stack

_ROUNDS = 5


def from_votes(
    problem: Problem, ballots: Ballots, settled: np.ndarray
) -> tuple[dict[str, Learned], np.ndarray]:
    """Also gives each row's likeliest class. `settled` is as for `weigh_votes`.

    It starts from the plain votes: a consensus without the features overrates annotators who share
    a mistake, and the later rounds do not undo that.
    """
    classes, everyone = problem.num_classes, np.ones(len(settled), bool)
    beliefs = vote_shares(ballots, classes, settled)
    learned = fit_beliefs(problem, beliefs)
    if not learned or len(settled) > MOST_ROWS_FITTED:
        return learned, beliefs.argmax(axis=1)
    for _ in range(_ROUNDS - 1):
        parts = [one.held_out for one in learned.values()]
        prior = softmax(fit_stack(parts, beliefs.argmax(axis=1), everyone).logits(parts), axis=1)
        beliefs = weigh_votes(ballots, classes, settled, prior).probabilities
        learned = fit_beliefs(problem, beliefs)
    return learned, beliefs.argmax(axis=1)
