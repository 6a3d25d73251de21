"""A number for each row."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from sgn_tf._util.errors import require
from sgn_tf.data.dataset import Label
from sgn_tf.data.options import ReadOptions
from sgn_tf.data.spelling import DECIMAL_COMMA, NUMBER, Spelling
from sgn_tf.learners.problem import Learned, Model
from sgn_tf.targets.base import Arrays, Record, Tensor
from sgn_tf.targets.numbers import learning, mixing, ratings, reading, suspicion
from sgn_tf.targets.numbers.scale import Scale
from sgn_tf.targets.slots import Agreed, Rows, SlotTarget, Suspicion

_STRATA, _ROWS_IN_STRATUM = 10, 20
_MOST_POINTS = 2_000


@dataclass(frozen=True, kw_only=True)
class Numbers(SlotTarget):
    """Predictions are [N, 3]: a value, and the ends of its 90% interval."""

    name = "number"
    goal = ("mae", False)
    methods: ClassVar = {"sgn": "sgn_tf.targets.numbers.network:NumberSGN"}
    served_as = "predictions"
    lacks = (*SlotTarget.lacks, "--optimize")

    spelling: str = NUMBER  # a `Spelling`
    knee: float = 0.0  # these three are a `Scale`
    centre: float = 0.0
    unit: float = 1.0

    @property
    def scale(self) -> Scale:
        return Scale(self.knee, self.centre, self.unit)

    @classmethod
    def is_plain(cls, cells: np.ndarray, options: ReadOptions) -> bool:
        """Bare whole numbers could be the codes of classes. `of` names any few stray words."""
        written = reading.Written.of(cells)
        values = written.values(cells, False)
        is_marked = (values % 1 > 0) | (written.signs != "") | (written.units == "%")
        return bool(np.isfinite(values).mean() > 0.9 and is_marked.any())

    @classmethod
    def tidied(cls, cells: np.ndarray, options: ReadOptions) -> np.ndarray:
        return np.where(list(map(reading.is_blank, cells)), np.array(None), cells)

    @classmethod
    def of(cls, cells: np.ndarray, options: ReadOptions) -> Self:
        labels = reading.parsed(cells, spelling := reading.spelling_of(cells, options))
        require(
            np.ptp(labels) > 0,
            f"The target is constant: all {len(labels):,} labels are {cells[0]}, so there is "
            "nothing to learn. Check --label-column.",
        )
        return cls(spelling=str(spelling), **Scale.of(labels)._asdict())

    def parse(self, cells: np.ndarray) -> np.ndarray:
        return reading.parsed(cells, Spelling.of(self.spelling))

    def format(self, labels: np.ndarray) -> list[Label]:
        return [int(v) if v.is_integer() and abs(v) < 1e15 else v for v in map(float, labels)]

    def decided(self, text: str) -> Label:
        """Reports have a decimal point whatever the source has, so that reading comes first."""
        cells = np.array([text], object)
        is_shown = text.strip().lstrip("-").replace(".", "", 1).isdigit()
        return self.format((Numbers() if is_shown else self).parse(cells))[0]

    def cell(self, label: Label) -> Any:
        kind, unit, currency = Spelling.of(self.spelling)[:3]
        if kind != DECIMAL_COMMA and not unit and not currency:
            return label
        digits = np.format_float_positional(float(label), trim="-")
        sign, unit = currency.upper(), unit if unit in "%" else f" {unit}"
        if kind == DECIMAL_COMMA:
            return f"{digits.replace('.', ',')}{unit} {sign}".strip()
        return sign + digits + unit

    def strata(self, labels: np.ndarray) -> np.ndarray:
        count = int(np.clip(len(labels) // _ROWS_IN_STRATUM, 1, _STRATA))
        places = np.searchsorted(np.sort(labels), labels) * count // max(len(labels), 1)
        return np.unique(places, return_inverse=True)[1]

    @property
    def subject(self) -> str:
        return "numbers"

    def describe(self, labels: np.ndarray) -> str:
        low, middle, high = map(self.shown, np.quantile(labels, [0, 0.5, 1]))
        skew = "; skewed, so they are learned on a logarithmic scale" if self.knee else ""
        unit = Spelling.of(self.spelling).in_words()[1]
        return f"numbers {unit and unit + ' '}from {low} to {high}, with a median of {middle}{skew}"

    @property
    def width(self) -> int:
        return 1

    def encode(self, labels: np.ndarray) -> np.ndarray:
        return self.scale.bounded(labels).astype(np.float32)[:, None]

    def progress(self, outputs: np.ndarray, labels: np.ndarray) -> dict[str, float]:
        return _errors(self.scale.back(outputs[:, 0].astype(float)), labels)

    def decode(self, predictions: np.ndarray, metrics: Record) -> np.ndarray:
        return _shortest(predictions[:, 0])

    def values(self, labels: np.ndarray) -> Any:
        return labels

    def columns(self, predictions: np.ndarray, metrics: Record, full: bool) -> Arrays:
        return {"low": _shortest(predictions[:, 1]), "high": _shortest(predictions[:, 2])}

    def reply(self, predictions: Tensor, metrics: Record) -> dict[str, Tensor]:
        return {name: predictions[:, n] for n, name in enumerate(("label", "low", "high"))}

    def metrics(self, predictions: np.ndarray, labels: np.ndarray, metrics: Record) -> Record:
        value, low, high = _shortest(predictions).T
        return {
            "rows": len(labels),
            **_errors(value, labels),
            "median_error": float(np.median(np.abs(value - labels))),
            "constant_mae": float(np.abs(labels - self.scale.back(0)).mean()),
            "coverage": float(np.mean((low <= labels) & (labels <= high))),
        }

    def report(self, figures: Record, rows: str) -> list[Any]:
        shown = {n: self.shown(figures[n]) for n in ("mae", "rmse", "median_error", "constant_mae")}
        return [
            f"On {figures['rows']:,} {rows}, the mean absolute error (MAE) is {shown['mae']}, "
            f"where always predicting the median gives {shown['constant_mae']}. The RMSE is "
            f"{shown['rmse']}, and half of the errors are under {shown['median_error']}. The 90% "
            f"intervals hold {figures['coverage']:.1%} of the labels."
        ]

    def plot(
        self, predictions: np.ndarray, labels: np.ndarray, metrics: Record, path: Path
    ) -> None:
        from matplotlib.figure import Figure

        from sgn_tf._util.plots import save_figure

        some = np.argsort(predictions[:, 0])[:: len(labels) // _MOST_POINTS + 1]
        (value, low, high), axes = predictions[some].T, (figure := Figure((7, 6))).subplots()
        axes.vlines(value, low, high, color="C0", alpha=0.2, label="90% interval")
        axes.plot(value, labels[some], ".", color="C1", markersize=3, label="Label")
        if self.knee:
            axes.set_xscale("asinh", linear_width=self.knee)
            axes.set_yscale("asinh", linear_width=self.knee)
        axes.set(xlabel="Prediction", ylabel="Label")
        axes.legend(loc="upper left", frameon=False)
        save_figure(figure, path)

    def editor(self) -> Record:
        return {"kind": "number"}

    def consensus(
        self, items: np.ndarray, annotators: np.ndarray, votes: np.ndarray, count: int
    ) -> Agreed:
        return ratings.consensus(items, annotators, votes, count, self.scale)

    def learn(self, rows: Rows) -> dict[str, Learned]:
        return learning.learn(rows, self.strata(rows.labels), self.scale)

    def teach(self, scores: Arrays, labels: np.ndarray) -> Any:
        belief, z = learning.judge(scores, labels, self.scale).belief, self.scale.bounded(labels)
        return {"shift": (z - learning.shifted(z, belief))[:, None], "doubt": belief.wrong[:, None]}

    def arrays_of(self, model: Model) -> Arrays:
        from sgn_tf.models.blend import arrays_of

        return arrays_of(model, 1)

    def mix(self, scores: Arrays, labels: np.ndarray, outputs: np.ndarray) -> Arrays:
        return mixing.mix(scores, labels, outputs, self.scale)

    def combine(self, outputs: Tensor, scores: Mapping[str, Tensor], mixing: Arrays) -> Tensor:
        from sgn_tf.targets.numbers.network import combine

        return combine(outputs, scores, mixing, self.scale)

    def suspect(
        self, scores: Arrays, labels: np.ndarray, known: np.ndarray, labels_from: str = "outcome"
    ) -> Suspicion:
        return suspicion.suspect(
            scores, labels, known[:, 0] == 0, self.scale, labels_from == "judgement"
        )


def _errors(values: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    misses = values - labels
    return {"mae": float(np.abs(misses).mean()), "rmse": float(np.sqrt(np.square(misses).mean()))}


def _shortest(values: np.ndarray) -> np.ndarray:
    """Float32's 0.1 as 0.1, and not as 0.10000000149."""
    return np.asarray(values, np.float32).astype(str).astype(float)
