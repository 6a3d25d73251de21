"""The optimiser and its learning rate."""

from __future__ import annotations

from typing import Any

import keras
import tensorflow as tf
from keras import ops

from sgn_tf.ops import Tensor
from sgn_tf.runs.settings import Training


class LearningRate(keras.optimizers.schedules.LearningRateSchedule):
    """A linear warm-up, then a constant that falls tenfold at given epochs."""

    def __init__(self, settings: Training, steps_per_epoch: int) -> None:
        self._settings, self._steps_per_epoch = settings, steps_per_epoch
        self.base = tf.Variable(settings.learning_rate, False, dtype=tf.float32)

    def __call__(self, step: Tensor) -> Tensor:
        return self.base * self.factor(step)

    def factor(self, step: Tensor) -> Tensor:
        settings, step = self._settings, ops.cast(step, "float32")
        rate = ops.ones(())
        if settings.warmup_epochs:
            rate *= ops.minimum((step + 1) / (settings.warmup_epochs * self._steps_per_epoch), 1)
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


class Adam(_SettableRate, _OrderedSum, keras.optimizers.Adam):
    pass


class FusedSGD(_SettableRate, _OrderedSum, keras.optimizers.SGD):
    """Keras's momentum update, as one pass over the weights instead of eight."""

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        if not self.momentum:
            super().update_step(gradient, variable, learning_rate)
            return
        tf.raw_ops.ResourceApplyKerasMomentum(
            var=variable.handle,
            accum=self.momentums[self._get_variable_index(variable)].handle,
            lr=learning_rate,
            grad=gradient,
            momentum=self.momentum,
            use_nesterov=self.nesterov,
        )


def make_optimizer(settings: Training, steps_per_epoch: int) -> keras.optimizers.Optimizer:
    rate = LearningRate(settings, steps_per_epoch)
    if settings.optimizer == "adam":
        return Adam(rate)
    return FusedSGD(rate, float(settings.momentum), nesterov=settings.nesterov)
