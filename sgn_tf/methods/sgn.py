"""Shifted Gaussian Noise (Englesson and Azizpour, ICLR 2024), whose equations "Eq." cites."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from keras import ops

from sgn_tf._util.errors import require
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
        first_shift: Shifts each target from the first step, towards what the learners predict
            of its row. The noise model's doubt of a label then scales the teacher's shift.
        input_noise: The deviation of noise on the student's standardised inputs.
        class_balance: A class smaller than the mean weighs (mean size / its size) to this power.
        trust_interval: Every so many epochs, the labels that the teacher does not dispute are
            trusted: they get no shift and no added variance.
        head_gain: Scales the heads' initial weights, whose noise drowns a target of many classes.

    The last five are not in the paper, and None suits each to the data. Where there are learners,
    `first_shift` takes the place of the balance and the trust, unless `trust_interval` is given.
    The paper's method has 0, 0, 0 and 1 for the last four.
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
    first_shift: bool | None = None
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
        require(self.first_shift in (None, True, False), "SGN.first_shift must be True or False.")
        require(
            not (self.first_shift and self.trust_interval),
            "SGN.first_shift and SGN.trust_interval both choose the labels to doubt. Give one.",
        )
        check_number("SGN.input_noise", self.input_noise, 0)
        check_number("SGN.class_balance", self.class_balance, 0, 1)
        check_number("SGN.trust_interval", self.trust_interval, 0, whole=True)
        check_number("SGN.head_gain", self.head_gain, 0, above=True)

    def scheduled(self, schedule: Schedule) -> Self:
        task = schedule.task
        is_open = self.label_correction and self.trust_interval is None
        first_shift = given_or(self.first_shift, is_open and task.teachable)
        require(
            task.teachable or not first_shift,
            "SGN.first_shift needs the learners, which cannot read this data beside this network.",
        )
        # Left to itself, a dense network memorises within a few epochs, so correction must start
        # early. Any other keeps the paper's final weight.
        is_hasty = not (task.slow or first_shift)
        interval = max(round(schedule.epochs / 5), 1) if self.label_correction and is_hasty else 0
        balance = 0.0 if task.balanced or first_shift else 0.5
        decay = max(1 - 1 / (_TEACHER_HORIZON * schedule.total_steps), 0.0)
        return replace(
            self,
            alpha=self.alpha or (1e-6 if is_hasty else 0.05) ** (1 / schedule.epochs),
            ema_decay=given_or(self.ema_decay, decay),
            first_shift=first_shift,
            input_noise=given_or(self.input_noise, safeguards.default_input_noise(task)),
            class_balance=given_or(self.class_balance, balance),
            trust_interval=given_or(self.trust_interval, interval),
            head_gain=self.head_gain or min(10 / task.num_classes, 1.0),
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
        if self.first_shift:
            rows["shift"] = np.zeros((len(labels), num_classes - 1))
        if self.first_shift or self.trust_interval:
            rows["doubt"] = np.ones((len(labels), 1))
        if self.class_balance:
            shared["weights"] = safeguards.class_weights(labels, num_classes, self.class_balance)
        return State(rows, shared)

    def refresh(self, ctx: EpochContext) -> State:
        if ctx.held_out and not ctx.epoch:
            predicted, beliefs = ctx.held_out
            return State(safeguards.first_shift(ctx.labels, predicted, beliefs, self.smoothing))
        if not self.trust_interval or not ctx.epoch or ctx.epoch % self.trust_interval:
            return State()
        return State(rows={"doubt": ~safeguards.trusted_rows(*ctx.opinions())[:, None]})

    def prepare(self, batch: Batch, ctx: Context) -> Batch:
        """The target t of Eq. 1, and the teacher's shift Δ = t − μ̄ of Eq. 7, phased in."""
        inputs, smoothed = batch.inputs, self._smoothed(batch.targets)
        # In the paper, every label is doubted and the teacher makes the only shift.
        has_doubts = self.first_shift or self.trust_interval
        doubt = ctx.rows["doubt"] if has_doubts else ops.ones_like(smoothed[:, :1])
        first = self.temperature * ctx.rows["shift"] if self.first_shift else ops.zeros_like(doubt)
        if batch.verified is not None:
            doubt, first = (values * (1 - batch.verified[:, None]) for values in (doubt, first))
        if self.mixup:
            share = ctx.local(ctx.beta([ctx.batch_size], self.mixup))
            inputs, smoothed, doubt, first = (
                mix(v, ctx.partners(v), share) for v in (inputs, smoothed, doubt, first)
            )
        target = self.temperature * self._log_ratios(smoothed)
        # The teacher runs even without correction: that is how it gathers batch statistics.
        teacher_mean = ctx.predict(inputs, network=ctx.network, teacher=True)["mean"]
        alpha = known(self.alpha) if self.label_correction else 1.0
        shift = first + doubt * (1 - ops.power(alpha, ctx.epoch)) * (target - first - teacher_mean)
        if self.input_noise:
            noise = safeguards.normal_rows(inputs.shape[1:], ctx)
            inputs += noise * (self.input_noise * ctx.input_deviation)
        extras = {"target": target, "shift": shift, "doubt": doubt}
        return replace(batch, inputs=inputs, targets=smoothed, extras=extras)

    def _smoothed(self, targets: Tensor) -> Tensor:
        return smooth(targets, self.smoothing)

    def _log_ratios(self, probabilities: Tensor) -> Tensor:
        return ilr(probabilities)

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
    def serves_learners(self) -> bool:
        """Unless this is the paper's method."""
        added = (self.input_noise, self.class_balance, self.trust_interval, self.head_gain)
        return added != (0, 0, 0, 1)

    @property
    def reads_held_out(self) -> bool:
        return bool(self.first_shift)
