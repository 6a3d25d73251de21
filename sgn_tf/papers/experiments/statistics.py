"""Summaries over seeds, and the test behind bold results."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import ttest_ind_from_stats

SIGNIFICANCE = 0.05


def mean_and_deviation(values: Sequence[float]) -> tuple[float | None, float | None]:
    """The deviation is the sample's, so it needs two values."""
    mean = float(np.mean(values)) if values else None
    return mean, float(np.std(values, ddof=1)) if len(values) > 1 else None


def among_the_best(samples: Sequence[Sequence[float]]) -> list[bool]:
    """Whether Welch's two-sided test cannot tell each sample from that with the highest mean.

    A sample of fewer than two values cannot be tested, and is never among the best.
    """
    stats = [(*mean_and_deviation(sample), len(sample)) for sample in samples]
    best = max((own for own in stats if own[2] > 1), default=None)

    def is_close(own: tuple) -> bool:
        assert best
        if own[0] == best[0]:
            return True  # without any spread, the test would divide zero by zero
        with np.errstate(divide="ignore", invalid="ignore"):
            return bool(ttest_ind_from_stats(*own, *best, equal_var=False).pvalue >= SIGNIFICANCE)

    return [own[2] > 1 and is_close(own) for own in stats]
