"""What a search shows: a table and a picture of its trials."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from sgn_tf._util.files import write_csv
from sgn_tf._util.plots import save_figure
from sgn_tf._util.publishing import together
from sgn_tf.runs.directory import AUTHOR
from sgn_tf.runs.searches import COMPLETED, Trial, best_of
from sgn_tf.tuning.proposals import Axis, Space


def describe(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={_short(value)}" for name, value in settings.items())


def write_table(path: Path, space: Space, trials: Sequence[Trial]) -> None:
    results, best = ("score", "validation_accuracy", "test_accuracy", "status"), best_of(trials)
    rows = (
        [
            trial.number,
            *(trial.settings[name] for name in space),
            *(getattr(trial, name) for name in results),
            str(trial is best).lower(),
            trial.message,
        ]
        for trial in trials
    )
    with together(AUTHOR):
        write_csv(path, ["trial", *space, *results, "best", "message"], rows)


def plot_trials(path: Path, space: Space, trials: Sequence[Trial]) -> None:
    """Score against each setting. Test accuracy stays out, so that it sways no reader's choice."""
    figure = Figure(figsize=(1.5 + 5 * len(space), 4.4), layout="constrained")
    panels = figure.subplots(1, len(space), sharey=True, squeeze=False)[0]
    best = best_of(trials)
    for panel, (name, values) in zip(panels, space.items(), strict=True):
        axis = Axis.of(values)
        places = [(axis.position(trial.settings[name]), trial) for trial in trials]
        scored = sorted((x, trial.score) for x, trial in places if trial.status == COMPLETED)
        if best:
            line = "o-" if len(space) == 1 else "o"
            panel.plot(*zip(*scored, strict=True), line, label="trial")
            winner = (axis.position(best.settings[name]), best.score)
            panel.plot(*winner, "*", markersize=18, label=f"best: {describe(best.settings)}")
        if failed := [x for x, trial in places if trial.status != COMPLETED]:
            floor = panel.get_xaxis_transform()
            panel.plot(failed, [0.03] * len(failed), "x", c="C3", transform=floor, label="failed")
        panel.set_xticks(range(len(axis.values)), map(_short, axis.values), parse_math=False)
        panel.margins(y=0.15)  # keeps the scores clear of the marks for failed trials
        panel.set(xlabel=name, xlim=(-0.4, len(axis.values) - 0.6))
    panels[0].set_ylabel("Score on the given validation labels")
    legend = panels[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=3, frameon=False)
    save_figure(figure, path)


def _short(value: Any) -> str:
    return f"{value:.5g}" if isinstance(value, float) else str(value)
