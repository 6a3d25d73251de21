"""Forward loss correction (Patrini et al., CVPR 2017)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from keras import ops
from scipy.special import softmax

from sgn_tf._util.errors import SgnError, require
from sgn_tf._util.validation import check_number
from sgn_tf.methods.base import Batch, Context, EpochContext, Method, Outputs, State, Step
from sgn_tf.methods.scaling import early_epochs, given_or, in_whole_epochs
from sgn_tf.runs.settings import Schedule


@dataclass(frozen=True, kw_only=True)
class Forward(Method):
    """−log (Tᵀp)_y, where T[i][j] is the probability that true class i is labelled j.

    Attributes:
        transition: T, in the order of the class names. None estimates it after the warm-up.
        warmup_epochs: Epochs of cross-entropy before the estimate. None follows the run's length.
        anchor_depth: Row i of the estimate is the prediction for one example, found this far down
            the ranking by p_i, as a share of the examples labelled i. 0 takes the first; on ten
            equal classes, 0.3 is the paper's 97th percentile.
    """

    name = "forward"
    follows_length: ClassVar = {"warmup_epochs": in_whole_epochs}

    transition: Sequence[Sequence[float]] | None = None
    warmup_epochs: int | None = None
    anchor_depth: float = 0.3

    def check(self) -> None:
        check_number("Forward.warmup_epochs", self.warmup_epochs, 1, whole=True)
        check_number("Forward.anchor_depth", self.anchor_depth, 0, 1, below=True)
        if self.transition is not None:
            # An array would not go into run.json.
            object.__setattr__(self, "transition", _checked_transition(self.transition))

    def scheduled(self, schedule: Schedule) -> Self:
        if self.transition is not None:
            return self
        return replace(
            self, warmup_epochs=given_or(self.warmup_epochs, early_epochs(schedule, 0.1))
        )

    def search_space(self, schedule: Schedule) -> Mapping[str, Sequence[float]]:
        if self.transition is not None:
            return {}
        warmups = {max(round(share * schedule.epochs), 1) for share in (0.05, 0.1, 0.3)}
        return {"warmup_epochs": sorted(warmups), "anchor_depth": [0.0, 0.1, 0.2, 0.3, 0.5]}

    def init_state(self, labels: np.ndarray, num_classes: int, rng: np.random.Generator) -> State:
        if self.transition is None:
            return State(shared={"transition": np.eye(num_classes)})
        size = len(self.transition)
        require(
            size == num_classes,
            f"Forward.transition is {size} × {size}, but the data has {num_classes} classes.",
        )
        return State()

    def refresh(self, ctx: EpochContext) -> State:
        if self.transition is not None or ctx.epoch != self.warmup_epochs:
            return State()
        probabilities = softmax(ctx.predict(ctx.network).astype(np.float64), axis=-1)
        counts = np.bincount(ctx.labels, minlength=probabilities.shape[1])
        anchors = [
            np.argsort(-column, kind="stable")[int(self.anchor_depth * count)]
            for column, count in zip(probabilities.T, counts, strict=True)
        ]
        return State(shared={"transition": probabilities[anchors]})

    def loss(self, outputs: Outputs, batch: Batch, ctx: Context) -> Step:
        if self.transition is None:
            transition = ctx.shared["transition"]
        else:
            transition = np.array(self.transition, np.float32)
        noisy = ops.matmul(ops.softmax(outputs["logits"]), transition)
        return Step(-ops.sum(batch.targets * ops.log(ops.maximum(noisy, 1e-30)), axis=-1))


def _checked_transition(values: Any) -> tuple[tuple[float, ...], ...]:
    wanted = "Forward.transition must be a square matrix of probabilities, as a list of rows."
    try:
        matrix = np.array(values, np.float64)
    except (TypeError, ValueError):
        raise SgnError(wanted) from None
    require(matrix.ndim == 2 and matrix.shape[0] == matrix.shape[1] and (matrix >= 0).all(), wanted)
    for number, total in enumerate(matrix.sum(axis=1), 1):
        require(
            abs(total - 1) < 0.02,
            f"Row {number} of Forward.transition sums to {total:g}, not 1. Rows are true classes "
            "and columns are given labels.",
        )
    return tuple(map(tuple, matrix.tolist()))
