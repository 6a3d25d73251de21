"""Draws a figure's panels, and stores their numbers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sgn_tf._util.files import write_csv
from sgn_tf._util.plots import save_figure
from sgn_tf.papers.experiments.panels import Panel
from sgn_tf.papers.experiments.statistics import mean_and_deviation

_MOST_COLUMNS = 4


def draw(panels: Sequence[Panel], heading: str, path: Path) -> None:
    """Lines show the mean over seeds, and bands one deviation either side."""
    columns = min(len(panels), _MOST_COLUMNS)
    rows = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(max(4.2 * columns, 8), 3.6 * rows + 0.6), layout="constrained")
    figure.suptitle(heading, parse_math=False, wrap=True)
    # Panels of the same quantity share a scale, so that they can be compared.
    first_of: dict[str, Axes] = {}
    for number, panel in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, number, sharey=first_of.get(panel.y_label))
        first_of.setdefault(panel.y_label, axes)
        _draw_panel(axes, panel)
    save_figure(figure, path)


def write_points(panels: Sequence[Panel], scale: str, path: Path) -> None:
    header = ["scale", "panel", "x_label", "y_label", "curve", "x", "mean", "deviation", "seeds"]
    rows = (
        [
            *(scale, panel.title, panel.x_label, panel.y_label, curve.label, round(x, 6)),
            *mean_and_deviation(values),
            len(values),
        ]
        for panel in panels
        for curve in panel.curves
        for x, values in zip(curve.x, curve.values, strict=True)
    )
    write_csv(path, header, rows)


def _draw_panel(axes: Axes, panel: Panel) -> None:
    for curve in panel.curves:
        x = np.array(curve.x)
        # A single seed has no deviation: None becomes NaN, which draws nothing.
        mean, deviation = np.array([mean_and_deviation(v) for v in curve.values], float).T
        if panel.is_histogram:
            axes.bar(x, mean, x[1] - x[0], label=curve.label, alpha=0.6)
            continue
        (line,) = axes.plot(x, mean, label=curve.label, marker="." if len(x) < 20 else "")
        low, high = mean - deviation, mean + deviation
        axes.fill_between(x, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
    axes.set_title(panel.title, parse_math=False, fontsize="medium")
    axes.set(xlabel=panel.x_label, ylabel=panel.y_label)
    axes.xaxis.set_major_locator(
        MaxNLocator(6, steps=[1, 2, 5, 10], integer=panel.x_label == "Epoch")
    )
    if panel.is_logarithmic:
        axes.set_yscale("log")
    axes.legend(fontsize="small", framealpha=0.6)
