"""The decisions that `sgn review` saves in the run, as an ordinary decisions file.

No audit writes or removes it. Each line names its audit, so a later one carries it over.
"""

from __future__ import annotations

import csv
import io
import itertools
import os
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sgn_tf._util.errors import require, some
from sgn_tf._util.files import escape_cell
from sgn_tf._util.progress import log
from sgn_tf._util.publishing import atomic_path
from sgn_tf.review.decisions.decision import Decision, merged
from sgn_tf.review.decisions.files import OfOtherLabels, lines_in, read_decisions
from sgn_tf.review.decisions.reading import is_foreign
from sgn_tf.review.decisions.slots import SlotColumn
from sgn_tf.review.decisions.spelling import label_cells
from sgn_tf.review.record import AuditRecord
from sgn_tf.runs.directory import RunDirectory

FAULTS = ("duplicate", "test_leak", "blank")
# Excel needs the byte-order mark to read UTF-8.
_HEADER = (
    "\ufeffrow,id,label,decision,new_label,audit,origin,content,new_class,label_column,"
    "stays_despite"
)


class Entry(NamedTuple):
    """All that is decided of a row."""

    decision: Decision | None = None
    stays: tuple[str, ...] = ()  # the `FAULTS` despite which a person lets it stay


def saved_entries(run: RunDirectory, record: AuditRecord) -> dict[int, Entry]:
    """By row, in the order in which they were made."""
    lines = lines_in(run.saved, record) if run.saved.is_file() else []
    entries: dict[int, Entry] = {}
    if any(line.get("decision") or line.get("new_label") for line in lines):
        try:
            entries = {row: Entry(one) for row, one in read_decisions([run.saved], record).items()}
        except OfOtherLabels:
            log.info(f"{run.saved} is about other labels than these, and is not used.")
            return {}
    by_number = {str(row): row for row in record.all_rows}
    by_content = dict(zip(record.contents, record.all_rows, strict=False))
    for line in lines:
        if stays := tuple(name for name in FAULTS if name in line.get("stays_despite", "")):
            rows, key = (by_content, "content") if is_foreign(line, record) else (by_number, "row")
            if (row := rows.get(line.get(key, ""))) is not None:
                entries[row] = entries.get(row, Entry())._replace(stays=stays)
    return entries


def with_saved(
    run: RunDirectory | None, files: Sequence[Path], record: AuditRecord
) -> dict[int, Decision]:
    """The decisions of `files`, and those that are saved in the `run`. None may contradict."""
    if run is None or not run.saved.is_file():
        return read_decisions(files, record)
    decided = {row: one for row, (one, _) in saved_entries(run, record).items() if one}
    if decided:
        log.info(f"Using the {len(decided):,} decisions that are saved in {run.saved}.")
    others = read_decisions([path for path in files if not path.samefile(run.saved)], record)
    agreed = {row: merged(decided.get(row), one, record.target) for row, one in others.items()}
    conflicts = [row for row, one in agreed.items() if one is None]
    require(
        not conflicts,
        f"{some(files)} and {run.saved} decide differently on row {some(conflicts)}. Load the "
        "file in the page of sgn review, and choose between them there.",
    )
    return decided | {row: one for row, one in agreed.items() if one}


class SavedFile:
    """Writes the run's file."""

    def __init__(self, run: RunDirectory, record: AuditRecord) -> None:
        self._path, self._record = run.saved, record
        self._cells = dict(zip(record.class_names, label_cells(record.class_names), strict=True))
        self._ids = dict(zip(record.all_rows, record.all_ids, strict=True))
        self._contents = dict(zip(record.all_rows, record.contents, strict=False))
        self._labels, self._column = record.labels_by_row(), escape_cell(record.label_column)
        self._slots = SlotColumn(record.target)
        self._header = (",".join([_HEADER, *self._slots.header]) + "\r\n").encode()

    def line(self, row: int, entry: Entry) -> bytes:
        was, action, new = self._labels[row], "", None
        one = entry.decision or Decision(None, True, None)
        label = one.label
        if entry.decision:
            action = "drop" if label is None else "keep" if label == was else "relabel"
            new = label if action == "relabel" else None
        old, given = ("" if x is None else self._cells.get(x, escape_cell(x)) for x in (was, new))
        cells = [row, escape_cell(self._ids[row]), old, action, given, self._record.audit_id]
        cells += [one.origin, self._contents.get(row, "")]
        cells += ["" if new is None or new in self._cells else "true", self._column]
        # In quotes, no cell can make a reader take another character for the separator.
        writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow([*cells, " ".join(entry.stays), *self._slots.cells(one)])
        return text.getvalue().encode(errors="backslashreplace")

    def write(self, lines: Iterable[bytes]) -> None:
        """Returns once they are on the disk."""
        if body := b"".join(lines):
            with atomic_path(self._path) as partial:
                partial.write_bytes(self._header + body)
        else:
            self._path.unlink(missing_ok=True)
        with suppress(OSError):  # Windows opens no folder
            folder = os.open(self._path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    def set_aside_unless(self, lines: Iterable[bytes]) -> None:
        """Keeps a copy of a file that holds more than `lines`, as another audit's does."""
        own = (self._header + b"".join(lines)).splitlines()
        if self._path.is_file() and set(self._path.read_bytes().splitlines()).difference(own):
            names = (self._path.with_stem(f"decisions.kept-{n}") for n in itertools.count(1))
            kept = next(name for name in names if not name.exists())
            with atomic_path(kept) as partial:
                shutil.copyfile(self._path, partial)
            log.info(f"The earlier {self._path.name} is kept as {kept}.")
