"""Writes a copy of the audited data with the review's decisions applied."""

from __future__ import annotations

import os
import shlex
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sgn_tf._util.errors import require, some
from sgn_tf._util.files import atomic_path, escape_cell, unescape_cell, write_cells
from sgn_tf._util.progress import log
from sgn_tf.auditing.decisions import DROP, read_decisions
from sgn_tf.auditing.record import AuditRecord, source_digest
from sgn_tf.data.cell_text import as_text, tidied, unescaped
from sgn_tf.data.dataset import Columns
from sgn_tf.data.labels import positions_in
from sgn_tf.formats import npz as arrays
from sgn_tf.formats.sheets import Sheet
from sgn_tf.runs.directory import RunDirectory


class Applied(NamedTuple):
    kept: int
    relabelled: int
    dropped: int
    next_step: str


def apply_decisions(run: RunDirectory, decisions: Path, output: Path) -> Applied:
    record = AuditRecord.read(run)
    source = None if record.source is None else Path(record.source)
    _check_output(output, source, decisions, run, record)
    if source is not None:
        _check_source(source, record)
    decided = read_decisions(decisions, record)
    if noise := record.options.get("noise"):
        log.warning(f"The copy holds the labels as audited, with the synthetic noise {noise}.")
    outcomes = dict(
        sorted(
            (row, decided.get(position, record.labels[position]))
            for position, row in enumerate(record.rows)
        )
    )

    if source is not None and output.suffix.lower() == ".npz":
        _write_npz(source, record, outcomes, output)
        next_step = _train_command(output, record)
    elif source is not None and source.is_file() and source.suffix.lower() != ".npz":
        _write_sheet(source, record, outcomes, output)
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
        require(source.is_dir(), _changed(source))
        log.warning(f"{source} has changed since the audit. The copy lists the audited images.")


def _changed(source: Path) -> str:
    return (
        f"{source} has changed since the audit, so its rows may have moved. Restore it, or run "
        "the audit again."
    )


def _check_output(
    output: Path, source: Path | None, decisions: Path, run: RunDirectory, record: AuditRecord
) -> None:
    suffixes = [".csv", ".tsv"] + [".npz"] * bool(source and source.suffix.lower() == ".npz")
    require(output.suffix.lower() in suffixes, f"--output must end in {' or '.join(suffixes)}.")
    protected = {
        "the audited data": source,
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


def _write_sheet(source: Path, record: AuditRecord, outcomes: dict[int, int], output: Path) -> None:
    sheet, options = Sheet(source), record.options
    label = sheet.column(options["label_column"], "label column")
    others = [options["label_column"], options["clean_label_column"], *options["ignore_columns"]]
    path_column = sheet.path_column([sheet.find(name) for name in others])
    # A text file's cells are copied as typed. Other formats' text could newly become formulas.
    is_text = "separator" in sheet.frame.attrs
    copied = str if is_text else escape_cell
    columns = {name: as_text(column).tolist() for name, column in sheet.frame.items()}
    before = unescaped(tidied(as_text(sheet.frame[label])))
    current = positions_in(record.class_names, before.to_numpy(dtype=object))
    # The digest misses an edit that was made while the audit's model trained.
    require(
        max(record.rows) < len(current)
        and (options["noise"] or np.array_equal(current[record.rows], record.labels)),
        _changed(source),
    )
    for row, outcome in outcomes.items():
        if outcome not in (DROP, current[row]):
            columns[label][row] = str(record.class_names[outcome])
    for name, cells in columns.items():
        if name == path_column:
            columns[name] = _paths_from(output, source.parent, sheet.texts(name).tolist())
        elif name == label:
            columns[name] = [escape_cell(unescape_cell(cell)) for cell in cells]
        else:
            columns[name] = [copied(cell) for cell in cells]
    lines = zip(*columns.values(), strict=True)
    write_cells(
        output,
        [copied(name) for name in columns],
        (line for row, line in enumerate(lines) if outcomes.get(row) != DROP),
        # Decimal commas need their semicolons.
        sheet.frame.attrs.get("separator", ",") if source.suffix.lower() != ".tsv" else ",",
    )


def _write_manifest(
    root: Path, record: AuditRecord, outcomes: dict[int, int], output: Path
) -> None:
    paths = dict(zip(record.rows, _paths_from(output, root, record.ids), strict=True))
    labels = [escape_cell(str(name)) for name in record.class_names]
    lines = ((paths[row], labels[k]) for row, k in outcomes.items() if k != DROP)
    write_cells(output, ["path", "label"], lines)


def _write_npz(source: Path, record: AuditRecord, outcomes: dict[int, int], output: Path) -> None:
    clean_name = record.options["clean_label_column"]
    found = arrays.read_npz(source, Columns(clean_label=clean_name))
    classes = np.array(record.class_names)
    stored: dict[str, Any] = {}
    for suffix, split in (("train", found.train), ("val", found.validation)):
        if split is not None:
            labels = np.array([outcomes.get(row, DROP) for row in split.rows.tolist()])
            remaining = split.take(np.flatnonzero(labels != DROP))
            stored[f"x_{suffix}"] = remaining.inputs.values  # type: ignore[union-attr]
            stored[f"y_{suffix}"] = classes[labels[labels != DROP]]
            if remaining.clean_labels is not None:
                stored[clean_name] = remaining.clean_labels
    if found.test is not None:
        stored |= {"x_test": found.test.inputs.values, "y_test": found.test.labels}  # type: ignore[union-attr]
    with zipfile.ZipFile(source) as archive:
        names = [name.removesuffix(".npy") for name in archive.namelist()]
    if lost := [
        n for n in names if n.lower().partition("_")[0] not in ("x", "y") and n not in stored
    ]:
        log.warning(f"The copy leaves out these arrays: {some(lost)}.")
    with atomic_path(output) as partial, partial.open("wb") as file:
        np.savez(file, **stored)


def _paths_from(output: Path, root: Path, paths: Sequence[str]) -> list[str]:
    """`paths`, which start from `root`, as they are reached from the folder of `output`."""
    try:
        way = Path(os.path.relpath(root.resolve(), output.parent.resolve())).as_posix()
    except ValueError:  # another drive
        way = root.as_posix()

    def moved(path: str) -> str:
        if way != "." and path and not os.path.isabs(path):  # noqa: PTH117
            path = f"{way}/{path}"
        return path if escape_cell(path) == path else f"./{path}"

    return [moved(path) for path in paths]


def _train_command(output: Path, record: AuditRecord, *, keeps_form: bool = True) -> str:
    options = record.options
    flags = {"data": str(output), "test-data": options.get("test_data")}
    if keeps_form:
        flags |= {
            "label-column": options["label_column"] != Columns.label and options["label_column"],
            "clean-label-column": options["clean_label_column"],
            "id-column": options["id_column"],
            "ignore-columns": ",".join(options["ignore_columns"]),
        }
    elif record.has_test_data:
        flags["test-data"] = flags["test-data"] or record.source  # its test folder
    words = [word for flag, value in flags.items() if value for word in (f"--{flag}", str(value))]
    return f"Train on it with: sgn train {shlex.join(words)}"
