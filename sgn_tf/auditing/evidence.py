"""What judges and checks work from. Each part is computed on first use, and then shared."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from sgn_tf.data.copies import find_copies
from sgn_tf.data.dataset import Dataset
from sgn_tf.data.inputs import Inputs
from sgn_tf.kinds.arrays.inputs import Arrays
from sgn_tf.learners.fitting import MOST_LOGITS
from sgn_tf.learners.patches import Patches, is_picture
from sgn_tf.learners.problem import Matrix, Problem, stacked_rows
from sgn_tf.learners.twins import twin_predictions
from sgn_tf.noise.prior import usual_labels_from
from sgn_tf.review.identity import audited_splits, coded
from sgn_tf.review.rounds import Known, earlier_decisions, joined

if TYPE_CHECKING:  # it would start TensorFlow
    from sgn_tf.training.fitted import Fitted

_VALUES_AT_ONCE = 30_000_000
_MOST_PICTURES = 200_000
_FEWEST_COLUMNS_FOR_TWINS = 64


@dataclass(eq=False)
class Evidence:
    """Arrays cover the training rows, followed by the validation rows.

    Those that the user gave go on with the unlabelled rows, where they have them.
    """

    dataset: Dataset
    model: Fitted | None = None
    retrainings: int | None = None  # how many folds the user asked for
    probabilities: np.ndarray | None = None  # from the user's own model
    embeddings: Matrix | None = None
    estimator: Any = None  # a scikit-learn classifier
    estimator_inputs: tuple[Any, ...] = ()  # functions that give the rows in a form it may read
    has_inputs: bool = True  # whether the dataset holds more than labels
    remarks: Sequence[str] = ()  # warnings about what the user gave
    labels_from: str | None = None  # as the user gave it
    is_repeat: bool = False  # whether the judges have been asked before

    def __post_init__(self) -> None:
        self.dataset = coded(self.dataset)

    @cached_property
    def known(self) -> Known:
        return Known.of(self.dataset, earlier_decisions(self.dataset))

    def after(self, known: Known) -> Evidence:
        """The same rows and features, with what a review has established since."""
        later = copy.copy(self)
        later.known, later.is_repeat = known, True
        return later

    @property
    def can_learn(self) -> bool:
        """Whether any judge could be fitted again, to other labels."""
        return any(part is not None for part in (self.model, self.embeddings, self.estimator))

    @property
    def labels(self) -> np.ndarray:
        return self.known.labels

    @property
    def seed(self) -> int:
        return self.dataset.options.get("seed", 0)

    @cached_property
    def groups(self) -> np.ndarray | None:
        if self.dataset.train.groups is not None:
            return joined(self.dataset, "groups", -1)
        if not self.has_inputs and isinstance(self.embeddings, np.ndarray):
            return find_copies([Arrays(self.embeddings[: len(self.labels)])]).groups
        return None

    @cached_property
    def features(self) -> Matrix | None:
        """[N, D], dense or sparse. No network has fitted them to the labels."""
        if self.embeddings is not None:
            return self.embeddings[: len(self.labels)]
        if self.model is None:
            return None
        inputs = [split.inputs for split in audited_splits(self.dataset)]
        if is_picture(self.model.input_shape) and not self.model.plan.architecture.backbone.top:
            return _patches(self.model, inputs) if len(self.labels) <= _MOST_PICTURES else None
        return stacked_rows(map(self.model.features, inputs))

    @property
    def problem(self) -> Problem:
        """The features, with the labels to learn from and the folds to hold out."""
        classes = self.dataset.num_classes
        return Problem(self.features, self.known.taught, classes, self.groups, self.seed)

    @cached_property
    def remoteness(self) -> np.ndarray | None:
        from sgn_tf.auditing.checks.remoteness import remoteness

        return None if self.features is None else remoteness(self.features, self.known.kinds)

    @property
    def has_learners(self) -> bool:
        """Whether the quick models can judge these rows."""
        fits = len(self.labels) * self.dataset.num_classes <= MOST_LOGITS
        return fits and self.features is not None

    @property
    def twins(self) -> np.ndarray | None:
        if not self.has_learners:
            return None
        # Linear models of a few columns can agree with each other and be far from the truth.
        is_narrow = self.is_tabular and self.problem.x.shape[1] < _FEWEST_COLUMNS_FOR_TWINS
        return None if is_narrow else twin_predictions(self.problem)

    @property
    def is_tabular(self) -> bool:
        """Whether each feature is a measurement of its own, as no embedding's or n-gram's is."""
        return self.embeddings is None and not self.dataset.train.inputs.show_their_class

    @property
    def usual_labels_from(self) -> str:
        return usual_labels_from(self.has_inputs and self.dataset.train.inputs.show_their_class)


def _patches(model: Fitted, parts: list[Inputs]) -> np.ndarray:
    size = max(_VALUES_AT_ONCE // math.prod(model.input_shape), 1)

    def pictures(inputs: Inputs, positions: np.ndarray) -> np.ndarray:
        return model.features(inputs.take(positions)).reshape(-1, *model.input_shape)

    sample = np.unique(np.linspace(0, len(parts[0]) - 1, min(size, 200)).astype(int))
    patches = Patches.fit(pictures(parts[0], sample))
    return np.concatenate(
        [
            patches.describe(pictures(inputs, positions))
            for inputs in parts
            for positions in np.array_split(np.arange(len(inputs)), -(-len(inputs) // size))
        ]
    )
