"""A run's settings with nothing left open, and their form in `run.json`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from sgn_tf._util.errors import require
from sgn_tf.data.dataset import Dataset, Examples, Label
from sgn_tf.learners.fitting import MOST_ROWS_FITTED
from sgn_tf.methods.base import Method, all_methods, suited
from sgn_tf.models.backbones import BACKBONES
from sgn_tf.models.building import building
from sgn_tf.models.own import has_random_weights
from sgn_tf.models.unfreezing import pretrained_weights
from sgn_tf.runs.directory import Record
from sgn_tf.runs.request import Request
from sgn_tf.runs.settings import Schedule, Task, Training, as_stored
from sgn_tf.targets import target_from, target_of
from sgn_tf.targets.base import Target
from sgn_tf.training.architecture import Architecture
from sgn_tf.training.spacing import neighbour_spacing
from sgn_tf.training.tensorflow.pipeline import batch_bounds, epoch_size
from sgn_tf.training.trainer import Trainer, mean_logits


@dataclass(frozen=True)
class Plan:
    method: Method
    architecture: Architecture
    training: Training
    target: Target

    @classmethod
    def choose(cls, request: Request[Method], dataset: Dataset) -> Plan:
        target = target_of(dataset)
        request = replace(request, method=suited(request.method, target))
        method, training = request.method, request.fit
        target.require_defined(
            {
                "--second-look": request.model.second_look,
                "--optimize": training.optimize,
                "examples_per_class": training.examples_per_class,
            }
        )
        architecture = Architecture.choose(request.model, dataset)
        training = replace(training, learners=_has_learners(request, architecture, dataset))
        is_teachable = _suits_learners(request, architecture, dataset)
        is_teachable &= len(dataset.train) <= MOST_ROWS_FITTED
        plan = cls(method, architecture, training, target)
        labels = dataset.train.labels
        plan = replace(plan, training=training.completed(plan._task(labels)))
        schedule = plan.schedule(labels)
        task = replace(schedule.task, teachable=is_teachable)
        if not task.slow:
            spacing = neighbour_spacing(dataset.train.inputs, architecture.encoder)
            task = replace(task, spacing=spacing)
        return replace(plan, method=method.scheduled(replace(schedule, task=task)))

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Plan:
        settings = record["settings"]
        fields = dict(settings["method"])
        name = fields.pop("name")
        require(
            name in all_methods(),
            f"This run uses the method {name!r}, which is not built in. Import the file that "
            "defines it, or pass that file with --plugin.",
        )
        return cls(
            as_stored(all_methods()[name], fields),
            Architecture.from_record(record),
            as_stored(Training, settings["fit"]),
            target_from(record.get("target"), record["class_names"]),
        )

    @property
    def class_names(self) -> tuple[Label, ...]:
        return self.target.names

    @property
    def settings(self) -> Request[Method]:
        """The request that leaves nothing to derive."""
        return Request(self.method, self.architecture.options, self.training)

    def to_record(self) -> Record:
        return {
            "class_names": list(self.class_names),
            "target": self.target.to_json(),
            "settings": self.settings.to_json(),
            "preprocessing": self.architecture.encoder.to_json(),
            "widest_layer": self.architecture.widest_layer,
            "backbone_digest": self.architecture.digest,
        }

    def describe(self) -> str:
        shape = "×".join(map(str, self.architecture.encoder.shape))
        learners = ", with the learners" if self.training.learners else ""
        return (
            f"Model:    {self.architecture.options.backbone} on {shape} inputs, trained by "
            f"{self.method.name} for {self.training.epochs:,} epochs{learners}"
        )

    def describe_settings(self) -> str:
        def listed(settings: Mapping[str, Any]) -> str:
            return ", ".join(
                f"{name}={value:.6g}" if isinstance(value, float) else f"{name}={value}"
                for name, value in settings.items()
            )

        shown = ("epochs", "batch_size", "learning_rate", "augmentation", "seed")
        return (
            f"Method:   {type(self.method).__name__}({listed(asdict(self.method))})\n"
            f"Training: {listed({name: getattr(self.training, name) for name in shown})}"
        )

    def schedule(self, labels: np.ndarray) -> Schedule:
        epochs, batch_size, task = (
            self.training.epochs,
            self.training.batch_size,
            self._task(labels),
        )
        assert epochs and batch_size
        steps = len(batch_bounds(task.rows, batch_size)) - 1
        return Schedule(epochs=epochs, steps_per_epoch=steps, batch_size=batch_size, task=task)

    def build_trainer(
        self, labels: np.ndarray, strategy: tf.distribute.Strategy, of: Examples | None = None
    ) -> Trainer:
        """`of` holds the labels, and may say which are verified and how much each weighs."""
        training, schedule = self.training, self.schedule(labels)
        marks = {"verified": of.verified, "weights": of.weights} if of else {}
        with strategy.scope(), building(training.seed, training.mixed_precision):
            trainer = Trainer(
                self.method, self._network, self.target.encode(labels), training, schedule, **marks
            )
        if share := training.backbone_rate:
            slow = [w for network in trainer.networks for w in pretrained_weights(network)]
            require(slow, "fit.backbone_rate is for fine-tuning a pretrained network on images.")
            trainer.optimizer.slow_down(slow, share)
        return trainer

    def build_model(self, trained: list[keras.Model] | None, logit_scale: float) -> keras.Model:
        """The model that predicts: logits in float32, outside any strategy, of stock layers."""
        with building(self.training.seed):
            networks = [self._network() for _ in range(self.method.num_networks)]
            for network, source in zip(networks, trained or [], strict=False):
                network.set_weights(source.get_weights())
            inputs = keras.Input(self.architecture.encoder.shape)
            logits = mean_logits(self.method, networks, inputs)
            return keras.Model(inputs, keras.layers.Rescaling(logit_scale)(logits))

    def _network(self) -> keras.Model:
        return self.architecture.build(self.method.head, self.target.width)

    def _task(self, labels: np.ndarray) -> Task:
        backbone, options = self.architecture.backbone, self.architecture.options
        return Task(
            rows=epoch_size(labels, self.training.examples_per_class),
            num_classes=self.target.width,
            input_shape=self.architecture.encoder.shape,
            input_deviation=self.architecture.encoder.deviation,
            convolutional=backbone.reads == "images",
            slow=backbone.pace == "slow",
            fine_tuning=options.fine_tune and not has_random_weights(str(options.backbone)),
            from_frozen=backbone.top is not None,
            weight_spread=backbone.weight_spread,
            balanced=self.training.examples_per_class is not None,
        )


def _has_learners(request: Request[Method], architecture: Architecture, dataset: Dataset) -> bool:
    """Whoever names a network or another method gets just that, so that comparisons are of it."""
    if request.fit.learners is None:
        is_named = str(request.model.backbone).lower() in BACKBONES
        is_wanted = request.method.serves_learners and not is_named
        return is_wanted and _suits_learners(request, architecture, dataset)
    require(
        not (request.fit.learners and request.model.fine_tune),
        "The learners need fixed features, so learners=True cannot go with --fine-tune.",
    )
    require(
        not (request.fit.learners and _is_weighted(request, dataset)),
        "The learners count every row alike, so learners=True cannot go with weights or "
        "examples_per_class.",
    )
    return request.fit.learners


def _suits_learners(request: Request[Method], architecture: Architecture, dataset: Dataset) -> bool:
    return (
        len(architecture.encoder.shape) == 1  # they cannot read pixels
        and architecture.backbone is BACKBONES["mlp"]
        and not architecture.options.fine_tune
        and target_of(dataset).suits_learners
        and not _is_weighted(request, dataset)
    )


def _is_weighted(request: Request[Method], dataset: Dataset) -> bool:
    return dataset.train.weights is not None or request.fit.examples_per_class is not None
