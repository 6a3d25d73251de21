"""What each figure shows, as numbers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from sgn_tf.papers.experiments.declarations import TEST_ACCURACY, Measure
from sgn_tf.papers.experiments.results import CONFIDENCE_BINS, Result

CLEAN_TRAINING = Measure("clean_train_accuracy", "clean training accuracy")
CLEAN_VALIDATION = Measure("clean_validation_accuracy", "clean validation accuracy")
WEIGHT_NORM = Measure("weight_norm", "‖θ‖")
WEIGHT_MOVEMENT = Measure("weight_movement", "‖θ − θ₀‖")

Naming = Callable[[Result], str]


class Curve(NamedTuple):
    label: str
    x: Sequence[float]
    values: Sequence[Sequence[float]]  # for each x, one for each seed


class Panel(NamedTuple):
    title: str
    x_label: str
    y_label: str
    curves: list[Curve]
    is_histogram: bool = False
    is_logarithmic: bool = False


def correction(results: Sequence[Result]) -> list[Panel]:
    tuned = [result for result in results if not result.variant.family]
    swept = [result for result in results if result.variant.family]
    panels = _over_epochs(tuned, CLEAN_TRAINING, _kind_of_noise, _labels)
    # CIFAR-100N shares a panel with CIFAR-100.
    for title, group in _grouped(swept, lambda result: result.data_title.removesuffix("N")):
        curves = _over_alpha(group, CLEAN_TRAINING, _labels)
        panels.append(Panel(f"{title}, last epoch", "α", _axis(CLEAN_TRAINING), curves))
    return panels


def generalization(results: Sequence[Result]) -> list[Panel]:
    return _over_epochs(results, CLEAN_VALIDATION, _kind_of_noise, _labels)


def sensitivity(results: Sequence[Result]) -> list[Panel]:
    return _over_epochs(results, CLEAN_VALIDATION, _condition, _variant)


def two_class_losses(_: Sequence[Result]) -> list[Panel]:
    from sgn_tf.methods import BC, BL, ERL, LS, Refurbishment

    logits = np.linspace(-6, 6, 121)
    losses = np.logaddexp(0, [-logits, logits])  # −log p of the given class, and of the other
    predictions = {"uniform": 0.5, "aligned": 0.8, "misaligned": 0.2}
    cases: list[tuple[str, type[Refurbishment], float]] = []
    for fixed, adaptive in ((LS, BL), (BC, ERL)):
        cases.append((fixed.__name__, fixed, 0.5))
        cases += [
            (f"{adaptive.__name__}, {name} p = ({p:g}, {1 - p:g})", adaptive, p)
            for name, p in predictions.items()
        ]
    panels = []
    for title, method, p in cases:
        targets = {a: method(alpha=a).matrix([p, 1 - p])[:, 0] for a in (0, 0.2, 0.4, 0.6)}
        curves = [
            Curve(f"α = {alpha:g}", logits.tolist(), (target @ losses)[:, None].tolist())
            for alpha, target in targets.items()
        ]
        panels.append(Panel(title, "Logit", "Loss", curves))
    return panels


def confidence(results: Sequence[Result]) -> list[Panel]:
    centres = ((CONFIDENCE_BINS[:-1] + CONFIDENCE_BINS[1:]) / 2).tolist()
    return [
        Panel(
            result.variant.title,
            "Confidence",
            "Test predictions (%)",
            [
                Curve(name, centres, result.confidence(name).T.tolist())
                for name in ("correct", "wrong")
            ],
            is_histogram=True,
        )
        for result in results
    ]


def strength(results: Sequence[Result]) -> list[Panel]:
    panels = []
    for title, group in _grouped(results, _condition):
        swept = [result for result in group if result.variant.family]
        curves = _over_alpha(swept, TEST_ACCURACY, _family)
        curves += [
            Curve(result.variant.title, [0, 1], [result.values(TEST_ACCURACY)] * 2)
            for result in group
            if not result.variant.family
        ]
        panels.append(Panel(title, "|α|", _axis(TEST_ACCURACY), curves))
    return panels


def movement(results: Sequence[Result]) -> list[Panel]:
    norms = _over_epochs(results, WEIGHT_NORM, _condition, _variant)
    moved = _over_epochs(results, WEIGHT_MOVEMENT, _condition, _variant)
    again = [p._replace(y_label=f"{p.y_label}, logarithmic", is_logarithmic=True) for p in moved]
    return norms + moved + again


def robustness(results: Sequence[Result]) -> list[Panel]:
    return _over_epochs(results, TEST_ACCURACY, _family, _variant)


def _over_epochs(
    results: Sequence[Result], measure: Measure, panel_of: Naming, curve_of: Naming
) -> list[Panel]:
    def curve(result: Result) -> Curve:
        epochs, values = result.curves(measure)
        return Curve(curve_of(result), epochs, values.T.tolist())

    return [
        Panel(title, "Epoch", _axis(measure), [curve(result) for result in group])
        for title, group in _grouped(results, panel_of)
    ]


def _over_alpha(results: Sequence[Result], measure: Measure, curve_of: Naming) -> list[Curve]:
    return [
        Curve(label, [r.variant.alpha for r in group], [r.values(measure) for r in group])
        for label, group in _grouped(results, curve_of)
    ]


def _grouped(results: Sequence[Result], name_of: Naming) -> Iterable[tuple[str, list[Result]]]:
    groups = defaultdict(list)
    for result in results:
        groups[name_of(result)].append(result)
    return groups.items()


def _axis(measure: Measure) -> str:
    return f"{measure.title.capitalize()} (%)" if measure.is_accuracy else measure.title


def _condition(result: Result) -> str:
    return result.title


def _kind_of_noise(result: Result) -> str:
    return result.title.rpartition(":")[0]


def _labels(result: Result) -> str:
    return result.condition.labels


def _variant(result: Result) -> str:
    return result.variant.title


def _family(result: Result) -> str:
    return result.variant.family
