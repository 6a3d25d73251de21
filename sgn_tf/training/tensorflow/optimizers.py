"""The optimiser and its learning rate."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf
from keras import ops

from sgn_tf.ops import Tensor
from sgn_tf.runs.settings import Training

# Adam's first steps move every weight by the whole rate, which a trained network does not bear.
_COSINE_WARMUP = 0.05


class LearningRate(keras.optimizers.schedules.LearningRateSchedule):
    """A linear warm-up, then a constant or a cosine, which falls tenfold at given epochs."""

    def __init__(self, settings: Training, steps_per_epoch: int) -> None:
        self.settings, self._steps_per_epoch = settings, steps_per_epoch
        self.base = tf.Variable(settings.learning_rate, False, dtype=tf.float32)

    def __call__(self, step: Tensor) -> Tensor:
        return self.base * self.factor(step)

    def factor(self, step: Tensor) -> Tensor:
        settings, step = self.settings, ops.cast(step, "float32")
        rate = ops.ones(())
        warmup_epochs = settings.warmup_epochs
        if settings.cosine and settings.epochs:
            warmup_epochs = warmup_epochs or _COSINE_WARMUP * settings.epochs
            rate *= (1 + ops.cos(math.pi * step / (settings.epochs * self._steps_per_epoch))) / 2
        if warmup_epochs:
            rate *= ops.minimum((step + 1) / (warmup_epochs * self._steps_per_epoch), 1)
        for epoch in settings.drop_epochs:
            rate *= ops.where(step >= epoch * self._steps_per_epoch, 0.1, 1.0)
        return rate


class _OrderedSum:
    """Keras sums gradients through one IdentityN. Grappler drops the orderings that this node
    implies and then the node, after which a weight can change before another network reads it.
    """

    def _all_reduce_sum_gradients(self, pairs: list[Tensor]) -> list[Tensor]:
        context = tf.distribute.get_replica_context()
        if context.num_replicas_in_sync == 1:
            return pairs
        total = context.all_reduce("SUM", tf.concat([tf.reshape(g, [-1]) for g, _ in pairs], 0))
        parts = tf.split(total, [weight.shape.num_elements() for _, weight in pairs])
        return [(tf.reshape(part, w.shape), w) for part, (_, w) in zip(parts, pairs, strict=True)]


class _SettableRate:
    """Keras's callbacks set the rate, which Keras refuses where there is a schedule."""

    iterations: Any

    def __init__(self, rate: LearningRate, *arguments: Any, **options: Any) -> None:
        super().__init__(rate, *arguments, **options)  # type: ignore[call-arg]
        self.rate = rate

    @property
    def learning_rate(self) -> Tensor:
        return self.rate(self.iterations)

    @learning_rate.setter
    def learning_rate(self, value: float) -> None:
        self.rate.base.assign(value / self.rate.factor(self.iterations))


class _SlowWeights:
    """Gives some weights a share of the learning rate."""

    _get_variable_index: Any

    def slow_down(self, weights: Sequence[keras.Variable], share: float) -> None:
        shares = {self._get_variable_index(w): share for w in weights if w.trainable}
        vars(self)["_shares"] = shares  # past Keras's tracking, which has no use for it

    def _rate_of(self, variable: Tensor, rate: Tensor) -> Tensor:
        share = vars(self).get("_shares", {}).get(self._get_variable_index(variable))
        return rate * share if share else rate


class Adam(_SettableRate, _OrderedSum, _SlowWeights, keras.optimizers.Adam):
    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        rate, settings = self._rate_of(variable, learning_rate), self.rate.settings
        name = self._trainable_variables[self._get_variable_index(variable)].name
        # Keras's own decay knows one rate for all weights.
        if settings.optimizer == "adamw" and settings.decays(name):
            self.assign_sub(variable, variable * (rate * settings.weight_decay))
        super().update_step(gradient, variable, rate)


class FusedSGD(_SettableRate, _OrderedSum, _SlowWeights, keras.optimizers.SGD):
    """Keras's momentum update, as one pass over the weights instead of eight."""

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        rate = self._rate_of(variable, learning_rate)
        if not self.momentum:
            super().update_step(gradient, variable, rate)
            return
        tf.raw_ops.ResourceApplyKerasMomentum(
            var=variable.handle,
            accum=self.momentums[self._get_variable_index(variable)].handle,
            lr=rate,
            grad=gradient,
            momentum=self.momentum,
            use_nesterov=self.nesterov,
        )


def make_optimizer(settings: Training, steps_per_epoch: int) -> keras.optimizers.Optimizer:
    rate = LearningRate(settings, steps_per_epoch)
    if settings.optimizer in ("adam", "adamw"):
        return Adam(rate)
    return FusedSGD(rate, float(settings.momentum), nesterov=settings.nesterov)
