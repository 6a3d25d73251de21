"""Epochs, evaluation, checkpoints and callbacks around `Trainer.train_step`.

Keras's `fit` is not used: it fails under `MultiWorkerMirroredStrategy`.
"""

from __future__ import annotations

import functools
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NoReturn

import keras
import numpy as np
import tensorflow as tf

from sgn_tf._util.errors import Diverged, Stopped, require
from sgn_tf._util.progress import log
from sgn_tf.data.dataset import Dataset
from sgn_tf.data.inputs import Inputs
from sgn_tf.estimates.opinions import Opinions, load_opinions, save_opinions
from sgn_tf.kinds.encoder import Encoder
from sgn_tf.methods.base import EpochContext
from sgn_tf.runs.directory import RunDirectory
from sgn_tf.targets import target_of
from sgn_tf.training.callbacks import ProgressCallback, TensorBoardCallback
from sgn_tf.training.checkpoints import Progress, restore_checkpoint, save_checkpoint
from sgn_tf.training.evaluation import Predictor
from sgn_tf.training.stopping import StopRequest
from sgn_tf.training.tensorflow.devices import describe_devices
from sgn_tf.training.tensorflow.distribute import Cluster
from sgn_tf.training.tensorflow.pipeline import OrderedBatches, batch_bounds, training_batches
from sgn_tf.training.tensorflow.replicas import allow_empty_shares
from sgn_tf.training.tensorflow.stepping import TakeSteps, compile_steps, steps_per_call
from sgn_tf.training.trainer import Trainer, mean_logits
from sgn_tf.training.watching import Watched, keras_logs, logs_for

# Reading the loss waits for the device, and asking other workers waits for the network.
_STEPS_BETWEEN_CHECKS = 50
# Within a long epoch, so that a kill loses no more than this.
_SECONDS_BETWEEN_CHECKPOINTS = 600
# Between short epochs, which would otherwise spend as long on saving as on training.
_LEAST_SECONDS_BETWEEN_CHECKPOINTS = 2


class Loop:
    def __init__(
        self,
        trainer: Trainer,
        dataset: Dataset,
        encoder: Encoder,
        run: RunDirectory | None = None,
        callbacks: Sequence[keras.callbacks.Callback] = (),
        held_out: Any = None,
    ) -> None:
        """`held_out` is for `EpochContext`."""
        self._taught, self._target = held_out, target_of(dataset)
        self._labels = self._target.encode(dataset.train.labels)
        self._trainer, self._dataset, self._encoder, self._run = trainer, dataset, encoder, run
        self._strategy = trainer.distribute_strategy
        self._cluster = Cluster(self._strategy)
        self._bar = ProgressCallback(self._cluster.is_chief, self._target.goal[0])
        self._callbacks = [self._bar, *callbacks]
        if run and self._cluster.is_chief:
            self._callbacks.append(TensorBoardCallback(run.tensorboard))
        bounds = batch_bounds(trainer.schedule.task.rows, trainer.schedule.batch_size)
        if np.diff(bounds).min() < self._strategy.num_replicas_in_sync:
            allow_empty_shares(trainer)
        self._steps_per_call = steps_per_call(trainer, callbacks)
        splits = {"validation": dataset.validation, "test": dataset.test}
        self._held_out = {
            name: (self._ordered(split.inputs), split.labels)
            for name, split in splits.items()
            if split
        }
        self._predict = Predictor(trainer.call, self._strategy)
        self._predict_with_network = [
            Predictor(functools.partial(mean_logits, trainer.method, [network]), self._strategy)
            for network in trainer.networks
        ]
        self._watched, self._is_watched = Watched(trainer), bool(callbacks)
        self._stop = StopRequest()
        self._progress = Progress()
        self._saved_at = time.monotonic()
        # The first that the method asked for, by the fingerprint of each split.
        self.early_opinions: dict[str, Opinions] = {}

    def train(self) -> list[dict[str, Any]]:
        """Trains to the last epoch, from the checkpoint if there is one. Returns the history."""
        log.info(f"Device:   {describe_devices(self._strategy)}")
        self._restore()
        trainer, schedule = self._trainer, self._trainer.schedule
        batches = training_batches(
            replace(self._dataset.train, labels=self._labels),
            self._encoder,
            trainer.settings,
            num_views=trainer.method.num_views,
            first_step=self._progress.step,
            strategy=self._strategy,
        )
        take_steps = compile_steps(trainer, batches)
        params = {"epochs": schedule.epochs, "steps": schedule.steps_per_epoch, "verbose": 0}
        self._notify("set_params", params)
        self._notify("set_model", self._watched)
        self._notify("on_train_begin")
        try:
            with self._stop, self._cluster.explaining_failures():
                for epoch in range(len(self._progress.history), schedule.epochs):
                    self._notify("on_epoch_begin", epoch, {})
                    self._train_epoch(epoch, take_steps)
                    self._finish_epoch(epoch)
                    if self._watched.stop_training:
                        break
        finally:
            self._notify("on_train_end")
        if self._watched.was_restored:  # the results must describe the model that is kept
            self._progress.history[-1] |= self._evaluate()[0] | {"restored": True}
            self._save()
        return self._progress.history

    def logits(self, inputs: Inputs) -> Iterator[np.ndarray]:
        """Of the model that will be served, a batch at a time. All workers must call this."""
        return self._predict.batches(self._ordered(inputs))

    def _train_epoch(self, epoch: int, take_steps: TakeSteps) -> None:
        progress, steps = self._progress, self._trainer.schedule.steps_per_epoch
        started, unread, unchecked = time.perf_counter(), [], 0
        done = progress.step - epoch * steps
        if done == 0:
            self._refresh(epoch)
        while done < steps:
            count = min(self._steps_per_call, steps - done)
            self._notify("on_train_batch_begin", done, {})
            unread.append(take_steps(count))
            progress.step, done, unchecked = progress.step + count, done + count, unchecked + count
            self._notify("on_train_batch_end", done - 1, {})
            self._bar.advance(count)
            is_asked = self._cluster.is_alone and self._stop.signal_number
            if done == steps or is_asked or unchecked >= _STEPS_BETWEEN_CHECKS:
                self._add_up(unread, time.perf_counter() - started)
                started, unread, unchecked = time.perf_counter(), [], 0
                if done < steps:
                    self._pause(_SECONDS_BETWEEN_CHECKPOINTS)
                    started = time.perf_counter()

    def _add_up(self, steps: list[dict[str, tf.Tensor]], seconds: float) -> None:
        sums = self._progress.sums
        added = {name: sum(float(step[name]) for step in steps) for name in steps[0]}
        for name, value in {**added, "seconds": seconds}.items():
            sums[name] = sums.get(name, 0.0) + value
        if not math.isfinite(sums["loss"]):
            self._diverged("loss")

    def _refresh(self, epoch: int) -> None:
        @functools.cache
        def predict(network: int) -> np.ndarray:
            return self._predict_with_network[network](self._ordered_training_rows)

        for number, tables in enumerate(self._trainer.tables):
            ctx = EpochContext(epoch, number, self._labels, predict, self._opinions, self._taught)
            tables.replace(self._trainer.method.refresh(ctx))

    def _opinions(self) -> tuple[Opinions, Opinions | None]:
        train, validation = self._dataset.train, self._dataset.validation
        found = {
            train: Opinions.of(self._predict.batches(self._ordered_training_rows), train.labels)
        }
        if validation:
            batches, labels = self._held_out["validation"]
            found[validation] = Opinions.of(self._predict.batches(batches), labels)
        if not self.early_opinions:
            self.early_opinions = {split.fingerprint(): found[split] for split in found}
            if run := self._run:
                self._cluster.on_chief(lambda: save_opinions(run.opinions, self.early_opinions))
        is_sample = not self._dataset.has_own_validation
        return found[train], found[validation] if validation and is_sample else None

    @functools.cached_property
    def _ordered_training_rows(self) -> OrderedBatches:
        return self._ordered(self._dataset.train.inputs)

    def _ordered(self, inputs: Inputs) -> OrderedBatches:
        batch_size = 2 * self._trainer.schedule.batch_size  # no gradients to hold
        return OrderedBatches(inputs, self._encoder, batch_size, self._strategy)

    def _finish_epoch(self, epoch: int) -> None:
        sums = dict(self._progress.sums)
        examples, seconds = sums.pop("examples"), sums.pop("seconds")
        record = {"epoch": epoch + 1, **{name: total / examples for name, total in sums.items()}}
        scores, validation = self._evaluate()
        record |= scores | {"examples": round(examples), "seconds": seconds}
        aliases = keras_logs(record, validation) if self._is_watched else {}
        logs = record | aliases
        for callback in self._callbacks:
            callback.on_epoch_end(epoch, logs_for(callback, logs))
        self._progress.history.append({name: v for name, v in logs.items() if name not in aliases})
        self._progress.sums = {}
        # A caller's callback may read the run's files, or end the run.
        must_save = self._is_watched or epoch + 1 in (1, self._trainer.schedule.epochs)
        self._pause(0 if must_save else _LEAST_SECONDS_BETWEEN_CHECKPOINTS)

    def _evaluate(self) -> tuple[dict[str, float], tuple[np.ndarray, np.ndarray] | None]:
        """The held-out splits' figures, and any validation logits and labels."""
        scores: dict[str, float] = {}
        found = {}
        for name, (batches, labels) in self._held_out.items():
            logits, _ = found[name] = self._predict(batches), labels
            if not np.isfinite(logits).all() and name == "validation":
                self._diverged("predictions")
            scores |= {f"{name}_{k}": v for k, v in self._target.progress(logits, labels).items()}
        return scores, found.get("validation") if self._target.gives_logits else None

    def _save(self) -> None:
        values = {name: v.numpy() for name, v in self._trainer.state_variables().items()}
        if not all(np.isfinite(value).all() for value in values.values()):
            self._diverged("weights")
        if run := self._run:
            self._progress.learning_rate = float(self._trainer.optimizer.rate.base.numpy())

            def write() -> None:
                save_checkpoint(run.checkpoint, values, self._progress)
                run.write_history(self._progress.history)

            self._cluster.on_chief(write)
        self._saved_at = time.monotonic()

    def _restore(self) -> None:
        run = self._run
        if run and run.checkpoint.exists():
            self._progress = restore_checkpoint(run.checkpoint, self._trainer.state_variables())
            if rate := self._progress.learning_rate:
                self._trainer.optimizer.rate.base.assign(rate)
            self.early_opinions = load_opinions(run.opinions)
            log.info(f"Resuming {self._position()}.")
        require(
            len(set(self._cluster.collect(self._progress.step))) == 1,
            "The workers see different checkpoints. Put --run-dir on storage that they all share.",
        )
        self._cluster.require_same_data(self._dataset)
        if run and self._progress.step:
            self._cluster.on_chief(lambda: run.write_history(self._progress.history))

    def _pause(self, seconds: float) -> None:
        """Saves if any worker finds the last checkpoint that old, and stops if any got a signal."""
        is_due = time.monotonic() - self._saved_at >= seconds
        votes = self._cluster.collect([self._stop.signal_number, is_due])
        signal_number, is_due = map(max, zip(*votes, strict=True))
        if is_due or signal_number:
            self._save()
        if not signal_number:
            return
        advice = "Without a run directory, nothing was saved."
        if self._run:
            advice = f"Saved in {self._run.path}: run the same command again to resume."
        raise Stopped(f"Stopped {self._position()}. {advice}", signal_number)

    def _diverged(self, what: str) -> NoReturn:
        self._cluster.wait_for_all()
        kept = ""
        if self._run and self._run.checkpoint.exists():
            kept = f" The last good checkpoint is kept in {self._run.checkpoint.parent}."
        rate = self._trainer.settings.learning_rate or 0
        raise Diverged(
            f"The {what} became NaN or infinite {self._position()}.",
            f"Try a lower learning rate (--gin fit.learning_rate={rate / 10:g}), and look for "
            f"extreme input values.{kept}",
        )

    def _position(self) -> str:
        epoch = len(self._progress.history) + 1
        return (
            f"in epoch {min(epoch, self._trainer.schedule.epochs)} (step {self._progress.step:,})"
        )

    def _notify(self, event: str, *arguments: Any) -> None:
        for callback in self._callbacks:
            getattr(callback, event)(*arguments)
