"""Which numbers are wrong, from predictions that never saw them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression, minimize
from scipy.special import betaln, expit, gammaincinv, stdtr
from scipy.stats import cauchy, norm, rankdata

from sgn_tf.targets.numbers.scale import FURTHEST, Scale

# By which a slip of the decimal point, or of the unit, multiplies a label.
_SLIPS = np.array([10, 100, 1000, 0.1, 0.01, 0.001])
# Labels closer than this, on the scale, are not told apart.
_FINEST = 0.1
# Student's ν. Fitted, it grows until the hard rows of a small table pass for unrelated labels.
FREEDOM = 4
# Between these shares of unrelated labels, the fault passes from the labels to the predictions.
_CREDIBLE = (0.4, 0.6)
# Of labels paired with predictions at random, the share that count as far apart.
_CORNER = 0.05
# At most this is added for a label that is merely far out, which orders the unlikely suspects.
_DOUBT_OF_FAR_LABELS = 0.05
_USUAL_SLIPS, _MOST_SLIPPED = 0.005, 0.2  # shares of the labels: of each kind, and of all
_MOST_USUAL = 0.2  # share of unrelated labels
_ROWS_TO_FIT_BY = 4_000


class Belief(NamedTuple):
    """Arrays [N], on the scale unless they say otherwise."""

    wrong: np.ndarray  # that the label is
    truth: np.ndarray  # the likeliest value if so
    gains: np.ndarray  # that it is wrong, and that this value is nearer the true one
    restored: np.ndarray  # that value in the labels' units if undoing a slip gives it, or else NaN
    spread: np.ndarray
    misses: np.ndarray  # the label less the prediction, in spreads


@dataclass(frozen=True)
class NoiseModel:
    """A label z, of a row with the prediction μ, has the density

        (1 − a − b) t(z; μ, σ, ν) + a m(z) + b/7 (w(z) + Σ_k t(z_k; μ, σ, ν) |dz_k / dz|)

    A right label follows Student's t, whose tails allow for hard rows, at the row's spread σ. An
    unrelated one follows m, the distribution of all other labels. A slipped one is right as z_k,
    once its decimal point is moved back, or else is wild and follows a wide Cauchy density w.
    """

    scale: Scale
    step: float  # between the values that labels take, such as stars
    spread_weights: np.ndarray  # see `spread_of`
    unrelated: float  # a
    slipped: float  # b
    credence: float = 1.0  # the share of the seemingly unrelated labels that are wrong
    ceiling: float = 0.0  # see `_most_unrelated`

    @classmethod
    def fit(
        cls,
        scale: Scale,
        labels: np.ndarray,
        centre: np.ndarray,
        hints: np.ndarray,
        is_calibrated: bool = False,
    ) -> NoiseModel:
        """By maximum likelihood. `hints` [N, H] predict log σ; a calibrated one is log σ."""
        some = np.random.default_rng(0).permutation(len(labels))[:_ROWS_TO_FIT_BY]
        step = _step(scale.bounded(labels))
        readings = _Readings.of(scale, labels, step, centre)
        is_sound = readings.soundness > 0.5
        most = _most_unrelated(labels[is_sound], centre[is_sound])
        readings, centre, hints = _Readings(*(p[some] for p in readings)), centre[some], hints[some]
        usual = np.log(_usual_miss(readings.z[:, 0], centre))
        prior = np.array([0, 0, 0, 1] if is_calibrated else [usual, 0, 0, *[0] * hints.shape[1]])

        def model(values: np.ndarray) -> NoiseModel:
            return cls(scale, step, values[2:], *np.exp(values[:2]).tolist())

        def loss(values: np.ndarray) -> float:
            total = np.log(model(values)._joint(readings, centre, hints)[0].sum(axis=1)).sum()
            # A normal prior keeps the spread of a few rows level.
            penalty = np.square(values[2:] - prior).sum() / 2 / (0.2 if is_calibrated else 1) ** 2
            return (penalty - total) / len(some)

        bounds = [(-9, np.log(0.7)), (-9, np.log(_MOST_SLIPPED)), *[(-10, 5)] * len(prior)]
        found = model(minimize(loss, [-3, -5, *prior], bounds=bounds, tol=1e-7).x)
        # m fits any labels, so it also takes up right ones that are skewed, or have two peaks.
        credence = min(most / found.unrelated, np.interp(found.unrelated, _CREDIBLE, (1, 0)))
        credence *= expit(found._lead_over_normal(readings, centre, hints))
        return replace(found, credence=float(credence), ceiling=most)

    def belief(
        self, labels: np.ndarray, centre: np.ndarray, hints: np.ndarray, are_judged: bool = False
    ) -> Belief:
        """A person who judges a row errs around its true value, and not towards the common labels.

        So where labels `are_judged`, none is likelier unrelated than one that lies further out.
        """
        readings = _Readings.of(self.scale, labels, self.step, centre)
        joint, spread = self._joint(readings, centre, hints)
        joint /= joint.sum(axis=1, keepdims=True)
        misses = (readings.z[:, 0] - centre) / spread
        if are_judged:
            order, open_ = np.abs(misses).argsort(), joint[:, 0] + joint[:, -1] + 1e-12
            shares = isotonic_regression((joint[:, -1] / open_)[order], weights=open_[order]).x
            joint[order, -1] = shares * open_[order]
        joint[:, -1] *= self.credence
        restored = labels / np.append(_SLIPS, [np.nan, np.nan])[joint[:, 1:].argmax(axis=1)]
        truth = np.where(np.isnan(restored), centre, self.scale.bounded(restored))
        wrong = joint[:, 1:].sum(axis=1).clip(max=1)
        gains = wrong * stdtr(FREEDOM, np.abs(readings.z[:, 0] - truth) / spread / 2)
        wrong += (1 - wrong) * _DOUBT_OF_FAR_LABELS * misses**2 / (misses**2 + 25)
        return Belief(wrong, truth, gains, restored, spread, misses)

    @property
    def wary(self) -> NoiseModel:
        """With at least the noise that weak predictions could hide, which must not read as clean.

        By a prior, half of all datasets have none, and the others any share up to the `ceiling`.
        """
        usual = min(self.ceiling, _MOST_USUAL) / 4 - self.slipped
        is_short = self.unrelated * self.credence < usual
        return replace(self, unrelated=usual, credence=1.0) if is_short else self

    def _lead_over_normal(
        self, readings: _Readings, centre: np.ndarray, hints: np.ndarray
    ) -> float:
        """In nats, over no unrelated labels and normal misses.

        Under weak predictions m is much like a right label's density, and only mends t's tails.
        """
        joint, spread = self._joint(readings, centre, hints)
        total, slips = joint.sum(axis=1), joint[:, 1:-1].sum(axis=1)
        misses = readings.z[:, 0] - centre
        size = np.sqrt(np.average(np.square(misses / spread), weights=1 + 1e-12 - slips / total))
        normal = (1 - self.slipped) * norm.pdf(misses, 0, max(size, 1) * spread)
        return float(np.log(total / (normal + slips)).sum())

    def _joint(
        self, readings: _Readings, centre: np.ndarray, hints: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The label's density [N, 9] as right, under each slip, as wild and as unrelated, and σ."""
        spread = spread_of(centre, list(hints.T), self.spread_weights, self.step)[:, None]
        logs = log_student((readings.z - centre[:, None]) / spread)
        each = self.slipped / (len(_SLIPS) + 1)
        shares = [1 - self.unrelated - self.slipped, *[each] * len(_SLIPS)]
        near = np.exp(logs) / spread * readings.stretch * shares
        others = each * readings.wild, self.unrelated * readings.common
        return np.column_stack([near, *others]), spread[:, 0]


def log_student(misses: np.ndarray) -> np.ndarray:
    """As SciPy's `t.logpdf`, whose checks take longer than its sums."""
    constant = betaln(0.5, FREEDOM / 2) + np.log(FREEDOM) / 2
    return -(FREEDOM + 1) / 2 * np.log1p(np.square(misses) / FREEDOM) - constant


def spread_of(centre: Any, hints: Sequence[Any], weights: Any, step: float, xp: Any = np) -> Any:
    """Its logarithm is quadratic in the prediction, and linear in the hints.

    Tied labels would shrink it to 0, so its density's peak holds a `step` at the least.
    `xp` is NumPy or `keras.ops`.
    """
    level = xp.tanh(centre / 3)
    terms = zip([level, level * level, *hints], weights[1:], strict=True)
    logarithm = xp.clip(sum(term * weight for term, weight in terms) + weights[0], -10, 5)
    return xp.sqrt(xp.exp(2 * logarithm) + step**2 / (2 * np.pi))


def _usual_miss(z: np.ndarray, centre: np.ndarray) -> float:
    return float(np.median(np.abs(z - centre))) + _FINEST


def _step(z: np.ndarray) -> float:
    """The usual gap beside a label that other rows share. Without ties, gaps are chance."""
    values, counts = np.unique(z, return_counts=True)
    gaps = np.diff(values, prepend=-np.inf, append=np.inf)
    nearest = np.minimum(gaps[1:], gaps[:-1]) * (counts > 1) if len(values) > 1 else values * 0
    return float(np.median(np.repeat(nearest, counts)).clip(_FINEST, 2))


def _most_unrelated(labels: np.ndarray, centre: np.ndarray) -> float:
    """A 95% ceiling on the share of unrelated labels, which assumes nothing of the right ones.

    An unrelated label lies as often at the other end from its prediction as a shuffled one does.
    """
    given, predicted = rankdata(labels), rankdata(centre)
    shuffled = np.abs(np.random.default_rng(0).permuted([given] * 4, axis=1) - predicted)
    far = np.quantile(shuffled, 1 - _CORNER)
    count = np.sum(np.abs(given - predicted) >= far)
    return float(gammaincinv(count + 1, 0.95) / np.mean(shuffled >= far) / len(labels))


class _Readings(NamedTuple):
    z: np.ndarray  # [N, 7]: each label as it stands, and with each slip undone
    stretch: np.ndarray  # [N, 7]: |dz_k / dz|
    common: np.ndarray  # m(z)
    wild: np.ndarray  # w(z)
    soundness: np.ndarray  # roughly, that the label is no slip

    @classmethod
    def of(cls, scale: Scale, labels: np.ndarray, step: float, centre: np.ndarray) -> _Readings:
        factors = np.append(1, _SLIPS)
        z = np.column_stack([scale.forward(labels / k) for k in factors]).clip(-1e9, 1e9)
        stretch = np.column_stack([scale.slope(labels / k) / k for k in factors])
        stretch[labels == 0, 1:] = 0
        given, stretch = z[:, 0], stretch / stretch[:, :1]
        # Slips of a common label resemble each other, and must not make each other usual.
        near = np.exp(log_student((z - centre[:, None]) / _usual_miss(given, centre))) * stretch
        soundness = near[:, 0] / (near[:, 0] + _USUAL_SLIPS * near[:, 1:].sum(axis=1))
        if np.sum(1 - soundness) > _MOST_SLIPPED * np.count_nonzero(labels):  # as among many zeros
            soundness = np.ones(len(labels))
        order = given.argsort()
        counts = np.append(0, soundness[order].cumsum())
        above, below = (counts[given[order].searchsorted(given + s * step / 2)] for s in (1, -1))
        common = (above - below - soundness).clip(0) / counts[-1] / step
        return cls(z, stretch, common, cauchy.pdf(given, 0, FURTHEST), soundness)
