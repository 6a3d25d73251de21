"""Whether labels have anything to do with the features, by an exact test.

Held-out predictions of a few very noisy labels are too unsteady to settle that. The links between
neighbours owe nothing to the labels, so shuffled labels show what chance alone would give.
"""

import numpy as np

from sgn_tf.learners.neighbourhoods import mean_of_neighbours
from sgn_tf.learners.problem import Problem

_SHUFFLES, _STEPS, _FEWEST_ROWS = 999, 10, 30


def chance_of_clustering(problem: Problem) -> float:
    """How often shuffled labels gather in neighbourhoods as much as these do: a p-value."""
    if problem.groups is not None:  # copies share their label, whether or not it means anything
        problem = problem.take(np.unique(problem.groups, return_index=True)[1])
    if len(problem.labels) < _FEWEST_ROWS:
        return 1.0
    reach = np.linalg.matrix_power(mean_of_neighbours(problem.x).toarray(), _STEPS)
    reach -= reach.mean(axis=0)
    closeness, rng = reach.T @ reach, np.random.default_rng(0)

    def gathering(labels: np.ndarray) -> float:
        return float(np.vdot(closeness, labels[:, None] == labels))

    shuffled = [gathering(rng.permutation(problem.labels)) for _ in range(_SHUFFLES)]
    return float(1 + np.sum(np.array(shuffled) >= gathering(problem.labels))) / (_SHUFFLES + 1)
