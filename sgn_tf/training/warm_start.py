"""Fine-tuning starts from a run on frozen features: with its head, and its view of the labels."""

from __future__ import annotations

from dataclasses import dataclass, replace

import keras

from sgn_tf._util.progress import log
from sgn_tf.data.dataset import Dataset
from sgn_tf.methods.base import Method
from sgn_tf.models.unfreezing import pretrained_weights
from sgn_tf.runs.directory import Record
from sgn_tf.runs.request import Request
from sgn_tf.runs.settings import Training
from sgn_tf.training.finishing import Finisher
from sgn_tf.training.fitted import PASSED_OVER, Fitted
from sgn_tf.training.trainer import Trainer


def frozen_request(request: Request[Method]) -> Request[Method]:
    """The settings of training are meant for the fine-tuning, so few of them carry over."""
    kept = ("seed", "examples_per_class", "optimize")
    training = Training(**{name: getattr(request.fit, name) for name in kept})
    return Request(
        request.method, replace(request.model, fine_tune=False, last_blocks=None), training
    )


@dataclass(frozen=True)
class WarmStart:
    frozen: Fitted

    def relabelled(self, dataset: Dataset, finisher: Finisher) -> Dataset:
        """A network that can change its features would soon memorise the wrong labels."""
        train, labels = dataset.train, finisher.likeliest_labels(self.frozen)
        changed = (labels != train.labels).reshape(len(train), -1).any(axis=1).sum()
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

    def compared(self, own: Record) -> Record:
        """The metrics of the model to serve, with the other's. Test rows have no say in it."""
        frozen, target = self.frozen.metrics, self.frozen.plan.target
        goal, is_gain = target.goal
        key, kept = f"validation_{goal}", [k for k in own if k.startswith(("validation_", "test_"))]
        plain = frozen | frozen.get("most_probable", {})  # `own` has no decision rule yet
        before, after = ({k: v for k, v in found.items() if k in kept} for found in (plain, own))
        if key not in frozen:
            return own | {"frozen": before}
        change = f"from {target.shown(plain[key])} to {target.shown(own[key])}"
        log.info(f"Fine-tuning took validation {goal} {change}.")
        if own[key] >= plain[key] if is_gain else own[key] <= plain[key]:
            return own | {"frozen": before}
        log.info("So this run predicts with the frozen model.")
        return frozen | {"epochs": own["epochs"], "frozen": before, PASSED_OVER: after}
