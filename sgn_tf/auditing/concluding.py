"""A whole audit: the judges, the checks, any decisions, and the files."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax

from sgn_tf.auditing.checks.health import Health, examine
from sgn_tf.auditing.decisions import Decision, read_decisions, with_earlier
from sgn_tf.auditing.evidence import Evidence
from sgn_tf.auditing.hearing import Hearing, hear
from sgn_tf.auditing.identity import audit_id, audited_splits
from sgn_tf.auditing.record import AuditRecord
from sgn_tf.auditing.result import LabelAudit
from sgn_tf.auditing.rounds import NO_CLASS, Known, earlier_decisions, joined
from sgn_tf.auditing.stored import Stored, key_of
from sgn_tf.auditing.verdicts import first_round, second_round
from sgn_tf.data.dataset import Dataset
from sgn_tf.estimates.opinions import Opinions
from sgn_tf.runs.directory import RunDirectory

# A row that was dropped with one of these may well have had the right label.
_OTHER_FAULTS = ("duplicate", "test_leak", "blank")


def decisions_in(files: Sequence[Path], dataset: Dataset) -> dict[int, Decision] | None:
    if not files:
        return None
    record = AuditRecord.of(dataset)
    return with_earlier(read_decisions(files, record), record)


def stored_round(run: RunDirectory, dataset: Dataset) -> Stored | None:
    """The first round of the run's last audit, if that was of the same rows and labels."""
    stored = Stored.load(run.evidence)
    if stored is None:
        return None
    known = Known.of(dataset, earlier_decisions(dataset))
    return stored if stored.key == key_of(audit_id(dataset), known) else None


def conclude(
    evidence: Evidence,
    *,
    decided: Mapping[int, Decision] | None = None,
    stored: Stored | None = None,
    run: RunDirectory | None = None,
    saves: bool = True,
    request: Mapping[str, Any] | None = None,
    index: Any = None,
) -> LabelAudit:
    """With a `stored` first round, the judges are heard only on what has been `decided` since.

    `request` is kept with the evidence, and `index` names the rows of the user's DataFrame.
    """
    dataset, classes, seed = evidence.dataset, evidence.dataset.num_classes, evidence.seed
    if run and saves:
        run.require_room_for_audit()
    earlier = earlier_decisions(dataset)
    evidence.reviewed = before = Known.of(dataset, earlier)
    if stored is None:
        heard = hear(evidence)
        heard = heard._replace(warnings=[*evidence.remarks, *heard.warnings, *_remarks(evidence)])
        key = key_of(audit_id(dataset), before) if run else ""
        last = Stored.load(run.evidence) if run and decided is not None else None
        drawn = last.spot_check if last and last.key == key else None
        stored = Stored(key, heard, evidence.remoteness, dict(request or {}), drawn)
    evidence.remoteness = stored.remoteness
    health, heard = _examined(evidence, stored.heard)
    verdicts = first_round(heard, before, classes, seed)
    # A sample that a person may have decided must outlast any change in the scores.
    stored = stored._replace(spot_check=stored.spot_check or verdicts.spot_check)
    verdicts = replace(verdicts, spot_check=stored.spot_check)
    if decided is not None and verdicts.spot_check:
        known = Known.of(dataset, decided)
        if evidence.can_learn and not np.array_equal(known.taught, before.taught):
            evidence.reviewed = known
            again = hear(evidence, stored.heard)._replace(warnings=stored.heard.warnings)
            health, heard = _examined(evidence, again)
        excused = (known.truth == NO_CLASS) & _have_other_faults(dataset, health)
        verdicts = second_round(heard, known, classes, verdicts.spot_check, before, excused)
    if heard.consensus:
        verdicts = replace(verdicts, basis=f"the votes, with {verdicts.basis}")
    audit = LabelAudit(dataset, verdicts, run, health, decided or earlier, index)
    if run and saves:
        with run.locked():
            audit._save(run)
            stored.save(run.evidence)
    return audit


def _remarks(evidence: Evidence) -> list[str]:
    inputs = [split.inputs for split in audited_splits(evidence.dataset)]
    return evidence.model.plan.architecture.encoder.remarks(inputs) if evidence.model else []


def _examined(evidence: Evidence, heard: Hearing) -> tuple[Health, Hearing]:
    dataset, prior = evidence.dataset, None
    if dataset.train.votes is not None and heard.knows and heard.prior:
        prior = softmax(heard.prior.dense(dataset.num_classes), axis=1)
    health = examine(evidence, prior, heard.unlabelled)
    if health.consensus is not None:
        logits = np.log(health.consensus + 1e-12)
        heard = heard._replace(consensus=Opinions.of([logits], evidence.known.first))
    return health, heard


def _have_other_faults(dataset: Dataset, health: Health) -> np.ndarray:
    issues = health.tables["issues"]
    listed = zip(issues["row"], issues["issue"], strict=True)
    return np.isin(joined(dataset, "rows"), [row for row, name in listed if name in _OTHER_FAULTS])
