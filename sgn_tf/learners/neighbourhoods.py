"""What the labels of each row's nearest rows say of it."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from sgn_tf.learners.fitting import MOST_ROWS_FITTED
from sgn_tf.learners.problem import Matrix, Problem, deal_folds

_WALKS, _FOLDS, _MOST_CLASSES = {"neighbours, near": 3, "neighbours, far": 20}, 10, 100
_NEIGHBOURS = 10


def neighbour_shares(problem: Problem, x: Matrix | None = None) -> dict[str, np.ndarray]:
    """Each class's share of the labels that reach a row from other folds, along random walks.

    `x` may go on with unlabelled rows. The links take a time that grows with the rows' square.
    """
    x, labels, classes = problem.x if x is None else x, problem.labels, problem.num_classes
    folds = deal_folds(labels, _FOLDS, problem.seed, problem.groups)
    is_suited = _NEIGHBOURS < x.shape[0] <= MOST_ROWS_FITTED and classes <= _MOST_CLASSES
    if sparse.issparse(x) or not (is_suited and folds.any()):
        return {}
    votes, folds = np.zeros((len(x), classes), np.float32), np.pad(folds, (0, len(x) - len(labels)))
    votes[np.arange(len(labels)), labels] = 1
    spread, found = mean_of_neighbours(x), {name: np.empty_like(votes) for name in _WALKS}
    for fold in np.unique(folds):
        is_held_out = folds == fold
        reached, taken = votes * ~is_held_out[:, None], 0
        for name, steps in _WALKS.items():
            for _ in range(steps - taken):
                reached = spread @ reached
            # A row that no vote reaches gets the classes' usual shares.
            own, taken = reached[is_held_out] + 1e-6 * votes.mean(axis=0), steps
            found[name][is_held_out] = own / own.sum(axis=1, keepdims=True)
    return found


def mean_of_neighbours(x: np.ndarray) -> sparse.csr_array:
    """[N, N]; it averages over each row's nearest rows, and those to which it is near."""
    from sklearn.neighbors import NearestNeighbors
    from sklearn.preprocessing import normalize

    # Equal distances must not be ranked by place, since files are often sorted by label.
    shuffled = np.random.default_rng(0).permutation(len(x))
    search = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, len(x) - 1), algorithm="brute")
    back = np.argsort(shuffled)
    links = search.fit(x[shuffled]).kneighbors_graph().astype(np.float32)[back][:, back]
    return sparse.csr_array(normalize(links + links.T, "l1"))
