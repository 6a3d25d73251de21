"""Rows that belong to no class."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import expit, ndtr

from sgn_tf.auditing.checks import Issue, count_of
from sgn_tf.auditing.checks.survey import Survey

_LEAST_REMOTENESS = 1.75
# Every dataset has its most remote rows. They are listed only as far as they outnumber those of a
# normal distribution: by this factor, and by this many standard errors on top.
_EXCESS, _STANDARD_ERRORS = 1.25, 3.5


class Outliers:
    def find(self, survey: Survey) -> Iterator[Issue]:
        if (remote := survey.strangeness) is None:
            return
        order = np.argsort(-remote, kind="stable")
        order = order[(remote[order] > _LEAST_REMOTENESS) & ~survey.is_blank[order]]
        by_chance = len(remote) * ndtr(-remote[order])
        counts = np.arange(1, len(order) + 1)
        are_many = counts >= _EXCESS * by_chance + _STANDARD_ERRORS * by_chance**0.5
        for position in order[: counts[are_many].max(initial=0)]:
            yield Issue(int(position), "outlier", float(outlier_scores(remote[position])))

    def describe(self, issues: Sequence[Issue], survey: Survey) -> str | None:
        if not issues:
            return None
        others = "the others" if survey.dataset.uncoded else "every class"
        return (
            f"Outliers: {count_of(len(issues), 'row')} far from {others}. Some may be merely "
            "unusual, so look before you drop them."
        )


def outlier_scores(remoteness: np.ndarray) -> np.ndarray:
    """From 0 to 1, and above a half where a row could be listed."""
    excess = remoteness.astype(float) - _LEAST_REMOTENESS
    return expit(np.arcsinh(excess))  # a slow rise, so that the most remote rows do not tie
