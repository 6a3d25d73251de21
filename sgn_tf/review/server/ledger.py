"""The decisions of a review that is being served. A change counts only once it is on the disk."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import Any

from sgn_tf._util.errors import SgnError, require
from sgn_tf._util.publishing import together
from sgn_tf.review.decisions import Decision, with_earlier
from sgn_tf.review.decisions.decision import overruled
from sgn_tf.review.decisions.remembered import remember, remembered
from sgn_tf.review.decisions.saved import FAULTS, Entry, SavedFile, saved_entries
from sgn_tf.review.decisions.spelling import loose
from sgn_tf.review.record import AuditRecord
from sgn_tf.runs.directory import RunDirectory


class Overtaken(SgnError):
    """A row has changed since the tab that decides it last heard of it."""


class Ledger:
    """Pages know an entry as [row, label, by_person, stays].

    There the label is a class's name, None for a drop, or False if it is undecided. Each change
    raises the `version`, by which a page asks for what is new to it.
    """

    def __init__(self, run: RunDirectory, record: AuditRecord) -> None:
        self._run, self._record, self._file = run, record, SavedFile(run, record)
        self._labels, self._target = record.labels_by_row(), record.target
        self._classes = {str(name): name for name in record.class_names}
        self._earlier = with_earlier({}, record)
        self._lock = threading.Lock()
        self._entries: dict[int, Entry] = {}
        self._changed_at: dict[int, int] = {}  # oldest first
        self.version = 0
        self._read()

    def decided(self) -> tuple[int, dict[int, Decision]]:
        """The version, and its decisions in the order in which they were made."""
        with self._lock:
            own = {row: one for row, (one, _) in self._entries.items() if one}
            for row in own.keys() & self._earlier.keys():
                own[row] = own[row]._replace(was=self._earlier[row].was)
            return self.version, self._earlier | own

    def since(self, version: int) -> dict[str, Any]:
        with self._lock:
            self._follow_file()
            rows = [row for row, changed in self._changed_at.items() if changed > version]
            return {"version": self.version, "changes": list(map(self._packed, rows))}

    def change(self, since: int, changes: Any) -> None:
        """All of `changes` or none. `since` is the version that their tab has seen."""
        require(isinstance(changes, list), "The changes are no list.")
        entries = dict(map(self._unpacked, changes))
        with self._lock:
            self._follow_file()
            if any(self._changed_at.get(row, since) > since for row in entries):
                raise Overtaken("The row has just been decided elsewhere.")
            lines = {row: line for row, line in self._lines.items() if row not in entries}
            lines |= {row: self._file.line(row, one) for row, one in entries.items() if any(one)}
            with together():
                self._forget(entries)
            self._write(lines)
            self._note(entries)

    def _read(self) -> None:
        stamp, saved = self._stamp_now(), saved_entries(self._run, self._record)
        entries = {row: Entry(one) for row, one in self._given().items()}
        for row, (one, stays) in saved.items():
            before = entries.pop(row, Entry()).decision
            entries[row] = Entry(overruled(before, one, self._target) if one else before, stays)
        self._lines = {row: self._file.line(row, entry) for row, entry in saved.items()}
        self._stamp, self._is_own = stamp, False
        gone = dict.fromkeys(self._entries.keys() - entries.keys(), Entry())
        self._note(gone | {row: x for row, x in entries.items() if x != self._entries.get(row)})

    def _given(self) -> dict[int, Decision]:
        """What the audit began with. A label that a model put into a copy is open to review."""
        given = self._earlier | self._remembered()
        return {r: x for r, x in given.items() if x.by_person or x.label != self._labels[r]}

    def _remembered(self) -> dict[int, Decision]:
        run = self._run
        return remembered(run, self._record.audit_id, True) if run.decided.exists() else {}

    def _forget(self, entries: Mapping[int, Entry]) -> None:
        """A person's decision that an audit remembers would outlast its being taken back."""
        weaker = {row for row, (one, _) in entries.items() if not (one and one.by_person)}
        require(
            not any(self._earlier[row].by_person for row in weaker & self._earlier.keys()),
            "An earlier review decided this row. Its decision can be changed, but not cleared.",
        )
        if weaker and weaker & (given := self._remembered()).keys():
            left = {row: one for row, one in given.items() if row not in weaker}
            remember(self._run, self._record.audit_id, left)

    def _write(self, lines: dict[int, bytes]) -> None:
        if not self._is_own:
            self._file.set_aside_unless(self._lines.values())
        self._file.write(lines.values())
        self._lines, self._stamp, self._is_own = lines, self._stamp_now(), True

    def _note(self, entries: Mapping[int, Entry]) -> None:
        self.version += 1
        for row, entry in entries.items():
            self._changed_at.pop(row, None)
            self._entries.pop(row, None)
            self._changed_at[row], self._entries[row] = self.version, entry

    def _stamp_now(self) -> tuple[int, int] | None:
        status = self._run.saved.stat() if self._run.saved.exists() else None
        return status and (status.st_mtime_ns, status.st_size)

    def _follow_file(self) -> None:
        """Someone may have edited it, and the next change must not write over that."""
        if self._stamp_now() != self._stamp:
            self._read()

    def _packed(self, row: int) -> list[Any]:
        decision, stays = self._entries[row]
        if decision is None:
            return [row, False, True, stays]
        label = None if decision.label is None else str(decision.label)
        return [row, label, decision.by_person, stays]

    def _unpacked(self, change: Any) -> tuple[int, Entry]:
        match change:
            case [int(row), str() | None | False as name, bool(by_person), list(faults)]:
                require(row in self._labels, f"The audit has no row {row}.")
            case _:
                raise SgnError("A change is not of the form [row, label, by_person, stays].")
        stays = tuple(fault for fault in FAULTS if fault in faults)
        if name is False:
            return row, Entry(None, stays)
        if isinstance(name, str) and name not in self._classes and self._target.is_open:
            return row, Entry(
                Decision(self._target.decided(name), by_person, self._labels[row]), stays
            )
        if isinstance(name, str) and name not in self._classes:
            require(
                name == name.strip() != "" and loose(name) not in map(loose, self._classes),
                f"{name!r} cannot be told from another class, or from none.",
            )
        label = None if name is None else self._classes.get(name, name)
        return row, Entry(Decision(label, by_person, self._labels[row]), stays)
