"""The labels of each row's surroundings, spread along links between neighbours.

It follows the shape of the clusters, so it holds up where nearly half of the labels are wrong.
"""

from collections.abc import Mapping

import numpy as np

from sgn_tf.auditing.evidence import Evidence
from sgn_tf.learners.fitting import MOST_ROWS_FITTED
from sgn_tf.learners.neighbourhoods import mean_of_neighbours
from sgn_tf.learners.problem import deal_folds

_STEPS = {"neighbours, near": 3, "neighbours, far": 20}
_FOLDS = 10
_FEWEST_ROWS, _MOST_CLASSES = 50, 100
# The links take a time that grows with the square of the rows. But they must reach as far as
# self-training does, after which the learners no longer know which classes people mix up.
_MOST_ROWS = MOST_ROWS_FITTED


class Neighbours:
    def judge(self, evidence: Evidence) -> Mapping[str, np.ndarray]:
        rows, classes = len(evidence.labels), evidence.dataset.num_classes
        is_suited = _FEWEST_ROWS <= rows <= _MOST_ROWS and classes <= _MOST_CLASSES
        # Distances across a table's unlike columns mean too little.
        if evidence.estimator is not None or not (evidence.plainness and is_suited):
            return {}
        x = evidence.features if evidence.embeddings is None else evidence.embeddings
        folds = deal_folds(evidence.known.taught, _FOLDS, evidence.seed, evidence.groups)
        if not isinstance(x, np.ndarray) or len(x) > _MOST_ROWS or not folds.any():
            return {}
        votes = np.zeros((len(x), classes), np.float32)
        votes[np.arange(rows), evidence.known.taught] = 1
        return held_out_shares(x, votes, np.pad(folds, (0, len(x) - rows)))


def held_out_shares(x: np.ndarray, votes: np.ndarray, folds: np.ndarray) -> dict[str, np.ndarray]:
    """Each class's share of the `votes` [N, K] that reach a row from the other folds."""
    spread, found = mean_of_neighbours(x), {name: np.empty_like(votes) for name in _STEPS}
    for fold in np.unique(folds):
        is_held_out = folds == fold
        reached, taken = votes * ~is_held_out[:, None], 0
        for name, steps in _STEPS.items():
            for _ in range(steps - taken):
                reached = spread @ reached
            # A row that no vote reaches gets the classes' usual shares.
            own, taken = reached[is_held_out] + 1e-6 * votes.mean(axis=0), steps
            found[name][is_held_out] = own / own.sum(axis=1, keepdims=True)
    return found
