"""Confusions, precision against recall, and calibration."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.calibration import calibration_curve
from sklearn.metrics import confusion_matrix, precision_recall_curve

from sgn_tf._util.display import short_name
from sgn_tf._util.plots import save_figure

_MOST_CONFUSED, _MOST_CURVES = 12, 6
_ROWS_IN_BIN = 30


def plot_evaluation(
    probabilities: np.ndarray,
    predicted: np.ndarray,
    labels: np.ndarray,
    class_names: Sequence[Any],
    path: Path,
) -> None:
    # Between two dollar signs, a name would be set as mathematics.
    names = [short_name(name, 16).replace("$", r"\$") for name in class_names]
    # An automatic layout would draw everything twice.
    figure, room = Figure(figsize=(15, 5.2)), max(map(len, names))
    margins = {"left": 0.035 + 0.006 * room, "bottom": 0.11 + 0.011 * room, "wspace": 0.2}
    first, second, third = figure.subplots(1, 3, gridspec_kw=margins | {"right": 0.99, "top": 0.93})
    _confusions(first, predicted, labels, names)
    _precision_and_recall(second, probabilities, predicted, labels, names)
    _calibration(third, probabilities, labels, names)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        save_figure(figure, path)


def _confusions(axes: Axes, predicted: np.ndarray, labels: np.ndarray, names: list[str]) -> None:
    """Of many classes, those in most mistakes. The colour is the share of the label's rows."""
    is_miss, count = (predicted != labels) & (labels >= 0), len(names)
    mistakes = np.bincount(np.append(labels[is_miss], predicted[is_miss]), minlength=count)
    shown = np.sort(np.argsort(-mistakes, kind="stable")[:_MOST_CONFUSED])
    # The last class stands for all others.
    rows = np.where(np.isin(labels, shown), labels, -1)
    cells = confusion_matrix(rows, predicted, labels=[*shown, -1])[:-1, :-1]
    shares = cells / np.bincount(labels[labels >= 0], minlength=count)[shown, None].clip(1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for row, column in zip(*np.nonzero(cells), strict=True):
        colour, size = "white" if shares[row, column] > 0.55 else "black", 12 - len(shown) // 3
        text = f"{cells[row, column]:,}"
        axes.text(column, row, text, ha="center", va="center", color=colour, size=size)
    ticks = [names[k] for k in shown]
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    is_crowded = len(ticks) * max(map(len, ticks)) > 36
    axes.set_xticks(range(len(shown)), ticks, **slant if is_crowded else {})
    axes.set_yticks(range(len(shown)), ticks)
    part = f": {len(shown)} classes of {count:,}" if len(shown) < count else ""
    axes.set(title=f"Confusions{part}", xlabel="Predicted", ylabel="Given label")


def _precision_and_recall(
    axes: Axes,
    probabilities: np.ndarray,
    predicted: np.ndarray,
    labels: np.ndarray,
    names: list[str],
) -> None:
    """For the classes with the lowest F1."""
    sizes, calls, hits = (
        np.bincount(classes, minlength=len(names))
        for classes in (labels[labels >= 0], predicted, predicted[predicted == labels])
    )
    order = np.argsort(hits / (sizes + calls).clip(1), kind="stable")
    shown = np.sort([k for k in order if 0 < sizes[k] < len(labels)][:_MOST_CURVES])
    lines = []
    for k in shown:
        precision, recall, _ = precision_recall_curve(labels == k, probabilities[:, k])
        lines += axes.plot(recall[:-1], precision[:-1], drawstyle="steps-post")
        if calls[k]:
            point = hits[k] / sizes[k], hits[k] / calls[k]
            axes.plot(*point, "o", color=lines[-1].get_color(), markeredgecolor="black", zorder=3)
    if lines:
        axes.legend(lines, [f" {names[k]}" for k in shown], framealpha=0.7)  # `_` would hide one
    else:
        axes.text(0.5, 0.5, "Undefined for rows of one class", ha="center")
    part = f": {len(shown)} worst classes" if np.count_nonzero(sizes) > _MOST_CURVES else ""
    axes.set(title=f"Precision and recall{part}", xlim=(0, 1.02), ylim=(0, 1.02))
    axes.set(xlabel="Recall (a dot marks the decision rule)", ylabel="Precision")


def _calibration(
    axes: Axes, probabilities: np.ndarray, labels: np.ndarray, names: list[str]
) -> None:
    """Of the less probable of two classes, or else of each row's most probable class."""
    chosen, title = probabilities.argmax(axis=1), "the most probable class"
    if len(names) == 2:
        chosen[:] = rarer = probabilities.sum(axis=0).argmin()
        title = names[rarer]
    found, expected = calibration_curve(
        labels == chosen,
        probabilities[np.arange(len(labels)), chosen].clip(0, 1),
        pos_label=True,
        n_bins=int(np.clip(len(labels) // _ROWS_IN_BIN, 1, 10)),
        strategy="quantile",
    )
    top = min(1.15 * max(*found, *expected, 0.01), 1.02)
    axes.plot([0, 1], [0, 1], ":", color="grey")
    axes.plot(expected, found, "o-")
    axes.set(title="Calibration", xlim=(0, top), ylim=(0, top))
    axes.set(xlabel=f"Probability of {title}", ylabel="Share of rows with that label")
