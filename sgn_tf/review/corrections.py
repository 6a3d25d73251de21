"""Writes a copy of the audited data with the review's decisions applied."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

from sgn_tf._util.errors import require, some
from sgn_tf._util.files import escape_cell, write_cells
from sgn_tf._util.progress import log
from sgn_tf.data.dataset import Label
from sgn_tf.formats.base import DROP, Corrections, changed, paths_from
from sgn_tf.formats.digests import source_digest
from sgn_tf.review.decisions import Decision, with_earlier
from sgn_tf.review.decisions.beside import write_beside
from sgn_tf.review.decisions.given import updated
from sgn_tf.review.decisions.matching import without_replaced
from sgn_tf.review.decisions.remembered import remembered
from sgn_tf.review.decisions.saved import with_saved
from sgn_tf.review.outputs import writing_copy
from sgn_tf.review.progress import Progress
from sgn_tf.review.record import AuditRecord
from sgn_tf.review.retraining import training_command
from sgn_tf.runs.directory import RunDirectory

# Options whose work the copy already holds.
_SPENT = ("data", "noise", "layout", "label_file", "sheet", "annotator_column", "vote_columns")
_WITHOUT_COLUMNS = ("test_data", "validation_fraction", "seed")


class Applied(NamedTuple):
    kept: int
    relabelled: int
    dropped: int
    next_step: str


def apply_decisions(
    run: RunDirectory, files: Sequence[Path], output: Path, overwrite: bool = False
) -> Applied:
    """Those of `files` and those saved in the run. With no file, also those given to its audit."""
    record = AuditRecord.read(run)
    with _checked_output(run, record, output, files, overwrite):
        decided = with_saved(run, files, record)
        if not files and run.decided.exists():
            earlier, given = with_earlier({}, record), remembered(run, record.audit_id, True)
            own = {row: one for row, one in given.items() if one != earlier.get(row)}
            decided = updated(own, decided, record.target)
        require(decided, f"{run.path} holds no decisions. Use sgn review, or name a file.")
        return _write(run, record, without_replaced(decided, record), output)


def write_copy(
    run: RunDirectory, decided: Mapping[int, Decision], output: Path, overwrite: bool = False
) -> Applied:
    """From decisions by row. A copy that this run wrote, and nobody has edited, is replaced."""
    record = AuditRecord.read(run)
    with _checked_output(run, record, output, (), overwrite):
        return _write(run, record, without_replaced(decided, record), output)


def _checked_output(
    run: RunDirectory, record: AuditRecord, output: Path, files: Sequence[Path], overwrite: bool
) -> AbstractContextManager[None]:
    source = None if record.source is None else Path(record.source)
    if source is not None:
        _check_source(source, record)
    options, found = record.read_options, record.source_format()
    copies = found.copies_of(source, options) if found and source else ()
    suffixes = list(dict.fromkeys([".csv", ".tsv", *copies]))
    require(output.suffix.lower() in suffixes, f"--output must end in {' or '.join(suffixes)}.")
    return writing_copy(output, files, run, record, overwrite)


def _write(
    run: RunDirectory, record: AuditRecord, decided: Mapping[int, Decision], output: Path
) -> Applied:
    source = None if record.source is None else Path(record.source)
    options, found = record.read_options, record.source_format()
    copies = found.copies_of(source, options) if found and source else ()
    if noise := options.noise:
        log.info(f"The copy holds the labels as audited, with the synthetic noise {noise}.")
    names, outcomes = _outcomes(decided, record)

    reading: dict[str, Any] | None = None
    if source and found and output.suffix.lower() in copies:
        audited = dict(zip(record.rows, record.labels, strict=True))
        changes = found.write(Corrections(source, output, options, names, audited, outcomes))
        reading = {name: value for name, value in record.options.items() if name not in _SPENT}
        reading = {n: v for n, v in {**reading, **(changes or {})}.items() if v not in (None, ())}
    elif record.image_root is not None:
        paths = paths_from(output, Path(record.image_root), record.all_ids)
        _write_list(output, "path", dict(zip(record.all_rows, paths, strict=True)), names, outcomes)
        reading = {
            name: record.options[name] for name in _WITHOUT_COLUMNS if name in record.options
        }
        if record.has_test_data:
            reading.setdefault("test_data", record.source)  # its test folder
    else:
        _write_list(output, "row", {row: row for row in record.all_rows}, names, outcomes)

    if reading is None:
        next_step = "It lists the rows that remain, each with its label."
        if copies:
            next_step += f" For a corrected copy of the data, give --output FILE{copies[0]}."
    else:
        if record.contents or record.has_named_ids:
            carried = Progress.open(run).carried(decided) if run.outset.exists() else None
            write_beside(output, with_earlier(decided, record), record, carried)
        command = training_command(run, {"data": str(output.absolute()), **reading})
        next_step = (
            f"Train on it with: {command}" if record.has_inputs else "Train your model on it."
        )
        if options.reading.is_judged:  # they may be test rows
            next_step = "Evaluate the model on it with `sgn evaluate`."
    labels = record.labels_by_row()
    dropped = sum(decision.label is None for decision in decided.values())
    kept = sum(x.label is not None and x.label == labels[row] for row, x in decided.items())
    return Applied(kept, len(decided) - kept - dropped, dropped, next_step)


def _outcomes(
    decided: Mapping[int, Decision], record: AuditRecord
) -> tuple[list[Label], dict[int, int]]:
    """The classes with any that were added, and each row's place among them, or `DROP`.

    An unlabelled row that is undecided has no outcome.
    """
    chosen = (decision.label for decision in decided.values() if decision.label is not None)
    names = list(dict.fromkeys([*record.class_names, *chosen]))
    if (added := names[len(record.class_names) :]) and not record.target.is_open:
        log.info(f"The review adds to the classes: {some(map(repr, added), 10)}.")
    places: dict[Label | None, int] = {name: place for place, name in enumerate(names)}
    outcomes = dict(zip(record.rows, record.labels, strict=True))
    outcomes |= {row: places.get(decision.label, DROP) for row, decision in decided.items()}
    return names, dict(sorted(outcomes.items()))


def _check_source(source: Path, record: AuditRecord) -> None:
    digest = source_digest(source)
    require(digest, f"The audited data is no longer at {source}. Put it back there.")
    if digest != record.source_digest:
        # Class folders' decisions go by path, so deleting a broken file must not cost a review.
        found = record.source_format() if source.is_dir() else None
        require(found and not found.copies, changed(source))
        log.info(f"{source} has changed since the audit. The copy lists the audited images.")


def _write_list(
    output: Path,
    title: str,
    keys: Mapping[int, Any],
    names: Sequence[Label],
    outcomes: Mapping[int, int],
) -> None:
    """Each remaining row's key and label, for a source that has no file to copy."""
    lines = (
        (keys[row], escape_cell(names[outcomes[row]]) if row in outcomes else "")
        for row in sorted(keys)
        if outcomes.get(row) != DROP
    )
    write_cells(output, [title, "label"], lines)
