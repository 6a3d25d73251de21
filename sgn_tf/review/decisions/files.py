"""Reads decisions files whole, and merges several."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from sgn_tf._util.errors import SgnError, require, some
from sgn_tf._util.progress import log
from sgn_tf.data.cell_text import as_text, column_key, find_column
from sgn_tf.formats.sources import read_cells
from sgn_tf.review.decisions.decision import Decision, merged
from sgn_tf.review.decisions.matching import AuditedRows
from sgn_tf.review.decisions.reading import LeftBehind, Line, LineReader, is_foreign
from sgn_tf.review.decisions.slots import SlotColumn
from sgn_tf.review.decisions.spelling import loose
from sgn_tf.review.record import AuditRecord

OF_A_COPY = "from-"  # begins the `audit` of the decisions beside a corrected copy
_COLUMNS = {
    "row": ["row"],
    "id": ["id", "path"],
    "label": ["label"],
    "decision": ["decision", "action"],
    "new_label": ["new_label", "corrected_label"],
    "audit": ["audit"],
    "origin": ["origin"],
    "content": ["content"],
    "new_class": ["new_class"],
    "flagged": ["flagged", "score"],
    "suggested_label": ["suggested_label"],
    "label_column": ["label_column"],
    "stays_despite": ["stays_despite"],
}


class OfOtherLabels(SgnError):
    """The decisions are about other data, or about another of its columns."""


def read_decisions(paths: Sequence[Path], record: AuditRecord) -> dict[int, Decision]:
    """The decisions of all the files, by row. Two that contradict each other are refused."""
    rows = AuditedRows(record)
    decided: dict[int, Decision] = {}
    for number, path in enumerate(paths):
        conflicts = []
        for row, decision in _read_file(path, record, rows).items():
            if agreed := merged(decided.get(row), decision, record.target):
                decided[row] = agreed
            else:
                conflicts.append(row)
        require(
            not conflicts,
            f"{path} and {some(paths[:number])} decide differently on row {some(conflicts)}. Load "
            "them in the review page, choose between them there, and download one file.",
        )
    return decided


def _read_file(path: Path, record: AuditRecord, rows: AuditedRows) -> dict[int, Decision]:
    reader = LineReader(record, rows, lines_in(path, record))
    _require_same_column(path, reader.lines, record)
    decided: dict[int, Decision] = {}
    left_behind = []
    for number, line in enumerate(reader.lines, start=1):
        try:
            if (entry := reader.read(line)) is None:
                continue
            row, decision = entry
            if (agreed := merged(decided.get(row), decision, record.target)) is None:
                raise SgnError(f"row {row} already has a different decision.")
            decided[row] = agreed
        except LeftBehind:
            left_behind.append(line)
        except SgnError as error:
            raise SgnError(f"{path}, entry {number:,} below the header: {error}") from None
    # Other data can have the same ids by chance, but not the same content.
    shares_content = any(line.get("content") in rows.by_content for line in reader.lines)
    if len(left_behind) > len(decided) and not (decided and shares_content):
        raise OfOtherLabels(
            f"{path} belongs to another audit ({some(sorted({x['audit'] for x in left_behind}))}), "
            f"and this run's is {record.audit_id}. Give that audit's --run-dir. Or delete the "
            "file's 'audit' column, to match each decision by its row, id and label."
        )
    require(
        decided,
        f"{path} holds no decision. To confirm a label, write keep in a column 'decision'.",
    )
    is_of_version_1 = "audit" in reader.lines[0] and "origin" not in reader.lines[0]
    if is_of_version_1 and any(x.label not in (None, x.was) for x in decided.values()):
        log.warning(
            f"{path} has no 'origin' column, so every decision counts as a person's. If "
            "suggestions were accepted in bulk, add that column and write bulk in their lines."
        )
    if left_behind:
        names = some(line.get("id") or line.get("row", "") for line in left_behind)
        log.warning(
            f"{path} comes from another audit. Left out, as the row is gone or its label has "
            f"changed: {len(left_behind):,} of its decisions ({names})."
        )
    return decided


def _require_same_column(path: Path, lines: Sequence[Line], record: AuditRecord) -> None:
    own = record.label_column
    columns = {column_key(name) for name, *_ in record.reading.get("columns") or ()}
    named = {(x.get("label_column"), x["audit"]) for x in lines if is_foreign(x, record)}
    for name, audit in named:
        # A corrected copy can give the column another name.
        is_renamed = audit.startswith(OF_A_COPY) and column_key(name or "") not in columns
        if own and name and loose(name) != loose(own) and not is_renamed:
            raise OfOtherLabels(
                f"{path} decides the column {name!r}, but this audit is of {own!r}. Give that "
                "audit's --run-dir. If the column was renamed, delete the file's 'label_column'."
            )


def lines_in(path: Path, record: AuditRecord) -> list[Line]:
    cells, roles = read_cells(path).frame, _COLUMNS | SlotColumn(record.target).roles
    columns = {
        role: as_text(cells[found]).tolist()
        for role, names in roles.items()
        if (found := next(filter(None, (find_column(cells, name) for name in names)), None))
    }
    require(
        {"row", "id"} & set(columns) and {"decision", "new_label", "label", "given"} & set(columns),
        f"{path} needs a 'row' or 'id' column, and a 'decision' or 'new_label' column. "
        f"It has {some(map(repr, cells.columns), 10)}.",
    )
    return [dict(zip(columns, line, strict=True)) for line in zip(*columns.values(), strict=True)]
