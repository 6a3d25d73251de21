"""Arrays, as the search for copies sees them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sgn_tf.data.sketch import Sketch, number_vectors, repeats_by_chance
from sgn_tf.kinds.arrays.inputs import Arrays, looks_like_picture

_SMALLEST_PICTURE_SIDE = 4
_MOST_COLUMNS_THAT_REPEAT = 256


def sketch(parts: Sequence[Arrays]) -> Sketch:
    rows = [part.values.reshape(len(part), -1) for part in parts]
    vectors, shape = number_vectors(rows), parts[0].example_shape
    if looks_like_picture(shape) and min(shape[:2]) >= _SMALLEST_PICTURE_SIDE:
        return Sketch(vectors, np.concatenate([r.min(axis=1) == r.max(axis=1) for r in rows]))
    is_narrow = rows[0].shape[1] <= _MOST_COLUMNS_THAT_REPEAT
    by_chance = is_narrow and repeats_by_chance(list(rows[0].T))
    return Sketch(vectors, np.zeros(len(vectors), bool), by_chance)
