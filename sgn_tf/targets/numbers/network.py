"""SGN on its own ground, a regression, and the layers that serve numbers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from keras import ops

from sgn_tf.methods.base import Batch, Context, EpochContext, Method, Outputs, State, Step, known
from sgn_tf.methods.sgn import SGN
from sgn_tf.models.heads import linear_heads
from sgn_tf.ops import Tensor
from sgn_tf.ops.gaussian import LIKELIHOODS
from sgn_tf.runs.settings import Schedule
from sgn_tf.targets.base import Arrays
from sgn_tf.targets.numbers.learning import SPREAD, network_scores
from sgn_tf.targets.numbers.noise import spread_of
from sgn_tf.targets.numbers.scale import FURTHEST, Scale

# The least deviation, on a scale where the labels' is about 1.
_FLOOR = 0.1
# Scales the heads, so that the loss curves about as it does for classes, whose rates it shares.
_GAIN = 0.3
# Without learners, a label this many deviations from the teacher's mean is half doubted.
_FAR = 3.0


@dataclass(frozen=True, kw_only=True)
class NumberSGN(Method):
    """The loss is −σ log N(z; μ + Δ, σ²), where the network gives μ and r, and σ = 0.1 + r².

    The shift Δ is `SGN`'s, (1 − alpha^epoch)(z − μ̄), times the doubt of the label. That comes
    from the learners, or else from the label's distance to the teacher's mean μ̄. The settings
    mean what they do in `SGN`. The weight σ passes no gradient.
    """

    name = "sgn-numbers"
    target = "number"
    has_teacher = True
    heeds_verified = True
    follows_length: ClassVar = SGN.follows_length

    alpha: float | None = None
    ema_decay: float | None = None
    loss_reweighting: bool = True
    label_correction: bool = True
    ema_prediction: bool = True
    likelihood: str = "tfp"
    first_shift: bool | None = None

    def check(self) -> None:
        SGN(**vars(self))

    def scheduled(self, schedule: Schedule) -> Self:
        usual = SGN(**vars(self)).scheduled(schedule)
        return replace(self, **{name: getattr(usual, name) for name in vars(self)})

    def search_space(self, schedule: Schedule) -> Mapping[str, Sequence[float]]:
        return SGN().search_space(schedule)

    def head(self, features: Tensor, num_classes: int) -> Outputs:
        heads = linear_heads(features, 0.1, mean=1, factor=1)
        return {name: _GAIN * head for name, head in heads.items()}

    def logits(self, outputs: Outputs) -> Tensor:
        """The mean, and the logarithm of the deviation."""
        return ops.concatenate([outputs["mean"], ops.log(self._deviation(outputs))], axis=1)

    def init_state(self, labels: np.ndarray, num_classes: int, rng: np.random.Generator) -> State:
        names = ("shift", "doubt") if self.first_shift else ()
        return State({name: np.zeros((len(labels), 1)) for name in names})

    def refresh(self, ctx: EpochContext) -> State:
        return State(ctx.held_out) if ctx.held_out and not ctx.epoch else State()

    def prepare(self, batch: Batch, ctx: Context) -> Batch:
        teacher = ctx.predict(batch.inputs, network=ctx.network, teacher=True)
        miss = batch.targets - teacher["mean"]
        far = ops.power(miss / (_FAR * self._deviation(teacher)), 4)
        doubt, first = ctx.rows.get("doubt", far / (1 + far)), ctx.rows.get("shift", 0.0)
        alpha = known(self.alpha) if self.label_correction else 1.0
        shift = first + doubt * (1 - ops.power(alpha, ctx.epoch)) * (miss - first)
        if batch.verified is not None:
            shift *= 1 - batch.verified[:, None]
        return replace(batch, extras={"shift": shift})

    def loss(self, outputs: Outputs, batch: Batch, ctx: Context) -> Step:
        mean, factor = outputs["mean"] + batch.extras["shift"], self._factor(outputs)
        losses = LIKELIHOODS[self.likelihood](batch.targets, mean, factor, _FLOOR)
        # Unweighted, sure rows make SGD diverge, and the variance writes hard rows off as noise.
        return Step(losses * ops.stop_gradient(self._deviation(outputs)[:, 0]))

    def _factor(self, outputs: Outputs) -> Tensor:
        """It starts near 1, as a model that knows nothing needs."""
        return 1 + outputs["factor"] * float(self.loss_reweighting)

    def _deviation(self, outputs: Outputs) -> Tensor:
        return _FLOOR + ops.square(self._factor(outputs))

    def teacher_decay(self, step: Tensor) -> Tensor:
        return known(self.ema_decay)

    @property
    def predicts_with_teacher(self) -> bool:
        return self.ema_prediction

    @property
    def serves_learners(self) -> bool:
        return True

    @property
    def reads_held_out(self) -> bool:
        return bool(self.first_shift)


def combine(outputs: Tensor, scores: Mapping[str, Tensor], mixing: Arrays, scale: Scale) -> Tensor:
    """[B, 3]: the value and its interval, in the labels' units. `mixing` is from `mixing.mix`."""
    if not scores:
        scores = network_scores(outputs)
    parts = {"network": outputs[:, :1], **scores}
    weights = {name: float(mixing.get(f"weight of {name}", 0)) for name in parts}
    # A part without weight is left out of the served graph.
    used = [name for name in parts if weights[name]] or ["network"]
    centre = sum(parts[name] * weights[name] for name in used) + float(mixing["bias"])
    hints = [scores[name] for name in sorted(scores) if name.endswith(SPREAD)]
    spread = spread_of(centre, hints, mixing["spread"].tolist(), float(mixing["step"]), ops)
    z = ops.concatenate([centre, *(centre + spread * q for q in mixing["ends"].tolist())], axis=1)
    return ops.clip(scale.back(ops.clip(z, -FURTHEST, FURTHEST), ops), *mixing["range"].tolist())
