"""The decisions that lie beside a corrected copy, and tell a later audit who changed what."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import chain, repeat
from pathlib import Path

from sgn_tf._util.errors import SgnError
from sgn_tf._util.files import escape_cell, write_cells
from sgn_tf._util.progress import log
from sgn_tf.data.cell_text import as_text, find_column
from sgn_tf.formats.sources import read_cells
from sgn_tf.review.decisions.decision import Decision, overruled
from sgn_tf.review.decisions.files import OF_A_COPY, OfOtherLabels, read_decisions
from sgn_tf.review.decisions.slots import SlotColumn
from sgn_tf.review.decisions.spelling import label_cells
from sgn_tf.review.identity import told_apart
from sgn_tf.review.measured import Carried
from sgn_tf.review.record import AuditRecord

_HEADER = [
    "row",
    "id",
    "label",
    "decision",
    "new_label",
    "audit",
    "origin",
    "content",
    "label_column",
]


def decisions_beside(source: Path) -> Path:
    return source.with_name(f"{source.name}.decisions.csv")


def with_earlier(decided: Mapping[int, Decision], record: AuditRecord) -> dict[int, Decision]:
    """`decided`, on top of the decisions that made the audited source, if it is a corrected copy.

    Each keeps as `was` the first label that its row had.
    """
    found = _read_beside(record)
    for row, decision in decided.items():
        if earlier := found.get(row):
            joint = overruled(earlier, decision, record.target) if decision.slots else decision
            decision = joint._replace(was=earlier.was)
        found[row] = decision
    return found


def write_beside(
    output: Path, decided: Mapping[int, Decision], record: AuditRecord, carried: Carried | None
) -> None:
    """The spot check's result stands in the first line."""
    notes = chain([carried.to_cell() if carried else ""], repeat(""))
    lines = ([*line, note] for line, note in zip(_lines(decided, record), notes, strict=False))
    write_cells(
        decisions_beside(output), [*_HEADER, *SlotColumn(record.target).header, "spot_check"], lines
    )


def carried_beside(source: Path | None, rows: int) -> Carried | None:
    """The spot check that came with a corrected copy, if that still has as many labelled `rows`."""
    if source is None or not _has_lines(path := decisions_beside(source)):
        return None
    cells = read_cells(path).frame
    notes = as_text(cells[column]) if (column := find_column(cells, "spot_check")) else ()
    found = next(filter(None, map(Carried.of_cell, notes)), None)
    return found if found and found.rows == rows else None


def _has_lines(path: Path) -> bool:
    """It has none if every decision was a drop."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(file.readline() and file.readline())


def _read_beside(record: AuditRecord) -> dict[int, Decision]:
    if record.source is None or not _has_lines(path := decisions_beside(Path(record.source))):
        return {}
    try:
        found = read_decisions([path], record)
    except OfOtherLabels:
        log.info(f"{path} is about other labels than these, and is not used.")
        return {}
    except SgnError as error:  # without it, a model's corrections would pass for right labels
        raise SgnError(f"{error} Mend that file, or delete it to forget the review.") from error
    labels = record.labels_by_row()
    # A label that was edited in the copy is the later word.
    return {row: decision for row, decision in found.items() if decision.label == labels[row]}


def _lines(decided: Mapping[int, Decision], record: AuditRecord) -> Iterator[list[object]]:
    dropped = {row for row, decision in decided.items() if decision.label is None}
    remaining = [at for at, row in enumerate(record.all_rows) if row not in dropped]
    all_rows, all_ids = record.all_rows, record.all_ids
    rows, ids = [all_rows[at] for at in remaining], [all_ids[at] for at in remaining]
    keys = [record.contents[at] for at in remaining] if record.contents else []
    # The keys that the copy's rows will have: dropping a twin changes the other's.
    keys = told_apart(keys, rows, ids if record.has_named_ids else None)
    contents, names = dict(zip(rows, keys, strict=False)), dict(zip(rows, ids, strict=True))
    cells = dict(zip(record.class_names, label_cells(record.class_names), strict=True))
    column, slots = escape_cell(record.label_column), SlotColumn(record.target)
    for row in sorted(decided.keys() - dropped):
        label, _, was, _ = one = decided[row]
        old, new = ("" if x is None else cells.get(x, escape_cell(x)) for x in (was, label))
        change = ["keep", ""] if label == was else ["relabel", new]
        # No audit has this name, so rows are found by content or id, never by their old number.
        source = [OF_A_COPY + record.audit_id, one.origin, contents.get(row, ""), column]
        yield [row, escape_cell(names[row]), old, *change, *source, *slots.cells(one)]
