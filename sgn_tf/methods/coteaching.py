"""Co-teaching (Han et al., NeurIPS 2018)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from keras import ops

from sgn_tf._util.validation import check_number
from sgn_tf.methods.base import Batch, Context, EpochContext, Method, Outputs, State, Step, known
from sgn_tf.methods.scaling import early_epochs, given_or, in_epochs
from sgn_tf.ops.entropy import cross_entropy
from sgn_tf.runs.settings import Schedule

# Networks that have learned little disagree with most labels, and would then learn no more.
_LARGEST_ESTIMATE = 0.5


@dataclass(frozen=True, kw_only=True)
class Coteaching(Method):
    """Each of two networks trains on the examples of a batch that the other finds easiest.

    Attributes:
        forget_rate: The share of each batch that is left out: the assumed noise rate. None
            estimates it before each epoch, as the share of labels that both networks dispute.
        ramp_epochs: The epochs over which that share rises from 0. None follows the run's length.
    """

    name = "coteaching"
    num_networks = 2
    follows_length: ClassVar = {"ramp_epochs": in_epochs}

    forget_rate: float | None = None
    ramp_epochs: float | None = None

    def check(self) -> None:
        check_number("Coteaching.forget_rate", self.forget_rate, 0, 1, below=True)
        check_number("Coteaching.ramp_epochs", self.ramp_epochs, 0, above=True)

    def scheduled(self, schedule: Schedule) -> Self:
        return replace(self, ramp_epochs=given_or(self.ramp_epochs, early_epochs(schedule, 0.1)))

    def search_space(self, schedule: Schedule) -> Mapping[str, Sequence[float]]:
        return {"forget_rate": [0.05, 0.1, 0.2, 0.3, 0.4, 0.5]}

    def init_state(self, labels: np.ndarray, num_classes: int, rng: np.random.Generator) -> State:
        return State(shared={"forget_rate": np.zeros(())})

    def refresh(self, ctx: EpochContext) -> State:
        ramp = min(ctx.epoch / known(self.ramp_epochs), 1)
        if not ramp:
            return State()
        rate = self.forget_rate
        if rate is None:
            first, second = (ctx.predict(n).argmax(axis=-1) != ctx.labels for n in range(2))
            rate = min(float(np.mean(first & second)), _LARGEST_ESTIMATE)
        return State(shared={"forget_rate": np.array(ramp * rate)})

    def prepare(self, batch: Batch, ctx: Context) -> Batch:
        peer = ctx.predict(batch.inputs, network=1 - ctx.network)
        ranks = ops.argsort(ops.argsort(ctx.gather(cross_entropy(batch.targets, peer["logits"]))))
        size = ops.cast(ctx.batch_size, "float32")
        # The margin keeps float32 rounding from costing a whole example.
        count = ops.maximum(ops.floor((1 - ctx.shared["forget_rate"]) * size + 1e-3), 1.0)
        kept = ops.cast(ops.cast(ctx.local(ranks), "float32") < count, "float32")
        return replace(batch, extras={"kept": kept, "scale": size / count})

    def loss(self, outputs: Outputs, batch: Batch, ctx: Context) -> Step:
        kept = batch.extras["kept"]
        losses = batch.extras["scale"] * kept * cross_entropy(batch.targets, outputs["logits"])
        return Step(losses, metrics={"kept_share": kept})
