"""Keeps a corrected copy from replacing anything but an earlier one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from sgn_tf._util.errors import require
from sgn_tf._util.publishing import discard, is_as_written, together
from sgn_tf.review.decisions import decisions_beside
from sgn_tf.review.record import AuditRecord
from sgn_tf.runs.directory import RunDirectory


@contextmanager
def writing_copy(
    output: Path, decisions: Sequence[Path], run: RunDirectory, record: AuditRecord, overwrite: bool
) -> Iterator[None]:
    """Checks `output`. It appears with the decisions beside it, which come first."""
    protected = [
        ("the audited data", record.source),
        ("the test data", record.options.get("test_data")),
        *(("the decisions", path) for path in [*decisions, run.saved]),
        *(("the audit's own file", path) for path in [*run.reports, *run.audit.glob("*.json")]),
    ]
    written = [path for path in (output, decisions_beside(output)) if path.exists()]
    for role, path in protected:
        require(
            not (path and Path(path).exists() and any(own.samefile(path) for own in written)),
            f"--output {output} would overwrite {role}. Choose another name.",
        )
    require(not output.is_dir(), f"--output {output} is a folder. Name a file.")
    author = f"apply {run.path.resolve()}"
    for path in written:
        require(
            overwrite or is_as_written(path, author),
            f"{path} exists, and is not a copy just as this audit wrote it. Choose another "
            "--output, or add --overwrite to replace it.",
        )
    with together(author, overwrite=overwrite):
        discard(decisions_beside(output))
        yield
