"""Writes a copy of the audited data with the review's decisions applied."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sgn_tf._util.errors import require
from sgn_tf._util.files import escape_cell, write_cells
from sgn_tf._util.progress import log
from sgn_tf.auditing.decisions import read_decisions
from sgn_tf.auditing.record import AuditRecord, source_digest
from sgn_tf.data.options import OPTIONS, ReadOptions
from sgn_tf.formats.base import DROP, Corrections, changed, paths_from
from sgn_tf.formats.sources import format_of
from sgn_tf.runs.directory import RunDirectory


class Applied(NamedTuple):
    kept: int
    relabelled: int
    dropped: int
    next_step: str


def apply_decisions(run: RunDirectory, decisions: Path, output: Path) -> Applied:
    record = AuditRecord.read(run)
    source = None if record.source is None else Path(record.source)
    if source is not None:
        _check_source(source, record)
    options = ReadOptions.of({n: v for n, v in record.options.items() if n in OPTIONS})
    found = format_of(source, options) if source else None
    _check_output(output, found.copies if found else (), decisions, run, record)
    decided = read_decisions(decisions, record)
    if noise := record.options.get("noise"):
        log.warning(f"The copy holds the labels as audited, with the synthetic noise {noise}.")
    outcomes = dict(
        sorted(
            (row, decided.get(position, record.labels[position]))
            for position, row in enumerate(record.rows)
        )
    )

    if source and found and output.suffix.lower() in found.copies:
        audited, names = dict(zip(record.rows, record.labels, strict=True)), record.class_names
        found.write(Corrections(source, output, options, names, audited, outcomes))
        next_step = _train_command(output, record)
    elif record.image_root is not None:
        _write_manifest(Path(record.image_root), record, outcomes, output)
        next_step = _train_command(output, record, keeps_form=False)
    else:
        names = record.class_names
        lines = ((row, escape_cell(names[k])) for row, k in outcomes.items() if k != DROP)
        write_cells(output, ["row", "label"], lines)
        next_step = "It lists the rows that remain, each with its label."
        if source is not None:
            next_step += " For a corrected copy of the arrays, give --output FILE.npz."
    dropped = sum(outcome == DROP for outcome in decided.values())
    kept = sum(outcome == record.labels[position] for position, outcome in decided.items())
    return Applied(kept, len(decided) - kept - dropped, dropped, next_step)


def _check_source(source: Path, record: AuditRecord) -> None:
    digest = source_digest(source)
    require(digest, f"The audited data is no longer at {source}. Put it back there.")
    if digest != record.source_digest:
        # A folder's decisions go by path, so deleting a broken file must not cost a review.
        require(source.is_dir(), changed(source))
        log.warning(f"{source} has changed since the audit. The copy lists the audited images.")


def _check_output(
    output: Path, copies: Sequence[str], decisions: Path, run: RunDirectory, record: AuditRecord
) -> None:
    suffixes = list(dict.fromkeys([".csv", ".tsv", *copies]))
    require(output.suffix.lower() in suffixes, f"--output must end in {' or '.join(suffixes)}.")
    protected = {
        "the audited data": record.source,
        "the test data": record.options.get("test_data"),
        "the decisions": decisions,
        "the audit's own list": run.audit / "labels.csv",
        "the run's own list": run.skipped,
    }
    for role, path in protected.items():
        require(
            not (path and Path(path).exists() and output.exists() and output.samefile(path)),
            f"--output {output} would overwrite {role}. Choose another name.",
        )


def _write_manifest(
    root: Path, record: AuditRecord, outcomes: dict[int, int], output: Path
) -> None:
    paths = dict(zip(record.rows, paths_from(output, root, record.ids), strict=True))
    labels = [escape_cell(str(name)) for name in record.class_names]
    lines = ((paths[row], labels[k]) for row, k in outcomes.items() if k != DROP)
    write_cells(output, ["path", "label"], lines)


def _train_command(output: Path, record: AuditRecord, *, keeps_form: bool = True) -> str:
    options = record.options
    flags = {"data": str(output), "test-data": options.get("test_data")}
    if keeps_form:
        flags |= {
            "label-column": options["label_column"] != "label" and options["label_column"],
            "clean-label-column": options["clean_label_column"],
            "id-column": options["id_column"],
            "ignore-columns": ",".join(options["ignore_columns"]),
        }
    elif record.has_test_data:
        flags["test-data"] = flags["test-data"] or record.source  # its test folder
    words = [word for flag, value in flags.items() if value for word in (f"--{flag}", str(value))]
    return f"Train on it with: sgn train {shlex.join(words)}"
