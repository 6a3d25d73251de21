"""What judges and checks work from. Each part is computed on first use, and then shared."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sgn_tf._util.errors import require
from sgn_tf.auditing.record import audited_splits
from sgn_tf.data.dataset import Dataset


@dataclass(eq=False)
class Evidence:
    """Arrays cover the training rows, followed by the validation rows."""

    dataset: Dataset
    model: Any = None  # a `Fitted`, which this layer cannot import
    retrainings: int | None = None  # how many folds the user wants the model trained on

    @cached_property
    def labels(self) -> np.ndarray:
        return np.concatenate([split.labels for split in audited_splits(self.dataset)])

    @cached_property
    def content_keys(self) -> list[bytes]:
        return [
            key for split in audited_splits(self.dataset) for key in split.inputs.content_keys()
        ]

    @cached_property
    def features(self) -> np.ndarray:
        """[N, D], as the network reads them."""
        return np.concatenate([self.model.features(s.inputs) for s in audited_splits(self.dataset)])

    def folds(self, count: int, rows: int | None = None) -> list[np.ndarray]:
        """The first `rows` positions, dealt out class by class so that each fold gets its share."""
        labels = self.labels[:rows]
        require(2 * count <= len(labels), f"{len(labels):,} rows are too few for {count:,} folds.")
        shuffled = np.random.default_rng([self.model.plan.training.seed, 3]).permutation(
            len(labels)
        )
        dealt = shuffled[np.argsort(labels[shuffled], kind="stable")]
        return [dealt[fold::count] for fold in range(count)]
