"""What Keras's stock callbacks expect of a model and of an epoch's logs."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import keras
import numpy as np
from scipy.special import log_softmax

from sgn_tf.training.trainer import Trainer, mean_logits

_KERAS_NAMES = {"accuracy": "train_accuracy", "val_accuracy": "validation_accuracy"}
_SCALES = 2.0 ** np.arange(-5, 3.1, 0.25)


class Watched:
    """The trainer as callbacks see it. What they save is the network that predicts."""

    def __init__(self, trainer: Trainer) -> None:
        self._trainer = trainer
        self.stop_training = self.was_restored = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._trainer, name)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self._trainer(*arguments, **options)

    def set_weights(self, weights: list[np.ndarray]) -> None:
        self._trainer.set_weights(weights)
        self.was_restored = True

    def save(self, *arguments: Any, **options: Any) -> None:
        self._predictor.save(*arguments, **options)

    def save_weights(self, *arguments: Any, **options: Any) -> None:
        self._predictor.save_weights(*arguments, **options)

    @cached_property
    def _predictor(self) -> keras.Model:
        trainer = self._trainer
        inputs = keras.Input(trainer.schedule.task.input_shape)
        return keras.Model(inputs, mean_logits(trainer.method, trainer.predictors, inputs))


def keras_logs(record: dict[str, Any], validation: tuple[np.ndarray, np.ndarray] | None) -> dict:
    """The record's figures under Keras's names, given the validation logits and labels."""
    logs = {alias: record[name] for alias, name in _KERAS_NAMES.items() if name in record}
    if validation is not None:
        logits, labels = validation
        # A method's own loss needs state that held-out rows lack. Cross-entropy at one fixed
        # scale would rise on the wrong labels just as a robust model grows sure of the right ones.
        own = (
            log_softmax(scale * logits, axis=1)[np.arange(len(labels)), labels] for scale in _SCALES
        )
        logs["val_loss"] = float(-max(map(np.mean, own)))
    return logs


def logs_for(callback: keras.callbacks.Callback, logs: dict[str, Any]) -> dict[str, Any]:
    """`ModelCheckpoint` fills its file name from the logs and an `epoch` of its own."""
    if isinstance(callback, keras.callbacks.ModelCheckpoint):
        return {name: value for name, value in logs.items() if name != "epoch"}
    return logs
