"""The last step of a run: its figures, and the profile of its rows."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from sgn_tf.data.dataset import Dataset, Examples
from sgn_tf.data.profile import profile_of
from sgn_tf.training.fitted import Fitted


def scored(fitted: Fitted, dataset: Dataset) -> Fitted:
    target, metrics = fitted.plan.target, dict(fitted.metrics)
    found = {s: fitted.held_out_probabilities(s) for s in unseen_splits(fitted, dataset)}
    for name, split in (("validation", dataset.validation), ("test", dataset.test)):
        if split:
            own = found[split] if split in found else fitted.probabilities(split.inputs)
            figures = target.metrics(own, split.labels, metrics)
            metrics |= {f"{name}_{key}": value for key, value in figures.items()}
    confidence = np.concatenate([np.empty(0), *map(target.confidence, found.values())])
    served = fitted.plan.architecture.encoder.served()
    metrics["profile"] = profile_of(dataset.train.inputs, served, confidence)
    return replace(fitted, metrics=metrics)


def unseen_splits(fitted: Fitted, dataset: Dataset) -> list[Examples]:
    """Those for which the learners have held-out scores, or else the validation rows."""
    train, validation = dataset.train, dataset.validation
    held_out = [split for split in (train, validation) if split and fitted.held_out(split)]
    return held_out or ([validation] if validation else [])
