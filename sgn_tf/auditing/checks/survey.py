"""What the checks share."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sgn_tf.auditing.checks.remoteness import FEWEST_ROWS, oddness
from sgn_tf.data.copies import Copies, find_copies, widened
from sgn_tf.data.dataset import Dataset, Examples
from sgn_tf.kinds.arrays.inputs import Arrays
from sgn_tf.review.rounds import Known, joined

_MOST_COMPARED = 50


@dataclass(eq=False)
class Survey:
    """Positions count the training rows, then the validation, unlabelled and test rows."""

    dataset: Dataset
    remoteness: np.ndarray | None = None  # of the audited rows, if there were features
    # Of the audited rows, in place of inputs where the user gave nothing else.
    embeddings: np.ndarray | None = None

    @cached_property
    def parts(self) -> list[Examples]:
        dataset = self.dataset
        others = (dataset.unlabelled, dataset.test) if self.embeddings is None else ()
        return [part for part in (dataset.train, dataset.validation, *others) if part]

    @cached_property
    def audited(self) -> int:
        """How many positions come before the unlabelled rows."""
        return len(self.dataset.train) + len(self.dataset.validation or ())

    @cached_property
    def first_test(self) -> int:
        return sum(len(part) for part in self.parts if part is not self.dataset.test)

    @cached_property
    def labels(self) -> np.ndarray:
        return np.concatenate([part.labels for part in self.parts])

    @cached_property
    def rows(self) -> np.ndarray:
        return np.concatenate([part.rows for part in self.parts])

    @cached_property
    def copies(self) -> Copies:
        if self.embeddings is not None:
            return find_copies([Arrays(self.embeddings)])
        inputs = [part.inputs for part in self.parts]
        if self.dataset.options.get("layout"):
            return find_copies(inputs)
        # Reading has grouped the audited rows' copies, so the others need no second search.
        suspects = np.arange(len(self.rows)) >= self.audited
        if self.dataset.train.groups is not None:
            groups = joined(self.dataset, "groups", -1)
            suspects[: self.audited] = np.bincount(groups)[groups] > 1
        return find_copies(inputs, suspects)

    @cached_property
    def is_blank(self) -> np.ndarray:
        sketch = self.copies.sketch
        return sketch.is_blank if sketch else np.zeros(len(self.rows), bool)

    @cached_property
    def groups(self) -> list[tuple[list[int], list[int]]]:
        """Each set of copies: its own rows, with a label or not, and its test rows, in order."""
        # Blank rows are alike as a matter of course, unless their colour is all there is to see.
        is_stray = self.is_blank & (self.is_blank.mean() < 0.5)
        groups, sketch = widened(self.copies), self.copies.sketch
        differ = sketch.differ if sketch else None
        positions = np.flatnonzero((np.bincount(groups)[groups] > 1) & ~is_stray)
        members: dict[int, tuple[list[int], list[int]]] = {}
        originals: dict[int, list[int]] = {}
        for position in positions[np.argsort(self.rows[positions], kind="stable")].tolist():
            # Claims about one passage stay on one side of a split, and yet are no copies.
            known = originals.setdefault(groups[position], [])
            alike = (k for k in known[-_MOST_COMPARED:] if not (differ and differ(k, position)))
            if (first := next(alike, position)) == position:
                known.append(position)
            members.setdefault(first, ([], []))[position >= self.first_test].append(position)
        return [(rows, tests) for rows, tests in members.values() if len(rows) + len(tests) > 1]

    @property
    def labelled_copies(self) -> list[list[int]]:
        sets = ([at for at in rows if at < self.audited] for rows, _ in self.groups)
        return [rows for rows in sets if len(rows) > 1]

    @cached_property
    def strangeness(self) -> np.ndarray | None:
        """The audited rows' remoteness, by the model's features or by the sketch's traits."""
        sketch, audited = self.copies.sketch, self.audited
        views = [] if self.remoteness is None else [self.remoteness]
        if sketch and sketch.traits is not None and audited >= FEWEST_ROWS:
            views.append(oddness(sketch.traits[:audited], Known.of(self.dataset).kinds))
        return np.max(views, axis=0) if views else None

    def likeness(self, one: int, other: int) -> float:
        """1 for exact copies, and from 0.99 down to 0.5 for near ones."""
        exact, _, sketch = self.copies
        if sketch is None or exact[one] == exact[other]:
            return 1.0
        if sketch.firsts is not None and sketch.firsts[one] == sketch.firsts[other]:
            return 0.99
        distance = float(np.linalg.norm(sketch.vectors[one] - sketch.vectors[other]))
        return max(0.99 - distance / 2, 0.5)
