"""A review in progress: what the decisions so far say about every other row. No TensorFlow.

    progress = Progress.open(run)            # once; `run` is a `RunDirectory` with an audit
    standing = progress.after(decided)       # after each decision, or each few
    standing.order                           # the undecided rows, likeliest wrong first
    standing.summary()                       # found, yields and what remains, as JSON values
    progress.nearest(row, standing)          # "say why"
    progress.gathering(standing)             # where the errors gather
    corrections.write_copy(run, decided, output)

`decided` maps a row's number to its `Decision`, in the order in which they were made, and holds
all of them: also those that the audit was given. Nothing here changes, so threads may share it.

A dropped row that a check lists as a copy, a test leak or a blank is no wrong label, and teaches
nothing. Any other row that a person drops had a wrong one.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sgn_tf._util.commands import command_line
from sgn_tf._util.errors import require
from sgn_tf.data.dataset import Label
from sgn_tf.noise.lessons import Traits, with_lessons
from sgn_tf.noise.posterior import UNDECIDED, Posterior
from sgn_tf.review.decisions import Decision
from sgn_tf.review.measured import Carried, Measured
from sgn_tf.review.outset import Outset
from sgn_tf.review.rounds import Known
from sgn_tf.review.verdicts import Verdicts, verdicts_from
from sgn_tf.runs.directory import RunDirectory

BATCH = 100


class Neighbour(NamedTuple):
    row: int
    label: Label  # a person's, if one has given it
    likeness: float  # up to 1
    verified: bool


class Gathered(NamedTuple):
    """The rows of one class, annotator or other category."""

    value: str
    rows: int
    reviewed: int
    found: int  # wrong labels, among the reviewed
    expected: float  # wrong labels among the others, by the model


@dataclass(frozen=True, eq=False)
class Standing:
    """Arrays [N] follow `rows`, unless they say otherwise."""

    rows: np.ndarray  # the numbers of the labelled rows
    # `probabilities` that a label is wrong (NaN if unjudged), the `suggested` class as a position
    # in `Progress.class_names`, `suggestion_probabilities`, `scores`, `verdicts` and `flagged`.
    verdicts: Verdicts
    known: Known
    posterior: Posterior
    queue: np.ndarray  # the positions in `rows` that have no decision, likeliest wrong first
    reviewed: np.ndarray  # the positions whose label a person has judged, in that order
    remaining: Measured | None  # undiscovered wrong labels, with a 95% interval; None before any
    spot_checked: int  # how many of the random sample that interval rests on

    @property
    def order(self) -> np.ndarray:
        """The numbers of the undecided rows, likeliest wrong first."""
        return self.rows[self.queue]

    @cached_property
    def curve(self) -> np.ndarray:
        """How many wrong labels had been found after each review."""
        return np.cumsum((self.known.truth != self.known.labels)[self.reviewed])

    @cached_property
    def expected_curve(self) -> np.ndarray:
        """How many more should be found after each further review along `order`.

        Only its beginning can be trusted, since the model learns from suspects alone.
        """
        return np.nancumsum(self.verdicts.probabilities[self.queue])

    def summary(self) -> dict[str, Any]:
        """A figure that cannot be known yet is None."""
        found = int(self.curve[-1:].sum())
        # Decisions that come sorted by row have lost the order in which they were made.
        has_last = len(self.reviewed) >= BATCH and (np.diff(self.rows[self.reviewed]) < 0).any()
        is_judged = not np.isnan(self.verdicts.probabilities[self.queue[:BATCH]]).any()
        expected = round(float(self.expected_curve[:BATCH][-1:].sum()), 1)
        return {
            "reviewed": len(self.reviewed),
            "found": found,
            "found_last_100": found - int(self.curve[:-BATCH][-1:].sum()) if has_last else None,
            "undecided": len(self.queue),
            "expected_next_100": expected if is_judged else None,
            "remaining": self.remaining and self.remaining.rounded()._asdict(),
            "spot_checked": self.spot_checked,
        }


class Progress:
    def __init__(self, outset: Outset) -> None:
        self._outset, self.class_names = outset, outset.class_names
        self._positions = {row: at for at, row in enumerate(outset.rows.tolist())}
        shares, strata = outset.categories.shares, outset.known.strata
        self._traits = Traits(outset.surprise, outset.vectors, shares, strata)

    @classmethod
    def open(cls, run: RunDirectory) -> Progress:
        again = command_line("audit", "--run-dir", run.path)
        require(run.outset.is_file(), f"{run.path} holds no audit of this release. Run: {again}")
        return cls(Outset.load(run.outset))

    @property
    def spot_check(self) -> np.ndarray:
        """The numbers of the random sample's rows. Ask about them in this order.

        The interval rests on the decided beginning of this list, wherever each was decided.
        """
        return self._outset.rows[self._outset.spot_check.in_order(self._outset.rows)]

    def after(self, decided: Mapping[int, Decision]) -> Standing:
        outset, before = self._outset, self._outset.known
        made = {self._positions[row]: one for row, one in decided.items() if row in self._positions}
        known = before.after(made, self.class_names)
        is_dropped, is_settled = np.zeros((2, len(outset.rows)), bool)
        is_dropped[[at for at, one in made.items() if one.label is None]] = True
        # A label that a model put into an earlier copy is open to review like any other.
        labels = [self.class_names[k] for k in before.labels[list(made)]]
        is_settled[list(made)] = [x.label != y for x, y in zip(made.values(), labels, strict=True)]
        excused = is_dropped & outset.is_spare
        judged = known.verified & ~excused
        posterior = with_lessons(outset.posterior, self._lessons(known, judged), self._traits)
        found = verdicts_from(posterior, known, outset.is_stray, outset.by_votes)
        fresh, wrong = judged & ~before.verified, judged & (known.truth != known.labels)
        total, count, is_done = self._measured((fresh | excused) & ~before.verified, wrong & fresh)
        found = replace(found, spot_check=outset.spot_check, spot_check_done=is_done)
        if total and is_done:
            rate, low, high = (np.array(total) + (wrong & ~fresh).sum()) / len(wrong)
            found = replace(found, noise_rate=rate, noise_range=(float(low), float(high)))
        doubt = 1 - posterior.chance_of(known.labels)
        queue = np.lexsort((outset.rows, -doubt, np.isnan(found.probabilities)))
        return Standing(
            outset.rows,
            found,
            known,
            posterior,
            queue[~(known.verified | is_settled)[queue]],
            np.array([at for at in made if fresh[at]], int),
            total and total.less((wrong & fresh).sum()),
            count,
        )

    def _measured(
        self, decided: np.ndarray, wrong: np.ndarray
    ) -> tuple[Measured | None, int, bool]:
        """The wrong labels among the rows that were open, by how many, and whether that is all.

        An earlier round's spot check stands until this one says more, or the finds refute it.
        """
        check, carried = self._outset.spot_check, self._outset.carried
        asked = check.asked(decided, self._outset.rows)
        own, is_done = check.measure(decided, wrong, asked), check.is_done(decided)
        if carried and not is_done and wrong.sum() <= carried.remaining.high:
            earlier = Measured(*np.maximum(carried.remaining, wrong.sum()).tolist())
            if own is None or earlier.high - earlier.low < own.high - own.low:
                return earlier, carried.checked, carried.is_done
        return own, int(decided[asked].sum()), is_done

    def carried(self, decided: Mapping[int, Decision]) -> Carried | None:
        """For the copy that these decisions make. None if any is a change that nobody checked."""
        outset, standing = self._outset, self.after(decided)
        rows = len(outset.rows)
        for row, one in decided.items():
            at = self._positions.get(row)
            rows += (one.label is not None) - (at is not None)
            was = None if at is None else self.class_names[outset.known.labels[at]]
            is_excused = one.label is None and at is not None and outset.is_spare[at]
            if not (one.by_person or one.label == was or is_excused):
                return None
        checked, is_done = standing.spot_checked, standing.verdicts.spot_check_done
        return standing.remaining and Carried(standing.remaining, checked, is_done, rows)

    def _lessons(self, known: Known, judged: np.ndarray) -> np.ndarray:
        """A file may list only the mistakes that were found, which says nothing of their rate."""
        judged = judged & ~self._outset.posterior.verified
        sampled = np.isin(np.arange(len(judged)), self._outset.spot_check.positions)
        is_kept = judged & (known.truth == known.first)
        if not (is_kept & ~sampled).any():
            judged &= sampled & is_kept.any()
        return np.where(judged, known.truth, UNDECIDED)

    def nearest(self, row: int, standing: Standing, count: int = 5) -> list[Neighbour]:
        """The labelled rows that are most like a labelled `row`, nearest first."""
        at, views, known = self._positions.get(row), self._outset.vectors, standing.known
        if at is None or not views:
            return []
        own = [x[[at]].toarray()[0] if sparse.issparse(x) else x[at] for x in views]
        likeness = np.mean([x @ vector for x, vector in zip(views, own, strict=True)], axis=0)
        likeness[at] = 0
        labels = np.where(known.truth >= 0, known.truth, known.labels)
        rows, names, verified = standing.rows, self.class_names, known.verified
        return [
            Neighbour(int(rows[k]), names[labels[k]], float(likeness[k]), bool(verified[k]))
            for k in np.argsort(-likeness, kind="stable")[:count]
            if likeness[k] > 0
        ]

    def gathering(self, standing: Standing) -> dict[str, list[Gathered]]:
        """By "label" and by each other category's column, the most wrong labels first."""
        known, categories = standing.known, self._outset.categories
        counts = np.zeros((len(known.labels), 4))
        counts[:, 0], counts[standing.reviewed, 1] = 1, 1
        counts[:, 2] = counts[:, 1] * (known.truth != known.labels)
        counts[standing.queue, 3] = np.nan_to_num(standing.verdicts.probabilities[standing.queue])
        classes = self.class_names if known.strata is None else ()
        by_label = np.zeros((len(classes), 4))
        if classes:
            np.add.at(by_label, known.labels, counts)
        names = [*(("label", str(name)) for name in classes), *categories.names]
        totals = np.vstack([by_label, categories.members.T @ counts])
        tables: dict[str, list[Gathered]] = {column: [] for column, _ in names}
        for at in np.argsort(-totals[:, 2:].sum(axis=1), kind="stable"):
            (column, value), (*whole, expected) = names[at], totals[at].tolist()
            rows, reviewed, found = map(int, whole)
            tables[column].append(Gathered(value, rows, reviewed, found, round(expected, 1)))
        return tables
