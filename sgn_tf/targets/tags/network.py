"""SGN for tags, and what serves them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import tensorflow as tf
from keras import ops
from scipy.special import logit

from sgn_tf._util.errors import require
from sgn_tf.methods.base import EpochContext, Outputs, State
from sgn_tf.methods.sgn import SGN
from sgn_tf.models import blend
from sgn_tf.models.forest import forest_tables
from sgn_tf.models.heads import linear_heads
from sgn_tf.ops import Tensor
from sgn_tf.runs.settings import Schedule
from sgn_tf.targets.base import Arrays
from sgn_tf.targets.tags.cells import JOINT, NO_TAGS
from sgn_tf.targets.tags.learners import TagTrees
from sgn_tf.targets.tags.stacking import mixed

_SHARE_OF_BELIEFS = 0.3  # as for classes: see `safeguards.first_shift`
_MOST_TREES = 4_000


@dataclass(frozen=True, kw_only=True)
class TagSGN(SGN):
    """SGN on one log-ratio for each tag, the ilr coordinate of (present, absent).

    The factor r of the covariance (I + rrᵀ)² spans all tags, so that tags which are missed or
    added together cost one error. The first shift and the doubt are each cell's own.
    """

    name = "sgn-tags"
    target: ClassVar[str] = "tags"

    def check(self) -> None:
        super().check()
        require(
            not (self.class_balance or self.trust_interval),
            "SGN.class_balance and SGN.trust_interval are defined only for classes.",
        )

    def scheduled(self, schedule: Schedule) -> Self:
        unfit: dict[str, Any] = {"class_balance": 0.0, "trust_interval": 0}
        # No label can be trusted by rank here, so the teacher's shift keeps the paper's pace.
        first = schedule.task.teachable and self.label_correction
        own = replace(
            self,
            alpha=self.alpha or 0.05 ** (1 / schedule.epochs),
            first_shift=first if self.first_shift is None else self.first_shift,
            **unfit,
        )
        return SGN.scheduled(own, schedule)

    def head(self, features: Tensor, num_classes: int) -> Outputs:
        return linear_heads(features, self.head_gain or 1.0, mean=num_classes, factor=num_classes)

    def logits(self, outputs: Outputs) -> Tensor:
        """On the labels' scale: the mean of targets ±c is c(2p − 1), and this gives p."""
        return outputs["mean"] / (2 * self.temperature * self._present) + 0.5

    def init_state(self, labels: np.ndarray, num_classes: int, rng: np.random.Generator) -> State:
        rows = {"shift": np.zeros(labels.shape), "doubt": np.ones(labels.shape)}
        return State(rows if self.first_shift else {})

    def refresh(self, ctx: EpochContext) -> State:
        if not ctx.held_out or ctx.epoch:
            return State()
        (odds, doubt), targets = ctx.held_out, (2 * ctx.labels - 1) * self._present
        held_out = (odds / math.sqrt(2)).clip(-self._present, self._present)
        shifted = (1 - _SHARE_OF_BELIEFS) * held_out + _SHARE_OF_BELIEFS * targets * (1 - 2 * doubt)
        return State({"shift": targets - shifted, "doubt": doubt})

    def _smoothed(self, targets: Tensor) -> Tensor:
        return (1 - self.smoothing) * targets + self.smoothing / 2

    def _log_ratios(self, probabilities: Tensor) -> Tensor:
        return ops.log(probabilities / (1 - probabilities)) / math.sqrt(2)

    @property
    def _present(self) -> float:
        """The log-ratio of a given tag. That of an absent one is its negative."""
        return float(logit(1 - self.smoothing / 2)) / math.sqrt(2)


def arrays_of(model: Any) -> Arrays:
    """All tags' trees become one forest."""
    if not isinstance(model, TagTrees):
        return blend.arrays_of(model, 0)
    boosters = {tag: vars(trees)["boosters"] for tag, trees in model.trees.items()}
    folds = max(_MOST_TREES // sum(own[0].num_trees() for own in boosters.values()), 1)
    parts, size = [], 0
    for tag, own in boosters.items():
        parts.append(part := forest_tables(own[:folds], 2))
        part["nodes"][:, 2] += size
        part["roots"] += size
        part["votes"] = 2 * part["votes"][:, 1:] * (np.arange(model.tags) == tag)
        size += len(part["nodes"])
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def probabilities(outputs: Tensor, scores: Mapping[str, Tensor], mixing: Arrays) -> Tensor:
    return ops.sigmoid(mixed(outputs, scores, mixing, ops))


def joined_tags(chosen: Tensor, names: Sequence[Any]) -> Tensor:
    """Booleans [B, T] as `Tags.format` writes them."""
    parts = tf.where(chosen, tf.constant([f"{JOINT}{name}" for name in names]), "")
    text = tf.strings.regex_replace(tf.strings.reduce_join(parts, axis=1), f"^{JOINT}", "")
    return tf.where(tf.reduce_any(chosen, axis=1), text, NO_TAGS)
