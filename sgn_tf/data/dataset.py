"""Examples as a source gives them, and the dataset that training sees."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from sgn_tf.data.inputs import Inputs
from sgn_tf.runs.reading import Reading

Label = str | int | float | bool


class Skipped(NamedTuple):
    """A file or row that could not be used."""

    id: str
    reason: str


class Column(NamedTuple):
    """What became of a sheet's column."""

    name: str
    role: str  # such as "label", "number" or "left out"
    reason: str = ""


@dataclass(frozen=True, eq=False)
class Examples:
    """Inputs with their identity and labels.

    In a `Source`, labels are the user's own values. In a `Dataset` they are positions in
    `class_names`, and -1 stands for a test or clean label that names no training class. Other
    targets keep there what their `parse` gives.
    """

    inputs: Inputs
    labels: np.ndarray
    rows: np.ndarray  # place in the user's input, from 0; skipped rows leave gaps
    ids: np.ndarray  # relative path, value of the id column, or row
    clean_labels: np.ndarray | None = None  # only ever used to score an audit
    groups: np.ndarray | None = None  # whole numbers; rows that share one stay together
    verified: np.ndarray | None = None  # true where a person has confirmed the label
    votes: np.ndarray | None = None  # tuples of (annotator, label) pairs, in the user's own values
    times: np.ndarray | None = None  # higher is later; NaN where it is not known
    weights: np.ndarray | None = None  # how much each row counts in training
    categories: np.ndarray | None = None  # records of texts, by which a review groups rows

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, positions: np.ndarray) -> Self:
        given = {name: v for name, v in vars(self).items() if isinstance(v, np.ndarray)}
        taken: dict[str, Any] = {name: values[positions] for name, values in given.items()}
        return replace(self, inputs=self.inputs.take(positions), **taken)

    def sample(self, most: int) -> Self:
        """Up to `most` examples, the same at every call."""
        if len(self) <= most:
            return self
        return self.take(np.sort(np.random.default_rng(0).choice(len(self), most, replace=False)))

    def fingerprint(self) -> str:
        """Changes with the inputs or the given labels, and never with the clean ones."""
        labels = self.labels.astype("<f8" if self.labels.dtype.kind == "f" else "<i8").tobytes()
        weights = b"" if self.weights is None else self.weights.astype("<f8").tobytes()
        verified = (
            b"" if self.verified is None else np.flatnonzero(self.verified).astype("<i8").tobytes()
        )
        content = self.inputs.fingerprint().encode() + labels + weights + verified
        return hashlib.sha256(content).hexdigest()


@dataclass(frozen=True, eq=False)
class Source:
    """What a reader found. No row of `validation` has the number of one of `train`."""

    train: Examples
    validation: Examples | None = None
    test: Examples | None = None
    skipped: tuple[Skipped, ...] = ()
    class_names: tuple[Label, ...] | None = None  # where the source fixes their order
    unlabelled: Examples | None = None  # numbered among the training and validation rows
    columns: tuple[Column, ...] = ()
    decided: Mapping[str, Any] = field(default_factory=dict)  # fields of a `Reading`
    fixes_classes: bool = False  # set by the target, if the reader gave `class_names`


@dataclass(frozen=True, eq=False)
class Dataset:
    """Training, validation and test examples; see `load_dataset`. `class_names` may name tags."""

    train: Examples
    validation: Examples | None
    test: Examples | None
    class_names: tuple[Label, ...]
    skipped: tuple[Skipped, ...] = ()
    origin: Path | None = None  # the file or folder that was read
    options: Mapping[str, Any] = field(default_factory=dict)  # arguments of `load_dataset`
    # A source's own validation split may have been checked, so it cannot show the rest's noise.
    # Nothing trains on it. The latest rows count as such a split.
    has_own_validation: bool = False
    unlabelled: Examples | None = None  # with labels of -1; they also count as skipped
    columns: tuple[Column, ...] = ()
    origin_digest: str | None = None  # of `origin`, taken before it was read
    reading: Reading = field(default_factory=Reading)
    # In an audit, whose labels are always positions in `class_names`: the dataset as it was read.
    uncoded: Dataset | None = None
    _reread: Callable[..., Dataset] | None = None

    def read_as(self, stored: Reading) -> Dataset:
        """The same source as a run read it, which may have been by other rules."""
        stored = stored.under(self.options, self.origin_digest)
        is_other = self.reading.following(stored) != self.reading
        return self._reread(reading=stored) if self._reread and is_other else self

    def to_json(self) -> dict[str, Any]:
        splits = {"training": self.train, "validation": self.validation, "test": self.test}
        digests = {name: split.fingerprint() if split else None for name, split in splits.items()}
        digests["class name"] = hashlib.sha256(ascii(self.class_names).encode()).hexdigest()
        reading = self.reading.to_json()
        return {"options": dict(self.options), "fingerprints": digests, "reading": reading}

    @property
    def warnings(self) -> tuple[str, ...]:
        """Of reading, as sentences that name no folder."""
        return tuple(self.reading.warnings or ())

    @property
    def num_classes(self) -> int:
        return len(self.class_names)

    def __repr__(self) -> str:
        splits = {"training": self.train, "validation": self.validation, "test": self.test}
        sizes = ", ".join(f"{len(split):,} {name}" for name, split in splits.items() if split)
        if target := self.reading.target:
            return f"{sizes} examples with the target {target['name']!r}"
        return f"{sizes} examples in {self.num_classes:,} classes"
