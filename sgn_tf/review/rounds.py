"""What earlier rounds of review have established about each label."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sgn_tf.data.dataset import Dataset, Examples, Label
from sgn_tf.noise.posterior import NO_CLASS, UNDECIDED
from sgn_tf.review.decisions import Decision, decisions_beside, with_earlier
from sgn_tf.review.identity import audited_splits, coded
from sgn_tf.review.record import AuditRecord
from sgn_tf.targets import target_of


@dataclass(frozen=True, eq=False)
class Known:
    """Arrays cover the training rows, followed by the validation rows.

    Noise is measured on the labels as they first were. Reviews begin with the clearest mistakes,
    so the corrected labels would look clean exactly where the measurement is taken.
    """

    labels: np.ndarray  # as the data holds them
    first: np.ndarray  # before any correction
    truth: np.ndarray  # the class that a person gave, or `NO_CLASS` or `UNDECIDED`
    vouched: np.ndarray  # right, by the data's own word; what they first were is not known
    # Where labels are values and not classes, `Target.strata`. Their `first` ones are not kept.
    strata: np.ndarray | None = None
    # Of rows that a person has checked in part: the position, the label now and the checked slots.
    partial: Sequence[tuple[int, Label | None, Sequence[str]]] = ()

    @classmethod
    def of(cls, dataset: Dataset, decided: Mapping[int, Decision] | None = None) -> Known:
        dataset = coded(dataset)
        labels, rows = joined(dataset, "labels"), joined(dataset, "rows")
        vouched = joined(dataset, "verified", False)
        known = cls(
            labels, labels, np.where(vouched, labels, UNDECIDED), vouched, strata_of(dataset)
        )
        if not decided:
            return known
        positions = np.flatnonzero(np.isin(rows, list(decided))).tolist()
        return known.after({at: decided[rows[at]] for at in positions}, dataset.class_names)

    def after(self, made: Mapping[int, Decision], class_names: Sequence[Label]) -> Known:
        """With the decisions that were `made` about these positions."""
        first, truth, vouched = self.first.copy(), self.truth.copy(), self.vouched.copy()
        classes: dict[Label | None, int] = {name: k for k, name in enumerate(class_names)}
        for at, decision in made.items():
            if first[at] == self.labels[at] and self.strata is None:
                first[at] = classes.get(decision.was, first[at])
            vouched[at] = False
            if decision.by_person:
                truth[at] = classes.get(decision.label, NO_CLASS)
        partial = [one for one in self.partial if one[0] not in made]
        partial += [(at, one.label, one.slots) for at, one in made.items() if one.slots]
        return Known(self.labels, first, truth, vouched, self.strata, partial)

    @property
    def kinds(self) -> np.ndarray:
        """Whole numbers that alike labels share."""
        return self.labels if self.strata is None else self.strata

    @property
    def verified(self) -> np.ndarray:
        return self.truth != UNDECIDED

    @property
    def taught(self) -> np.ndarray:
        """What the judges learn from. A model's own correction would only confirm itself."""
        return np.where(self.truth >= 0, self.truth, self.first)

    @property
    def corrected_by_model(self) -> np.ndarray:
        return (self.first != self.labels) & ~self.verified


def joined(dataset: Dataset, field: str, default: object = None) -> np.ndarray:
    """A field of `Examples` for all audited rows, with `default` for a split that lacks it."""
    parts = [(getattr(split, field), len(split)) for split in audited_splits(dataset)]
    return np.concatenate([np.full(n, default) if part is None else part for part, n in parts])


def strata_of(dataset: Dataset) -> np.ndarray | None:
    """Of the audited rows of a `coded` dataset, unless its labels are classes."""
    if dataset.uncoded is None:
        return None
    return target_of(dataset).strata(joined(dataset.uncoded, "labels"))


def earlier_decisions(dataset: Dataset) -> dict[int, Decision]:
    """The decisions that made the source, if it is a corrected copy."""
    if dataset.origin is None or not decisions_beside(dataset.origin).is_file():
        return {}
    return with_earlier({}, AuditRecord.of(dataset))


def with_verified(dataset: Dataset) -> Dataset:
    """Marks the rows of a corrected copy that a person decided, for training to trust in full."""
    if not (rows := [row for row, one in earlier_decisions(dataset).items() if one.by_person]):
        return dataset

    def marked(split: Examples) -> Examples:
        found = np.isin(split.rows, rows)
        return replace(split, verified=found if split.verified is None else found | split.verified)

    validation = dataset.validation and marked(dataset.validation)
    return replace(dataset, train=marked(dataset.train), validation=validation)
