"""Fits the learners again, to what they believe of each row (self-training, as in ProMix).

It suits features of a pretrained model, in which each class is a cluster. A row whose label is
doubted, or that has none, then still shows where its cluster lies.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from sgn_tf.learners.fitting import MOST_ROWS_FITTED, fit_learners
from sgn_tf.learners.neighbourhoods import cluster_shares
from sgn_tf.learners.problem import Learned, Problem
from sgn_tf.learners.stack import fit_stack
from sgn_tf.learners.transitions import distorting_noise

_LEARNERS = ("linear", "kernel")
# Held-out odds are fitted to noisy labels, which makes them too timid about the true class.
_SHARPNESS = 2.0


def fit_beliefs(problem: Problem, beliefs: np.ndarray) -> dict[str, Learned]:
    """To probabilities [N, K], in place of the problem's labels."""
    believed = replace(problem, labels=beliefs.argmax(axis=1), beliefs=beliefs.astype(np.float32))
    return fit_learners(believed, _LEARNERS)


def self_trained(
    problem: Problem, verified: np.ndarray, unlabelled: np.ndarray | None = None
) -> tuple[dict[str, Learned], np.ndarray | None]:
    """`unlabelled` [U, D] holds more rows to learn from. The held-out logits leave them out.

    Also gives each row's class if its neighbours settled that. The learners should then be weighed
    by those classes, since the labels would draw the borders back.
    """
    labels, classes, rows = problem.labels, problem.num_classes, len(problem.labels)
    if not (learned := fit_learners(problem, _LEARNERS)) or rows > MOST_ROWS_FITTED:
        return learned, None
    spare = problem.x[:0] if unlabelled is None else unlabelled
    x, groups = np.vstack([problem.x, spare]), problem.groups
    if groups is not None:
        groups = np.append(groups, groups.max() + 1 + np.arange(len(spare)))
    everyone = replace(problem, x=x, groups=groups)

    def weighed(parts: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        stack = fit_stack([part[:rows] for part in parts], labels, verified)
        return stack.logits(parts), stack.transitions

    def beliefs_from(prior: np.ndarray, transitions: np.ndarray) -> np.ndarray:
        logits = _SHARPNESS * prior
        logits[:rows] += np.log(transitions.T[labels] + np.float32(1e-12))
        beliefs = softmax(logits, axis=1)
        beliefs[:rows][verified] = np.eye(classes)[labels[verified]]
        return beliefs

    prior, transitions = weighed(
        [np.vstack([one.held_out, one.model.logits(spare)]) for one in learned.values()]
    )
    noise = distorting_noise(transitions, prior.argmax(axis=1))
    shares = cluster_shares(x, softmax(prior, axis=1), labels, noise)
    if shares is None:
        first = fit_beliefs(everyone, beliefs_from(prior, transitions))
        prior, transitions = weighed([one.held_out for one in first.values()])
    else:
        prior = np.log(shares + np.float32(1e-3))
        transitions = _confusions(shares[:rows].argmax(axis=1), labels, classes)
    beliefs = beliefs_from(prior, transitions)
    learned = {
        name: one._replace(held_out=one.held_out[:rows])
        for name, one in fit_beliefs(everyone, beliefs).items()
    }
    return learned, None if shares is None else beliefs[:rows].argmax(axis=1)


def _confusions(true: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    counts = np.full((classes, classes), 1 / classes, np.float32)
    np.add.at(counts, (true, labels), 1)
    return counts / counts.sum(axis=1, keepdims=True)
