"""Checks and calibrates a trained model, without clean labels."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

import numpy as np
from scipy.special import softmax

from sgn_tf._util.progress import log
from sgn_tf.data.dataset import Dataset, Examples, Label
from sgn_tf.data.inputs import Inputs
from sgn_tf.estimates.calibration import logit_scale
from sgn_tf.estimates.opinions import Opinions
from sgn_tf.learners.problem import Problem
from sgn_tf.runs.directory import Record
from sgn_tf.training.blending import fit_blend
from sgn_tf.training.ensemble import Ensemble, judged_by, served_ensemble, training_ensemble
from sgn_tf.training.fitted import Fitted
from sgn_tf.training.plan import Plan
from sgn_tf.training.scoring import split_figures, unseen_splits

_MOST_ROWS = 10_000
# A class has collapsed if it is predicted less than a fifth as often as it is given.
_COLLAPSE = 5


class Finisher(Protocol):
    """A target's steps around the training of the network. It is made of a plan and a dataset."""

    def likeliest_labels(self, frozen: Fitted) -> np.ndarray:
        """Of the training rows, given their labels and a model of their frozen features."""

    def teach(self) -> Any:
        """`EpochContext.held_out`."""

    def check(self, outputs: Callable[[Inputs], Iterator[np.ndarray]]) -> Record:
        """Metrics of the trained network, with the `logit_scale` by which it is served."""

    def finish(self, fitted: Fitted) -> Fitted:
        """With its blend, its decision rule and the figures of its network alone."""


class ClassFinisher:
    def __init__(self, plan: Plan, dataset: Dataset) -> None:
        self._plan, self._dataset = plan, dataset
        self._teacher: Ensemble | None = None

    def likeliest_labels(self, frozen: Fitted) -> np.ndarray:
        train, classes = self._dataset.train, self._dataset.num_classes
        problem = Problem(frozen.features(train.inputs), train.labels, classes, train.groups)
        scores = [np.log(frozen.held_out_probabilities(train) + 1e-12)]
        posterior = judged_by(scores, problem, train.verified, "judgement")
        likeliest = posterior.beliefs().argmax(axis=1) if posterior.knows else train.labels
        return likeliest.astype(train.labels.dtype)

    def teach(self) -> tuple[np.ndarray, np.ndarray] | None:
        plan = self._plan
        found = self._teacher = training_ensemble(
            self._dataset, plan.architecture, plan.training.seed
        )
        return (softmax(found.held_out(), axis=1), found.beliefs) if found else None

    def check(self, outputs: Callable[[Inputs], Iterator[np.ndarray]]) -> Record:
        teacher, plan = self._teacher, self._plan
        scale_of = partial(teacher.scale_of, source=plan.architecture) if teacher else None
        return final_metrics(outputs, self._dataset, plan.training.calibrate, scale_of)

    def finish(self, fitted: Fitted) -> Fitted:
        plan, dataset = self._plan, self._dataset
        given = dataset, plan.architecture, plan.training.seed
        if plan.training.learners and (ensemble := served_ensemble(*given)):
            blend = fit_blend(ensemble, dataset, fitted.features, fitted.network_logits)
            fitted = replace(fitted, blend=blend)
            fitted.metrics.update(_blend_metrics(fitted, dataset))
        fitted.metrics.update(_rule(fitted, dataset))
        return fitted


def _rule(fitted: Fitted, dataset: Dataset) -> Record:
    training, held_out = fitted.plan.training, unseen_splits(fitted, dataset)
    # A paper's accuracy is that of the most probable class.
    is_plain = not training.calibrate or dataset.options.get("layout") or not held_out
    optimize = training.optimize or ("accuracy" if is_plain else None)
    if optimize == "accuracy":
        return {"optimize": "accuracy", "class_weights": None}
    if not held_out:
        log.warning(f"No rows were held out, so the rule for {optimize} is a rough one.")
        held_out = [dataset.train.sample(_MOST_ROWS)]
    probabilities = np.concatenate([*map(fitted.held_out_probabilities, held_out)])
    labels = np.concatenate([split.labels for split in held_out])
    rule = dict(fitted.plan.target.rule(probabilities, labels, optimize))
    if weights := rule["class_weights"]:
        plain = ("validation_accuracy", "test_accuracy")
        rule["most_probable"] = {key: fitted.metrics[key] for key in plain if key in fitted.metrics}
        predicted = set(fitted.plan.target.decode(probabilities, rule).tolist())
        raised = [dataset.class_names[k] for k in predicted if weights[k] > 1]
        rule["collapsed_classes"] = [
            c for c in fitted.metrics["collapsed_classes"] if c not in raised
        ]
    return rule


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


def _blend_metrics(fitted: Fitted, dataset: Dataset) -> Record:
    """Of the model that is served. The network's own accuracies move to `network`."""
    assert fitted.blend
    scores = split_figures(fitted, dataset, fitted.plan.target.progress)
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
