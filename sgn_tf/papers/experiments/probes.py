"""Callbacks that add the figures' measurements to a run's history. Nothing reads them back into
training or a search.

A run gets them whichever experiment trains it, so that any other can use it later.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import keras
import numpy as np
from scipy.special import softmax

from sgn_tf._util.files import write_json
from sgn_tf.data.dataset import Dataset, Examples
from sgn_tf.methods import SGN, Method
from sgn_tf.papers.experiments.results import CONFIDENCE_BINS, CONFIDENCE_FILE
from sgn_tf.runs.directory import RunDirectory
from sgn_tf.targets.classes.metrics import top_accuracy
from sgn_tf.training.evaluation import Predictor
from sgn_tf.training.plan import Plan
from sgn_tf.training.tensorflow.pipeline import OrderedBatches
from sgn_tf.training.trainer import Trainer, mean_logits

# Scoring the training rows costs a quarter of an epoch, so long runs skip epochs.
_MOST_POINTS = 60


def probes_for(
    paper: str, method: Method, dataset: Dataset, run: RunDirectory
) -> list[keras.callbacks.Callback]:
    if paper == "refurbishment":
        return [WeightNorms(dataset, run), Confidence(dataset, run)]
    if isinstance(method, SGN):
        return [CleanAccuracy(dataset, run), StudentAccuracy(dataset, run)]
    return []


class _Probe(keras.callbacks.Callback):
    def __init__(self, dataset: Dataset, run: RunDirectory) -> None:
        super().__init__()
        self._dataset, self._run = dataset, run

    @functools.cached_property
    def _plan(self) -> Plan:
        return Plan.from_record(self._run.read_record())

    def _is_last(self, epoch: int) -> bool:
        return epoch + 1 == self.model.schedule.epochs

    def _batches(self, examples: Examples) -> OrderedBatches:
        encoder, size = self._plan.architecture.encoder, 2 * self.model.schedule.batch_size
        return OrderedBatches(examples.inputs, encoder, size, self.model.distribute_strategy)

    def _predictor(self, networks: list[keras.Model]) -> Predictor:
        logits = functools.partial(mean_logits, self.model.method, networks)
        return Predictor(logits, self.model.distribute_strategy)


class CleanAccuracy(_Probe):
    """The teacher's accuracy on the true labels of the training and validation rows."""

    def on_train_begin(self, logs: Any = None) -> None:
        splits = {"train": self._dataset.train, "validation": self._dataset.validation}
        self._splits = {
            name: (self._batches(split), split.clean_labels)
            for name, split in splits.items()
            if split and split.clean_labels is not None
        }
        self._predict = self._predictor(self.model.predictors)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if epoch % math.ceil(self.model.schedule.epochs / _MOST_POINTS) and not self._is_last(
            epoch
        ):
            return
        for name, (batches, labels) in self._splits.items():
            logs[f"clean_{name}_accuracy"] = top_accuracy(self._predict(batches), labels, 1)


class StudentAccuracy(_Probe):
    """The final test accuracy that the run would have without EMA prediction."""

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self._is_last(epoch) and (test := self._dataset.test):
            logits = self._predictor(self.model.networks)(self._batches(test))
            logs["student_test_accuracy"] = top_accuracy(logits, test.labels, 1)


class WeightNorms(_Probe):
    """‖θ‖ and ‖θ − θ₀‖ over all trained weights."""

    def on_train_begin(self, logs: Any = None) -> None:
        start = self.model
        if int(start.optimizer.iterations):  # resumed, so θ₀ is drawn again from the seed
            start = self._plan.build_trainer(self._dataset.train.labels, start.distribute_strategy)
        self._initial = _flat_weights(start)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        weights = _flat_weights(self.model)
        logs["weight_norm"] = float(np.linalg.norm(weights))
        logs["weight_movement"] = float(np.linalg.norm(weights - self._initial))


class Confidence(_Probe):
    """The largest probability of each final test prediction, for correct and wrong ones apart."""

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if not (self._is_last(epoch) and (test := self._dataset.test)):
            return
        logits = self._predictor(self.model.predictors)(self._batches(test))
        confidence, correct = softmax(logits, axis=1).max(axis=1), logits.argmax(1) == test.labels
        shares = {}
        for name, values in (("correct", confidence[correct]), ("wrong", confidence[~correct])):
            shares[name] = (np.histogram(values, CONFIDENCE_BINS)[0] / len(test)).tolist()
            if len(values):
                logs[f"confidence_when_{name}"] = float(values.mean())
        write_json(self._run.path / CONFIDENCE_FILE, shares)


def _flat_weights(trainer: Trainer) -> np.ndarray:
    weights = [weight.numpy().ravel() for weight in trainer.learned_weights]
    return np.concatenate(weights, dtype=np.float64)
