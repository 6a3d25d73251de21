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

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from sgn_tf._util.display import rounded_text
from sgn_tf._util.errors import require, some
from sgn_tf._util.files import to_json
from sgn_tf.data.dataset import Examples, Label, Source
from sgn_tf.data.labels import are_blank, label_texts
from sgn_tf.data.noise import Noise
from sgn_tf.data.options import ReadOptions
from sgn_tf.runs.settings import as_stored

Record = Mapping[str, Any]  # of JSON values
Arrays = Mapping[str, np.ndarray]
Tensor = Any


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
    gives_logits: ClassVar[bool] = False  # whether predictions are the softmax of `served`
    # Whether labels are values, so that a reviewer or an audit may give one that no row has.
    is_open: ClassVar[bool] = True
    lacks: ClassVar[tuple[str, ...]] = ()  # the options that are not defined for it
    slot_noun: ClassVar[str] = ""  # where each of `names` is a slot: its column in files
    title: ClassVar[str] = "Labels:"  # in `inspect`
    # Where the steps are that finish a run and that judge labels.
    finisher: ClassVar[str]
    auditor: ClassVar[str]

    names: tuple[Label, ...] = ()  # of the classes or tags

    def require_defined(self, options: Mapping[str, Any]) -> None:
        """Stops at any of these that has a value, and that it `lacks`."""
        used = [name for name in self.lacks if options.get(name)]
        require(not used, f"{some(used)} is not defined for --target {self.name}.")

    # Reading

    @classmethod
    def read(cls, source: Source, options: ReadOptions, is_file: bool) -> tuple[Target, Source]:
        """The target of a reader's cells, and the source with labels in their place."""
        raise NotImplementedError

    @classmethod
    def is_plain(cls, cells: np.ndarray, options: ReadOptions) -> bool:
        """Whether cells that cannot be taken for classes are this target's beyond doubt."""
        return False

    @classmethod
    def tidied(cls, cells: np.ndarray, options: ReadOptions) -> np.ndarray:
        """The cells of one split, each hashable, with None for exactly those that have no label."""
        return cells

    @classmethod
    def rough(cls, cells: np.ndarray, options: ReadOptions) -> np.ndarray:
        """A text for each tidied cell, equal for alike ones, by which features are judged."""
        return label_texts(cells)

    @classmethod
    def amounts(cls, cells: np.ndarray, options: ReadOptions) -> np.ndarray | None:
        """[N] or [N, S] for tidied cells or labels, if a feature could follow a slot's values."""
        return None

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

    def slots_in(self, text: str) -> tuple[str, ...]:
        """The slots that a reviewer named, or `SgnError` with the cause."""
        raise NotImplementedError

    def spliced(self, label: Label, slots: Sequence[str], source: Label | bool) -> Label:
        """A formatted label, with these slots as another has them, or all filled or emptied."""
        raise NotImplementedError

    def positions(
        self, names: Sequence[Label], cells: np.ndarray, options: ReadOptions
    ) -> np.ndarray:
        """Where each of a source's cells stands among formatted labels, or -1."""
        cells, found = self.tidied(cells, options), np.full(len(cells), -1)
        places, has_label = (
            {name: at for at, name in enumerate(names)},
            ~are_blank(cells, options.unlabelled),
        )
        found[has_label] = [places.get(x, -1) for x in self.format(self.parse(cells[has_label]))]
        return found

    def cell(self, label: Label) -> Any:
        """A formatted label as the source writes such labels: text, a number or a list."""
        return label

    @abstractmethod
    def strata(self, labels: np.ndarray) -> np.ndarray:
        """Small whole numbers [N] from 0, of which splits, folds and samples take even shares."""

    @property
    @abstractmethod
    def subject(self) -> str:
        """Such as "28 tags"."""

    @abstractmethod
    def describe(self, labels: np.ndarray) -> str:
        """For a line of `inspect`, such as "28 tags, 1.2 a row: joy 310, anger 122, ..."."""

    @abstractmethod
    def noisy(self, examples: Examples, noise: Noise, seed: int) -> tuple[np.ndarray, str]:
        """The labels under synthetic noise, and a remark for the log."""

    def describe_all(self, labels: np.ndarray, most: int) -> str:
        """`describe`, with up to `most` names."""
        return self.describe(labels)

    def facts(self, labels: np.ndarray) -> Record:
        """For `inspect --json`."""
        return {"labels": self.describe(labels)}

    def warn_of_gaps(self, train: Examples, validation: Examples | None) -> None:  # noqa: B027
        """Of what the training rows cannot teach."""

    def coded(self, parts: Sequence[np.ndarray]) -> tuple[tuple[Label, ...], list[np.ndarray]]:
        """The distinct labels of `parts`, formatted, and each part as positions among them."""
        places: dict[Label, int] = {}
        codes = [[places.setdefault(x, len(places)) for x in self.format(part)] for part in parts]
        return tuple(places), [np.array(own, np.int64) for own in codes]

    # Training

    @property
    def width(self) -> int:
        """What `Method.head` and `Task.num_classes` get."""
        return len(self.names)

    @property
    def suits_learners(self) -> bool:
        return True

    @abstractmethod
    def encode(self, labels: np.ndarray) -> np.ndarray:
        """What a method gets as labels. Float32 [N, E] is `Batch.targets` as it stands, and whole
        numbers [N] become one-hot."""

    @abstractmethod
    def progress(self, outputs: np.ndarray, labels: np.ndarray) -> dict[str, float]:
        """A few quick figures of the bare network after an epoch, with the `goal` among them."""

    # Predicting. `metrics` are a run's, and hold what `rule` gave.

    @abstractmethod
    def served(
        self, outputs: Tensor, x: Tensor, learners: Mapping[str, Arrays], mixing: Arrays
    ) -> Tensor:
        """Joins the network's symbolic outputs with the learners of the features `x`."""

    @abstractmethod
    def blended(self, outputs: np.ndarray, scores: Arrays, mixing: Arrays) -> np.ndarray:
        """The predictions that `served` leads to, from the learners' scores."""

    def confidence(self, predictions: np.ndarray) -> np.ndarray:
        """[N] from 0 to 1, by which later rows are found to be harder. Or empty."""
        return np.empty(0)

    def describe_rule(self, metrics: Record) -> str:
        return ""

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

    def scored(self, examples: Examples, options: ReadOptions) -> np.ndarray:
        """Labels from tidied cells of a test: the clean ones, where there are any."""
        cells, clean = examples.labels, examples.clean_labels
        if clean is not None:
            clean = self.tidied(clean.astype(object), options)
            cells = np.where(are_blank(clean), cells, clean)
        return self.parse(cells)

    @abstractmethod
    def metrics(self, predictions: np.ndarray, labels: np.ndarray, metrics: Record) -> Record:
        """With `rows` and the `goal`. A run stores them after "test_" and "validation_"."""

    def shown(self, figure: float) -> str:
        """A value of the `goal`, for a reader."""
        return rounded_text(figure)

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

    def to_json(self) -> dict[str, Any] | None:
        return json.loads(to_json({"name": self.name, **asdict(self)}))

    @classmethod
    def from_json(cls, stored: Record) -> Self:
        fields = {n: tuple(v) if isinstance(v, list) else v for n, v in stored.items()}
        del fields["name"]
        return as_stored(cls, fields)
