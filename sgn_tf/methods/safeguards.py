"""What this project adds to SGN, so that one set of defaults suits most data."""

import math
from collections.abc import Sequence

import numpy as np
from keras import ops
from scipy.special import entr

from sgn_tf.estimates.opinions import Opinions
from sgn_tf.estimates.transitions import noise_ceiling
from sgn_tf.methods.base import Context
from sgn_tf.ops import Tensor
from sgn_tf.ops.simplex import ilr, smooth
from sgn_tf.runs.settings import Task

_FEWEST_INPUTS_FOR_NOISE = 10
_FRESH_ROWS = 8
_LARGEST_CLASS_WEIGHT = 5.0
_ROWS_PER_INPUT_FOR_FULL_NOISE = 25


def first_shift(
    labels: np.ndarray, predicted: np.ndarray, beliefs: np.ndarray, smoothing: float
) -> dict[str, np.ndarray]:
    """Each row's `shift` away from its label's target, and the `doubt` of that label.

    A network that learns labels of overlapping classes fits single rows, and its variance writes a
    rare class off as noise. The log-ratio of the held-out prediction is smooth and ranks rare
    classes, but holds the network to the learners' level. So the target is a mean of that and of
    the true class's expected target, by the noise model's `beliefs`. The latter weighs as much as
    the predictions explain of the classes' entropy.
    """
    targets = ilr(smooth(np.eye(beliefs.shape[1], dtype=np.float32), smoothing))
    targets, held_out = map(ops.convert_to_numpy, (targets, ilr(smooth(predicted, smoothing))))
    explained = 1 - entr(predicted).sum(axis=1).mean() / (entr(predicted.mean(axis=0)).sum() + 1e-9)
    shifted = (1 - explained) * held_out + explained * beliefs @ targets
    doubt = 1 - beliefs[np.arange(len(labels)), labels]
    return {"shift": targets[labels] - shifted, "doubt": doubt[:, None]}


def default_input_noise(task: Task) -> float:
    """Blurs each row as far as its neighbour, where few rows for each input make memorising easy.

    With many rows for each input it fades, since it would blur a fine boundary too. With few
    inputs it is off, since much of it would point straight across a boundary.
    """
    inputs = math.prod(task.input_shape)
    if inputs < _FEWEST_INPUTS_FOR_NOISE:
        return 0.0
    return task.spacing * min(_ROWS_PER_INPUT_FOR_FULL_NOISE * inputs / task.rows, 1.0)


def normal_rows(shape: Sequence[int], ctx: Context) -> Tensor:
    """Standard normal noise of this shape for each example.

    A draw for every value would take a third of a step. So a few rows' worth and one more are
    repeated, which gives the later rows the same draws in other places.
    """
    width = math.prod(shape)
    draws = ctx.normal([_FRESH_ROWS * width + 1])
    repeated = ops.tile(draws, [ctx.batch_size // _FRESH_ROWS + 1])
    return ctx.local(ops.reshape(repeated[: ctx.batch_size * width], [-1, *shape]))


def class_weights(labels: np.ndarray, num_classes: int, power: float) -> np.ndarray:
    """Above 1 for classes smaller than the mean, which a teacher would otherwise learn last."""
    sizes = np.maximum(np.bincount(labels, minlength=num_classes), 1)
    return np.clip((sizes.mean() / sizes) ** power, 1, _LARGEST_CLASS_WEIGHT)


def trusted_rows(training: Opinions, held_out: Opinions | None) -> np.ndarray:
    """All but the rows that the model disputes most, of which no more than may be wrong."""
    rows = len(training.labels)
    suspects = min(training.disagrees.sum(), round(noise_ceiling(held_out) * rows))
    trusted = np.ones(rows, bool)
    trusted[np.argsort(-training.leads[:, 0], kind="stable")[:suspects]] = False
    return trusted
