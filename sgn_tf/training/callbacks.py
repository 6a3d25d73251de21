"""Keras callbacks: the teacher's average, and what a run shows as it goes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from sgn_tf._util.progress import log, progress_bar

Logs = dict[str, Any] | None


class EMACallback(keras.callbacks.Callback):
    """After each step, moves every teacher's trainable weights towards its network's.

    Batch statistics are not averaged: a teacher gathers its own, by running in training mode.
    The loop traces this callback into the step's graph, so it costs no return to Python.
    """

    def on_train_batch_end(self, batch: Any, logs: Logs = None) -> None:
        trainer = self.model
        step = tf.cast(trainer.optimizer.iterations, tf.float32)
        rate = 1 - trainer.method.teacher_decay(step)

        def move(own: tf.Variable, other: tf.Variable) -> Any:
            """own -= rate * (own - other), in two passes over the weights instead of three."""
            return tf.raw_ops.ResourceApplyGradientDescent(
                var=own.handle, alpha=rate, delta=own - other
            )

        for teacher, network in zip(trainer.teachers, trainer.networks, strict=True):
            for average, weight in zip(
                teacher.trainable_variables, network.trainable_variables, strict=True
            ):
                trainer.distribute_strategy.extended.update(average.value, move, (weight.value,))


class ProgressCallback(keras.callbacks.Callback):
    """One bar for the whole run, with the time remaining."""

    def __init__(self, shown: bool, goal: str = "accuracy") -> None:
        super().__init__()
        self._shown, self._key = shown, f"validation_{goal}"

    def on_train_begin(self, logs: Logs = None) -> None:
        steps, done = self.model.schedule.total_steps, int(self.model.optimizer.iterations.numpy())
        self._bar = progress_bar(self.model.method.name, steps, "step", done)
        self._bar.disable |= not self._shown

    def advance(self, steps: int) -> None:
        self._bar.update(steps)

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        text = f"epoch {epoch + 1}/{self.model.schedule.epochs}"
        if logs and self._key in logs:
            text += f", validation {logs[self._key]:.3f}"
        self._bar.set_postfix_str(text, refresh=False)

    def on_train_end(self, logs: Logs = None) -> None:
        self._bar.close()


class TensorBoardCallback(keras.callbacks.Callback):
    """The history's numbers as TensorBoard scalars. Keras's own callback needs `Model.fit`."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder

    def on_train_begin(self, logs: Logs = None) -> None:
        self._writer = tf.summary.create_noop_writer()
        with self._given_up_on_failure():
            self._writer = tf.summary.create_file_writer(str(self._folder))

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        # One record for the epoch: `tf.summary.scalar` runs many operations for each number.
        summary = tf.compat.v1.Summary()
        for name, value in (logs or {}).items():
            if name != "epoch":
                scalar = summary.value.add(tag=name, tensor=tf.make_tensor_proto(float(value)))
                scalar.metadata.plugin_data.plugin_name = "scalars"
        with self._given_up_on_failure(), self._writer.as_default():
            tf.summary.experimental.write_raw_pb(summary.SerializeToString(), step=epoch + 1)

    def on_train_end(self, logs: Logs = None) -> None:
        with self._given_up_on_failure():
            self._writer.close()

    @contextmanager
    def _given_up_on_failure(self) -> Iterator[None]:
        """The history holds the same numbers, so these logs are not worth ending a run for."""
        try:
            yield
        except tf.errors.OpError:
            log.info(f"Cannot write to {self._folder}, so the TensorBoard logs end here.")
            self._writer = tf.summary.create_noop_writer()
