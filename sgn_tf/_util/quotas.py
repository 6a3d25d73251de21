"""Chooses rows class by class."""

import numpy as np


def first_of_each_class(
    order: np.ndarray, classes: np.ndarray, quotas: np.ndarray | int
) -> np.ndarray:
    """Each class's first rows in `order`, grouped by class. One quota serves all classes."""
    rows = order[np.argsort(classes[order], kind="stable")]
    grouped = classes[rows]
    rank = np.arange(len(rows)) - np.searchsorted(grouped, grouped)
    return rows[rank < (quotas[grouped] if isinstance(quotas, np.ndarray) else quotas)]
