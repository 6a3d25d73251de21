"""One class a row."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from sgn_tf._util.display import quoted
from sgn_tf._util.errors import require, some
from sgn_tf._util.progress import log
from sgn_tf.data.dataset import Examples, Label, Source
from sgn_tf.data.labels import find_classes, label_texts, positions_in, require_few_classes
from sgn_tf.data.noise import Noise, corrupt, flip_targets
from sgn_tf.data.options import ReadOptions
from sgn_tf.targets.base import Arrays, Record, Target, Tensor
from sgn_tf.targets.classes.decision import choose_rule, decided
from sgn_tf.targets.classes.evaluation import class_table, describe_rule, headline
from sgn_tf.targets.classes.metrics import class_metrics, top_accuracy
from sgn_tf.targets.classes.questions import warn_of_small_classes
from sgn_tf.targets.classes.reading import with_classes

# Beyond these, the learners' noise matrix has more cells than a table has rows to fill them.
_MOST_FOR_LEARNERS = 100


@dataclass(frozen=True, kw_only=True)
class Classes(Target):
    """Labels are positions in `names`, or -1 for a class that training lacked."""

    name, goal, title = "class", ("accuracy", True), "Classes:"
    gives_logits, is_open = True, False
    finisher = "sgn_tf.training.finishing:ClassFinisher"
    auditor = "sgn_tf.auditing.classes:ClassAuditor"

    @classmethod
    def read(cls, source: Source, options: ReadOptions, is_file: bool) -> tuple[Target, Source]:
        source = with_classes(source, options, is_file)
        return cls(names=source.class_names or ()), source

    @classmethod
    def rough(cls, cells: np.ndarray, options: ReadOptions) -> np.ndarray:
        if not options.reading.is_replay:  # before any column is judged by a million classes
            require_few_classes(cells)
        return label_texts(cells)

    @classmethod
    def of(cls, cells: np.ndarray, options: ReadOptions) -> Self:
        return cls(names=find_classes([cells], options))

    def parse(self, cells: np.ndarray) -> np.ndarray:
        positions = positions_in(self.names, cells)
        if (is_unknown := positions < 0).any():
            strangers = some(map(repr, dict.fromkeys(label_texts(cells[is_unknown]))))
            known = some(self.names, 10)
            require(not is_unknown.all(), f"No label is one of {known}. The rows have {strangers}.")
            log.warning(
                f"The model does not know the class of {is_unknown.sum():,} of the rows, which "
                f"count as mistakes: {strangers}."
            )
        return positions

    def format(self, labels: np.ndarray) -> list[Label]:
        names = [*self.names, "(unknown in training)"]
        return [names[position] for position in labels.tolist()]

    def positions(
        self, names: Sequence[Label], cells: np.ndarray, options: ReadOptions
    ) -> np.ndarray:
        return positions_in(names, cells, options.merges_spellings or None)

    def strata(self, labels: np.ndarray) -> np.ndarray:
        return labels

    def coded(self, parts: Sequence[np.ndarray]) -> tuple[tuple[Label, ...], list[np.ndarray]]:
        return self.names, list(parts)

    @property
    def subject(self) -> str:
        return f"{self.width:,} classes"

    def describe(self, labels: np.ndarray) -> str:
        return self.describe_all(labels, 12)

    def describe_all(self, labels: np.ndarray, most: int) -> str:
        """With their rows, the largest first if not all are named."""
        counts = np.bincount(labels, minlength=self.width)
        is_cut = len(counts) > most
        order = np.argsort(-counts, kind="stable") if is_cut else range(len(counts))
        named = [f"{quoted(self.names[k])} ({counts[k]:,})" for k in order]
        return some(named, most) + (f", down to {named[-1]}" if is_cut else "")

    def facts(self, labels: np.ndarray) -> Record:
        counts = zip(self.names, np.bincount(labels, minlength=self.width).tolist(), strict=True)
        return {"classes": [{"label": name, "rows": rows} for name, rows in counts]}

    def warn_of_gaps(self, train: Examples, validation: Examples | None) -> None:
        warn_of_small_classes(self.names, train, validation)

    def noisy(self, examples: Examples, noise: Noise, seed: int) -> tuple[np.ndarray, str]:
        names, shape = self.names, examples.inputs.example_shape
        noisy = corrupt(examples.labels, noise, names, seed=seed, example_shape=shape)
        if (flips := flip_targets(noise, names, shape)) is None:
            return noisy, ""
        pairs = (f"{names[a]} to {names[b]}" for a, b in enumerate(flips) if a != b)
        return noisy, f" ({some(pairs)})"

    @property
    def suits_learners(self) -> bool:
        return self.width <= _MOST_FOR_LEARNERS

    def encode(self, labels: np.ndarray) -> np.ndarray:
        return labels

    def progress(self, outputs: np.ndarray, labels: np.ndarray) -> dict[str, float]:
        tops = {"accuracy": 1, "top5_accuracy": 5}
        return {name: top_accuracy(outputs, labels, top) for name, top in tops.items()}

    def served(
        self, outputs: Tensor, x: Tensor, learners: Mapping[str, Arrays], mixing: Arrays
    ) -> Tensor:
        from sgn_tf.models.blend import blended_logits

        return blended_logits(outputs, x, list(learners.values()), mixing)

    def blended(self, outputs: np.ndarray, scores: Arrays, mixing: Arrays) -> np.ndarray:
        stacked, share = (
            np.tensordot(mixing["weights"], [*scores.values()], 1),
            mixing["network_share"],
        )
        learners = softmax(stacked + mixing["bias"], axis=1)
        blended = share * softmax(outputs, axis=1) + (1 - share) * learners
        blended *= np.exp(mixing.get("shift", 0))
        return blended / blended.sum(axis=1, keepdims=True)

    def confidence(self, predictions: np.ndarray) -> np.ndarray:
        return predictions.max(axis=1)

    def rule(self, predictions: np.ndarray, labels: np.ndarray, optimize: str | None) -> Record:
        return choose_rule(predictions, labels, optimize)

    def describe_rule(self, metrics: Record) -> str:
        return describe_rule(metrics, self.names)

    def decode(self, predictions: np.ndarray, metrics: Record) -> np.ndarray:
        return decided(predictions, metrics.get("class_weights"))

    def values(self, labels: np.ndarray) -> Any:
        return np.array(self.names)[labels]

    def columns(self, predictions: np.ndarray, metrics: Record, full: bool) -> Arrays:
        best = predictions[np.arange(len(predictions)), self.decode(predictions, metrics)]
        # Named by the classes alone, as `audit --probabilities` reads them.
        taken = ("id", "label", "confidence")
        headers = [f"probability of {c}" if c in taken else str(c) for c in self.names]
        return {"confidence": best} | (
            dict(zip(headers, predictions.T, strict=True)) if full else {}
        )

    def reply(self, predictions: Tensor, metrics: Record) -> dict[str, Tensor]:
        from sgn_tf.targets.classes.network import reply

        return reply(predictions, self.names, metrics.get("class_weights"))

    def metrics(self, predictions: np.ndarray, labels: np.ndarray, metrics: Record) -> Record:
        return class_metrics(predictions, self.decode(predictions, metrics), labels, self.names)

    def shown(self, figure: float) -> str:
        return f"{figure:.1%}"

    def report(self, figures: Record, rows: str) -> list[Any]:
        return [headline(figures, rows), class_table(figures)]

    def plot(
        self, predictions: np.ndarray, labels: np.ndarray, metrics: Record, path: Path
    ) -> None:
        from sgn_tf.targets.classes.pictures import plot_evaluation

        plot_evaluation(predictions, self.decode(predictions, metrics), labels, self.names, path)

    def editor(self) -> Record:
        return {"kind": "chooser"}

    def to_json(self) -> None:
        """Whatever stores a target has the class names beside it, and they say all."""
