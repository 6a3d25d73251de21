"""Judges: each gives its opinion of every audited label."""

from collections.abc import Mapping
from typing import Protocol

from sgn_tf._util.lazy import PartTable, resolved
from sgn_tf.auditing.combining import Verdicts, verdicts_of
from sgn_tf.auditing.evidence import Evidence
from sgn_tf.estimates.opinions import Opinions

JUDGES: PartTable = {
    "model": "sgn_tf.auditing.judges.network:Final",
    "early": "sgn_tf.auditing.judges.network:Early",
}


class Judge(Protocol):
    def judge(self, evidence: Evidence) -> Opinions | None:
        """From logits that have not memorised the labels, or None if it has none to give."""


def hear(evidence: Evidence) -> dict[str, Opinions]:
    heard = {name: resolved(entry)().judge(evidence) for name, entry in JUDGES.items()}
    return {name: opinions for name, opinions in heard.items() if opinions}


def combined(
    heard: Mapping[str, Opinions], classes: int, scale: float, folds: int | None
) -> Verdicts:
    others = dict(heard)
    final, early = others.pop("model"), others.pop("early", None)
    basis = "the model early in training and at its end" if early else "the trained model"
    basis = ", and ".join([f"{folds}-fold cross-validation" if folds else basis, *others])
    return verdicts_of(final, early, classes, basis, scale, list(others.values()))
