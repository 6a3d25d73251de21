"""The audit that a run already holds: to build on, or to keep from being replaced."""

from __future__ import annotations

from sgn_tf.auditing.stored import Stored, key_of, stored_facts
from sgn_tf.data.dataset import Dataset
from sgn_tf.review.identity import audit_id
from sgn_tf.review.record import AuditRecord
from sgn_tf.review.rounds import Known, earlier_decisions
from sgn_tf.runs.directory import RunDirectory, refuse_changes


def stored_round(run: RunDirectory, dataset: Dataset) -> Stored | None:
    """The first round of the run's last audit, if that was of the same rows and labels."""
    if not (facts := stored_facts(run.evidence)):
        return None
    known = Known.of(dataset, earlier_decisions(dataset))
    return Stored.load(run.evidence) if facts["key"] == key_of(audit_id(dataset), known) else None


def require_same_audit(run: RunDirectory, dataset: Dataset, is_own: bool) -> None:
    """Decisions that are under way fit only the audit that they began with."""
    if not (run.audited_rows.exists() and (run.audit / "summary.json").exists()):
        return
    last, changes = AuditRecord.read(run), []
    was_runs = run.finished and not stored_facts(run.evidence).get("request")
    # A run checks its own data, whose rows may get other numbers when an unusable file goes.
    if was_runs and is_own:
        changes.append("it came from the run's own model")
    elif not was_runs and audit_id(dataset) not in (last.audit_id, *last.earlier_ids):
        changes.append("the rows, their labels or their split changed")
    refuse_changes(run.path, "audit", changes)
