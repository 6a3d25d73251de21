"""Reads one line of a decisions file."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress

from sgn_tf._util.errors import SgnError, require, some
from sgn_tf._util.files import unescape_cell
from sgn_tf.data.dataset import Label
from sgn_tf.review.decisions.decision import Decision
from sgn_tf.review.decisions.matching import AuditedRows
from sgn_tf.review.decisions.slots import SlotColumn
from sgn_tf.review.decisions.spelling import Names, label_cells, loose
from sgn_tf.review.record import AuditRecord

Line = Mapping[str, str]

_ROW = re.compile(r"([0-9]{1,15}|[0-9]{1,3}(?:[,.' ’][0-9]{3}){1,4})(?:[.,]00?)?")
_KEYWORD_COLUMNS = ("decision", "audit", "origin", "content", "new_class", "given")
_YES = ("true", "yes", "1")


class LeftBehind(Exception):
    """A decision of another audit fits no row of this one."""


class LineReader:
    def __init__(self, record: AuditRecord, rows: AuditedRows, typed: Sequence[Line]) -> None:
        self._record, self._rows = record, rows
        names, self._target = record.class_names, record.target
        self._downloaded = dict(zip(label_cells(names), names, strict=True))
        self._slots = SlotColumn(self._target)
        self.lines = [self._tidied(line) for line in typed]
        self._claimed = {line.get("content", "") for line in self.lines} - {""}
        self._names = [*names, *self._added_classes()]
        self._classes = Names(map(str, self._names))

    def read(self, line: Line) -> tuple[int, Decision] | None:
        """The row and its decision, or None for a line that is undecided."""
        if line.get("slot") and not is_foreign(line, self._record):
            row = self._row(line)
            decision = self._slots.decision(line, self._rows.labels[row])
            return decision and (row, decision)
        action, old, new = (line.get(name, "") for name in ("decision", "label", "new_label"))
        require(
            action in ("", "keep", "relabel", "drop"),
            f"the decision {action!r} is not keep, relabel or drop.",
        )
        # With no column for new labels, the user has corrected `label` itself.
        edited = "new_label" not in line and action in ("", "relabel")
        if edited:
            old, new = "", old
        if not action and not new and not self._alike(old):
            return None
        if is_foreign(line, self._record):
            return self._carried(line, action, old, new) if action or new else None

        row = self._row(line)
        given, named = self._rows.labels[row], self._alike(old)
        # As with ids: in a file that names this audit, only another class is a contradiction.
        require(
            not old or given in named or (line.get("audit") and not named),
            f"row {row} is {'unlabelled' if given is None else f'labelled {given!r}'} in the "
            f"audit, not {old!r}. A corrected label belongs in the column 'new_label'.",
        )
        unchanged = given in self._alike(new)
        if not action and (not new or (edited and unchanged)):
            return None
        label = None
        if action == "keep":
            require(
                not new or unchanged,
                f"row {row} is to be kept, but has the new label {new!r}. Write relabel, or "
                "empty that cell.",
            )
            if (label := given) is None:
                return None
        elif action != "drop":
            label = self._class(new) if new else None
            require(
                label is not None and not (action and edited and label == given),
                f"row {row} is to be relabelled, but has no 'new_label'.",
            )
        return row, Decision(label, _is_by_person(line), given)

    def _tidied(self, line: Line) -> Line:
        # Two classes can differ in a trailing space alone.
        cells = {k: cell if cell in self._downloaded else cell.strip() for k, cell in line.items()}
        words = {k: unicodedata.normalize("NFKC", cells[k]) for k in _KEYWORD_COLUMNS if k in cells}
        return cells | {k: word.strip().lower() for k, word in words.items()}

    def _added_classes(self) -> list[Label]:
        if self._target.is_open:  # any label can be given, so none needs to be declared
            return []
        known = {loose(str(name)) for name in self._record.class_names}
        added: dict[object, Label] = {}
        for line in self.lines:
            cell = line.get("new_label", "")
            if cell and line.get("new_class") in _YES and loose(cell) not in known:
                added.setdefault(loose(cell), unescape_cell(cell))
        return list(added.values())

    def _carried(self, line: Line, action: str, old: str, new: str) -> tuple[int, Decision]:
        chosen = self._find(old if action == "keep" else new)
        if action != "drop" and len(chosen) != 1:
            raise LeftBehind
        was = next(iter(self._find(old)), old or None)
        decision = Decision(None if action == "drop" else chosen[0], _is_by_person(line), was)
        if line.get("slot") and action != "drop":
            decision = decision._replace(by_person=False, slots=self._slots.named(line))
        # An id that is only the row's number says nothing in another audit.
        name = line.get("id", "")
        name = "" if name == str(_row_number(line.get("row", ""))) else name
        row = self._rows.carried(decision, name, line.get("content", ""), self._claimed)
        if row is None:
            raise LeftBehind
        return row, decision

    def _row(self, line: Line) -> int:
        cell, name = line.get("row", ""), line.get("id", "")
        if not cell:
            require(name, "it has neither a row nor an id.")
            require(
                not self._record.has_other_ids,
                f"{name!r} could be the table's own id, or the row number that this audit uses as "
                "one. Name the column 'row', or audit again with --id-column id.",
            )
            found = self._rows.with_id(name)
            require(found, f"no audited row has the id {name!r}.")
            require(len(found) == 1, f"several rows have the id {name!r}. Add a 'row' column.")
            return found[0]
        row = _row_number(cell)
        if row is None or row not in self._rows.ids:
            raise SgnError(f"the audit has no row {cell!r}. Rows are numbered as in labels.csv.")
        own = self._rows.ids[row]
        if name and loose(name) != loose(own):
            # Spreadsheets round long numbers and respell dates, so in a file that names this
            # audit, only another row's id is a contradiction.
            require(
                line.get("audit") and not self._rows.with_id(name, loosely=True),
                f"row {row} has the id {own!r} in the audit, not {name!r}. To go by ids alone, "
                "delete the 'row' column.",
            )
        return row

    def _alike(self, cell: str) -> list[Label]:
        alike = [self._names[position] for position in self._classes.alike(cell)]
        return alike or [label for label in self._typed(cell) if self._classes.alike(str(label))]

    def _typed(self, cell: str) -> list[Label]:
        """The number or the set of tags that a cell spells, if it does."""
        with suppress(SgnError):
            return (
                [self._target.decided(unescape_cell(cell))] if self._target.is_open and cell else []
            )
        return []

    def _find(self, cell: str) -> list[Label]:
        if cell in self._downloaded:
            return [self._downloaded[cell]]
        return [self._names[at] for at in self._classes.find(cell)] or self._typed(cell)

    def _class(self, cell: str) -> Label:
        found = self._find(cell)
        if not found and self._target.is_open:
            return self._target.decided(unescape_cell(cell))  # which names the cause
        if not found:
            raise SgnError(
                f"{cell!r} is not one of the classes ({some(map(repr, self._names), 10)}). To add "
                "it, write true in a column 'new_class'."
            )
        require(len(found) == 1, f"{cell!r} could mean any of {some(map(repr, found))}.")
        return found[0]


def is_foreign(line: Line, record: AuditRecord) -> bool:
    return line.get("audit", "") not in ("", record.audit_id, *record.earlier_ids)


def _row_number(cell: str) -> int | None:
    match = _ROW.fullmatch(unicodedata.normalize("NFKC", cell))
    return int(re.sub(r"\D", "", match[1])) if match else None


def _is_by_person(line: Line) -> bool:
    origin = line.get("origin", "")
    require(origin in ("", "person", "bulk"), f"the origin {origin!r} is not person or bulk.")
    # A copy of labels.csv whose suggestions were renamed to `new_label` holds the model's word.
    renames = {"flagged", "new_label"} <= set(line) and not {"suggested_label", "decision"} & set(
        line
    )
    return origin == "person" if origin else not renames
