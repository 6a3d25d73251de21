"""A run's settings with nothing left open, and their form in `run.json`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from sgn_tf._util.errors import require
from sgn_tf.data.dataset import Dataset, Label
from sgn_tf.methods.base import METHODS, Method
from sgn_tf.models.building import building
from sgn_tf.runs.directory import Record
from sgn_tf.runs.request import Request
from sgn_tf.runs.settings import Schedule, Task, Training, as_stored
from sgn_tf.training.architecture import Architecture
from sgn_tf.training.spacing import neighbour_spacing
from sgn_tf.training.tensorflow.pipeline import batch_bounds, epoch_size
from sgn_tf.training.trainer import Trainer, mean_logits


@dataclass(frozen=True)
class Plan:
    method: Method
    architecture: Architecture
    training: Training
    class_names: tuple[Label, ...]

    @classmethod
    def choose(cls, request: Request, dataset: Dataset) -> Plan:
        method, training = request.method, request.fit
        architecture = Architecture.choose(request.model, dataset.train.inputs)
        plan = cls(method, architecture, training, dataset.class_names)
        labels = dataset.train.labels
        plan = replace(plan, training=training.completed(plan._task(labels)))
        schedule = plan.schedule(labels)
        if not schedule.task.slow:
            spacing = neighbour_spacing(dataset.train.inputs, architecture.encoder)
            schedule = replace(schedule, task=replace(schedule.task, spacing=spacing))
        return replace(plan, method=method.scheduled(schedule))

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Plan:
        settings = record["settings"]
        fields = dict(settings["method"])
        name = fields.pop("name")
        require(
            name in METHODS,
            f"This run uses the method {name!r}, which is not built in. Import the file that "
            "defines it, or pass that file with --plugin.",
        )
        return cls(
            as_stored(METHODS[name], fields),
            Architecture.from_json(settings["model"], record["preprocessing"]),
            as_stored(Training, settings["fit"]),
            tuple(record["class_names"]),
        )

    @property
    def settings(self) -> Request:
        """The request that leaves nothing to derive."""
        return Request(self.method, self.architecture.options, self.training)

    def to_record(self) -> Record:
        return {
            "class_names": list(self.class_names),
            "settings": self.settings.to_json(),
            "preprocessing": self.architecture.encoder.to_json(),
        }

    def describe(self) -> str:
        def listed(settings: Mapping[str, Any]) -> str:
            return ", ".join(
                f"{name}={value:.6g}" if isinstance(value, float) else f"{name}={value}"
                for name, value in settings.items()
            )

        shown = ("epochs", "batch_size", "learning_rate", "augmentation", "seed")
        shape = "×".join(map(str, self.architecture.encoder.shape))
        return (
            f"Model:    {self.architecture.options.backbone} on {shape} inputs\n"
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

    def build_trainer(self, labels: np.ndarray, strategy: tf.distribute.Strategy) -> Trainer:
        training = self.training
        with strategy.scope(), building(training.seed, training.mixed_precision):
            return Trainer(self.method, self._network, labels, training, self.schedule(labels))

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
        return self.architecture.build(self.method.head, len(self.class_names))

    def _task(self, labels: np.ndarray) -> Task:
        backbone = self.architecture.backbone
        return Task(
            rows=epoch_size(labels, self.training.examples_per_class),
            num_classes=len(self.class_names),
            input_shape=self.architecture.encoder.shape,
            input_deviation=self.architecture.encoder.deviation,
            convolutional=backbone.reads == "images",
            slow=backbone.pace == "slow",
            fine_tuning=self.architecture.options.fine_tune,
            balanced=self.training.examples_per_class is not None,
        )
