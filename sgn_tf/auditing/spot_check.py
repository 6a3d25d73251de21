"""A random sample for a person to decide, which measures the noise whatever the judges missed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import betaincinv, expit

_ROWS, _STRATA = 100, 5
# Judges can be wrong about any row, so no stratum is sampled as if its share were beyond this.
_SUREST = 0.08
_LEAST_SHARE_DECIDED = 0.8
# The deviations of the priors on the recalibration's shift, and on the logarithm of its slope.
_DEVIATIONS = np.array([3.0, 0.5])


class Measured(NamedTuple):
    """Numbers of wrong labels among the rows that the sample was drawn from."""

    estimate: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class SpotCheck:
    samples: list[np.ndarray]  # the positions drawn from each stratum
    sizes: np.ndarray  # of the strata

    @classmethod
    def draw(cls, odds: np.ndarray, eligible: np.ndarray, seed: int) -> SpotCheck:
        """As many rows from each band of the log-odds. Bands are narrow where doubt is greatest."""
        rng = np.random.default_rng([seed, *b"spot check"])
        ranked = rng.permutation(np.flatnonzero(eligible))
        if len(ranked) <= _ROWS:
            return cls([ranked], np.array([len(ranked)]))
        ranked = ranked[np.argsort(odds[ranked], kind="stable")]
        chances = expit(odds[ranked].astype(float)).clip(_SUREST, 1 - _SUREST)
        spread = np.cumsum(np.sqrt(chances * (1 - chances)))
        edges = np.searchsorted(spread, spread[-1] * np.arange(1, _STRATA) / _STRATA)
        strata, each = np.split(ranked, edges), _ROWS // _STRATA
        samples = [rng.choice(rows, min(each, len(rows)), replace=False) for rows in strata]
        return cls(samples, np.array([len(rows) for rows in strata]))

    @property
    def positions(self) -> np.ndarray:
        return np.sort(np.concatenate(self.samples))

    def measure(self, decided: np.ndarray, wrong: np.ndarray) -> Measured | None:
        """With a 95% interval, or None while too few of the sample are `decided`.

        Rows that a person skips are seldom a random few. So they count as right for the
        interval's low end, and as wrong for its high end.
        """
        if not self.sizes.sum() or decided[self.positions].mean() < _LEAST_SHARE_DECIDED:
            return None
        drawn, answered, found = np.array(
            [(len(s), decided[s].sum(), (decided & wrong)[s].sum()) for s in self.samples]
        ).T
        shares = np.where(answered, found / np.maximum(answered, 1), found.sum() / answered.sum())
        low, high = self._bounds(found, drawn)[0], self._bounds(found + drawn - answered, drawn)[1]
        return Measured(float(self.sizes @ shares), low, high)

    def _bounds(self, found: np.ndarray, drawn: np.ndarray) -> tuple[float, float]:
        """Clopper and Pearson's interval at the design's effective size (Korn and Graubard)."""
        total = self.sizes.sum()
        weights = self.sizes / total
        share = weights @ (found / drawn)
        # A stratum without a wrong label in its sample may still hold some.
        smoothed = (found + 0.25) / (drawn + 0.5)
        variance = weights**2 @ ((1 - drawn / self.sizes) * smoothed * (1 - smoothed) / drawn)
        if not variance:
            return float(found.sum()), float(found.sum())
        size = (weights @ smoothed) * (1 - weights @ smoothed) / variance
        wrong, right = size * share, size * (1 - share)
        low = betaincinv(wrong, right + 1, 0.025) if found.any() else 0
        high = betaincinv(wrong + 1, right, 0.975) if (found < drawn).any() else 1
        seen_right = (drawn - found).sum()
        return float(max(total * low, found.sum())), float(min(total * high, total - seen_right))


def recalibration(odds: np.ndarray, wrong: np.ndarray) -> tuple[float, float]:
    """The shift and slope that make log-odds fit a person's decisions. The ranking stays."""

    def loss(values: np.ndarray) -> float:
        fitted = values[0] + np.exp(values[1]) * odds
        surprise = np.logaddexp(0, np.where(wrong, -fitted, fitted)).sum()
        return surprise + np.sum((values / _DEVIATIONS) ** 2) / 2

    shift, log_slope = minimize(loss, np.zeros(2), method="L-BFGS-B").x
    return float(shift), float(np.exp(log_slope))
