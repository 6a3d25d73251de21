"""Label refurbishment (Lu, Xu and He, AAAI 2023): every loss is −(My)ᵀ log p.

A negative `alpha` reverses a method's effect on confidence. Equations are that paper's.
"""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from keras import ops
from numpy.typing import ArrayLike

from sgn_tf._util.validation import check_number
from sgn_tf.methods.base import Batch, Context, Method, Outputs, Step
from sgn_tf.ops import Tensor
from sgn_tf.ops.simplex import smooth
from sgn_tf.runs.settings import Schedule


@dataclass(frozen=True, kw_only=True)
class Refurbishment(Method):
    """Cross-entropy against a refurbished label. Gradients also pass through p in that label."""

    alpha: float

    def check(self) -> None:
        check_number(f"{type(self).__name__}.alpha", self.alpha, high=1, below=True)

    def search_space(self, schedule: Schedule) -> Mapping[str, Sequence[float]]:
        return {"alpha": [0.1, 0.3, 0.5, 0.7, 0.9]}

    @abstractmethod
    def refurbish(self, targets: Tensor, probabilities: Tensor) -> Tensor:
        """My for each row y of `targets`, in arithmetic that also works on NumPy arrays."""

    @property
    def is_unbounded(self) -> bool:
        """Whether a fixed negative target lets the loss fall without limit."""
        return False

    def matrix(self, probabilities: ArrayLike) -> np.ndarray:
        """The K × K matrix M at the prediction p [K]. Column j is the target for label j."""
        prediction = np.asarray(probabilities, np.float64)
        return self.refurbish(np.eye(len(prediction)), prediction).T

    def loss(self, outputs: Outputs, batch: Batch, ctx: Context) -> Step:
        """Eq. 2."""
        logs = ops.log_softmax(outputs["logits"])
        targets = self.refurbish(batch.targets, ops.exp(logs))
        if self.is_unbounded:
            logs = ops.maximum(logs, math.log(1e-7))
        return Step(-ops.sum(targets * logs, axis=-1))


@dataclass(frozen=True, kw_only=True)
class LS(Refurbishment):
    """Label smoothing (Eq. 5): the target is (1 − α)y + α/K. At α = 0.9 it is called extreme."""

    name = "ls"

    alpha: float = 0.9

    def refurbish(self, targets: Tensor, probabilities: Tensor) -> Tensor:
        return smooth(targets, self.alpha)

    @property
    def is_unbounded(self) -> bool:
        return self.alpha < 0


@dataclass(frozen=True, kw_only=True)
class BC(Refurbishment):
    """Backward correction for symmetric noise (Eq. 4): the target is (y − α/K)/(1 − α)."""

    name = "bc"

    alpha: float = 0.7

    def refurbish(self, targets: Tensor, probabilities: Tensor) -> Tensor:
        return (targets - self.alpha / targets.shape[-1]) / (1 - self.alpha)

    @property
    def is_unbounded(self) -> bool:
        return self.alpha > 0


@dataclass(frozen=True, kw_only=True)
class BL(Refurbishment):
    """Bootstrapping (Eq. 3): the target is (1 − α)y + αp, and the loss (1 − α)·CE + α·entropy."""

    name = "bl"

    alpha: float = 0.7

    def refurbish(self, targets: Tensor, probabilities: Tensor) -> Tensor:
        return (1 - self.alpha) * targets + self.alpha * probabilities


@dataclass(frozen=True, kw_only=True)
class ERL(Refurbishment):
    """The energy regularised loss (Eq. 6): the target is y − αp, so the loss is CE − α·entropy."""

    name = "erl"

    alpha: float = 0.9

    def check(self) -> None:
        check_number("ERL.alpha", self.alpha)

    def search_space(self, schedule: Schedule) -> Mapping[str, Sequence[float]]:
        return {"alpha": [-2.0, -0.7, 0.3, 0.9, 3.0]}

    def refurbish(self, targets: Tensor, probabilities: Tensor) -> Tensor:
        return targets - self.alpha * probabilities
