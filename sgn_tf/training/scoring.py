"""The last step of a run: its figures, and the profile of its rows."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from sgn_tf.data.dataset import Dataset, Examples
from sgn_tf.data.profile import profile_of
from sgn_tf.runs.directory import Record
from sgn_tf.training.fitted import Fitted


def scored(fitted: Fitted, dataset: Dataset) -> Fitted:
    target, metrics = fitted.plan.target, fitted.metrics
    metrics.update(split_figures(fitted, dataset, partial(target.metrics, metrics=metrics)))
    found = map(fitted.held_out_probabilities, unseen_splits(fitted, dataset))
    confidence = np.concatenate([np.empty(0), *map(target.confidence, found)])
    served = fitted.plan.architecture.encoder.served()
    metrics["profile"] = profile_of(dataset.train.inputs, served, confidence)
    return fitted


def split_figures(
    fitted: Fitted, dataset: Dataset, measure: Callable[..., Mapping[str, Any]]
) -> Record:
    """`measure` takes predictions and labels. Each figure's name begins with its split's."""
    return {
        f"{name}_{key}": value
        for name, split in (("validation", dataset.validation), ("test", dataset.test))
        if split
        for key, value in measure(fitted.held_out_probabilities(split), split.labels).items()
    }


def unseen_splits(fitted: Fitted, dataset: Dataset) -> list[Examples]:
    """Those for which the learners have held-out scores, or else the validation rows."""
    train, validation = dataset.train, dataset.validation
    held_out = [split for split in (train, validation) if split and fitted.held_out(split)]
    return held_out or ([validation] if validation else [])
