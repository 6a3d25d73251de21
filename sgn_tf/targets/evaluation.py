"""A model's predictions on labelled rows, as figures, a report and pictures."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from sgn_tf._util.display import text_table
from sgn_tf.targets.base import Record, Target


@dataclass(frozen=True, eq=False)
class Evaluation:
    target: Target
    predictions: np.ndarray
    labels: np.ndarray
    run_metrics: Record  # with the decision rule

    @cached_property
    def metrics(self) -> dict[str, Any]:
        return dict(self.target.metrics(self.predictions, self.labels, self.run_metrics))

    def describe(self, rows: str = "rows") -> str:
        parts = filter(None, self.target.report(self.metrics, rows))
        return "\n\n".join(
            textwrap.fill(p, 90) if isinstance(p, str) else text_table(p) for p in parts
        )

    def plot(self, path: Path) -> None:
        self.target.plot(self.predictions, self.labels, self.run_metrics, path)


def run_summary(target: Target, metrics: Record) -> list[Any]:
    """Paragraphs and tables, from a run's `metrics`."""
    rule, goal = target.describe_rule(metrics), target.goal[0]
    for split in ("test", "validation"):
        own = {k.removeprefix(f"{split}_"): v for k, v in metrics.items() if k.startswith(split)}
        if "rows" in own:
            return [*target.report(own, f"{split} rows"), rule]
        if own:  # an earlier release's
            return [f"The {split} {goal} is {target.shown(own[goal])}."]
    return [f"No rows were held out, so there is no {goal}.", rule]
