"""Which settings to try next, from keras-tuner's oracles."""

from __future__ import annotations

import math
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import keras_tuner
import numpy as np

Space = Mapping[str, Sequence[Any]]

_DEFAULT_TRIALS = 10
_DRAWS_FOR_A_NEW_POINT = 200
# Of the scores' variance. keras-tuner's default takes them to be almost exact.
_SCORE_NOISE = 0.1


@dataclass(frozen=True)
class Axis:
    """One setting's values, at the positions 0, 1, …. Oracles see positions only.

    Between real numbers, positions interpolate. A search thus keeps the spacing of the list,
    be that linear, logarithmic or crowded below 1.
    """

    values: Sequence[Any]
    is_continuous: bool = False

    @classmethod
    def of(cls, values: Sequence[Any]) -> Axis:
        kinds = {type(value) for value in values}
        if len(values) > 1 and float in kinds and kinds <= {float, int}:
            return cls(sorted(values), is_continuous=True)
        return cls(values)

    def grid(self, points: int) -> Axis:
        """At most `points` values, spread evenly from the first to the last."""
        last = len(self.values) - 1
        positions = np.linspace(0, last, points).tolist() if points > 1 else [last // 2]
        if not self.is_continuous:
            positions = sorted({round(position) for position in positions})
        return Axis([self.value(position) for position in positions])

    def value(self, position: float) -> Any:
        if position == int(position):
            return self.values[int(position)]
        return float(np.interp(position, range(len(self.values)), self.values))

    def position(self, value: Any) -> float:
        if self.is_continuous:
            return float(np.interp(value, self.values, range(len(self.values))))
        return self.values.index(value)

    def draw(self, rng: np.random.Generator) -> Any:
        count = len(self.values)
        position = rng.uniform(0, count - 1) if self.is_continuous else rng.integers(count)
        return self.value(float(position))


class Proposals:
    """Call `ask` and `tell` in turn.

    An oracle's own files are neither written atomically nor enough to resume a grid. So the
    oracle always starts afresh, and a search that continues tells it the earlier trials again.
    """

    def __init__(self, space: Space, algorithm: str, trials: int | None, seed: int) -> None:
        self._axes = {name: Axis.of(values) for name, values in space.items()}
        if algorithm == "grid":
            varied = sum(len(values) > 1 for values in space.values()) or 1
            points = trials and math.ceil(round(trials ** (1 / varied), 9))
            self._axes = {
                name: axis.grid(points) if points else Axis(space[name])
                for name, axis in self._axes.items()
            }
        size = math.prod(
            math.inf if axis.is_continuous else len(axis.values) for axis in self._axes.values()
        )
        self.total = int(min(size, trials or (size if algorithm == "grid" else _DEFAULT_TRIALS)))
        self._oracle = _oracle(self._axes, algorithm, self.total, seed)
        self._seed = seed
        self._tried: list[Mapping[str, Any]] = []

    @contextmanager
    def opened(self) -> Iterator[None]:
        with tempfile.TemporaryDirectory() as folder:
            self._oracle._set_project_dir(folder, "oracle")  # as a Tuner does
            yield

    def ask(self) -> dict[str, Any] | None:
        """Settings that were not tried yet, or None at the end of the search."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # scikit-learn's, on fitting a few points
            self._trial = self._oracle.create_trial("only")
        if self._trial.status != "RUNNING":
            return None
        positions = self._trial.hyperparameters.values
        settings = {name: axis.value(positions[name]) for name, axis in self._axes.items()}
        # The Bayesian oracle can return to a point, where the same seed would give the same score.
        rng = np.random.default_rng([self._seed, len(self._tried)])
        for _ in range(_DRAWS_FOR_A_NEW_POINT):
            if settings not in self._tried:
                return settings
            settings = {name: axis.draw(rng) for name, axis in self._axes.items()}
        return None

    def tell(self, settings: Mapping[str, Any], score: float | None) -> None:
        """Ends the trial last asked for. One without a score counts as the worst possible."""
        self._tried.append(settings)
        trial = self._trial
        trial.hyperparameters.values = {
            name: axis.position(settings[name]) for name, axis in self._axes.items()
        }
        trial.status = "COMPLETED"
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # keras-tuner's use of threading
            self._oracle.update_trial(trial.trial_id, {"score": score or 0.0})
            self._oracle.end_trial(trial)


def _oracle(axes: Mapping[str, Axis], algorithm: str, total: int, seed: int) -> keras_tuner.Oracle:
    positions = keras_tuner.HyperParameters()
    for name, axis in axes.items():
        if axis.is_continuous:
            positions.Float(name, 0, len(axis.values) - 1)
        else:
            positions.Choice(name, list(range(len(axis.values))))
    shared = {
        "objective": keras_tuner.Objective("score", "max"),
        "max_trials": total,
        "hyperparameters": positions,
        "seed": seed + 1,  # keras-tuner takes 0 for no seed
    }
    if algorithm == "bayesian":
        oracle = keras_tuner.oracles.BayesianOptimizationOracle(alpha=_SCORE_NOISE, **shared)
    elif algorithm == "random":
        oracle = keras_tuner.oracles.RandomSearchOracle(**shared)
    else:
        oracle = keras_tuner.oracles.GridSearchOracle(**shared)
    oracle.verbose = 0
    return oracle
