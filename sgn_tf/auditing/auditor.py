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
    line: str = ""  # this and the next as in `Suspicion`
    columns: Mapping[str, np.ndarray] = {}
    # By the stem of their files. The column "position" (among the N) becomes `row` and `id`.
    tables: Mapping[str, Arrays] = {}

    def among(self, is_listed: np.ndarray) -> Inferred:
        """With only these rows in its `tables`."""
        tables = {
            stem: {name: column[is_listed[table["position"]]] for name, column in table.items()}
            for stem, table in self.tables.items()
        }
        return self._replace(tables=tables)


class Auditor(Protocol):
    """`Target.auditor` names one. Datasets are `coded`."""

    def heeded(self, before: Known, after: Known) -> Known:
        """What the judges and the noise model take from a review. Its lessons take the rest."""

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
