"""The class that an export names."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf


def reply(probabilities: Any, names: Sequence[Any], weights: Sequence[float] | None) -> dict:
    best = tf.argmax(probabilities * (weights or 1), axis=1)
    return {"label": tf.gather([str(name) for name in names], best)}
