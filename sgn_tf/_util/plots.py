"""Pictures, drawn without pyplot so that a notebook's own figures are left alone."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from sgn_tf._util.display import figure_name
from sgn_tf._util.publishing import atomic_path

_CURVES = {
    "test": ("test", "-"),
    "validation": ("validation, given labels", "--"),
    "train": ("training, given labels", ":"),
}


def save_figure(figure: Figure, path: Path) -> None:
    for axes in figure.axes:
        if not axes.images:
            axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
    with atomic_path(path) as partial:
        figure.savefig(partial, dpi=110)


def plot_curves(
    histories: Mapping[str, Sequence[Mapping[str, Any]]], path: Path, goal: str = "accuracy"
) -> None:
    """The figure `goal` and loss against epoch, in one colour for each named run."""
    figure = Figure(figsize=(11, 4.6))
    # An automatic layout would draw everything twice, and every run draws this.
    margins = {"left": 0.06, "right": 0.98, "top": 0.97, "bottom": 0.23, "wspace": 0.2}
    accuracy, loss = figure.subplots(1, 2, gridspec_kw=margins)
    for number, (name, history) in enumerate(histories.items()):
        epochs = [record["epoch"] for record in history]
        style: dict[str, Any] = {"color": f"C{number}", "marker": "." if len(epochs) < 20 else ""}
        for split, (label, line) in _CURVES.items():
            if (key := f"{split}_{goal}") in history[0]:
                values = [record[key] for record in history]
                accuracy.plot(epochs, values, linestyle=line, label=f"{name}: {label}", **style)
        loss.plot(epochs, [record["loss"] for record in history], **style)
    accuracy.set(xlabel="Epoch", ylabel=figure_name(goal))
    if goal == "accuracy":
        accuracy.set(ylim=(0, 1.02))
    loss.set(xlabel="Epoch", ylabel="Training loss")
    if accuracy.lines:
        figure.legend(loc="lower center", ncols=max(len(histories), 3), frameon=False)
    save_figure(figure, path)
