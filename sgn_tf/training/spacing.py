"""Examples as the network sees them, and how far apart they lie."""

import math

import numpy as np
import tensorflow as tf

from sgn_tf.data.inputs import Inputs
from sgn_tf.kinds.encoder import Encoder

_PROBES = 200
_MOST_ROWS_SEARCHED = 20_000
_MOST_VALUES_SEARCHED = 50_000_000


def standardized(inputs: Inputs, encoder: Encoder) -> np.ndarray:
    """Float32 [N, D], as they leave the network's first layer."""
    values = encoder.crop(
        tf.function(encoder.reader(inputs), autograph=False)(tf.range(len(inputs)))
    )
    mean, deviation = np.array([*np.broadcast_arrays(encoder.mean, encoder.deviation)], np.float32)
    return ((values.numpy() - mean) / deviation).reshape(len(inputs), -1)


def neighbour_spacing(inputs: Inputs, encoder: Encoder) -> float:
    """The median distance to a row's nearest neighbour, as a deviation of each standard input."""
    from sklearn.neighbors import NearestNeighbors

    width = math.prod(encoder.shape)
    if len(inputs) > (most := min(_MOST_ROWS_SEARCHED, _MOST_VALUES_SEARCHED // width + 2)):
        inputs = inputs.take(np.linspace(0, len(inputs) - 1, most).astype(int))
    rows = standardized(inputs, encoder)
    probes = rows[np.unique(np.linspace(0, len(rows) - 1, _PROBES).astype(int))]
    nearest = NearestNeighbors(algorithm="brute").fit(rows).kneighbors(probes, 2)[0][:, 1]
    # Two digits, so that rounding on another machine does not make another run.
    return float(f"{encoder.blur * np.sqrt(np.median(nearest**2) / width):.2g}")
