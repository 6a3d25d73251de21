"""The decisions that an audit starts from: the files that it is given, and those it remembers."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from sgn_tf.data.dataset import Dataset
from sgn_tf.review.decisions import Decision, read_decisions, with_earlier
from sgn_tf.review.decisions.decision import merged
from sgn_tf.review.decisions.remembered import remembered
from sgn_tf.review.identity import audit_id
from sgn_tf.review.record import AuditRecord
from sgn_tf.runs.directory import RunDirectory


def decisions_in(
    files: Sequence[Path], dataset: Dataset, run: RunDirectory | None = None
) -> dict[int, Decision] | None:
    """Those of `files` are the later word on those that the `run` was given before."""
    decided = (
        remembered(run, audit_id(dataset), bool(files)) if run and run.decided.exists() else {}
    )
    if not (files or decided):
        return None
    record = AuditRecord.of(dataset)
    for row, decision in read_decisions(files, record).items():
        decided[row] = merged(decided.get(row), decision) or decision
    return with_earlier(decided, record)
