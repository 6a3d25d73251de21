"""A random sample for a person to decide, which measures the noise whatever the judges missed."""

from __future__ import annotations

import random
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from sgn_tf.review.measured import Measured
from sgn_tf.review.rounds import Known

_ROWS, _BANDS = 100, 5
# The most rows that rare classes get, and the fewest in one of their strata.
_MOST_RARE, _FEWEST_IN_STRATUM = 40, 4
# Judges can be wrong about any row, so no stratum is sampled as if its share were beyond this.
_SUREST = 0.08
_LEAST_SHARE_DECIDED = 0.8


@dataclass(frozen=True, eq=False)
class SpotCheck:
    samples: list[np.ndarray]  # the positions drawn from each stratum
    sizes: np.ndarray  # of the strata

    @classmethod
    def draw(cls, wrong: np.ndarray, known: Known, seed: int) -> SpotCheck:
        """`wrong` holds each label's probability of being so, or NaN.

        Classes of under half the mean size get strata of their own, and rows by the square root of
        their sizes. The others are cut into bands, which are narrow where doubt is greatest.
        """
        rng = np.random.default_rng([seed, *b"spot check"])
        rows = rng.permutation(np.flatnonzero(~known.verified))
        if len(rows) <= _ROWS:
            return cls([rows], np.array([len(rows)]))
        wrong, sizes = np.nan_to_num(wrong, nan=0.5), np.bincount(known.kinds[rows])
        rare = np.flatnonzero((sizes > 0) & (2 * sizes < sizes[sizes > 0].mean()))
        quota = min(round(_ROWS * np.sqrt(sizes[rare]).sum() / np.sqrt(sizes).sum()), _MOST_RARE)
        count = min(len(rare), max(quota // _FEWEST_IN_STRATUM, 1))
        pools = np.array_split(rare[np.argsort(sizes[rare])], count) if count else []
        strata = [rows[np.isin(known.kinds[rows], pool)] for pool in pools]
        samples = [stratum[: max(quota // count, _FEWEST_IN_STRATUM)] for stratum in strata]
        rest = rows[~np.isin(known.kinds[rows], rare)]
        rest = rest[np.argsort(wrong[rest], kind="stable")]
        chances = wrong[rest].clip(_SUREST, 1 - _SUREST)
        spread = np.cumsum(np.sqrt(chances * (1 - chances)))
        edges = np.searchsorted(spread, spread[-1] * np.arange(1, _BANDS) / _BANDS)
        bands, left = np.split(rest, edges), _ROWS - sum(map(len, samples))
        samples += [rng.permutation(b)[: (left + at) // _BANDS] for at, b in enumerate(bands)]
        return cls(samples, np.array([len(stratum) for stratum in strata + bands]))

    @property
    def positions(self) -> np.ndarray:
        return np.sort(np.concatenate(self.samples))

    def in_order(self, rows: np.ndarray) -> np.ndarray:
        """The positions in the order of asking, which depends on their `rows` alone."""
        order = sorted(self.positions.tolist(), key=rows.__getitem__)
        random.Random(0).shuffle(order)
        return np.array(order, int)

    def is_done(self, decided: np.ndarray) -> bool:
        return bool(self.sizes.sum() and decided[self.positions].mean() >= _LEAST_SHARE_DECIDED)

    def asked(self, decided: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The beginning of the sample that a person has worked through, which is a sample too.

        Later rows may have been decided because they are suspects.
        """
        order = self.in_order(rows)
        if self.is_done(decided):
            return order
        return order[: np.cumsum([0, *np.where(decided[order], 1, -4)]).argmax()]

    def measure(
        self, decided: np.ndarray, wrong: np.ndarray, asked: np.ndarray | None = None
    ) -> Measured | None:
        """With a 95% interval, from the sample or its `asked` part. None if none is `decided`.

        Rows that a person skips are seldom a random few. So they count as right for the
        interval's low end, and as wrong for its high end.
        """
        samples = [s if asked is None else s[np.isin(s, asked)] for s in self.samples]
        drawn, answered, found = np.array(
            [(len(s), decided[s].sum(), (decided & wrong)[s].sum()) for s in samples]
        ).T
        if not answered.any():
            return None
        shares = np.where(answered, found / np.maximum(answered, 1), found.sum() / answered.sum())
        seen, total = drawn > 0, self.sizes.sum()
        proven, refuted = (decided & wrong).sum(), (decided & ~wrong).sum()
        # Nothing is known of a stratum that the sample has not reached.
        unseen = self.sizes[~seen].sum()
        strata = drawn[seen], self.sizes[seen]
        low = _bounds(found[seen], *strata)[0]
        high = _bounds((found + drawn - answered)[seen], *strata, proven - unseen)[1] + unseen
        figures = np.clip([self.sizes @ shares, low, high], proven, max(total - refuted, proven))
        return Measured(*figures.tolist())


def _bounds(
    found: np.ndarray, drawn: np.ndarray, sizes: np.ndarray, least: float = 0
) -> tuple[float, float]:
    """Clopper and Pearson's interval at the design's effective size (Korn and Graubard).

    It lies around the `least` number, if the sample suggests fewer than are known to exist.
    """
    total = sizes.sum()
    weights = sizes / total
    share = min(max(weights @ (found / drawn), least / total), 1)
    # A stratum without a wrong label in its sample may still hold some.
    smoothed = (found + 0.25) / (drawn + 0.5)
    variance = weights**2 @ ((1 - drawn / sizes) * smoothed * (1 - smoothed) / drawn)
    if not variance:
        return float(found.sum()), float(found.sum())
    size = (weights @ smoothed) * (1 - weights @ smoothed) / variance
    wrong, right = size * share, size * (1 - share)
    low = betaincinv(wrong, right + 1, 0.025) if found.any() else 0
    high = betaincinv(wrong + 1, right, 0.975) if share < 1 - 1e-9 else 1
    return float(total * low), float(total * high)
