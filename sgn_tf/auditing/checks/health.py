"""All that an audit says beside its verdicts: issues, unlabelled rows and annotators."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sgn_tf._util.lazy import each
from sgn_tf.auditing.auditor import Inferred
from sgn_tf.auditing.checks import CHECKS, Issue, count_of
from sgn_tf.auditing.checks.outliers import outlier_scores
from sgn_tf.auditing.checks.survey import Survey
from sgn_tf.auditing.evidence import Evidence
from sgn_tf.data.dataset import Examples, Label
from sgn_tf.review.rounds import joined

Columns = dict[str, list[Any]]


class Health(NamedTuple):
    tables: dict[str, Columns]  # by the stem of their files
    summary: dict[str, Any]  # for `summary.json`; "health" holds the report's lines
    columns: dict[str, np.ndarray]  # for `labels.csv`
    last_columns: Mapping[str, np.ndarray] = {}  # the target's own


class Findings(NamedTuple):
    """What the checks found. It does not depend on any verdict."""

    survey: Survey
    issues: list[Issue]
    lines: list[str]  # for the report

    def has(self, *names: str) -> np.ndarray:
        """Whether each audited row has an issue with one of these names."""
        found = np.zeros(self.survey.first_test, bool)
        found[[issue.position for issue in self.issues if issue.name in names]] = True
        return found[: self.survey.audited]

    @property
    def is_spare(self) -> np.ndarray:
        """Whether each audited row could be dropped although its label is right."""
        found = self.has("blank", "test_leak")
        found[[at for rows in self.survey.labelled_copies for at in rows]] = True
        return found


def examine(evidence: Evidence, remoteness: np.ndarray | None) -> Findings:
    stand_in = None if evidence.has_inputs or evidence.embeddings is None else evidence.features
    survey = Survey(evidence.dataset, remoteness, None if sparse.issparse(stand_in) else stand_in)
    issues: list[Issue] = []
    lines = []
    for check in (kind() for kind in each(CHECKS)):
        found = sorted(check.find(survey), key=lambda i: (-i.score, survey.rows[i.position]))
        issues += found
        lines.append(check.describe(found, survey))
    return Findings(survey, issues, [line for line in lines if line])


def health_of(findings: Findings, inferred: Inferred) -> Health:
    survey, issues, lines = findings.survey, findings.issues, list(findings.lines)
    dataset, votes = survey.dataset, inferred.votes
    tables, columns = {"issues": _issue_table(issues, survey)}, {}
    if survey.strangeness is not None:
        columns["outlier_score"] = outlier_scores(survey.strangeness)
    if (unlabelled := dataset.unlabelled) and inferred.unlabelled is not None:
        # A suggestion would invite a label on what shows nothing, or must not be trained on.
        faulty = [issue.position - survey.audited for issue in issues]
        sound = np.flatnonzero(~np.isin(np.arange(len(unlabelled)), faulty))
        choices, confidences = (values[sound] for values in inferred.unlabelled)
        names, left_out = [inferred.names[k] for k in choices], len(unlabelled) - len(sound)
        tables["unlabelled"] = _suggestions(unlabelled.take(sound), names, confidences)
        lines.append(
            f"Unlabelled: {count_of(len(unlabelled), 'row')}, each with a suggestion"
            + (f", but for {left_out:,} that are blank or copy a test row." if left_out else ".")
        )
    if votes:
        tables["annotators"] = votes.table
        columns |= votes.columns
        lines.append(votes.line)
    for name, table in inferred.tables.items():
        at, rest = table["position"], {k: v.tolist() for k, v in table.items() if k != "position"}
        tables[name] = {
            "row": survey.rows[at].tolist(),
            "id": joined(dataset, "ids")[at].tolist(),
            **rest,
        }
    summary = {
        "issues": dict(Counter(issue.name for issue in issues)),
        "unlabelled": len(unlabelled or ()),
        "annotators": len(votes.table["annotator"]) if votes else 0,
        "krippendorff_alpha": votes.alpha if votes else None,
        "health": lines,
    }
    return Health(tables, summary, columns, inferred.columns)


def _issue_table(issues: Sequence[Issue], survey: Survey) -> Columns:
    rows, ids = survey.rows.tolist(), [name for part in survey.parts for name in part.ids.tolist()]
    return {
        "row": [rows[issue.position] for issue in issues],
        "id": [ids[issue.position] for issue in issues],
        "issue": [issue.name for issue in issues],
        "score": [round(issue.score, 4) for issue in issues],
        "other_id": [None if issue.other is None else ids[issue.other] for issue in issues],
        "other_row": [None if issue.other is None else rows[issue.other] for issue in issues],
    }


def _suggestions(examples: Examples, names: Sequence[Label], confidences: np.ndarray) -> Columns:
    """The surest first."""
    order = np.argsort(-confidences, kind="stable")
    return {
        "row": examples.rows[order].tolist(),
        "id": examples.ids[order].tolist(),
        "suggested_label": [names[at] for at in order],
        "confidence": [None if math.isnan(p) else p for p in confidences[order].round(4).tolist()],
    }
