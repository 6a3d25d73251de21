"""The interface of what is predicted.

A *label* is one row's whole answer, and a *slot* is a part of it that can be wrong by itself: a
class and a number have one slot, and a set of tags has one for each tag. A label has four forms:

    cells        [N] objects     as a reader found them: text, numbers, tuples, or None for no label
    labels       [N] or [N, S]   what `Examples.labels` holds in a `Dataset`; from `parse`
    outputs      [N, W]          what `Method.logits` gives, on the scale of `encode`
    predictions  [N, P]          what a served model gives: probabilities, or a value with its range

Importing a target starts neither Keras nor TensorFlow. Its methods import them when called.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from sgn_tf._util.errors import SgnError
from sgn_tf.data.dataset import Label
from sgn_tf.data.noise import Noise
from sgn_tf.data.options import ReadOptions
from sgn_tf.learners.problem import Learned, Matrix, Model

Record = Mapping[str, Any]  # of JSON values
Arrays = Mapping[str, np.ndarray]
Tensor = Any

# Among the scores of an audit: a whole model's predictions [N, P] for rows that it never saw.
MODEL = "the model"


@dataclass(frozen=True, kw_only=True)
class Target(ABC):
    """Fields are plain JSON values, which runs and exports store. Tuples come back as tuples."""

    name: ClassVar[str]  # in `TARGETS` and `--target`
    # The figure by which epochs and searches are compared, and whether more of it is better.
    goal: ClassVar[tuple[str, bool]]
    # Where the `Method` is that a name such as "sgn" stands for, as "module:Class". Each has a
    # `name` of its own, and this target's as its `target`.
    methods: ClassVar[Mapping[str, str]] = {}
    served_as: ClassVar[str] = "probabilities"  # the name of the predictions in an export's reply
    # Where the steps are that finish a run and that judge labels.
    finisher: ClassVar[str]
    auditor: ClassVar[str]

    names: tuple[Label, ...] = ()  # of the classes or tags

    # Reading

    @classmethod
    def is_plain(cls, cells: np.ndarray, options: ReadOptions) -> bool:
        """Whether cells that cannot be taken for classes are this target's beyond doubt."""
        return False

    @classmethod
    def tidied(cls, cells: np.ndarray, options: ReadOptions) -> np.ndarray:
        """The cells of one split, each hashable, with None for exactly those that have no label."""
        return cells

    @classmethod
    @abstractmethod
    def of(cls, cells: np.ndarray, options: ReadOptions) -> Self:
        """From the tidied labels and votes of the training and validation rows, none blank.

        Raises `SgnError` with the cause if they cannot be learned. A stored run never comes here.
        """

    @abstractmethod
    def parse(self, cells: np.ndarray) -> np.ndarray:
        """Labels from tidied cells of any split, none blank, or from what `format` gave.

        Raises `SgnError` for a cell that is no label. It warns of what only training lacked.
        """

    @abstractmethod
    def format(self, labels: np.ndarray) -> list[Label]:
        """One value for each label, equal where labels are, and never empty. Reports show it."""

    def decided(self, text: str) -> Label:
        """What `format` gives for a label that a reviewer typed, or `SgnError` with the cause."""
        return self.format(self.parse(np.array([text], object)))[0]

    def cell(self, label: Label) -> Any:
        """A formatted label as the source writes such labels: text, a number or a list."""
        return label

    @abstractmethod
    def strata(self, labels: np.ndarray) -> np.ndarray:
        """Small whole numbers [N] from 0, of which splits, folds and samples take even shares."""

    @abstractmethod
    def describe(self, labels: np.ndarray) -> str:
        """For a line of `inspect`, such as "28 tags, 1.2 a row: joy 310, anger 122, ..."."""

    def corrupt(self, labels: np.ndarray, noise: Noise, seed: int) -> np.ndarray:
        raise SgnError(f"--noise is not defined for --target {self.name}.")

    # Training

    @property
    def width(self) -> int:
        """What `Method.head` and `Task.num_classes` get."""
        return len(self.names)

    @abstractmethod
    def encode(self, labels: np.ndarray) -> np.ndarray:
        """What a method gets as labels. Float32 [N, E] is `Batch.targets` as it stands, and whole
        numbers [N] become one-hot."""

    @abstractmethod
    def progress(self, outputs: np.ndarray, labels: np.ndarray) -> dict[str, float]:
        """A few quick figures of the bare network after an epoch, with the `goal` among them."""

    # Predicting. `metrics` are a run's, and hold what `rule` gave.

    def rule(self, predictions: np.ndarray, labels: np.ndarray, optimize: str | None) -> Record:
        """What `decode` needs, such as thresholds, from held-out rows. There may be none."""
        return {}

    @abstractmethod
    def decode(self, predictions: np.ndarray, metrics: Record) -> np.ndarray:
        """The predicted labels."""

    def values(self, labels: np.ndarray) -> Any:
        """What `predict` returns in Python."""
        return np.array(self.format(labels))

    @abstractmethod
    def columns(self, predictions: np.ndarray, metrics: Record, full: bool) -> Arrays:
        """Numbers [N] that follow `id` and `label` in a file of predictions, by their header.

        `full` is `--probabilities`. It must work for no rows.
        """

    @abstractmethod
    def reply(self, predictions: Tensor, metrics: Record) -> dict[str, Tensor]:
        """An export's answer, in core TensorFlow operations: `label` [B], and float32 others."""

    # Judging a model

    @abstractmethod
    def metrics(self, predictions: np.ndarray, labels: np.ndarray, metrics: Record) -> Record:
        """With `rows` and the `goal`. A run stores them after "test_" and "validation_"."""

    @abstractmethod
    def report(self, figures: Record, rows: str) -> list[Any]:
        """Paragraphs, and tables as lists of rows of text, of what `metrics` gave.

        `rows` is a noun such as "test rows".
        """

    @abstractmethod
    def plot(
        self, predictions: np.ndarray, labels: np.ndarray, metrics: Record, path: Path
    ) -> None: ...

    # Reviewing

    @abstractmethod
    def editor(self) -> Record:
        """How the page edits a label. Its `kind` is "chooser", "number" or "toggles".

        Toggles have the `names`, the `joint` between them in that order, and the text for `none`.
        """

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, **asdict(self)}


@dataclass(frozen=True, eq=False)
class Rows:
    """What the learners of a `SlotTarget` are given."""

    x: Matrix
    labels: np.ndarray
    folds: np.ndarray  # [N] from 0, even in the strata; no group is in two
    groups: np.ndarray | None
    is_tabular: bool  # whether each feature is a measurement of its own, as trees need
    seed: int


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
    # By the stem of their files. The column "position" (among the N) becomes `row` and `id`.
    tables: Mapping[str, Arrays] = field(default_factory=dict)


class Agreed(NamedTuple):
    labels: np.ndarray  # of the items; any value for one without votes
    accuracies: np.ndarray  # [A] from 0 to 1: how far each annotator can be relied on


@dataclass(frozen=True, kw_only=True)
class SlotTarget(Target):
    """A target whose runs and audits shared code makes from these functions of arrays.

    A run: `learn` on the training rows and `teach`, if the method `reads_held_out`; the network;
    `learn` with the validation rows too; `mix`; and `rule` on what `combine` gives. An audit:
    `learn`, unless the run has done so, and `suspect`.
    """

    finisher = "sgn_tf.training.slots:SlotFinisher"
    auditor = "sgn_tf.auditing.slots:SlotAuditor"

    @abstractmethod
    def consensus(
        self, items: np.ndarray, annotators: np.ndarray, votes: np.ndarray, count: int
    ) -> Agreed:
        """Of `count` items. The arrays have an entry for each vote, and `votes` are labels."""

    @abstractmethod
    def learn(self, rows: Rows) -> dict[str, Learned]:
        """Quick models by name, which has no slash. Their scores are [N, any width]."""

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
        """Weights, calibration and all else that `combine` needs, without slashes in the names.

        Args:
            scores: Each learner's, held out, of the N rows. Empty if the network serves alone.
            labels: Of the training rows, then the V validation rows.
            outputs: The network's [V, W], for the last V rows. V may be 0.
        """

    @abstractmethod
    def combine(self, outputs: Tensor, scores: Mapping[str, Tensor], mixing: Arrays) -> Tensor:
        """Predictions [B, P] in `keras.ops`, for symbolic tensors and for float32 arrays alike."""

    @abstractmethod
    def suspect(
        self, scores: Arrays, labels: np.ndarray, verified: np.ndarray, labels_from: str
    ) -> Suspicion:
        """The noise model, from the learners' held-out scores or from those named `MODEL` alone.

        `verified` [N] marks labels known to be right. `labels_from` is "judgement" or "outcome".
        """
