"""The Keras model that holds the only `train_step`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from scipy.special import betaincinv

from sgn_tf.methods.base import Batch, Method, Outputs, State
from sgn_tf.ops.entropy import cross_entropy
from sgn_tf.runs.settings import Schedule, Training
from sgn_tf.training.penalties import Penalties
from sgn_tf.training.tensorflow.normalization import adapt_normalization
from sgn_tf.training.tensorflow.optimizers import make_optimizer
from sgn_tf.training.tensorflow.replicas import Replicas
from sgn_tf.training.tensorflow.state import StateTables
from sgn_tf.training.tensorflow.xla import with_xla

Rows = Mapping[str, tf.Tensor]


class Trainer(keras.Model):
    """Trains any method's networks. Make it inside the scope of the strategy that runs it."""

    def __init__(
        self,
        method: Method,
        make_network: Callable[[], keras.Model],
        labels: np.ndarray,
        settings: Training,
        schedule: Schedule,
        verified: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> None:
        super().__init__()
        self.method, self.settings, self.schedule = method, settings, schedule
        self.networks = [make_network() for _ in range(method.num_networks)]
        self.teachers = [make_network() for _ in self.networks if method.has_teacher]
        for teacher, network in zip(self.teachers, self.networks, strict=False):
            teacher.set_weights(network.get_weights())
        adapt_normalization(self, self.distribute_strategy.num_replicas_in_sync)
        rng = np.random.default_rng([settings.seed, 2])
        self.tables = tuple(
            StateTables(method.init_state(labels, schedule.task.num_classes, rng))
            for _ in self.networks
        )
        marks = {} if weights is None else {"weights": weights / weights.mean()}
        marks |= {"verified": verified} if verified is not None and verified.any() else {}
        self.marks = StateTables(State(rows=marks))  # from the data, so in no checkpoint
        self.penalties = Penalties(self.learned_weights, settings)
        self.optimizer = make_optimizer(settings, schedule.steps_per_epoch)
        self.optimizer.build(self.learned_weights)
        self.built = True

    @property
    def learned_weights(self) -> list[keras.Variable]:
        # Teachers stay `trainable`: frozen, their batch normalisation would leave training mode.
        return [weight for network in self.networks for weight in network.trainable_variables]

    @property
    def predictors(self) -> list[keras.Model]:
        return list(self.teachers if self.method.predicts_with_teacher else self.networks)

    def state_variables(self) -> dict[str, Any]:
        """Everything that a resumed run needs, under names that do not depend on the process."""
        groups = {"optimizer": self.optimizer.variables, "initial": self.penalties.initial_weights}
        for role, models in (("network", self.networks), ("teacher", self.teachers)):
            # `variables` includes the state of seed generators, which `weights` leaves out.
            groups |= {f"{role}{n}": model.variables for n, model in enumerate(models)}
        named: dict[str, Any] = {}
        for group, variables in groups.items():
            named |= {f"{group}/{key}": variable for key, variable in _by_role(variables)}
        for number, tables in enumerate(self.tables):
            named |= {f"rows{number}/{name}": table for name, table in tables.rows.items()}
            named |= {f"shared{number}/{name}": table for name, table in tables.shared.items()}
        return named

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return mean_logits(self.method, self.predictors, inputs)

    def train_step(self, data: Mapping[str, Any]) -> dict[str, tf.Tensor]:
        """One update. Returns sums over the whole batch, and the number of `examples`."""
        index = data["index"]
        data = {**data, **self.marks.read(index)}
        # The tables stay outside the compiled part, where each step would copy them whole.
        update = self._update
        if self.settings.jit_compile:
            update = with_xla(update, self.distribute_strategy.num_replicas_in_sync)
        sums, new_rows = update(data, [tables.read(index) for tables in self.tables])
        replicas = Replicas(index)
        for tables, rows in zip(self.tables, new_rows, strict=True):
            tables.write(index, rows, replicas)
        return sums

    def _update(
        self, data: Mapping[str, Any], rows: list[Rows]
    ) -> tuple[dict[str, tf.Tensor], list[Rows]]:
        replicas = Replicas(data["index"])
        targets = data["labels"]
        if tf.as_dtype(targets.dtype).is_integer:
            targets = tf.one_hot(targets, self.schedule.task.num_classes)
        batch = Batch(inputs=data["views"][0], targets=targets, views=data["views"])
        batch = replace(batch, verified=data.get("verified"))
        # All networks prepare before any is trained, so that their order does not matter.
        contexts = [StepContext(self, n, own, replicas) for n, own in enumerate(rows)]
        prepared = [self.method.prepare(batch, ctx) for ctx in contexts]
        gradients, new_rows, sums = zip(
            *map(self._differentiate, prepared, contexts, [data] * len(rows)),
            strict=True,
        )
        gradients = self.penalties.added_to(tf.nest.flatten(gradients), 1 / replicas.count)
        self.optimizer.apply(gradients, self.learned_weights)
        names = list(sums[0])
        totals = replicas.total(tf.stack([[own[name] for name in names] for own in sums]))
        logs = dict(zip(names, tf.unstack(totals / len(sums)), strict=True))
        return {**logs, "examples": tf.cast(replicas.batch_size, tf.float32)}, list(new_rows)

    def _differentiate(
        self, batch: Batch, ctx: StepContext, data: Mapping[str, Any]
    ) -> tuple[list[tf.Tensor | None], Rows, dict[str, tf.Tensor]]:
        """One network's gradients, its new rows, and this replica's sums for the history."""
        network, rates = self.networks[ctx.network], self.method.row_learning_rates()
        weights = [weight.value for weight in network.trainable_variables]
        labels = data["labels"]
        learned_rows = {name: ctx.rows[name] for name in rates}
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch([weights, learned_rows])
            outputs = network(batch.inputs, training=True)
            step = self.method.loss(outputs, batch, ctx)
            losses = step.losses
            if "verified" in data and not self.method.heeds_verified:
                # A method may have mixed the examples, and these are learned as they were given.
                given = data["views"][0]
                plain = outputs if batch.inputs is given else network(given, training=True)
                targets = tf.one_hot(labels, self.schedule.task.num_classes)
                in_full = cross_entropy(targets, self.method.logits(plain))
                losses = tf.where(data["verified"] > 0, in_full, losses)
            loss_sum = tf.reduce_sum(losses * data["weights"] if "weights" in data else losses)
            loss = loss_sum / tf.cast(ctx.batch_size, tf.float32)
        gradients, row_gradients = tape.gradient(loss, [weights, learned_rows])
        stepped = {name: ctx.rows[name] - rates[name] * row_gradients[name] for name in rates}
        metrics = dict(step.metrics)
        if tf.as_dtype(labels.dtype).is_integer:
            # A method may append further views; the first rows are the batch's own.
            logits = self.method.logits(outputs)[: tf.shape(labels)[0]]
            correct = tf.equal(tf.argmax(logits, axis=-1, output_type=tf.int32), labels)
            metrics = {"train_accuracy": correct, **metrics}
        sums = {name: tf.reduce_sum(tf.cast(value, tf.float32)) for name, value in metrics.items()}
        return gradients, {**step.rows, **stepped}, {"loss": loss_sum, **sums}


def _by_role(variables: Sequence[Any]) -> Iterator[tuple[str, Any]]:
    """Keys such as dense/kernel/1, which variables of another role do not shift."""
    counts: Counter[str] = Counter()
    for variable in variables:
        # Keras numbers its layers through the whole process.
        role = re.sub(r"_\d+", "", getattr(variable, "path", "value"))
        yield f"{role}/{counts[role]}", variable
        counts[role] += 1


def mean_logits(method: Method, networks: list[keras.Model], inputs: Any) -> Any:
    """The prediction of a method's networks together, for real or symbolic inputs."""
    first, *others = (method.logits(network(inputs, training=False)) for network in networks)
    return sum(others, first) / len(networks) if others else first


class StepContext:
    """The trainer's side of `methods.base.Context`."""

    def __init__(self, trainer: Trainer, network: int, rows: Rows, replicas: Replicas) -> None:
        self._trainer, self._seeds_drawn = trainer, 0
        self._step = tf.cast(trainer.optimizer.iterations, tf.int32)
        steps = trainer.schedule.steps_per_epoch
        self.epoch = tf.cast(self._step / steps, tf.float32)
        self.network, self.rows, self.batch_size = network, rows, replicas.batch_size
        self.shared: Rows = {
            name: tf.convert_to_tensor(variable)
            for name, variable in trainer.tables[network].shared.items()
        }
        self.input_deviation = np.array(trainer.schedule.task.input_deviation, np.float32)
        self.gather, self.local = replicas.gather, replicas.local
        self.total, self.partners = replicas.total, replicas.partners

    def predict(
        self, inputs: tf.Tensor, *, network: int, teacher: bool = False, training: bool = True
    ) -> Outputs:
        model = (self._trainer.teachers if teacher else self._trainer.networks)[network]
        return tf.nest.map_structure(tf.stop_gradient, model(inputs, training=training))

    def normal(self, shape: Sequence[Any]) -> tf.Tensor:
        return tf.random.stateless_normal(shape, self._seed())

    def beta(self, shape: Sequence[Any], concentration: float) -> tf.Tensor:
        # XLA has no gamma sampler, so this picks among equally likely quantiles.
        quantiles = betaincinv(concentration, concentration, (np.arange(4096) + 0.5) / 4096)
        picks = tf.random.stateless_uniform(shape, self._seed(), 0, len(quantiles), tf.int32)
        return tf.gather(quantiles.astype(np.float32), picks)

    def _seed(self) -> tf.Tensor:
        self._seeds_drawn += 1
        entropy = [self._trainer.settings.seed, self.network, self._seeds_drawn]
        stream = int(np.random.SeedSequence(entropy).generate_state(1)[0] >> 2)
        return tf.stack([stream, self._step])
