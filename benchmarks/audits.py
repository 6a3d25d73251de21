"""Runs the default audit once, and scores its stored evidence by labels that it never saw."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import f1_score, roc_auc_score

from benchmarks.results import markdown
from sgn_tf import Dataset, audit_labels
from sgn_tf._util.startup import start_tensorflow
from sgn_tf.auditing.concluding import stored_round
from sgn_tf.auditing.hearing import Hearing
from sgn_tf.auditing.rounds import Known, joined
from sgn_tf.auditing.verdicts import Verdicts, first_round, second_round
from sgn_tf.runs.directory import RunDirectory

BINS = np.array([0, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 1])
FIGURES = {
    "wrong": "Wrong",
    "estimate": "Estimate",
    "flagged": "Flagged",
    "left": "Left wrong",
    "auroc": "AUROC",
    "f1": "F1",
    "accuracy": "Test accuracy",
}


@dataclass(frozen=True)
class Audited:
    heard: Hearing
    known: Known
    clean: np.ndarray
    classes: int
    test_accuracy: float | None

    @classmethod
    def of(cls, data: Dataset, clean_labels: Any, folder: Path, model: Any = None) -> "Audited":
        """`clean_labels` are in the order of the source. A finished audit in `folder` is reused."""
        run = RunDirectory(folder)
        if not run.evidence.exists():
            start_tensorflow()
            from sgn_tf.training.tensorflow.memory import graphs_released

            logging.getLogger("sgn_tf").setLevel(logging.ERROR)
            with graphs_released():
                audit_labels(data, model, run_dir=folder, seed=data.options["seed"])
        if (stored := stored_round(run, data)) is None:
            raise SystemExit(f"{folder} holds an audit of other data. Delete it.")
        places = {name: k for k, name in enumerate(data.class_names)}
        clean = np.array([places[name] for name in clean_labels])[joined(data, "rows")]
        accuracy = run.read_metrics().get("test_accuracy")
        return cls(stored.heard, Known.of(data), clean, data.num_classes, accuracy)

    @property
    def wrong(self) -> np.ndarray:
        return self.known.labels != self.clean

    def verdicts(self, seed: int = 0) -> Verdicts:
        return first_round(self.heard, self.known, self.classes, seed)

    def figures(self) -> dict[str, float]:
        found, labels = self.verdicts(), self.known.labels
        low, high = found.noise_range
        return {
            **detection(labels, self.clean, found.scores, found.flagged, found.suggested),
            "accuracy": self.test_accuracy or np.nan,
            "estimate": found.noise_rate,
            "low": low,
            "high": high,
        }

    def after_spot_check(self, seed: int) -> Verdicts:
        """The clean labels stand in for the person. The judges are not fitted again."""
        check, truth = self.verdicts(seed).spot_check, self.known.truth.copy()
        assert check
        truth[check.positions] = self.clean[check.positions]
        known, nobody = replace(self.known, truth=truth), np.zeros(len(truth), bool)
        return second_round(self.heard, known, self.classes, check, self.known, nobody)


def detection(
    labels: np.ndarray,
    clean: np.ndarray,
    scores: np.ndarray,
    flagged: np.ndarray,
    suggested: np.ndarray,
) -> dict[str, float]:
    wrong = labels != clean
    return {
        "wrong": float(wrong.mean()),
        "flagged": float(flagged.mean()),
        "left": float(np.mean(np.where(flagged, suggested, labels) != clean)),
        "auroc": float(roc_auc_score(wrong, scores)) if wrong.any() else np.nan,
        "f1": float(f1_score(wrong, flagged)) if wrong.any() else np.nan,
    }


def cleanlab_detection(labels: np.ndarray, clean: np.ndarray, issues: Any) -> dict[str, float]:
    """`issues` is the table of `CleanLearning`, which gives no estimate of the noise."""
    found = (issues[name].to_numpy() for name in ("is_label_issue", "predicted_label"))
    scores = -issues["label_quality"].to_numpy()
    return {**detection(labels, clean, scores, *found), "estimate": np.nan}


def percent(value: float) -> str:
    return "" if np.isnan(value) else f"{100 * value:.1f}"


def reliability_table(groups: dict[str, list[Audited]], spot_checks: int = 0) -> str:
    """The share of wrong labels among the rows of each probability, with their mean probability."""
    lines = []
    for name, audits in groups.items():
        pairs = [
            (found.probabilities[open_rows], one.wrong[open_rows])
            for one in audits
            for found in [one.after_spot_check(s) for s in range(spot_checks)] or [one.verdicts()]
            for open_rows in [(found.probabilities > 0) & (found.scores > -100)]
        ]
        chances, wrong = map(np.concatenate, zip(*pairs, strict=True))
        bins = [np.digitize(chances, BINS[1:-1]) == k for k in range(len(BINS) - 1)]
        least = 30 * max(spot_checks, 1)
        cells = [f"{100 * wrong[b].mean():.0f}" if b.sum() >= least else "" for b in bins]
        error = sum(abs(np.sum(chances[b] - wrong[b])) for b in bins) / len(wrong)
        lines.append([name, *cells, percent(error)])
    header = [f"{100 * a:.0f}–{100 * b:.0f}" for a, b in zip(BINS, BINS[1:], strict=False)]  # noqa: RUF007
    return markdown(["Probability, %", *header, "Mean gap"], lines)


def coverage_table(audits: dict[str, Audited], trials: int = 200) -> str:
    lines = []
    for name, one in audits.items():
        low, high = np.transpose([one.after_spot_check(s).noise_range for s in range(trials)])
        truth = one.wrong.mean()
        figures = truth, np.mean((low <= truth) & (truth <= high)), np.mean(high - low)
        lines.append([name, *map(percent, figures)])
    return markdown(["Data", "Wrong, %", "Intervals that hold it, %", "Mean width, points"], lines)
