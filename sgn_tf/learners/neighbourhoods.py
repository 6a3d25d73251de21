"""Moves the borders between classes into the gaps between clusters (threshold dynamics).

People mistake cats for dogs more often than dogs for cats, and most on the hard pictures. Every
model that learns from their labels then puts the border among the cats. Neighbours know better.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

_NEIGHBOURS, _STEPS, _ROUNDS = 10, 4, 10
# Classes count as clusters if each keeps this share of its rows.
_LEAST_KEPT = 0.6
# The outcome may agree with the labels less often than the model did: by this share of the noise.
_LEEWAY = 0.1


def cluster_shares(
    x: np.ndarray, probabilities: np.ndarray, labels: np.ndarray, noise: float
) -> np.ndarray | None:
    """Each class's share of each row's surroundings, or None if the classes are no clusters.

    `probabilities` are held out. `labels` cover the first rows, and only check the outcome.
    `noise` is the `distorting_noise`.
    """
    if len(x) <= _NEIGHBOURS or not noise:
        return None
    from sklearn.preprocessing import normalize

    spread = mean_of_neighbours(normalize(x))
    classes = np.eye(probabilities.shape[1], dtype=np.float32)
    before = probabilities.argmax(axis=1)
    for _ in range(_ROUNDS):
        shares = probabilities
        for _ in range(_STEPS):
            shares = spread @ shares
        after = shares.argmax(axis=1)
        probabilities = classes[after]
    kept, sizes = (np.bincount(c, None, len(classes)) for c in (before[before == after], before))
    agreed, agrees = (np.sum(c[: len(labels)] == labels) for c in (before, after))
    is_sound = (kept >= _LEAST_KEPT * sizes).all() and agrees >= (1 - _LEEWAY * noise) * agreed
    return shares if is_sound else None


def mean_of_neighbours(x: np.ndarray) -> sparse.csr_array:
    """[N, N]; it averages over each row's nearest rows, and those to which it is near."""
    from sklearn.neighbors import NearestNeighbors
    from sklearn.preprocessing import normalize

    # Equal distances must not be ranked by place, since files are often sorted by label.
    shuffled = np.random.default_rng(0).permutation(len(x))
    search = NearestNeighbors(n_neighbors=_NEIGHBOURS, algorithm="brute").fit(x[shuffled])
    back = np.argsort(shuffled)
    links = search.kneighbors_graph().astype(np.float32)[back][:, back]
    return sparse.csr_array(normalize(links + links.T, "l1"))
