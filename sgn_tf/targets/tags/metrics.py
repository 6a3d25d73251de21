"""How well predicted tags agree with given ones."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sgn_tf._util.display import short_name
from sgn_tf.targets.base import Record

_MOST_LISTED = 30


def f1(predicted: np.ndarray, labels: np.ndarray) -> float:
    """Over all cells together: the micro average."""
    return float(2 * np.sum(predicted & labels) / max(predicted.sum() + labels.sum(), 1))


def best_f1(scores: np.ndarray, labels: np.ndarray) -> float:
    """At the best single threshold among 40."""
    shares = (labels.mean() * np.geomspace(0.25, 4, 40)).clip(max=1)
    return max(f1(scores >= cut, labels) for cut in np.quantile(scores, 1 - shares))


def tag_metrics(predicted: np.ndarray, labels: np.ndarray, names: Sequence[Any]) -> Record:
    """A figure that would divide by zero is None. `macro_f1` is over the tags that rows have."""

    def figures(hits: int, calls: int, size: int) -> dict[str, Any]:
        ratios = {
            "precision": (hits, calls),
            "recall": (hits, size),
            "f1": (2 * hits, calls + size),
        }
        return {name: float(a / b) if b else None for name, (a, b) in ratios.items()}

    counts = np.array([(predicted & labels).sum(0), predicted.sum(0), labels.sum(0)])
    per_tag = [
        {"label": name, **figures(*own), "rows": own[2]}
        for name, own in zip(names, counts.T.tolist(), strict=True)
    ]
    scored = [tag["f1"] for tag in per_tag if tag["rows"]]
    return {
        "rows": len(labels),
        **figures(*counts.sum(axis=1)),
        "f1": f1(predicted, labels),
        "macro_f1": float(np.mean(scored)) if scored else None,
        "exact_share": float(np.all(predicted == labels, axis=1).mean()),
        "per_tag": per_tag,
    }


def tag_report(figures: Record, rows: str) -> list[Any]:
    def shown(found: Record) -> list[str]:
        values = (found[name] for name in ("precision", "recall", "f1"))
        return ["-" if value is None else f"{value:.1%}" for value in values]

    precision, recall, overall = shown(figures)
    tags = sorted(figures["per_tag"], key=lambda tag: -tag["rows"])
    table = [[short_name(t["label"]), *shown(t), f"{t['rows']:,}"] for t in tags[:_MOST_LISTED]]
    return [
        f"Micro-F1 is {overall} on {figures['rows']:,} {rows}, with a precision of {precision} and "
        f"a recall of {recall}. {figures['exact_share']:.1%} of them get exactly their tags.",
        [["Tag", "Precision", "Recall", "F1", "Rows"], *table],
        *([f"These are the commonest of {len(tags):,} tags."] if len(tags) > len(table) else []),
    ]


def plot_tags(chances: np.ndarray, predicted: np.ndarray, labels: np.ndarray, path: Path) -> None:
    """Precision against recall, and calibration, over all cells."""
    from matplotlib.figure import Figure
    from sklearn.calibration import calibration_curve

    from sgn_tf._util.plots import save_figure

    figure, cuts = Figure(figsize=(11, 5)), np.linspace(0.01, 0.99, 50)
    left, right = figure.subplots(1, 2)

    def point(called: np.ndarray) -> tuple[float, float]:
        hits = np.sum(called & labels)
        return hits / max(labels.sum(), 1), hits / called.sum() if called.any() else np.nan

    left.plot(*zip(*(point(chances > cut) for cut in cuts), strict=True))
    left.plot(*point(predicted), "ko")
    left.set(xlabel="Recall (a dot marks the decision rule)", ylabel="Precision")
    found, expected = calibration_curve(labels.ravel(), chances.ravel(), pos_label=1, n_bins=10)
    right.plot([0, 1], [0, 1], ":", color="grey")
    right.plot(expected, found, "o-")
    right.set(xlabel="Probability of a tag", ylabel="Share of rows with that tag")
    for axes, title in ((left, "Precision and recall"), (right, "Calibration")):
        axes.set(title=title, xlim=(0, 1.02), ylim=(0, 1.02))
    save_figure(figure, path)
