"""Fine-tuning starts from a run on frozen features: with its head, and its view of the labels."""

from __future__ import annotations

from dataclasses import dataclass, replace

import keras
import numpy as np

from sgn_tf._util.progress import log
from sgn_tf.data.dataset import Dataset, Examples
from sgn_tf.learners.problem import Problem
from sgn_tf.methods.base import Method
from sgn_tf.models.unfreezing import pretrained_weights
from sgn_tf.runs.directory import Record, RunDirectory
from sgn_tf.runs.request import Request
from sgn_tf.runs.settings import Training
from sgn_tf.training.fitted import Fitted
from sgn_tf.training.self_training import judged_by
from sgn_tf.training.trainer import Trainer

_SPLITS = ("validation", "test")
_KEPT = [f"{split}_{name}" for split in _SPLITS for name in ("accuracy", "top5_accuracy")]


def frozen_request(request: Request[Method]) -> Request[Method]:
    """The settings of training are meant for the fine-tuning, so few of them carry over."""
    training = Training(seed=request.fit.seed, examples_per_class=request.fit.examples_per_class)
    return Request(
        request.method, replace(request.model, fine_tune=False, last_blocks=None), training
    )


@dataclass(frozen=True)
class WarmStart:
    frozen: Fitted

    def relabelled(self, dataset: Dataset) -> Dataset:
        """Each training row under its likeliest class, given its features and its label.

        A network that can change its features would soon memorise the wrong labels.
        """
        train = dataset.train
        labels = likeliest_labels(self.frozen, train)
        changed = np.sum(labels != train.labels)
        log.info(f"Fine-tuning starts from that model, which corrects {changed:,} training labels.")
        return replace(dataset, train=replace(train, labels=labels))

    def hand_over(self, trainer: Trainer) -> None:
        """Copies the weights above the backbone, into the teachers too."""
        trained = [layer for layer in self.frozen.model.layers if isinstance(layer, keras.Model)]
        for networks in (trainer.networks, trainer.teachers):
            for network, source in zip(networks, trained, strict=False):
                pretrained = set(map(id, pretrained_weights(network)))
                head = [weight for weight in network.weights if id(weight) not in pretrained]
                for weight, value in zip(head, source.get_weights(), strict=True):
                    weight.assign(value)

    def metrics(self) -> Record:
        return {"frozen": {k: v for k, v in self.frozen.metrics.items() if k in _KEPT}}


def likeliest_labels(model: Fitted, examples: Examples) -> np.ndarray:
    labels, x = examples.labels, model.features(examples.inputs)
    problem = Problem(x, labels, len(model.plan.class_names), examples.groups)
    scores = [np.log(model.held_out_probabilities(examples) + 1e-12)]
    posterior = judged_by(scores, problem, examples.verified)
    beliefs = posterior.beliefs() if posterior.knows else np.eye(problem.num_classes)[labels]
    return beliefs.argmax(axis=1).astype(labels.dtype)


def compare_with_frozen(metrics: Record, run: RunDirectory | None) -> None:
    """Says what fine-tuning gained, and warns where it lost."""
    if (frozen := metrics.get("frozen")) is None:
        return
    pairs = {s: (frozen[k], metrics[k]) for s in _SPLITS if (k := f"{s}_accuracy") in frozen}
    changes = " and ".join(f"{s} accuracy from {a:.1%} to {b:.1%}" for s, (a, b) in pairs.items())
    kept = f"The frozen model is in {run.frozen}." if run else "Try it without fine-tuning."
    if not pairs:
        log.warning(f"With no validation rows, a loss from fine-tuning would not show. {kept}")
    elif any(after < before for before, after in pairs.values()):
        log.warning(f"Fine-tuning may have made the model worse: it took {changes}. {kept}")
    else:
        log.info(f"Fine-tuning took {changes}.")
