"""Noise attention learning (Lu, Bo and He, NeurIPS 2022)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np
from keras import ops

from sgn_tf._util.validation import check_number
from sgn_tf.methods.base import Batch, Context, Method, Outputs, State, Step, known
from sgn_tf.methods.scaling import average_per_epoch, epoch_momentum, given_or
from sgn_tf.models.heads import linear_heads
from sgn_tf.ops import Tensor
from sgn_tf.runs.settings import Schedule

# With less, a short run trades its labels for an untrained network's guesses.
_LEAST_MOMENTUM = 0.9


@dataclass(frozen=True, kw_only=True)
class NAL(Method):
    """−Σ b·log(ap + (1 − a)b) − λ·log a, where the network also gives its attention a.

    The target b starts as the given label and moves towards the example's predictions.

    Attributes:
        weight: λ, the price of ignoring an example.
        momentum: The share of b that each epoch keeps. None follows the run's length.
    """

    name = "nal"
    follows_length: ClassVar = {"momentum": partial(average_per_epoch, least=_LEAST_MOMENTUM)}

    weight: float = 10.0
    momentum: float | None = None

    def check(self) -> None:
        check_number("NAL.weight", self.weight, 0)
        check_number("NAL.momentum", self.momentum, 0, 1)

    def scheduled(self, schedule: Schedule) -> Self:
        return replace(self, momentum=given_or(self.momentum, _momentum(schedule)))

    def search_space(self, schedule: Schedule) -> Mapping[str, Sequence[float]]:
        momenta = [_momentum(schedule) ** pace for pace in (2, 1, 0.5)]
        return {"weight": [0.5, 10.0, 50.0], "momentum": momenta}

    def head(self, features: Tensor, num_classes: int) -> Outputs:
        return linear_heads(features, logits=num_classes, attention=1)

    def init_state(self, labels: np.ndarray, num_classes: int, rng: np.random.Generator) -> State:
        return State(rows={"target": labels[:, None] == np.arange(num_classes)})

    def loss(self, outputs: Outputs, batch: Batch, ctx: Context) -> Step:
        probabilities, momentum = ops.softmax(outputs["logits"]), known(self.momentum)
        target = momentum * ctx.rows["target"] + (1 - momentum) * ops.stop_gradient(probabilities)
        target = ops.clip(target, 1e-4, 1)
        attention = ops.sigmoid(outputs["attention"])
        blend = ops.maximum(attention * probabilities + (1 - attention) * target, 1e-7)
        blend = blend / ops.sum(blend, axis=-1, keepdims=True)
        price = -self.weight * ops.log_sigmoid(outputs["attention"][:, 0])
        terms = {"loss_labels": -ops.sum(target * ops.log(blend), axis=-1), "loss_attention": price}
        metrics = terms | {"attention": attention[:, 0]}
        return Step(sum(terms.values()), rows={"target": target}, metrics=metrics)


def _momentum(schedule: Schedule) -> float:
    return max(epoch_momentum(schedule, 0.1), _LEAST_MOMENTUM)
