"""Checks and calibrates a trained model, without clean labels."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from sgn_tf.data.dataset import Dataset, Examples, Label
from sgn_tf.data.inputs import Inputs
from sgn_tf.estimates.calibration import logit_scale
from sgn_tf.estimates.opinions import Opinions
from sgn_tf.runs.directory import Record
from sgn_tf.training.evaluation import accuracies
from sgn_tf.training.fitted import Fitted

_MOST_ROWS = 10_000
# A class has collapsed if it is predicted less than a fifth as often as it is given.
_COLLAPSE = 5


def final_metrics(
    logits: Callable[[Inputs], Iterator[np.ndarray]],
    dataset: Dataset,
    calibrate: bool,
    scale_of: Callable[[np.ndarray, Examples], float] | None = None,
) -> Record:
    """`scale_of` calibrates logits, where learners have measured the noise."""
    seen, scale = dataset.train.sample(_MOST_ROWS), 1.0
    opinions = Opinions.of(logits(seen.inputs), seen.labels)
    if calibrate and dataset.validation:
        held_out = dataset.validation.sample(_MOST_ROWS)
        found = np.concatenate([*logits(held_out.inputs)])
        if scale_of:
            scale = scale_of(found, held_out)
        else:
            same_noise = not dataset.has_own_validation
            scale = logit_scale(found, held_out.labels, opinions, same_noise=same_noise)
    collapsed = _collapsed(dataset, seen.labels, opinions.predicted)
    return {"logit_scale": scale, "collapsed_classes": collapsed}


def blend_metrics(fitted: Fitted, dataset: Dataset) -> Record:
    """Of the model that is served. The network's own accuracies move to `network`."""
    assert fitted.blend
    found = {}
    if split := dataset.validation:
        found["validation"] = accuracies(fitted.held_out_probabilities(split), split.labels)
    if split := dataset.test:
        found["test"] = accuracies(fitted.probabilities(split.inputs), split.labels)
    scores = {f"{name}_{k}": v for name, own in found.items() for k, v in own.items()}
    predicted = fitted.held_out_probabilities(dataset.train).argmax(axis=1)
    return scores | {
        "collapsed_classes": _collapsed(dataset, dataset.train.labels, predicted),
        "network": {name: fitted.metrics[name] for name in scores},
        "network_share": float(fitted.blend.mixing["network_share"]),
    }


def _collapsed(dataset: Dataset, labels: np.ndarray, predicted: np.ndarray) -> list[Label]:
    given, found = (np.bincount(c, minlength=dataset.num_classes) for c in (labels, predicted))
    collapsed = np.flatnonzero((given >= _COLLAPSE) & (_COLLAPSE * found < given))
    return [dataset.class_names[k] for k in collapsed]
