"""The scale on which numbers are learned, where usual labels lie within a few units of 0."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

# Between a normal distribution's first and last deciles.
_DECILE_RANGE = 2.563
# Labels are skewed if their last decile is this many times as far from the median as the first.
_SKEW = 3.0
# No model learns from a value further out, so that no slip can outweigh all other rows.
FURTHEST = 20.0


class Scale(NamedTuple):
    """z = (asinh(y / knee) − centre) / unit, or (y − centre) / unit without a knee.

    asinh is a logarithm above the knee, as prices need, and is defined at 0 and below.
    """

    knee: float
    centre: float
    unit: float

    @classmethod
    def of(cls, labels: np.ndarray) -> Scale:
        """By deciles, which a few wild labels do not move.

        An export holds the scale, and a median is one row's label, so medians are rounded.
        """
        low, middle, high = np.quantile(labels, [0.1, 0.5, 0.9])
        is_skewed = low >= 0 and high - middle > _SKEW * (middle - low)
        knee = float(f"{np.median(labels[labels > 0]):.3g}") if is_skewed else 0.0
        bent = cls(knee, 0, 1).forward(labels)
        low, middle, high = np.quantile(bent, [0.1, 0.5, 0.9])
        unit = (high - low) / _DECILE_RANGE or np.median(np.abs(bent - middle)[bent != middle])
        return cls(knee, round(float(middle), 2 - int(np.floor(np.log10(unit)))), float(unit))

    def forward(self, labels: np.ndarray) -> np.ndarray:
        return ((np.arcsinh(labels / self.knee) if self.knee else labels) - self.centre) / self.unit

    def bounded(self, labels: np.ndarray) -> np.ndarray:
        return self.forward(labels).clip(-FURTHEST, FURTHEST)

    def back(self, z: Any, xp: Any = np) -> Any:
        """`xp` is NumPy or `keras.ops`."""
        bent = z * self.unit + self.centre
        return xp.sinh(bent) * self.knee if self.knee else bent

    def rounded(self, values: np.ndarray) -> np.ndarray:
        """To about a thousandth of the labels' spread."""
        return np.round(values, 3 - int(np.floor(np.log10(self.unit * (self.knee or 1)))))

    def slope(self, labels: np.ndarray) -> np.ndarray:
        return 1 / self.unit / (np.hypot(labels, self.knee) if self.knee else np.ones(len(labels)))
