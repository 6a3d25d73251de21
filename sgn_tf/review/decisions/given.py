"""The decisions that an audit starts from: those given as files, saved in the run or remembered."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from sgn_tf.data.dataset import Dataset
from sgn_tf.data.warnings import recorded_warnings, without_folders
from sgn_tf.review.decisions import Decision, with_earlier
from sgn_tf.review.decisions.decision import Decided, overruled
from sgn_tf.review.decisions.remembered import remembered
from sgn_tf.review.decisions.saved import with_saved
from sgn_tf.review.identity import audit_id
from sgn_tf.review.record import AuditRecord
from sgn_tf.runs.directory import RunDirectory
from sgn_tf.targets.base import Target


def decisions_in(
    files: Sequence[Path], dataset: Dataset, run: RunDirectory | None = None
) -> Decided | None:
    """Those of `files`, and those saved in the `run`, are the later word on what it remembers."""
    has_later = bool(files or (run and run.saved.is_file()))
    has_memory = run and run.decided.exists()
    known = remembered(run, audit_id(dataset), has_later) if run and has_memory else Decided()
    if not (has_later or known):
        return None
    record = AuditRecord.of(dataset)
    with recorded_warnings() as warnings:
        later = with_saved(run, files, record)
    if not (known or later):
        return None
    decided = Decided(with_earlier(updated(known, later, record.target), record))
    # A file that is given again may have been mended.
    said, paths = [*(() if files else known.warnings), *warnings], [*files]
    decided.warnings = without_folders(said, [*paths, run.saved] if run else paths)
    return decided


def updated(
    decided: Mapping[int, Decision], later: Mapping[int, Decision], target: Target
) -> dict[int, Decision]:
    return {**decided, **{r: overruled(decided.get(r), one, target) for r, one in later.items()}}
