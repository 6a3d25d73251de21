"""One number from several people's ratings."""

from __future__ import annotations

import numpy as np
import pandas as pd

from sgn_tf.targets.numbers.noise import FREEDOM
from sgn_tf.targets.numbers.scale import Scale
from sgn_tf.targets.slots import Agreed

_ROUNDS = 20
# Each rater starts with so many ratings' worth of no bias and the usual variance.
_PRIOR_RATINGS = 5


def consensus(
    items: np.ndarray, raters: np.ndarray, votes: np.ndarray, count: int, scale: Scale
) -> Agreed:
    """A rating is the item's value, plus its rater's bias, plus Student's t at that rater's scale.

    An item's value stays between its ratings, so one that all agree on is kept as it is.
    """
    z, (rated, items) = scale.bounded(votes), np.unique(items, return_inverse=True)
    by_item = pd.Series(votes).groupby(items)
    values = scale.bounded(by_item.median().to_numpy())
    # An item with one rating says nothing of its rater.
    shared = np.bincount(items)[items] > 1
    sizes, doubt = np.bincount(raters, shared) + _PRIOR_RATINGS, np.zeros(len(rated))
    weights = np.ones(len(z))
    for _ in range(_ROUNDS):
        offsets = np.bincount(raters, shared * weights * (z - values[items]))
        bias = offsets / (np.bincount(raters, shared * weights) + _PRIOR_RATINGS)
        # Without the doubt of the values, whoever weighed most would seem never to err.
        squares = np.square(z - bias[raters] - values[items]) + doubt[items]
        sums = np.bincount(raters, shared * weights * squares)
        variances = (sums + _PRIOR_RATINGS * sums.sum() / max(shared.sum(), 1)) / sizes + 1e-6
        weights = (FREEDOM + 1) / (FREEDOM + squares / variances[raters])
        doubt = 1 / np.bincount(items, precisions := weights / variances[raters])
        values = doubt * np.bincount(items, precisions * (z - bias[raters]))
    labels = np.zeros(count)
    labels[rated] = scale.rounded(scale.back(values)).clip(by_item.min(), by_item.max())
    return Agreed(labels, (1 - variances / max(z.var(), 1e-6)).clip(0, 1))
