"""A model's figures on labelled rows, in words."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sgn_tf._util.display import short_name
from sgn_tf._util.errors import some

_MOST_CLASSES_SHOWN = 20
_AIMS = {"f1": "F1", "balanced-accuracy": "balanced accuracy"}


def headline(metrics: Mapping[str, Any], rows: str) -> str:
    low, high = metrics["accuracy_interval"]
    return (
        f"On {metrics['rows']:,} {rows}, the accuracy is {metrics['accuracy']:.1%} (95% interval "
        f"{low:.1%} to {high:.1%}). Always naming the largest class would give "
        f"{metrics['majority_share']:.1%}. The balanced accuracy is "
        f"{_shown(metrics['balanced_accuracy'])}, and AUROC is {_shown(metrics['auroc'], '.3f')}."
    )


def class_table(metrics: Mapping[str, Any]) -> list[list[str]]:
    """With a header. Of many classes, those with the lowest F1."""
    classes = every = metrics["per_class"]
    if len(every) > _MOST_CLASSES_SHOWN:
        classes = sorted(every, key=lambda c: (c["f1"] is None, c["f1"]))[:_MOST_CLASSES_SHOWN]
    title = "Class" if classes is every else f"Worst {len(classes)} of {len(every):,} classes"
    return [[title, "Rows", "Precision", "Recall", "F1", "AUROC"]] + [
        [
            short_name(c["label"]),
            f"{c['rows']:,}",
            *(_shown(c[name]) for name in ("precision", "recall", "f1")),
            _shown(c["auroc"], ".3f"),
        ]
        for c in classes
    ]


def describe_rule(metrics: Mapping[str, Any], class_names: Sequence[Any]) -> str:
    """Of a run's `metrics`. Empty where the most probable class is predicted."""
    if not (weights := metrics.get("class_weights")):
        return ""
    raised = [k for k in np.argsort(weights)[::-1] if weights[k] > 1]
    if len(weights) == 2:
        name, threshold = short_name(class_names[raised[0]]), 1 / (1 + max(weights))
        rule = f"{name} is predicted where its probability is above {100 * threshold:.3g}%"
    else:
        listed = some(f"{short_name(class_names[k])} by {weights[k]:g}" for k in raised)
        rule = f"the highest probability wins, after multiplying that of {listed}"
    return (
        f"Decision rule, for the best {_AIMS[metrics['optimize']]}: {rule}. To get the most "
        "probable class, train with --optimize accuracy."
    )


def _shown(value: float | None, form: str = ".1%") -> str:
    return "undefined" if value is None else format(value, form)
