"""What the finished runs of one cell measured."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sgn_tf.papers.experiments.declarations import Condition, Measure, Variant
from sgn_tf.runs.directory import Record, RunDirectory

CONFIDENCE_FILE = "confidence.json"
CONFIDENCE_BINS = np.linspace(0, 1, 21)


@dataclass(frozen=True)
class Result:
    """Accuracies are in per cent, as in the papers."""

    condition: Condition
    variant: Variant
    data_title: str
    runs: Sequence[RunDirectory]  # one for each seed that finished
    diverged: int = 0

    @property
    def title(self) -> str:
        return f"{self.data_title}, {self.condition.labels}"

    def values(self, measure: Measure) -> list[float]:
        """One for each run that measured it."""
        key = "student_" * self.variant.reads_student + measure.key
        records = [history[-1] for history in self._histories]
        if self.variant.stops_early:
            records = [run.read_metrics()["best_validation_epoch"] for run in self.runs]
        return [_unit(measure) * record[key] for record in records if key in record]

    def curves(self, measure: Measure) -> tuple[list[int], np.ndarray]:
        """The epochs at which it was measured, and its values [runs, epochs]."""
        measured = [[r for r in history if measure.key in r] for history in self._histories]
        values = [[record[measure.key] for record in records] for records in measured]
        return [record["epoch"] for record in measured[0]], _unit(measure) * np.array(values)

    def confidence(self, outcome: str) -> np.ndarray:
        """The per cent of test predictions [runs, bins] that are "correct", or "wrong"."""
        stored = (json.loads((run.path / CONFIDENCE_FILE).read_bytes()) for run in self.runs)
        return 100 * np.array([shares[outcome] for shares in stored])

    def method_settings(self) -> dict[str, Any]:
        """As they were trained with, scheduled defaults included."""
        return self.runs[0].read_record()["settings"]["method"] if self.runs else {}

    @cached_property
    def _histories(self) -> list[list[Record]]:
        return [run.read_history() for run in self.runs]


def _unit(measure: Measure) -> int:
    return 100 if measure.is_accuracy else 1
