"""Early-learning regularisation (Liu, Niles-Weed, Razavian and Fernandez-Granda, NeurIPS 2020)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from keras import ops

from sgn_tf._util.validation import check_number
from sgn_tf.methods.base import Batch, Context, Method, Outputs, State, Step, known
from sgn_tf.methods.scaling import (
    Rule,
    average_per_epoch,
    average_per_step,
    epoch_momentum,
    given_or,
    in_steps,
)
from sgn_tf.ops import Tensor
from sgn_tf.ops.entropy import cross_entropy
from sgn_tf.ops.mixup import mix
from sgn_tf.runs.settings import Schedule


@dataclass(frozen=True, kw_only=True)
class ELR(Method):
    """CE + λ·log(1 − ⟨b, p⟩), where b is a running average of the example's predictions.

    Attributes:
        weight: λ.
        momentum: The share of b that each epoch keeps. None follows the run's length.
    """

    name = "elr"
    follows_length: ClassVar[Mapping[str, Rule]] = {"momentum": average_per_epoch}

    weight: float = 3.0
    momentum: float | None = None

    def check(self) -> None:
        owner = type(self).__name__
        check_number(f"{owner}.weight", self.weight, 0)
        check_number(f"{owner}.momentum", self.momentum, 0, 1, below=True)

    def scheduled(self, schedule: Schedule) -> Self:
        return replace(self, momentum=given_or(self.momentum, epoch_momentum(schedule, 0.1)))

    def search_space(self, schedule: Schedule) -> Mapping[str, Sequence[float]]:
        momenta = [epoch_momentum(schedule, memory) for memory in (0.02, 0.1, 0.3)]
        return {"weight": [1.0, 3.0, 7.0], "momentum": momenta}

    def init_state(self, labels: np.ndarray, num_classes: int, rng: np.random.Generator) -> State:
        return State(rows={"average": np.zeros((len(labels), num_classes))})

    def loss(self, outputs: Outputs, batch: Batch, ctx: Context) -> Step:
        clipped = ops.stop_gradient(_clipped_softmax(outputs["logits"]))
        average = self._updated_average(clipped / ops.sum(clipped, axis=-1, keepdims=True), ctx)
        terms = self._terms(batch.targets, outputs["logits"], average)
        return Step(sum(terms.values()), rows={"average": average}, metrics=terms)

    def _updated_average(self, probabilities: Tensor, ctx: Context) -> Tensor:
        momentum = known(self.momentum)
        return momentum * ctx.rows["average"] + (1 - momentum) * probabilities

    def _terms(self, targets: Tensor, logits: Tensor, average: Tensor) -> dict[str, Tensor]:
        agreement = ops.sum(average * _clipped_softmax(logits), axis=-1)
        return {
            "loss_labels": cross_entropy(targets, logits),
            "loss_regularizer": self.weight * ops.log(1 - agreement),
        }


@dataclass(frozen=True, kw_only=True)
class ELRPlus(ELR):
    """ELR with mixup and two networks, each of which takes b from the other's EMA teacher.

    Attributes:
        mixup: Both parameters of mixup's Beta distribution; 0 turns it off.
        ema_decay: The teachers' final decay per step. None follows the run's length.
        ema_ramp_steps: The steps over which the decay rises, as exp(−5(1 − step/ramp)²). With 0,
            a teacher is the plain mean of all steps until that decays more slowly than `ema_decay`.
        refine_labels: Multiplies labels by b and renormalises, as the paper does on CIFAR-100.
    """

    name = "elr+"
    num_networks = 2
    has_teacher = True
    follows_length: ClassVar = {
        "momentum": average_per_epoch,
        "ema_decay": average_per_step,
        "ema_ramp_steps": in_steps,
    }

    mixup: float = 1.0
    ema_decay: float | None = None
    ema_ramp_steps: int = 0
    refine_labels: bool = False

    def check(self) -> None:
        super().check()
        check_number("ELRPlus.mixup", self.mixup, 0)
        check_number("ELRPlus.ema_decay", self.ema_decay, 0, 1, below=True)
        check_number("ELRPlus.ema_ramp_steps", self.ema_ramp_steps, 0, whole=True)

    def scheduled(self, schedule: Schedule) -> Self:
        # A teacher averages over about an epoch, as the paper's 0.997 does on CIFAR.
        decay = given_or(self.ema_decay, 1 - 1 / schedule.steps_per_epoch)
        return replace(super().scheduled(schedule), ema_decay=decay)

    def prepare(self, batch: Batch, ctx: Context) -> Batch:
        peer = ctx.predict(batch.inputs, network=1 - ctx.network, teacher=True)
        average = self._updated_average(ops.softmax(peer["logits"]), ctx)
        inputs, targets, mixed_average = batch.inputs, batch.targets, average
        if self.mixup:
            share = ctx.beta([1], self.mixup)
            inputs, targets, mixed_average = (
                mix(values, ctx.partners(values), ops.maximum(share, 1 - share))
                for values in (inputs, targets, average)
            )
        if self.refine_labels:
            targets = targets * ops.maximum(mixed_average, 1e-30)
            targets = targets / ops.sum(targets, axis=-1, keepdims=True)
        extras = {"average": average, "mixed_average": mixed_average}
        return replace(batch, inputs=inputs, targets=targets, extras=extras)

    def loss(self, outputs: Outputs, batch: Batch, ctx: Context) -> Step:
        terms = self._terms(batch.targets, outputs["logits"], batch.extras["mixed_average"])
        return Step(sum(terms.values()), rows={"average": batch.extras["average"]}, metrics=terms)

    def teacher_decay(self, step: Tensor) -> Tensor:
        if not self.ema_ramp_steps:
            return ops.minimum(1 - 1 / (step + 1), known(self.ema_decay))
        remaining = 1 - ops.minimum(step / self.ema_ramp_steps, 1.0)
        return known(self.ema_decay) * ops.exp(-5 * ops.square(remaining))


def _clipped_softmax(logits: Tensor) -> Tensor:
    return ops.clip(ops.softmax(logits), 1e-4, 1 - 1e-4)
