"""The kinds of input, each a subclass of `Inputs` with its encoders."""

import numpy as np

from sgn_tf._util.lazy import PartTable, each
from sgn_tf.data.inputs import Inputs

# By the name that an export stores.
KINDS: PartTable = {
    "images": "sgn_tf.kinds.images.inputs:Images",
    "array": "sgn_tf.kinds.arrays.inputs:Arrays",
    "table": "sgn_tf.kinds.tables.inputs:Table",
    "text": "sgn_tf.kinds.text.inputs:Texts",
}


def array_inputs(values: np.ndarray) -> Inputs:
    return next(found for kind in each(KINDS) if (found := kind.of_array(values)) is not None)
