"""How far apart examples lie, as the network sees them."""

from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from sgn_tf.data.inputs import Inputs
from sgn_tf.kinds.encoder import Encoder

_PROBES = 200
_MOST_ROWS_SEARCHED = 20_000
_VALUES_AT_ONCE = 4_000_000


def neighbour_spacing(inputs: Inputs, encoder: Encoder) -> float:
    """The median distance to a row's nearest neighbour, as a deviation of each standard input."""
    if len(inputs) > _MOST_ROWS_SEARCHED:
        inputs = inputs.take(np.linspace(0, len(inputs) - 1, _MOST_ROWS_SEARCHED).astype(int))
    read = tf.function(encoder.reader(inputs), [tf.TensorSpec([None], tf.int32)], autograph=False)
    width = int(np.prod(encoder.shape))
    mean, deviation = np.array([*np.broadcast_arrays(encoder.mean, encoder.deviation)], np.float32)

    def standardized(positions: np.ndarray) -> np.ndarray:
        values = encoder.crop(read(tf.constant(positions, tf.int32))).numpy()
        return ((values - mean) / deviation).reshape(len(positions), width)

    probed = np.unique(np.linspace(0, len(inputs) - 1, _PROBES).astype(int))
    probes = standardized(probed)

    def nearest_in_each_chunk() -> Iterator[np.ndarray]:
        size = max(_VALUES_AT_ONCE // max(width, _PROBES), 1)
        for start in range(0, len(inputs), size):
            positions = np.arange(start, min(start + size, len(inputs)))
            rows = standardized(positions)
            squared = np.square(rows).sum(axis=1) - 2 * probes @ rows.T
            squared[probed[:, None] == positions] = np.inf
            yield squared.min(axis=1) + np.square(probes).sum(axis=1)

    nearest = np.min(list(nearest_in_each_chunk()), axis=0).clip(0)
    # Two digits, so that rounding on another machine does not make another run.
    return float(f"{np.sqrt(np.median(nearest) / width):.2g}")
