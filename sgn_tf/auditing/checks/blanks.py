"""Examples that show nothing: an image of one colour, an empty text, a row without values."""

from collections.abc import Iterator, Sequence

import numpy as np

from sgn_tf.auditing.checks import Issue, count_of
from sgn_tf.auditing.checks.survey import Survey


class Blanks:
    def find(self, survey: Survey) -> Iterator[Issue]:
        for position in np.flatnonzero(survey.is_blank[: survey.first_test]).tolist():
            yield Issue(position, "blank", 1.0)

    def describe(self, issues: Sequence[Issue], survey: Survey) -> str | None:
        return f"Blank: {count_of(len(issues), 'row')} with nothing to see." if issues else None
