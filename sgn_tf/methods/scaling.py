"""Settings that follow the length of a run."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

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


class Stretch(NamedTuple):
    """The length of a run, as a multiple of the length that a setting was chosen for."""

    epochs: float
    steps: float


# Gives the value that does in a stretched run what the given one did in its own. A stretch of 1
# changes nothing.
Rule = Callable[[Any, Stretch], Any]


def decay_per_epoch(value: float, stretch: Stretch) -> float:
    """As much is left at the end of the run."""
    return _root(value, stretch.epochs, least=1e-30)


def average_per_epoch(value: float, stretch: Stretch, least: float = 1 / math.e) -> float:
    """An average spans the same share of the run, but at least the epoch between two updates."""
    return _root(value, stretch.epochs, least)


def average_per_step(value: float, stretch: Stretch) -> float:
    """Likewise, for one that is updated at every step."""
    return _root(value, stretch.steps, least=1 / math.e)


def seed_of_growth(value: float, stretch: Stretch) -> float:
    """What grows by a factor each epoch starts higher in a shorter run, yet well below 1."""
    return min(_root(value, max(1 / stretch.epochs, 1), least=0), max(value, 0.1))


def in_epochs(value: Any, stretch: Stretch) -> Any:
    """One moment or several."""
    if isinstance(value, list | tuple):
        return type(value)(in_epochs(epoch, stretch) for epoch in value)
    return value if stretch.epochs == 1 else _rounded(value * stretch.epochs)


def in_whole_epochs(value: float, stretch: Stretch) -> int:
    return max(round(value * stretch.epochs), 1) if value else 0


def in_steps(value: float, stretch: Stretch) -> int:
    return max(round(value * stretch.steps), 1) if value else 0


# For `Training`, what `Method.follows_length` is for a method.
FIT_FOLLOWS_LENGTH: Mapping[str, Rule] = {"warmup_epochs": in_epochs, "drop_epochs": in_epochs}


def _root(value: float, degree: float, least: float) -> float:
    return value if degree == 1 else max(_rounded(value ** (1 / degree)), min(value, least))


def _rounded(value: float) -> float:
    """A resumed run compares its settings, and a power's last bit may differ between machines."""
    return float(f"{value:.12g}")
