"""Test rows that the model could have learned by heart."""

from collections.abc import Iterator, Sequence

from sgn_tf.auditing.checks import Issue
from sgn_tf.auditing.checks.survey import Survey


class Leaks:
    def find(self, survey: Survey) -> Iterator[Issue]:
        """Names every row on either side, but not every pair of them."""
        for rows, tests in survey.groups:
            for place in range(max(len(rows), len(tests)) if rows and tests else 0):
                row, test = rows[place % len(rows)], tests[place % len(tests)]
                yield Issue(row, "test_leak", survey.likeness(row, test), test)

    def describe(self, issues: Sequence[Issue], survey: Survey) -> str | None:
        tests, exact = len(survey.rows) - survey.first_test, survey.copies.exact
        leaked = len({issue.other for issue in issues})
        # Even rows that repeat by chance do not come again in the same numbers.
        if tests and sorted(exact[: survey.audited]) == sorted(exact[survey.first_test :]):
            return "Test leaks: the test data is the training data, so its accuracy means nothing."
        if not leaked:
            return None
        return (
            f"Test leaks: {leaked:,} of {tests:,} test rows ({leaked / tests:.1%}) have a copy in "
            "the training data, which can make the test accuracy look too good."
        )
