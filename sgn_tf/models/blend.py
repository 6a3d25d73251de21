"""Joins fitted learners to a network, as plain arrays and as stock Keras layers."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np
from keras import KerasTensor, ops

from sgn_tf.learners.kernel import Kernel
from sgn_tf.learners.problem import Model
from sgn_tf.learners.ridge import Linear
from sgn_tf.learners.trees import Trees
from sgn_tf.models.blocks import fixed_dense
from sgn_tf.models.forest import forest_scores, forest_tables

# One learner's arrays. Their names say which kind it is. A kernel with `centres` in place of
# `landmarks` holds training rows.
Arrays = Mapping[str, np.ndarray]

# A request's time and memory grow with the trees, so beyond these fewer folds' trees are served.
_MOST_TREES = 4_000


def arrays_of(model: Model, num_classes: int) -> Arrays:
    if isinstance(model, Trees):
        boosters = model.boosters[: max(_MOST_TREES // model.boosters[0].num_trees(), 1)]
        rotated = {} if model.rotation is None else {"rotation": model.rotation}
        return forest_tables(boosters, num_classes) | rotated
    assert isinstance(model, Linear | Kernel)
    return {name: np.asarray(values, np.float32) for name, values in vars(model).items()}


def learner_logits(inputs: KerasTensor, arrays: Arrays) -> KerasTensor:
    if "rotation" in arrays:
        inputs = ops.concatenate([inputs, fixed_dense(inputs, arrays["rotation"])], axis=1)
    if "nodes" in arrays:
        return forest_scores(inputs, arrays)
    if (points := arrays.get("landmarks", arrays.get("centres"))) is not None:
        distances = fixed_dense(inputs, -2 * points.T, np.square(points).sum(axis=1))
        distances += ops.sum(ops.square(inputs), axis=1, keepdims=True)
        likeness = ops.exp(ops.relu(distances) * -float(arrays["gamma"]))
        return fixed_dense(likeness, arrays["coefficients"], arrays["bias"])
    return fixed_dense(inputs, arrays["weights"], arrays["bias"])


def blended_logits(
    network_logits: KerasTensor, inputs: KerasTensor, learners: Sequence[Arrays], mixing: Arrays
) -> KerasTensor:
    """The logarithm of a weighted mean of the network's probabilities and the learners'.

    `mixing` has the learners' `weights`, their `bias`, and the `network_share`. It may have a
    `shift` for each class, which is added last.
    """
    parts = ops.concatenate([learner_logits(inputs, arrays) for arrays in learners], axis=1)
    weights = np.kron(mixing["weights"][:, None], np.eye(len(mixing["bias"])))
    stacked, share = fixed_dense(parts, weights, mixing["bias"]), float(mixing["network_share"])
    blended = ops.log_softmax(stacked)
    if share:
        blended = ops.logaddexp(
            ops.log_softmax(network_logits) + math.log(share), blended + math.log(1 - share)
        )
    return ops.log_softmax(blended + mixing["shift"]) if "shift" in mixing else blended
