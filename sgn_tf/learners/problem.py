"""What a learner is given, and what it gives back."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import sparse

FOLDS = 5

Matrix = Any  # float32 [N, D] without NaN: a NumPy array, or SciPy's sparse rows


class Model(Protocol):
    def logits(self, x: Matrix) -> np.ndarray:
        """Scores [N, K] for new rows, on the scale of the held-out ones."""


class Learned(NamedTuple):
    held_out: np.ndarray  # [N, K]; each row's scores from a fit that never saw its group
    model: Model

    def scores_of(self, x: Matrix) -> np.ndarray:
        """`x` begins with the rows that were learned, which keep their held-out scores."""
        new = x[len(self.held_out) :]
        return np.vstack([self.held_out, self.model.logits(new)]) if new.shape[0] else self.held_out


@dataclass(frozen=True, eq=False)
class Problem:
    """With one class it is a regression on `beliefs`, and `labels` only balance the folds."""

    x: Matrix
    labels: np.ndarray
    num_classes: int
    groups: np.ndarray | None = None  # rows with equal values are held out together
    seed: int = 0
    beliefs: np.ndarray | None = None  # [N, K]; the linear and kernel models learn these instead

    @functools.cached_property
    def folds(self) -> np.ndarray:
        return deal_folds(self.labels, FOLDS, self.seed, self.groups)

    def targets(self) -> tuple[np.ndarray, np.ndarray]:
        """One-hot labels less their mean, and that mean."""
        if self.beliefs is not None:
            return self.beliefs - (shares := self.beliefs.mean(axis=0)), shares
        rows = len(self.labels)
        shares = (np.bincount(self.labels, minlength=self.num_classes) / rows).astype(np.float32)
        targets = np.tile(-shares, (rows, 1))
        targets[np.arange(rows), self.labels] += 1
        return targets, shares

    @property
    def goals(self) -> np.ndarray:
        """[N], for trees: the classes, or the numbers of a regression."""
        return self.labels if self.num_classes > 1 or self.beliefs is None else self.beliefs[:, 0]

    def take(self, positions: np.ndarray) -> Problem:
        given = {name: getattr(self, name) for name in ("x", "labels", "groups", "beliefs")}
        taken: dict[str, Any] = {name: v[positions] for name, v in given.items() if v is not None}
        return replace(self, **taken)


def stacked_rows(parts: Iterable[Matrix]) -> Matrix:
    x = list(parts)
    return sparse.vstack(x, "csr") if sparse.issparse(x[0]) else np.concatenate(x)


def deal_folds(
    labels: np.ndarray, count: int, seed: int, groups: np.ndarray | None = None
) -> np.ndarray:
    """Each row's fold. Groups stay whole, and every fold gets its share of each class."""
    _, first, group, sizes = np.unique(
        np.arange(len(labels)) if groups is None else groups,
        return_index=True,
        return_inverse=True,
        return_counts=True,
    )
    shuffled = np.random.default_rng([seed, 3]).permutation(len(first))
    # Groups of about one size are dealt out together, which keeps the folds even.
    dealt = shuffled[np.lexsort((labels[first][shuffled], -np.log2(sizes[shuffled]).round()))]
    folds = np.empty(len(first), np.intp)
    folds[dealt] = np.arange(len(first)) % count
    return folds[group]
