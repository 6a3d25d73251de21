"""Heteroscedastic logit noise (Collier et al., CVPR 2021)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from keras import ops

from sgn_tf._util.validation import check_number
from sgn_tf.methods.base import Batch, Context, Method, Outputs, Step
from sgn_tf.models.heads import linear_heads
from sgn_tf.ops import Tensor
from sgn_tf.ops.entropy import cross_entropy
from sgn_tf.runs.settings import Schedule


@dataclass(frozen=True, kw_only=True)
class HET(Method):
    """Cross-entropy of the mean of softmax((μ + Vε + s⊙ε′)/τ) over standard normal draws.

    Attributes:
        temperature: τ.
        factors: The rank of V.
        samples: Draws, shared by a batch. They are fresh in training and fixed in prediction.
    """

    name = "het"

    temperature: float = 10.0
    factors: int = 2
    samples: int = 100

    def check(self) -> None:
        check_number("HET.temperature", self.temperature, 0, above=True)
        check_number("HET.factors", self.factors, 1, whole=True)
        check_number("HET.samples", self.samples, 1, whole=True)

    def search_space(self, schedule: Schedule) -> Mapping[str, Sequence[float]]:
        return {"temperature": [0.1, 0.5, 1.0, 10.0, 20.0], "factors": [1, 2, 4]}

    def head(self, features: Tensor, num_classes: int) -> Outputs:
        return linear_heads(
            features, mean=num_classes, factor=num_classes * self.factors, scale=num_classes
        )

    def logits(self, outputs: Outputs) -> Tensor:
        # NumPy promises that RandomState's stream never changes, so saved runs predict as before.
        draws = np.random.RandomState(0).standard_normal(self._draws_shape(outputs))
        return self._log_mean(outputs, draws.astype(np.float32))

    def loss(self, outputs: Outputs, batch: Batch, ctx: Context) -> Step:
        draws = ctx.normal(self._draws_shape(outputs))
        return Step(cross_entropy(batch.targets, self._log_mean(outputs, draws)))

    def _draws_shape(self, outputs: Outputs) -> tuple[int, int]:
        return self.factors + outputs["mean"].shape[-1], self.samples

    def _log_mean(self, outputs: Outputs, draws: Tensor) -> Tensor:
        factor = ops.reshape(outputs["factor"], (-1, outputs["mean"].shape[-1], self.factors))
        scale = ops.expand_dims(ops.softplus(outputs["scale"]) + 1e-3, -1)
        noise = ops.matmul(factor, draws[: self.factors]) + scale * draws[self.factors :]
        noisy = (ops.expand_dims(outputs["mean"], -1) + noise) / self.temperature  # [B, K, samples]
        return ops.log(ops.maximum(ops.mean(ops.softmax(noisy, axis=1), axis=-1), 1e-5))
