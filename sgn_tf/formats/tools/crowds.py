"""The results of Mechanical Turk and Toloka: a line for each answer, which may be rejected."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any, ClassVar

import pandas as pd

from sgn_tf.data.cell_text import as_text
from sgn_tf.formats.cells import fields_of
from sgn_tf.formats.tools.base import CONFIRMED, Tool, objects, parsed


class _Crowd(Tool):
    status: ClassVar[str]
    approved: ClassVar[str]

    def labels(self, name: str) -> Iterable[Any]:
        return map(parsed, as_text(self.sheet.frame[name]).mask(self._rejected(), ""))

    def relabelled(self, line: int, name: str, label: Any) -> dict[str, Any]:
        lines = self.stored.frame.iloc[[line]]
        return {name: label} | {
            column: self.approved if column != self.sheet.find("reject") else ""
            for column in self.columns(f"{self.status}|reject")
            if self._says_no(lines[column]).any()
        }

    def _rejected(self) -> pd.Series:
        frame = self.sheet.frame[self.columns(f"{self.status}|reject")]
        return frame.apply(self._says_no).any(axis="columns")

    def _says_no(self, cells: pd.Series) -> pd.Series:
        """A requester rejects work by writing the reason under Reject."""
        text = as_text(cells).str.strip().str.lower()
        return text != "" if cells.name == self.sheet.find("reject") else text == "rejected"


class MechanicalTurk(_Crowd):
    name = "Mechanical Turk"
    own = (
        "hit(type)?id|title|description|keywords|reward|maxassignments|requester.*|assignment.*"
        "|(creation|accept|submit|(auto)?approval|rejection)time|.*inseconds|.*approvalrate"
        "|expiration|numberofsimilarhits|workerid|approve|reject"
    )
    answer, item, annotator = r"answer\..*", "hitid", "workerid"
    status, approved = "assignmentstatus", "Approved"

    def wrote(self, keys: set[str]) -> bool:
        return {"hitid", "workerid"} <= keys and bool(self.answers())

    def labels(self, name: str) -> Iterable[Any]:
        """A form of Crowd HTML elements gives all its answers as one nested object."""
        self._forms: dict[str, str] = {}
        for cell, text in zip(super().labels(name), self.sheet.texts(name), strict=True):
            if forms := objects(cell):
                fields = [(key, holder[key]) for _, holder, key in fields_of(forms[0])]
                cell = [
                    key if value is True else value for key, value in fields if value is not False
                ]
                self._forms[", ".join(map(str, cell))] = text
            yield cell

    def relabelled(self, line: int, name: str, label: Any) -> dict[str, Any]:
        new = json.dumps([{"label": label}]) if self._forms else label
        return super().relabelled(line, name, self._forms.get(str(label), new))


class Toloka(_Crowd):
    name = "Toloka"
    marks = ("ASSIGNMENT:worker_id",)
    own = "(assignment|golden|hint|accept|task):.*"
    answer, item, annotator = "output:.*", "assignment:taskid", "assignment:workerid"
    status, approved = "assignment:status", "APPROVED"

    def labels(self, name: str) -> Iterable[Any]:
        sheet = self.sheet
        sheet.implied["annotator_column"] = sheet.find(*self.marks)
        if (known := self._golden(name)) and (gold := sheet.texts(known)).any():
            sheet.gold, sheet.frame[CONFIRMED] = gold, gold != ""
            sheet.implied["verified_column"] = CONFIRMED
        return super().labels(name)

    def relabelled(self, line: int, name: str, label: Any) -> dict[str, Any]:
        is_gold = self.sheet.gold is not None and self.sheet.gold[line]
        gold = {str(self._golden(name)): label} if is_gold else {}
        return super().relabelled(line, name, label) | gold

    def _golden(self, name: str) -> str | None:
        return self.sheet.find(f"GOLDEN:{name.partition(':')[2]}")
