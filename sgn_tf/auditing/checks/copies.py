"""Rows that repeat an earlier one, exactly or nearly."""

from collections.abc import Iterator, Sequence

import numpy as np

from sgn_tf.auditing.checks import Issue, count_of
from sgn_tf.auditing.checks.survey import Survey

_CONFLICT = "conflicting_duplicate"


class Copies:
    def find(self, survey: Survey) -> Iterator[Issue]:
        for rows in survey.labelled_copies:
            for position in rows[1:]:
                agree = survey.labels[position] == survey.labels[rows[0]]
                score = survey.likeness(position, rows[0])
                yield Issue(position, "duplicate" if agree else _CONFLICT, score, rows[0])

    def describe(self, issues: Sequence[Issue], survey: Survey) -> str | None:
        if (sketch := survey.copies.sketch) and sketch.repeats_by_chance:
            repeats = survey.audited - len(np.unique(survey.copies.exact[: survey.audited]))
            return (
                f"{repeats:,} of {survey.audited:,} rows repeat another. That is to be expected of "
                "columns with so few values, so none is listed as a duplicate or a test leak."
            )
        if not issues:
            return None
        exact = sum(issue.score == 1 for issue in issues)
        conflicts = sum(issue.name == _CONFLICT for issue in issues)
        return (
            f"Duplicates: {count_of(len(issues), 'row')} ({exact:,} exact, "
            f"{len(issues) - exact:,} near), {conflicts:,} with another label than the original."
        )
