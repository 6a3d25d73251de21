"""Whether one model beats another, judged on the same noisy validation rows."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import norm


@dataclass(frozen=True)
class Lead:
    """A difference in accuracy, from −1 to 1, with its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, hits: np.ndarray, other_hits: np.ndarray) -> "Lead":
        """Agresti and Min's (2005) interval for paired shares, which holds for few rows too."""
        wins, losses = np.sum(hits & ~other_hits), np.sum(~hits & other_hits)
        rows = len(hits) + 2  # half a row is added to each of the four outcomes
        centre = (wins - losses) / rows
        margin = norm.ppf(0.975) * np.sqrt(((wins + losses + 1) / rows - centre**2) / rows)
        return cls(float(wins - losses) / len(hits), float(centre - margin), float(centre + margin))
