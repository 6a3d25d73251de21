"""Sparse over-parameterisation (Liu, Zhu, Qu and You, ICML 2022)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from keras import ops

from sgn_tf._util.validation import check_number
from sgn_tf.methods.base import Batch, Context, Method, Outputs, State, Step, known
from sgn_tf.methods.scaling import given_or, seed_of_growth
from sgn_tf.runs.settings import Schedule

_FLOOR = 1e-4


@dataclass(frozen=True, kw_only=True)
class SOP(Method):
    """Learns each example's label noise as U − V, with U = u²y and V = v²(1 − y).

    The loss is the cross-entropy of p + U − V plus ‖onehot(argmax p) + U − V − y‖².

    Attributes:
        u_learning_rate: The step of u on the batch's mean loss. None follows the batch size.
        v_learning_rate: Likewise for v.
        initial_scale: The deviation of u and v at the start. None follows the run's length.
    """

    name = "sop"
    follows_length: ClassVar = {"initial_scale": seed_of_growth}

    u_learning_rate: float | None = None
    v_learning_rate: float | None = None
    initial_scale: float | None = None

    def check(self) -> None:
        for name in ("u_learning_rate", "v_learning_rate", "initial_scale"):
            check_number(f"SOP.{name}", getattr(self, name), 0)

    def scheduled(self, schedule: Schedule) -> Self:
        # u and v grow by a factor each epoch, so the paper's 1e-8 needs a long run to matter.
        scale = 1e-8 ** min(schedule.epochs / 200, 1)
        return replace(
            self,
            u_learning_rate=given_or(self.u_learning_rate, _rate(10, schedule)),
            v_learning_rate=given_or(self.v_learning_rate, _rate(10, schedule)),
            initial_scale=given_or(self.initial_scale, min(scale, 0.1)),
        )

    def search_space(self, schedule: Schedule) -> Mapping[str, Sequence[float]]:
        return {
            "u_learning_rate": [_rate(rate, schedule) for rate in (0.1, 1, 10)],
            "v_learning_rate": [_rate(rate, schedule) for rate in (1, 10, 100)],
        }

    def init_state(self, labels: np.ndarray, num_classes: int, rng: np.random.Generator) -> State:
        u = rng.normal(0, known(self.initial_scale), (len(labels), 1))
        v = rng.normal(0, known(self.initial_scale), (len(labels), num_classes))
        return State(rows={"u": u, "v": v})

    def row_learning_rates(self) -> Mapping[str, float]:
        return {"u": known(self.u_learning_rate), "v": known(self.v_learning_rate)}

    def loss(self, outputs: Outputs, batch: Batch, ctx: Context) -> Step:
        given = batch.targets
        added = ops.clip(ops.square(ctx.rows["u"]) * given, 0, 1)
        removed = ops.clip(ops.square(ctx.rows["v"]) * (1 - given), 0, 1)
        probabilities = ops.softmax(outputs["logits"])
        corrected = ops.maximum(probabilities + added - ops.stop_gradient(removed), _FLOOR)
        corrected = ops.clip(corrected / ops.sum(corrected, axis=-1, keepdims=True), _FLOOR, 1)
        predicted = ops.one_hot(ops.argmax(probabilities, axis=-1), given.shape[-1])
        squared_error = ops.square(predicted + added - removed - given)
        terms = {
            "loss_labels": -ops.sum(given * ops.log(corrected), axis=-1),
            "loss_squared_error": ops.sum(squared_error, axis=-1),
        }
        return Step(sum(terms.values()), metrics=terms)


def _rate(rate: float, schedule: Schedule) -> float:
    """The rate that moves an example as far as `rate` does in the paper's batches of 128."""
    return rate * schedule.batch_size / 128
