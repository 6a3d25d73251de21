"""Methods that are a loss and nothing more."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from keras import ops

from sgn_tf._util.validation import check_number
from sgn_tf.methods.base import Batch, Context, Method, Outputs, Step
from sgn_tf.ops.entropy import cross_entropy
from sgn_tf.ops.simplex import smooth
from sgn_tf.runs.settings import Schedule


@dataclass(frozen=True, kw_only=True)
class CE(Method):
    """Plain cross-entropy: −log p_y, which is Eq. 1 of the refurbishment paper."""

    name = "ce"

    def loss(self, outputs: Outputs, batch: Batch, ctx: Context) -> Step:
        return Step(cross_entropy(batch.targets, outputs["logits"]))


@dataclass(frozen=True, kw_only=True)
class GCE(Method):
    """Generalised cross-entropy (Zhang and Sabuncu, 2018): (1 − p_y^q)/q.

    Attributes:
        q: Near 0 this is cross-entropy; at 1, the more robust absolute error.
    """

    name = "gce"

    q: float = 0.9

    def check(self) -> None:
        check_number("GCE.q", self.q, 0, 1, above=True)

    def search_space(self, schedule: Schedule) -> Mapping[str, Sequence[float]]:
        return {"q": [0.1, 0.3, 0.5, 0.7, 0.9]}

    def loss(self, outputs: Outputs, batch: Batch, ctx: Context) -> Step:
        given = ops.sum(batch.targets * ops.softmax(outputs["logits"]), axis=-1)
        return Step((1 - ops.power(ops.maximum(given, 1e-7), self.q)) / self.q)


@dataclass(frozen=True, kw_only=True)
class NAN(Method):
    """Noise against noise (Chen et al., 2021): cross-entropy against y + σε, with ε ~ N(0, I).

    Attributes:
        sigma: The deviation of the noise, which is drawn anew at each step.
    """

    name = "nan"

    sigma: float = 0.75

    def check(self) -> None:
        check_number("NAN.sigma", self.sigma, 0)

    def search_space(self, schedule: Schedule) -> Mapping[str, Sequence[float]]:
        return {"sigma": [0.1, 0.2, 0.5, 0.75, 1.0]}

    def loss(self, outputs: Outputs, batch: Batch, ctx: Context) -> Step:
        noise = ctx.local(ctx.normal([ctx.batch_size, batch.targets.shape[-1]]))
        return Step(cross_entropy(batch.targets + self.sigma * noise, outputs["logits"]))


@dataclass(frozen=True, kw_only=True)
class L2(Method):
    """The ℓ2 loss: ½‖p − ((1 − α)y + α/K)‖².

    The refurbishment paper derives its kernel limit in Eq. 7, Eq. 8 and Eq. 9.

    Attributes:
        alpha: Smooths the target; 0.9 is extreme label smoothing.
        softmax: Off, the network's linear output takes the place of p, as kernel theory assumes.
    """

    name = "l2"

    alpha: float = 0.0
    softmax: bool = True

    def check(self) -> None:
        check_number("L2.alpha", self.alpha, high=1, below=True)

    def search_space(self, schedule: Schedule) -> Mapping[str, Sequence[float]]:
        return {"alpha": [0.0, 0.3, 0.5, 0.7, 0.9]}

    def loss(self, outputs: Outputs, batch: Batch, ctx: Context) -> Step:
        fitted = ops.softmax(outputs["logits"]) if self.softmax else outputs["logits"]
        return Step(ops.sum(ops.square(fitted - smooth(batch.targets, self.alpha)), axis=-1) / 2)
