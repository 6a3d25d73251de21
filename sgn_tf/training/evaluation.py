"""Predictions for whole splits, and their accuracy."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from sgn_tf._util.errors import some
from sgn_tf.targets.classes.metrics import top_accuracy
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


def accuracies(scores: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    return {
        name: top_accuracy(scores, labels, top)
        for name, top in (("accuracy", 1), ("top5_accuracy", 5))
    }


def summarize(history: list[dict[str, Any]]) -> dict[str, Any]:
    """The contents of `metrics.json`. The model is the last epoch's; the best is only reported."""

    def scores(record: dict[str, Any]) -> dict[str, float]:
        return {k: v for k, v in record.items() if k.startswith(("validation_", "test_"))}

    timed = history[1:] or history  # the first epoch includes tracing
    speed = sum(epoch["examples"] for epoch in timed) / sum(epoch["seconds"] for epoch in timed)
    metrics = {**scores(history[-1]), "epochs": len(history), "examples_per_second": speed}
    if "validation_accuracy" in metrics:
        best = max(history, key=lambda record: record["validation_accuracy"])
        metrics["best_validation_epoch"] = {"epoch": best["epoch"], **scores(best)}
    return metrics


def collapse_warnings(metrics: Mapping[str, Any]) -> list[str]:
    if not (names := metrics["collapsed_classes"]):
        return []
    return [
        f"The model seldom or never predicts {some(map(repr, names), 10)}, though rows are "
        "labelled so. Either most of those labels are wrong, or training has lost the class: "
        "look at those rows, and add examples or epochs."
    ]
