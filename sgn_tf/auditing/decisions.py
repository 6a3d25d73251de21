"""Reads review decisions: downloaded from the page, saved by a spreadsheet or typed by hand."""

from __future__ import annotations

import functools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal
from pathlib import Path

from sgn_tf._util.errors import SgnError, require, some
from sgn_tf._util.files import escape_cell, unescape_cell
from sgn_tf.auditing.record import AuditRecord
from sgn_tf.data.cell_text import as_text, find_column
from sgn_tf.data.dataset import Label
from sgn_tf.formats.base import DROP
from sgn_tf.formats.sources import read_cells

_COLUMNS = {
    "row": ["row"],
    "id": ["id", "path"],
    "label": ["label"],
    "decision": ["decision", "action"],
    "new_label": ["new_label", "corrected_label"],
    "audit": ["audit"],
}
_ROW = re.compile(r"([0-9]{1,15}|[0-9]{1,3}(?:[,.' ’][0-9]{3}){1,4})(?:[.,]00?)?")
_NUMBER = re.compile(r"[+-]?[0-9]{1,300}([.,][0-9]{1,300})?([eE][+-]?[0-9]{1,3})?")
_ONE_OR_A_THOUSAND = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,]000")


def read_decisions(path: Path, record: AuditRecord) -> dict[int, int]:
    """For each decided position in `record`, its class from now on, or `DROP`."""
    cells = read_cells(path).frame
    columns = {
        role: as_text(cells[found]).tolist()
        for role, names in _COLUMNS.items()
        if (found := next(filter(None, (find_column(cells, name) for name in names)), None))
    }
    require(
        {"row", "id"} & set(columns) and {"decision", "new_label", "label"} & set(columns),
        f"{path} needs a 'row' or 'id' column, and a 'decision' or 'new_label' column. "
        f"It has {some(map(repr, cells.columns), 10)}.",
    )
    strangers = {name.strip().lower() for name in columns.get("audit", [])} - {"", record.audit_id}
    require(
        not strangers,
        f"{path} belongs to another audit ({some(sorted(strangers))}), and this run's is "
        f"{record.audit_id}. Give that audit's --run-dir. Or delete the file's 'audit' column, to "
        "match each decision by its row, id and label.",
    )
    reader = _LineReader(record)
    decided: dict[int, int] = {}
    for number, values in enumerate(zip(*columns.values(), strict=True), start=1):
        try:
            if (entry := reader.read(dict(zip(columns, values, strict=True)))) is None:
                continue
            position, outcome = entry
            require(
                decided.setdefault(position, outcome) == outcome,
                f"row {record.rows[position]} already has a different decision.",
            )
        except SgnError as error:
            raise SgnError(f"{path}, entry {number:,} below the header: {error}") from None
    require(decided, f"{path} holds no decision.")
    return decided


def label_cells(class_names: Sequence[Label]) -> list[str]:
    """How a decisions file spells each class, so that a spreadsheet cannot merge 007 with 7."""
    names = _Names(map(str, class_names))
    return [
        f"'{text}"
        if len(names.alike(text)) > 1 and escape_cell(text) == text
        else escape_cell(text)
        for text in map(str, class_names)
    ]


def _loose(text: str) -> str | Decimal:
    """What is left of a cell after a spreadsheet or a typist has respelled it."""
    text = " ".join(unicodedata.normalize("NFKC", text).split()).lstrip("'")
    if _NUMBER.fullmatch(text) and not _ONE_OR_A_THOUSAND.fullmatch(text):
        return Decimal(text.replace(",", "."))
    return text.casefold().replace("\\", "/")


class _Names:
    """Finds a cell among names: as it is spelled if possible, and loosely otherwise."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = list(names)
        self._by_key: dict[str | Decimal, list[int]] = defaultdict(list)
        for position, name in enumerate(self._names):
            self._by_key[_loose(name)].append(position)

    def alike(self, cell: str) -> list[int]:
        return self._by_key.get(_loose(cell), [])

    def find(self, cell: str) -> list[int]:
        alike = self.alike(cell)
        for spelling in (unescape_cell(cell), cell.removeprefix("'")):
            if exact := [position for position in alike if self._names[position] == spelling]:
                return exact
        return alike


class _LineReader:
    def __init__(self, record: AuditRecord) -> None:
        self._record = record
        self._positions = {row: position for position, row in enumerate(record.rows)}
        self._classes = _Names(map(str, record.class_names))
        self._downloaded = {cell: k for k, cell in enumerate(label_cells(record.class_names))}

    @functools.cached_property
    def _ids(self) -> _Names:
        return _Names(self._record.ids)

    def read(self, typed: dict[str, str]) -> tuple[int, int] | None:
        """The position and outcome, or None for a line that is undecided."""
        # Two classes can differ in a trailing space alone.
        line = {k: cell if cell in self._downloaded else cell.strip() for k, cell in typed.items()}
        decision, old, new = (line.get(name, "") for name in ("decision", "label", "new_label"))
        decision = decision.lower()
        require(
            decision in ("", "keep", "relabel", "drop"),
            f"the decision {decision!r} is not keep, relabel or drop.",
        )
        # With no column for new labels, the user has corrected `label` itself.
        edited = "new_label" not in line and decision in ("", "relabel")
        if edited:
            old, new = "", old
        if not decision and not new and not self._classes.alike(old):
            return None
        position = self._position(line)
        row, given = self._record.rows[position], self._record.labels[position]
        name = self._record.class_names[given]
        # As with ids: in a file that names this audit, only another class is a contradiction.
        named = self._classes.alike(old)
        require(
            not old or given in named or (line.get("audit") and not named),
            f"row {row} is labelled {name!r} in the audit, not {old!r}. A corrected label belongs "
            "in the column 'new_label'.",
        )
        if not decision and "decision" in line and edited and given in self._classes.alike(new):
            return None
        if not decision and not new:
            return None
        if decision == "drop":
            return position, DROP
        if decision == "keep":
            require(
                not new or given in self._classes.alike(new),
                f"row {row} is to be kept, but has the new label {new!r}. Write relabel, or "
                "empty that cell.",
            )
            return position, given
        outcome = self._class(new) if new else None
        if outcome is None or (decision and edited and outcome == given):
            raise SgnError(f"row {row} is to be relabelled, but has no 'new_label'.")
        return position, outcome

    def _position(self, line: dict[str, str]) -> int:
        row, name = line.get("row", ""), line.get("id", "")
        if not row:
            require(name, "it has neither a row nor an id.")
            require(
                not self._record.has_other_ids,
                f"{name!r} could be the table's own id, or the row number that this audit uses as "
                "one. Name the column 'row', or audit again with --id-column id.",
            )
            found = self._ids.find(name)
            require(found, f"no audited row has the id {name!r}.")
            require(len(found) == 1, f"several rows have the id {name!r}. Add a 'row' column.")
            return found[0]
        match = _ROW.fullmatch(unicodedata.normalize("NFKC", row))
        position = self._positions.get(int(re.sub(r"\D", "", match[1]))) if match else None
        if position is None:
            raise SgnError(f"the audit has no row {row!r}. Rows are numbered as in labels.csv.")
        own = self._record.ids[position]
        if name and _loose(name) != _loose(own):
            # Spreadsheets round long numbers and respell dates, so in a file that names this
            # audit, only another row's id is a contradiction.
            require(
                line.get("audit") and not self._ids.alike(name),
                f"row {row} has the id {own!r} in the audit, not {name!r}. To go by ids alone, "
                "delete the 'row' column.",
            )
        return position

    def _class(self, cell: str) -> int:
        if cell in self._downloaded:
            return self._downloaded[cell]
        found, names = self._classes.find(cell), self._record.class_names
        if not found:
            raise SgnError(f"{cell!r} is not one of the classes ({some(map(repr, names), 10)}).")
        if len(found) > 1:
            raise SgnError(f"{cell!r} could mean any of {some(repr(names[i]) for i in found)}.")
        return found[0]
