"""What to believe of each row, so that the learners can be fitted again to that (as in ProMix).

It suits features of a pretrained model, in which each class is a cluster. People mistake cats for
dogs more often than dogs for cats, so a model of their labels puts the border among the cats. The
clusters' shapes know better, and a row whose label is doubted, or missing, still shows them.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import scipy.linalg
from scipy.special import softmax

from sgn_tf.data.votes import Ballots
from sgn_tf.learners.fitting import MOST_ROWS_FITTED, fit_learner
from sgn_tf.learners.kernel import fit_kernel
from sgn_tf.learners.mixture import clouds
from sgn_tf.learners.neighbourhoods import mean_of_neighbours
from sgn_tf.learners.problem import Learned, Problem
from sgn_tf.noise.consensus import vote_shares, weigh_votes
from sgn_tf.noise.stacking import fit_stack, label_chances

FIRST_LEARNERS = ("linear", "kernel")
SELF_TRAINED = (_KERNEL := "self-trained kernel", _LINEAR := "self-trained linear")

_ROUNDS, _AXES, _ROUNDNESS = 6, 128, 1e-3
# Among a row's neighbours, for a class that none of them has.
_LEAST_SHARE = 0.02


def cluster_beliefs(
    x: np.ndarray, prior: np.ndarray, labels: np.ndarray, matrix: np.ndarray, verified: np.ndarray
) -> np.ndarray:
    """[N, K], by the product of four opinions.

    They are the learners' held-out logits `prior`, the row's label under the noise `matrix`, a
    Gaussian cloud for each class, and the row's neighbours. `labels` cover the first rows.
    """
    from sklearn.preprocessing import normalize

    rows, evidence = len(labels), np.zeros(prior.shape, np.float32)
    evidence[:rows] = np.log(label_chances(labels, matrix + 1e-9, verified) + 1e-300)
    z = x - x.mean(axis=0)
    z = (z @ scipy.linalg.eigh(z.T @ z, driver="evd")[1][:, -_AXES:]).astype(float)
    members, products, weight = softmax(prior + evidence, axis=1), z.T @ z, None
    for _ in range(_ROUNDS):  # expectation-maximisation
        logits = clouds(z, members, products, _ROUNDNESS).logits(z)
        if weight is None:  # clouds are far too sure of themselves
            weight = fit_stack([logits[:rows]], labels, None, matrix, verified).weights[0]
        members = softmax(weight * logits + evidence, axis=1)
    near = np.log(mean_of_neighbours(normalize(x)) @ members + _LEAST_SHARE)
    return softmax(prior + weight * logits + near + evidence, axis=1)


def vote_beliefs(problem: Problem, ballots: Ballots, settled: np.ndarray) -> np.ndarray:
    """Fits the learners and weighs the annotators by turns (as in Raykar et al., 2010).

    `settled` is as for `weigh_votes`. It starts from the plain votes: a consensus without the
    features overrates annotators who share a mistake, and the later rounds do not undo that.
    """
    beliefs = vote_shares(ballots, problem.num_classes, settled)
    for _ in range(_ROUNDS - 2 if len(settled) <= MOST_ROWS_FITTED else 0):
        believed = _believing(problem, beliefs)
        scores = [f.held_out for n in FIRST_LEARNERS if (f := fit_learner(believed, n))]
        prior = softmax(fit_stack(scores, believed.labels).logits(scores), axis=1)
        beliefs = weigh_votes(ballots, problem.num_classes, settled, prior).probabilities
    return beliefs


def fit_beliefs(problem: Problem, beliefs: np.ndarray, landmarks: int) -> dict[str, Learned]:
    """To probabilities [N, K], in place of the problem's labels.

    With the labels cleaned, a large kernel is better alone than beside the other learners.
    """
    believed = _believing(problem, beliefs)
    is_small = len(beliefs) <= MOST_ROWS_FITTED
    if is_small and (found := fit_kernel(believed, most_landmarks=landmarks)):
        return {_KERNEL: found}
    return {_LINEAR: found} if (found := fit_learner(believed, "linear")) else {}


def _believing(problem: Problem, beliefs: np.ndarray) -> Problem:
    return replace(problem, labels=beliefs.argmax(axis=1), beliefs=beliefs.astype(np.float32))
