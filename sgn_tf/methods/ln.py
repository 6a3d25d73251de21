"""Logistic-normal likelihoods (Englesson, Mehrpanah and Azizpour, TMLR 2023)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from keras import ops

from sgn_tf._util.validation import check_choice, check_number
from sgn_tf.methods.base import Batch, Context, Method, Outputs, Step
from sgn_tf.models.heads import linear_heads
from sgn_tf.ops import Tensor
from sgn_tf.ops.gaussian import LIKELIHOODS
from sgn_tf.ops.simplex import smooth
from sgn_tf.runs.settings import Schedule


@dataclass(frozen=True, kw_only=True)
class LN(Method):
    """−log N(t; μ, (λI + rrᵀ)²), where t holds the label's log-ratios against a dummy class.

    Attributes:
        temperature: Scales the targets.
        diagonal: λ.
        smoothing: Label smoothing over the K + 1 classes, which keeps log-ratios finite.
        likelihood: "closed-form", or the equal "tfp".
    """

    name = "ln"

    temperature: float = 1.0
    diagonal: float = 0.5
    smoothing: float = 0.1
    likelihood: str = "closed-form"

    def check(self) -> None:
        check_number("LN.temperature", self.temperature, 0, above=True)
        check_number("LN.diagonal", self.diagonal, 0, above=True)
        check_number("LN.smoothing", self.smoothing, 0, 1, above=True, below=True)
        check_choice("LN.likelihood", self.likelihood, LIKELIHOODS)

    def search_space(self, schedule: Schedule) -> Mapping[str, Sequence[float]]:
        return {"temperature": [0.1, 0.5, 1.0], "diagonal": [0.5, 1.0]}

    def head(self, features: Tensor, num_classes: int) -> Outputs:
        return linear_heads(features, mean=num_classes, factor=num_classes)

    def logits(self, outputs: Outputs) -> Tensor:
        return outputs["mean"] / self.temperature

    def loss(self, outputs: Outputs, batch: Batch, ctx: Context) -> Step:
        logs = ops.log(smooth(ops.pad(batch.targets, [[0, 0], [0, 1]]), self.smoothing))
        target = self.temperature * (logs[:, :-1] - logs[:, -1:])
        likelihood = LIKELIHOODS[self.likelihood]
        return Step(likelihood(target, outputs["mean"], outputs["factor"], self.diagonal))
