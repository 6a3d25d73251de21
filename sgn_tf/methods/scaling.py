"""Settings that follow the length of a run."""

import math
from typing import TypeVar

from sgn_tf.runs.settings import Schedule

Value = TypeVar("Value")


def given_or(setting: Value | None, default: Value) -> Value:
    """Unlike `or`, this keeps a setting of 0."""
    return default if setting is None else setting


def epoch_momentum(schedule: Schedule, memory: float) -> float:
    """The momentum of an average, updated once an epoch, that spans `memory` of the run."""
    return math.exp(-1 / (memory * schedule.epochs))


def early_epochs(schedule: Schedule, share: float) -> int:
    """A share of the run in whole epochs, from one to the ten that the papers use."""
    return min(max(round(share * schedule.epochs), 1), 10)
