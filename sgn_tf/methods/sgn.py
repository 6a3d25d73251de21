"""Shifted Gaussian Noise (Englesson and Azizpour, ICLR 2024), whose equations "Eq." cites."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from keras import ops

from sgn_tf._util.validation import check_choice, check_number
from sgn_tf.methods import safeguards
from sgn_tf.methods.base import Batch, Context, EpochContext, Method, Outputs, State, Step, known
from sgn_tf.methods.scaling import average_per_step, decay_per_epoch, given_or
from sgn_tf.models.heads import linear_heads
from sgn_tf.ops import Tensor
from sgn_tf.ops.gaussian import LIKELIHOODS
from sgn_tf.ops.mixup import mix
from sgn_tf.ops.simplex import ilr, ilr_logits, smooth
from sgn_tf.runs.settings import Schedule

# The teacher averages over this share of the run, close to the paper's 4.7%.
_TEACHER_HORIZON = 0.043


@dataclass(frozen=True, kw_only=True)
class SGN(Method):
    """Regresses on the label's ilr coordinates t under shifted Gaussian noise.

    The loss is −log N(t; μ + (1 − alpha^epoch)(t − μ̄), (I + rrᵀ)²), where the network gives μ
    and r, and its EMA teacher gives μ̄.

    Attributes:
        alpha: The weight left on the given label after one epoch. None follows the run's length.
        ema_decay: The teacher's decay per step. None follows the run's length.
        smoothing: Label smoothing, which keeps log-ratios finite.
        temperature: Scales the targets.
        mixup: Both parameters of mixup's Beta distribution; 0 turns it off.
        loss_reweighting: The paper's LR. Off, the covariance is I.
        label_correction: The paper's LC. Off, nothing is shifted.
        ema_prediction: The paper's EP. Off, the student predicts.
        likelihood: "tfp" for TensorFlow Probability's `log_prob`, the reference, or the equal
            and faster "closed-form".
        input_noise: The deviation of noise on the student's standardised inputs.
        class_balance: A class smaller than the mean weighs (mean size / its size) to this power.
        trust_interval: Every so many epochs, the labels that the teacher does not dispute are
            trusted: they get no shift and no added variance.
        head_gain: Scales the heads' initial weights, whose noise drowns a target of many classes.

    The last four are safeguards that the paper does not have, and None suits each to the data.
    The paper's method has 0, 0, 0 and 1.
    """

    name = "sgn"
    has_teacher = True
    heeds_verified = True
    follows_length: ClassVar = {"alpha": decay_per_epoch, "ema_decay": average_per_step}

    alpha: float | None = None
    ema_decay: float | None = None
    smoothing: float = 0.001
    temperature: float = 1.0
    mixup: float = 0.0
    loss_reweighting: bool = True
    label_correction: bool = True
    ema_prediction: bool = True
    likelihood: str = "closed-form"
    input_noise: float | None = None
    class_balance: float | None = None
    trust_interval: int | None = None
    head_gain: float | None = None

    def check(self) -> None:
        check_number("SGN.alpha", self.alpha, 0, 1, above=True)
        check_number("SGN.ema_decay", self.ema_decay, 0, 1, below=True)
        check_number("SGN.smoothing", self.smoothing, 0, 1, above=True, below=True)
        check_number("SGN.temperature", self.temperature, 0, above=True)
        check_number("SGN.mixup", self.mixup, 0)
        check_choice("SGN.likelihood", self.likelihood, LIKELIHOODS)
        check_number("SGN.input_noise", self.input_noise, 0)
        check_number("SGN.class_balance", self.class_balance, 0, 1)
        check_number("SGN.trust_interval", self.trust_interval, 0, whole=True)
        check_number("SGN.head_gain", self.head_gain, 0, above=True)

    def scheduled(self, schedule: Schedule) -> Self:
        # A dense network memorises within a few epochs, so correction must start early.
        # Convolutional networks learn slowly and keep the paper's final weight.
        is_slow = schedule.task.slow
        final_weight = 0.05 if is_slow else 1e-6
        interval = (
            max(round(schedule.epochs / 5), 1) if self.label_correction and not is_slow else 0
        )
        decay = max(1 - 1 / (_TEACHER_HORIZON * schedule.total_steps), 0.0)
        return replace(
            self,
            alpha=self.alpha or final_weight ** (1 / schedule.epochs),
            ema_decay=given_or(self.ema_decay, decay),
            input_noise=given_or(self.input_noise, safeguards.default_input_noise(schedule.task)),
            class_balance=given_or(self.class_balance, 0.0 if schedule.task.balanced else 0.5),
            trust_interval=given_or(self.trust_interval, interval),
            head_gain=self.head_gain or min(10 / schedule.task.num_classes, 1.0),
        )

    def search_space(self, schedule: Schedule) -> Mapping[str, Sequence[float]]:
        final_weights = (0.5, 0.05, 1e-3, 1e-6, 1e-9, 1e-12)
        return {"alpha": [weight ** (1 / schedule.epochs) for weight in final_weights]}

    def head(self, features: Tensor, num_classes: int) -> Outputs:
        size = num_classes - 1
        return linear_heads(features, self.head_gain or 1.0, mean=size, factor=size)

    def logits(self, outputs: Outputs) -> Tensor:
        """Eq. 3: the softmax of these is ilr⁻¹(μ)."""
        return ilr_logits(outputs["mean"] / self.temperature)

    def init_state(self, labels: np.ndarray, num_classes: int, rng: np.random.Generator) -> State:
        rows, shared = {}, {}
        if self.trust_interval:
            rows["doubt"] = np.ones((len(labels), 1))
        if self.class_balance:
            shared["weights"] = safeguards.class_weights(labels, num_classes, self.class_balance)
        return State(rows, shared)

    def refresh(self, ctx: EpochContext) -> State:
        if not self.trust_interval or not ctx.epoch or ctx.epoch % self.trust_interval:
            return State()
        return State(rows={"doubt": ~safeguards.trusted_rows(*ctx.opinions())[:, None]})

    def prepare(self, batch: Batch, ctx: Context) -> Batch:
        """The target t of Eq. 1, and the teacher's shift Δ = t − μ̄ of Eq. 7, phased in."""
        inputs, smoothed = batch.inputs, smooth(batch.targets, self.smoothing)
        doubt = ctx.rows["doubt"] if self.trust_interval else ops.ones_like(smoothed[:, :1])
        if batch.verified is not None:
            doubt = doubt * (1 - batch.verified[:, None])
        if self.mixup:
            share = ctx.local(ctx.beta([ctx.batch_size], self.mixup))
            inputs, smoothed, doubt = (
                mix(values, ctx.partners(values), share) for values in (inputs, smoothed, doubt)
            )
        target = self.temperature * ilr(smoothed)
        # The teacher runs even without correction: that is how it gathers batch statistics.
        teacher_mean = ctx.predict(inputs, network=ctx.network, teacher=True)["mean"]
        alpha = known(self.alpha) if self.label_correction else 1.0
        shift = doubt * (1 - ops.power(alpha, ctx.epoch)) * (target - teacher_mean)
        if self.input_noise:
            noise = safeguards.normal_rows(inputs.shape[1:], ctx)
            inputs += noise * (self.input_noise * ctx.input_deviation)
        extras = {"target": target, "shift": shift, "doubt": doubt}
        return replace(batch, inputs=inputs, targets=smoothed, extras=extras)

    def loss(self, outputs: Outputs, batch: Batch, ctx: Context) -> Step:
        """Eq. 6: the likelihood of Eq. 2's noise model, which reweights as Eq. 5 does."""
        mean = outputs["mean"] + batch.extras["shift"]
        factor = outputs["factor"] * (batch.extras["doubt"] * float(self.loss_reweighting))
        losses = LIKELIHOODS[self.likelihood](batch.extras["target"], mean, factor)
        if self.class_balance:
            losses *= ops.sum(batch.targets * ctx.shared["weights"], axis=-1)
        return Step(losses)

    def teacher_decay(self, step: Tensor) -> Tensor:
        return known(self.ema_decay)

    @property
    def predicts_with_teacher(self) -> bool:
        return self.ema_prediction

    @property
    def is_default(self) -> bool:
        return self == SGN()
