"""Predictions for whole splits, and a run's figures."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from sgn_tf._util.errors import some
from sgn_tf.training.tensorflow.pipeline import OrderedBatches


class Predictor:
    """Runs a function of a batch on all replicas. Every worker gets every row exactly once."""

    def __init__(self, function: Callable[[Any], Any], strategy: tf.distribute.Strategy) -> None:
        def step(iterator: Iterator[Any]) -> tf.Tensor:
            return strategy.gather(strategy.run(function, args=(next(iterator),)), axis=0)

        self._step = tf.function(step, autograph=False)

    def batches(self, batches: OrderedBatches) -> Iterator[np.ndarray]:
        return (self._step(batches.iterator).numpy()[:size] for size in batches.sizes)

    def __call__(self, batches: OrderedBatches) -> np.ndarray:
        return np.concatenate(list(self.batches(batches)))


def summarize(
    history: list[dict[str, Any]], goal: tuple[str, bool] = ("accuracy", True)
) -> dict[str, Any]:
    """The contents of `metrics.json`. The model is the last epoch's; the best is only reported."""

    def scores(record: dict[str, Any]) -> dict[str, float]:
        return {k: v for k, v in record.items() if k.startswith(("validation_", "test_"))}

    timed = history[1:] or history  # the first epoch includes tracing
    speed = sum(epoch["examples"] for epoch in timed) / sum(epoch["seconds"] for epoch in timed)
    metrics = {**scores(history[-1]), "epochs": len(history), "examples_per_second": speed}
    if (key := f"validation_{goal[0]}") in metrics:
        best = (max if goal[1] else min)(history, key=lambda record: record[key])
        metrics["best_validation_epoch"] = {"epoch": best["epoch"], **scores(best)}
    return metrics


def collapse_warnings(metrics: Mapping[str, Any]) -> list[str]:
    if not (names := metrics.get("collapsed_classes")):
        return []
    return [
        f"The model seldom or never predicts {some(map(repr, names), 10)}, though rows are "
        "labelled so. Either most of those labels are wrong, or training has lost the class: "
        "look at those rows, and add examples or epochs."
    ]
