"""A target that is a few functions of arrays, from which shared code makes runs and audits."""

from __future__ import annotations

import pkgutil
from abc import abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from sgn_tf._util.errors import SgnError, require
from sgn_tf.data.dataset import Examples, Source
from sgn_tf.data.labels import label_texts
from sgn_tf.data.noise import Noise
from sgn_tf.data.options import ReadOptions
from sgn_tf.data.warnings import held_warnings
from sgn_tf.learners.problem import FOLDS, Learned, Matrix, Model, deal_folds
from sgn_tf.targets.base import Arrays, Record, Target, Tensor

# Among the scores of an audit: a whole model's predictions [N, P] for rows that it never saw.
MODEL = "the model"
_FEW_VALUES = 20


@dataclass(frozen=True, eq=False)
class Rows:
    """What the learners of a `SlotTarget` are given."""

    x: Matrix
    labels: np.ndarray
    groups: np.ndarray | None
    is_tabular: bool  # whether each feature is a measurement of its own, as trees need
    seed: int
    # What `learn` gave for the first of these rows, if it has run. A slow learner may be kept.
    earlier: Mapping[str, Learned] = field(default_factory=dict)
    is_draft: bool = False  # whether they only teach, and come back as `earlier`


@dataclass(frozen=True, eq=False, kw_only=True)
class Suspicion:
    """An audit's belief about each label. Verdicts, their order and the review follow from it."""

    slots: np.ndarray  # [N, S], that each slot of the label is wrong
    wrong: np.ndarray  # [N], that any is
    suggested: np.ndarray  # labels: the best other than the given one, or it if there is none
    # [N], at most `wrong`: that the suggestion is nearer the truth. Above 0.55 the row is flagged.
    gains: np.ndarray
    disputed: np.ndarray  # [N]; the judges expected something else, though they may be at fault
    knows: bool  # whether the judges beat a constant
    floor: float  # the share of wrong rows is seldom below this
    line: str  # for the report: how well the judges predict the given labels
    fitted: Record = field(default_factory=dict)  # `noise_model` in `summary.json`
    columns: Arrays = field(default_factory=dict)  # [N] each, for the end of `labels.csv`


class Agreed(NamedTuple):
    labels: np.ndarray  # of the items; any value for one without votes
    accuracies: np.ndarray  # [A] from 0 to 1: how far each annotator can be relied on


@dataclass(frozen=True, kw_only=True)
class SlotTarget(Target):
    """Shared code calls its methods in this order.

    A run: `learn` on the training rows and `teach`, if the method `reads_held_out`; the network;
    `learn` with the validation rows too; `mix`; and `rule` on what `combine` gives. An audit:
    `learn`, unless the run has done so, and `suspect`.
    """

    lacks: ClassVar[tuple[str, ...]] = ("--compare", "--second-look", "examples_per_class")
    finisher = "sgn_tf.training.slots:SlotFinisher"
    auditor = "sgn_tf.auditing.slots:SlotAuditor"

    @classmethod
    def read(cls, source: Source, options: ReadOptions, is_file: bool) -> tuple[Target, Source]:
        return pkgutil.resolve_name("sgn_tf.targets.reading:parsed")(cls, source, options)

    @classmethod
    def rough(cls, cells: np.ndarray, options: ReadOptions) -> np.ndarray:
        """Values of one slot seldom recur, and would then seem to depend on nothing."""
        texts = label_texts(cells)
        labels = cls.amounts(cells, options) if len(set(texts)) > _FEW_VALUES else None
        if labels is None or labels.ndim > 1:
            return texts
        return cls.of(cells, options).strata(labels).astype(str).astype(object)

    @classmethod
    def amounts(cls, cells: np.ndarray, options: ReadOptions) -> np.ndarray | None:
        if cells.dtype != object or not len(cells):  # they are labels already
            return cells if len(cells) else None
        with suppress(SgnError), held_warnings() as warnings:  # reading says it all later
            labels = cls.of(cells, options).parse(cells)
            warnings.clear()
            return labels
        return None

    def noisy(self, examples: Examples, noise: Noise, seed: int) -> tuple[np.ndarray, str]:
        """A row takes the label of any other."""
        require(noise.kind == "symmetric", f"For --target {self.name}, --noise must be symmetric.")
        random, rows = np.random.default_rng(seed), len(examples)
        sources = np.where(random.random(rows) < noise.rate, random.permutation(rows), range(rows))
        return examples.labels[sources], ""

    def served(
        self, outputs: Tensor, x: Tensor, learners: Mapping[str, Arrays], mixing: Arrays
    ) -> Tensor:
        scores = {name: self.learner_scores(x, arrays) for name, arrays in learners.items()}
        return self.combine(outputs, scores, mixing)

    def blended(self, outputs: np.ndarray, scores: Arrays, mixing: Arrays) -> np.ndarray:
        scores = {name: np.asarray(own, np.float32) for name, own in scores.items()}
        return np.asarray(self.combine(outputs, scores, mixing))

    @abstractmethod
    def consensus(
        self, items: np.ndarray, annotators: np.ndarray, votes: np.ndarray, count: int
    ) -> Agreed:
        """Of `count` items. The arrays have an entry for each vote, and `votes` are labels."""

    @abstractmethod
    def learn(self, rows: Rows) -> dict[str, Learned]:
        """Quick models by name, which has no slash. Their scores are [N, any width]."""

    def learned(
        self,
        x: Matrix,
        labels: np.ndarray,
        groups: np.ndarray | None,
        is_tabular: bool,
        seed: int,
        earlier: Mapping[str, Learned] | None = None,
        is_draft: bool = False,
    ) -> dict[str, Learned]:
        """`learn`, where any rows can be held out."""
        folds = deal_folds(self.strata(labels), FOLDS, seed, groups)
        rows = Rows(x, labels, groups, is_tabular, seed, earlier or {}, is_draft)
        return self.learn(rows) if folds.any() else {}

    def teach(self, scores: Arrays, labels: np.ndarray) -> Any:
        """`EpochContext.held_out`, from the learners' held-out scores of the training rows."""
        raise NotImplementedError

    @abstractmethod
    def arrays_of(self, model: Model) -> Arrays:
        """A learner as a run stores it, without slashes in the names."""

    def learner_scores(self, x: Tensor, arrays: Arrays) -> Tensor:
        """`Model.logits` in stock Keras layers and `keras.ops`, for symbolic dense rows."""
        from sgn_tf.models.blend import learner_logits

        return learner_logits(x, arrays)

    @abstractmethod
    def mix(self, scores: Arrays, labels: np.ndarray, outputs: np.ndarray) -> Arrays:
        """All that `combine` needs, with the `network_share`, and without slashes in the names.

        Args:
            scores: Each learner's, held out, of the N rows. Empty if the network serves alone.
            labels: Of the training rows, then the V validation rows.
            outputs: The network's [V, W], for the last V rows. V may be 0.
        """

    def without_network(self, scores: Arrays, mixing: Arrays) -> np.ndarray | None:
        """The learners' own predictions, if `rule` is to read those. The network's are not held
        out on the training rows, so they would flatter the model."""
        return None

    @abstractmethod
    def combine(self, outputs: Tensor, scores: Mapping[str, Tensor], mixing: Arrays) -> Tensor:
        """Predictions [B, P] in `keras.ops`, for symbolic tensors and for float32 arrays alike."""

    def known_slots(self, rows: int, verified: np.ndarray | None = None) -> np.ndarray:
        """[N, S]: 0 where a slot is known to be right, 1 where wrong, and otherwise NaN."""
        known = np.full((rows, self.width), np.nan, np.float32)
        if verified is not None:
            known[verified] = 0
        return known

    @abstractmethod
    def suspect(
        self, scores: Arrays, labels: np.ndarray, known: np.ndarray, labels_from: str = "outcome"
    ) -> Suspicion:
        """The noise model, from the learners' held-out scores or from those named `MODEL` alone.

        `known` is as `known_slots` gives it. `labels_from` is "judgement" or "outcome".
        """
