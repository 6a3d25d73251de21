"""Labelbox's exports: a record for each data row, or in early versions a line for each label."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from sgn_tf._util.errors import require
from sgn_tf.formats.image_search import names_image
from sgn_tf.formats.tools.base import Ballot, Tool, VotesInCells, objects, parsed

_LABELS = r"projects\..*\.labels"


class Labelbox(VotesInCells):
    name = "Labelbox"
    own = (
        r"datarow\.(?!rowdata$).*|(mediaattributes|projects|experiments)\..*"
        "|metadatafields|attachments|embeddings"
    )
    item = r"datarow\.id"

    def wrote(self, keys: set[str]) -> bool:
        return "datarow.id" in keys and bool(self.columns(_LABELS))

    def prepare(self) -> None:
        _prefer_file_names(self, "data_row.row_data", "data_row.external_id", "data_row.global_key")
        super().prepare()

    def questions(self) -> dict[str, list[Ballot]]:
        """A reviewer's rejection sends a row to rework."""
        frame = self.stored.frame
        found: dict[str, list[Ballot]] = defaultdict(lambda: [{} for _ in range(len(frame))])
        self._examples: dict[tuple[str, str], dict[str, Any]] = {}
        for name in self.columns(_LABELS):
            statuses = frame.get(_status(name), [""] * len(frame))
            for line, (cell, status) in enumerate(zip(frame[name], statuses, strict=True)):
                for place, label in enumerate(objects(cell) if status != "IN_REWORK" else ()):
                    who = label.get("label_details", {}).get("created_by") or f"label {place + 1}"
                    for answered in _classifications(label):
                        if classes := _classes(answered):
                            found[question := _name(answered)][line][who] = classes
                            self._examples[question, ""] = answered
                            self._examples[question, ", ".join(classes)] = answered
        return found

    def relabelled(self, line: int, name: str, label: Any) -> dict[str, Any]:
        frame, question = self.stored.frame, self.question
        like = self._examples[question, ""]
        answered = self._examples.get((question, str(label))) or _answering(like, label)
        names, cells = self.columns(_LABELS), dict[str, Any]()
        for name in [name for name in names if objects(frame[name].iloc[line])] or names[:1]:
            first, *others = objects(frame[name].iloc[line]) or [{}]
            # Answers to other questions stay.
            kept = [_answered(first, question, answered), *(_answered(o, question) for o in others)]
            cells[name] = [label for label in kept if any(label["annotations"].values())]
            if _status(name) in frame:
                cells[_status(name)] = "DONE"
        return cells


class EarlyLabelbox(Tool):
    name = "Labelbox"
    own = (
        "id|datarowid|externalid|globalkey|createdby|(crea|upda)tedat|(project|dataset)name"
        "|secondsto.*|(benchmark)?agreement|benchmark(reference)?id|isbenchmark|reviews|viewlabel"
        r"|hasopenissues|skipped|datarowworkflowinfo.*|label\.(objects|relationships)"
    )
    answer, item, annotator = r"label(\.(?!objects$|relationships$).*)?", "datarowid", "createdby"

    def wrote(self, keys: set[str]) -> bool:
        return {"labeleddata", "createdby"} <= keys and bool(self.answers())

    def prepare(self) -> None:
        _prefer_file_names(self, "Labeled Data", "External ID", "Global Key")
        if len(self.answers()) > 1 and (skips := self.sheet.find("label")):
            del self.sheet.frame[skips]  # in JSON, the other labels are objects

    def labels(self, name: str) -> Iterable[Any]:
        self._cells: dict[str, Any] = {}
        for cell in self.sheet.frame[name]:
            label = self._answer(parsed(cell))
            self._cells[", ".join(label) if isinstance(label, list) else str(label)] = cell
            yield label

    def relabelled(self, line: int, name: str, label: Any) -> dict[str, Any]:
        cells = map(parsed, self._cells.values())
        like = next((c for c in cells if isinstance(c, dict | list) and self._answer(c)), None)
        new = _answering(like, label)
        is_text = isinstance(like, dict)
        return {name: self._cells.get(str(label), json.dumps(new) if is_text else new)}

    def _answer(self, cell: Any) -> Any:
        if isinstance(cell, dict):
            cell = cell.get("classifications", [{"answer": value} for value in cell.values()])
        if not (answered := objects(cell)):
            return None if isinstance(cell, str) and cell == "Skip" else cell
        chosen = list(filter(None, map(_classes, answered)))
        require(
            len(chosen) < 2,
            f"A label in {self.sheet.name} answers several questions, and gives no one class.",
        )
        return chosen[0] if chosen else None


def _prefer_file_names(tool: Tool, address: str, *names: str) -> None:
    """An upload's address is not its file's name."""
    sheet = tool.sheet
    if (shown := sheet.find(address)) and "://" in sheet.texts(shown)[0]:
        for name in filter(None, map(sheet.find, names)):
            if names_image(sheet.texts(name)[0]):
                sheet.aside[shown] = sheet.aside.pop(name)
                return


def _status(labels: str) -> str:
    return labels.removesuffix("labels") + "project_details.workflow_status"


def _classifications(label: dict[str, Any]) -> list[dict[str, Any]]:
    return objects(label.get("annotations", {}).get("classifications"))


def _answered(label: dict[str, Any], question: str, *answers: Any) -> dict[str, Any]:
    rest = [other for other in _classifications(label) if _name(other) != question]
    annotations = label.get("annotations", {}) | {"classifications": [*answers, *rest]}
    return label | {"annotations": annotations}


def _name(feature: Any) -> str:
    return str(
        feature.get("value") or feature.get("name") if isinstance(feature, dict) else feature
    )


def _classes(answered: dict[str, Any]) -> list[str]:
    keys = ("radio_answer", "checklist_answers", "answer", "answers")
    chosen: Any = next(filter(None, map(answered.get, keys)), [])
    return list(map(_name, chosen if isinstance(chosen, list) else [chosen]))


def _answering(like: Any, label: Any, is_choice: bool = False) -> Any:
    """A question's answer in the form of `like`, for a class that nobody has chosen."""
    if isinstance(like, list):
        return [_answering(part, label, is_choice) for part in like[:1]]
    if not isinstance(like, dict):
        return label
    if is_choice:
        return {key: str(label) for key in ("name", "title", "value") if key in like}
    inner = [key for key in like if "answer" in key or key == "classifications"] or list(like)
    return like | {key: _answering(like[key], label, "answer" in key) for key in inner}
