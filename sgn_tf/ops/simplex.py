"""Maps between the probability simplex and isometric log-ratio (ilr) coordinates.

H is the (K − 1) × K Helmert matrix: row i holds i ones, then −i, over √(i(i + 1)). Running sums
apply it in O(K). Equations are the SGN paper's.
"""

import numpy as np
from keras import ops

from sgn_tf.ops import Tensor


def smooth(targets: Tensor, amount: float) -> Tensor:
    """(1 − amount)·targets + amount/K: Eq. 4 of the SGN paper."""
    return (1 - amount) * targets + amount / targets.shape[-1]


def ilr(probabilities: Tensor) -> Tensor:
    """H·clr(p), from [B, K] to [B, K − 1]: the last step of Eq. 1."""
    logs = ops.log(probabilities)
    centred = logs - ops.mean(logs, axis=-1, keepdims=True)
    counts, norms = _helmert_rows(probabilities.shape[-1] - 1)
    return (ops.cumsum(centred, axis=-1)[:, :-1] - centred[:, 1:] * counts) / norms


def ilr_logits(coordinates: Tensor) -> Tensor:
    """Hᵀ·coordinates, from [B, K − 1] to [B, K]. Its softmax inverts `ilr`, as in Eq. 3."""
    counts, norms = _helmert_rows(coordinates.shape[-1])
    scaled = coordinates / norms
    tail_sums = ops.flip(ops.cumsum(ops.flip(scaled, axis=-1), axis=-1), axis=-1)
    return ops.pad(tail_sums, [[0, 0], [0, 1]]) - ops.pad(scaled * counts, [[0, 0], [1, 0]])


def _helmert_rows(rows: int) -> tuple[np.ndarray, np.ndarray]:
    counts = np.arange(1, rows + 1, dtype=np.float32)
    return counts, np.sqrt(counts * (counts + 1))
