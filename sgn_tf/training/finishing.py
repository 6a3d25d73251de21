"""Checks and calibrates a trained model, without clean labels."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from sgn_tf._util.errors import some
from sgn_tf._util.progress import log
from sgn_tf.data.dataset import Dataset
from sgn_tf.data.inputs import Inputs
from sgn_tf.estimates.calibration import logit_scale
from sgn_tf.estimates.opinions import Opinions
from sgn_tf.runs.directory import Record

_MOST_ROWS = 10_000
# A class has collapsed if it is predicted less than a fifth as often as it is given.
_COLLAPSE = 5


def final_metrics(
    logits: Callable[[Inputs], Iterator[np.ndarray]], dataset: Dataset, calibrate: bool
) -> Record:
    seen, scale = dataset.train.sample(_MOST_ROWS), 1.0
    opinions = Opinions.of(logits(seen.inputs), seen.labels)
    if calibrate and dataset.validation:
        held_out = dataset.validation.sample(_MOST_ROWS)
        found, same_noise = (
            np.concatenate([*logits(held_out.inputs)]),
            not dataset.has_own_validation,
        )
        scale = logit_scale(found, held_out.labels, opinions, same_noise=same_noise)
    given, predicted = (
        np.bincount(classes, minlength=dataset.num_classes)
        for classes in (seen.labels, opinions.predicted)
    )
    collapsed = np.flatnonzero((given >= _COLLAPSE) & (_COLLAPSE * predicted < given))
    return {"logit_scale": scale, "collapsed_classes": [dataset.class_names[k] for k in collapsed]}


def warn_of_collapse(metrics: Record) -> None:
    if names := metrics["collapsed_classes"]:
        log.warning(
            f"The model seldom or never predicts {some(map(repr, names), 10)}, though rows are "
            "labelled so. Either most of those labels are wrong, or training has lost the class: "
            "look at them with `sgn audit`, and add examples or epochs."
        )
