"""The last step of a run: its decision rule, its figures, and the profile of its rows."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from sgn_tf._util.progress import log
from sgn_tf.data.dataset import Dataset
from sgn_tf.data.profile import profile_of
from sgn_tf.runs.directory import Record
from sgn_tf.targets.classes.decision import choose_rule, decided
from sgn_tf.targets.classes.metrics import class_metrics
from sgn_tf.training.fitted import Fitted

_MOST_ROWS = 10_000
_ACCURACIES = ("validation_accuracy", "test_accuracy")


def scored(fitted: Fitted, dataset: Dataset) -> Fitted:
    train, validation, training = dataset.train, dataset.validation, fitted.plan.training
    held_out = [split for split in (train, validation) if split and fitted.held_out(split)]
    held_out = held_out or ([validation] if validation else [])
    found = {split: fitted.held_out_probabilities(split) for split in held_out}
    # A paper's accuracy is that of the most probable class.
    is_plain = not training.calibrate or dataset.options.get("layout") or not held_out
    optimize = training.optimize or ("accuracy" if is_plain else None)
    metrics: Record = fitted.metrics | {"optimize": "accuracy", "class_weights": None}
    if optimize != "accuracy":
        if not held_out:
            log.warning(f"No rows were held out, so the rule for {optimize} is a rough one.")
            train = train.sample(_MOST_ROWS)
        probabilities = np.concatenate([*found.values()] or [fitted.probabilities(train.inputs)])
        labels = np.concatenate([split.labels for split in held_out or [train]])
        metrics |= choose_rule(probabilities, labels, optimize)
    if weights := metrics["class_weights"]:
        metrics["most_probable"] = {key: metrics[key] for key in _ACCURACIES if key in metrics}
        predicted = set(decided(probabilities, weights).tolist())
        raised = [dataset.class_names[k] for k in predicted if weights[k] > 1]
        metrics["collapsed_classes"] = [c for c in metrics["collapsed_classes"] if c not in raised]
    for name, split in (("validation", validation), ("test", dataset.test)):
        if split:
            own = found[split] if split in found else fitted.probabilities(split.inputs)
            figures = class_metrics(own, decided(own, weights), split.labels, dataset.class_names)
            metrics |= {f"{name}_{key}": value for key, value in figures.items()}
    unseen = np.concatenate([np.empty((0, dataset.num_classes)), *found.values()])
    metrics["profile"] = profile_of(train.inputs, fitted.plan.architecture.encoder.served(), unseen)
    return replace(fitted, metrics=metrics)
