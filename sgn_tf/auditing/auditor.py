"""The steps of an audit that depend on what is predicted."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from sgn_tf.auditing.checks.annotators import Poll
from sgn_tf.auditing.evidence import Evidence
from sgn_tf.auditing.stored import Stored
from sgn_tf.data.dataset import Dataset, Label
from sgn_tf.noise.posterior import Posterior
from sgn_tf.review.outset import Outset
from sgn_tf.review.rounds import Known
from sgn_tf.review.verdicts import Verdicts
from sgn_tf.targets.base import Arrays


class Inferred(NamedTuple):
    posterior: Posterior  # over `names`
    names: Sequence[Label]  # the dataset's `class_names`, then any labels that no row has
    surprise: Callable[[], np.ndarray]  # see `Traits`
    fitted: Callable[[Posterior], Mapping[str, Any]]  # `noise_model`, after a review's lessons
    votes: Poll | None = None
    by_votes: bool = False  # whether they are part of the posterior
    # For the unlabelled rows: positions in `names`, and how sure each is, or NaN.
    unlabelled: tuple[np.ndarray, np.ndarray] | None = None
    line: str = ""  # this and the others as in `Suspicion`
    columns: Mapping[str, np.ndarray] = {}
    tables: Mapping[str, Arrays] = {}


class Auditor(Protocol):
    """`Target.auditor` names one. Datasets are `coded`."""

    relearns: bool  # whether the judges are fitted again to a review's labels

    def ask(self, evidence: Evidence, stored: Stored) -> Stored:
        """With the judges' scores, and what they say of unlabelled rows."""

    def completed(self, evidence: Evidence, stored: Stored) -> Stored:
        """With whatever its `labels_from` needs."""

    def ask_again(self, evidence: Evidence, stored: Stored, known: Known) -> Stored: ...

    def infer(self, dataset: Dataset, stored: Stored, known: Known) -> Inferred: ...

    def model_facts(
        self, dataset: Dataset, predictions: np.ndarray, metrics: Mapping[str, Any]
    ) -> dict[str, Any]:
        """What later rounds need of a trained model that checks these rows."""

    def with_model(
        self, verdicts: Verdicts, facts: Mapping[str, Any], outset: Outset, known: Known
    ) -> Verdicts: ...
