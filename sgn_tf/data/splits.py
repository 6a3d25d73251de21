"""The validation split."""

import numpy as np

from sgn_tf._util.progress import log
from sgn_tf._util.quotas import first_of_each_class
from sgn_tf.data.dataset import Examples
from sgn_tf.data.options import ReadOptions

# A smaller class keeps all its rows for training.
_FEWEST_ROWS_TO_SPLIT = 5


def split(examples: Examples, options: ReadOptions) -> tuple[Examples, Examples | None]:
    """Holds out a share of each class. Both parts keep the input's order."""
    sizes = np.bincount(examples.labels)
    quotas = np.minimum(np.floor(sizes * options.validation_fraction + 0.5), sizes - 1)
    quotas[sizes < _FEWEST_ROWS_TO_SPLIT] = 0
    if not quotas.any():
        log.warning("The classes are too small to spare rows for validation.")
        return examples, None
    shuffled = np.random.default_rng([options.seed, *b"split"]).permutation(len(examples))
    held_out = np.zeros(len(examples), bool)
    held_out[first_of_each_class(shuffled, examples.labels, quotas)] = True
    return examples.take(np.flatnonzero(~held_out)), examples.take(np.flatnonzero(held_out))
