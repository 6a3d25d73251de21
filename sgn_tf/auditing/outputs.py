"""Keeps a corrected copy from replacing anything but an earlier one."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from sgn_tf._util.errors import require
from sgn_tf._util.files import read_json, write_json
from sgn_tf.auditing.decisions import decisions_beside
from sgn_tf.auditing.record import AuditRecord
from sgn_tf.formats.digests import source_digest
from sgn_tf.runs.directory import RunDirectory


def check_output(
    output: Path, decisions: Sequence[Path], run: RunDirectory, record: AuditRecord, overwrite: bool
) -> None:
    protected = [
        ("the audited data", record.source),
        ("the test data", record.options.get("test_data")),
        *(("the decisions", path) for path in decisions),
        *(("the audit's own file", path) for path in _own_files(run)),
        ("the run's own list", run.skipped),
    ]
    written = [path for path in (output, decisions_beside(output)) if path.exists()]
    for role, path in protected:
        require(
            not (path and Path(path).exists() and any(own.samefile(path) for own in written)),
            f"--output {output} would overwrite {role}. Choose another name.",
        )
    require(not output.is_dir(), f"--output {output} is a folder. Name a file.")
    if output.exists() and not overwrite:
        require(
            _copies(run).get(str(output.resolve())) == source_digest(output),
            f"{output} exists, and is not a copy just as this audit wrote it. Choose another "
            "--output, or add --overwrite to replace it.",
        )


def remember_output(output: Path, run: RunDirectory) -> None:
    digests = _copies(run) | {str(output.resolve()): source_digest(output)}
    write_json(run.audit / "copies.json", digests)


def _copies(run: RunDirectory) -> dict[str, str | None]:
    path = run.audit / "copies.json"
    return read_json(path) if path.exists() else {}


def _own_files(run: RunDirectory) -> list[Path]:
    names = ("labels", "spot_check", "issues", "unlabelled", "annotators")
    return [run.audit / f"{name}.csv" for name in names] + [*run.audit.glob("*.json")]
