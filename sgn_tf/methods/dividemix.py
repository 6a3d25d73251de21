"""DivideMix (Li, Socher and Hoi, ICLR 2020)."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from keras import ops
from scipy.special import log_softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from sgn_tf._util.validation import check_number
from sgn_tf.methods.base import Batch, Context, EpochContext, Method, Outputs, State, Step, known
from sgn_tf.methods.scaling import early_epochs, given_or, in_epochs, in_whole_epochs
from sgn_tf.ops import Tensor
from sgn_tf.ops.entropy import cross_entropy
from sgn_tf.ops.mixup import mix
from sgn_tf.runs.settings import Schedule


@dataclass(frozen=True, kw_only=True)
class DivideMix(Method):
    """Each of two networks learns by MixMatch from the labels that the other finds clean.

    Attributes:
        warmup_epochs: Epochs of cross-entropy before the first division. None follows the run's
            length.
        ramp_epochs: The epochs over which the unlabelled weight then rises from 0. Likewise.
        unlabelled_weight: The weight of the squared error on examples whose label is dropped.
        threshold: The probability of being clean above which a label is kept.
        temperature: Sharpens the targets.
        mixup: Both parameters of mixup's Beta distribution.
        penalize_confidence: Adds negative entropy in the warm-up, against asymmetric noise.
    """

    name = "dividemix"
    num_networks = 2
    num_views = 2
    follows_length: ClassVar = {"warmup_epochs": in_whole_epochs, "ramp_epochs": in_epochs}

    warmup_epochs: int | None = None
    ramp_epochs: float | None = None
    unlabelled_weight: float = 25.0
    threshold: float = 0.5
    temperature: float = 0.5
    mixup: float = 4.0
    penalize_confidence: bool = False

    def check(self) -> None:
        check_number("DivideMix.warmup_epochs", self.warmup_epochs, 0, whole=True)
        check_number("DivideMix.unlabelled_weight", self.unlabelled_weight, 0)
        check_number("DivideMix.threshold", self.threshold, 0, 1)
        for name in ("ramp_epochs", "temperature", "mixup"):
            check_number(f"DivideMix.{name}", getattr(self, name), 0, above=True)

    def scheduled(self, schedule: Schedule) -> Self:
        warmup = early_epochs(schedule, 0.1)
        return replace(
            self,
            warmup_epochs=given_or(self.warmup_epochs, warmup),
            ramp_epochs=given_or(self.ramp_epochs, 1.6 * warmup),
        )

    def search_space(self, schedule: Schedule) -> Mapping[str, Sequence[float]]:
        return {"unlabelled_weight": [0.0, 25.0, 50.0, 150.0], "threshold": [0.5, 0.6]}

    def init_state(self, labels: np.ndarray, num_classes: int, rng: np.random.Generator) -> State:
        return State(rows={"clean": np.ones(len(labels))})

    def refresh(self, ctx: EpochContext) -> State:
        if ctx.epoch < known(self.warmup_epochs):
            return State()
        logs = log_softmax(ctx.predict(1 - ctx.network).astype(np.float64), axis=-1)
        return State(rows={"clean": clean_probabilities(-logs[np.arange(len(logs)), ctx.labels])})

    def prepare(self, batch: Batch, ctx: Context) -> Batch:
        warming_up = ctx.epoch < known(self.warmup_epochs)
        clean = ctx.rows["clean"][:, None]
        labelled = ops.logical_or(warming_up, clean > self.threshold)
        own = self._mean_prediction(batch, ctx, ctx.network)
        peer = self._mean_prediction(batch, ctx, 1 - ctx.network)
        guess = ops.where(labelled, clean * batch.targets + (1 - clean) * own, (own + peer) / 2)
        sharpened = ops.softmax(ops.log(ops.maximum(guess, 1e-30)) / self.temperature)
        targets = ops.where(warming_up, batch.targets, sharpened)

        share = ctx.beta([1], self.mixup)
        share = ops.where(warming_up, 1.0, ops.maximum(share, 1 - share))
        first, second = batch.views
        inputs = [mix(first, ctx.partners(second), share), mix(second, ctx.partners(first), share)]
        return replace(
            batch,
            inputs=ops.concatenate(inputs),
            targets=mix(targets, ctx.partners(targets), share),
            extras={"labelled": ops.cast(labelled[:, 0], "float32")},
        )

    def loss(self, outputs: Outputs, batch: Batch, ctx: Context) -> Step:
        logits = ops.stack(ops.split(outputs["logits"], self.num_views), axis=1)  # [B, views, K]
        probabilities, targets = ops.softmax(logits), batch.targets[:, None]
        size, labelled = ops.cast(ctx.batch_size, "float32"), batch.extras["labelled"]

        def mean_over(members: Tensor, losses: Tensor) -> Tensor:
            """Losses [B] whose batch mean is the mean over `members`, or 0 if there are none."""
            return members * ops.mean(losses, axis=1) * size / ops.maximum(ctx.total(members), 1)

        supervised = mean_over(labelled, cross_entropy(targets, logits))
        guessed = mean_over(1 - labelled, ops.mean(ops.square(probabilities - targets), axis=-1))
        since_warmup = ctx.epoch - known(self.warmup_epochs)
        ramp = ops.clip(since_warmup / known(self.ramp_epochs), 0, 1)
        shares = ctx.total(ops.mean(probabilities, axis=1)) / size
        imbalance = -ops.mean(ops.log(ops.maximum(shares * shares.shape[-1], 1e-7)))
        warmup_term = 0.0
        if self.penalize_confidence:
            warmup_term = -ops.mean(cross_entropy(probabilities, logits), axis=1)
        penalty = ops.where(since_warmup < 0, warmup_term, imbalance)
        terms = {
            "loss_labels": supervised,
            "loss_unlabelled": self.unlabelled_weight * ramp * guessed,
            "loss_regularizer": penalty * ops.ones_like(supervised),
        }
        return Step(sum(terms.values()), metrics=terms | {"labelled_share": labelled})

    def _mean_prediction(self, batch: Batch, ctx: Context, network: int) -> Tensor:
        training = network == ctx.network
        outputs = [ctx.predict(view, network=network, training=training) for view in batch.views]
        return sum(ops.softmax(output["logits"]) for output in outputs) / len(outputs)


def clean_probabilities(losses: np.ndarray) -> np.ndarray:
    """Each example's posterior for the low-loss half of a two-component Gaussian mixture."""
    spread = np.ptp(losses)
    if not 0 < spread < np.inf:
        return np.ones(len(losses))
    scaled = ((losses - losses.min()) / spread)[:, None]
    mixture = GaussianMixture(2, max_iter=10, tol=0.01, reg_covar=5e-4, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the paper stops at ten iterations
        mixture.fit(scaled)
    return mixture.predict_proba(scaled)[:, mixture.means_.argmin()]
