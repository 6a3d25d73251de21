"""Label Studio's tasks: as a line for each annotation, and back in the form that it imports."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from sgn_tf.data.cell_text import as_text, cell_text
from sgn_tf.formats.cells import typed_column
from sgn_tf.formats.copies import Edits
from sgn_tf.formats.json_records import Record, write_records
from sgn_tf.formats.sheet import FILE, ITEM, Sheet
from sgn_tf.formats.tools.base import CONFIRMED, objects

KINDS = ("choices", "taxonomy")

Value = Callable[[Any], Record]  # a class, as a result spells it


def holds_tasks(frame: pd.DataFrame) -> bool:
    keys = {name.partition(".")[0] for name in frame}
    is_new = keys <= {"id", "data", "predictions", "meta", "split", FILE}
    cells = frame[key].dropna()[:50] if (key := _key(frame)) in frame else None
    is_annotated = cells is not None and all(objects(cell) == cell for cell in cells.map(_list))
    return any(name.startswith("data.") for name in frame) and (is_new or is_annotated)


class Tasks:
    """A task with no annotation has one line too. Skipped annotations and predictions have none."""

    def __init__(self, stored: Sheet, is_literal: bool) -> None:
        frame = self._frame = stored.frame
        self._given = list(map(objects, frame.get(_key(frame), [None] * len(frame))))
        self._like = {str(r.get("from_name")): r for a in self._all() for r in _choices(a)}
        self.controls = list(self._like)
        self.per_region = {
            r.get("from_name") for a in self._all() for r in _choices(a) if len(r["value"]) > 1
        }
        self._places: list[tuple[int, Record]] = []
        lines = []
        for row, given in enumerate(self._given):
            annotations = [a for a in given if not (a.get("was_cancelled") or a.get("skipped"))]
            # An import makes every annotation ground truth, so only a difference says something.
            is_mixed = len({bool(a.get("ground_truth")) for a in annotations}) > 1
            for place, annotation in enumerate(annotations or [{}]):
                who = annotation.get("completed_by") or f"annotation {place + 1}"
                line = {str(r.get("from_name")): r["value"] for r in _choices(annotation)}
                line["annotator"] = (
                    who.get("email", who.get("id")) if isinstance(who, dict) else who
                )
                line["annotation_id"], line["lead_time"] = map(annotation.get, ("id", "lead_time"))
                lines.append(line | {CONFIRMED: is_mixed and bool(annotation.get("ground_truth"))})
                self._places.append((row, annotation))
        names = [*self.controls, "annotator", "annotation_id", "lead_time"]
        names += [CONFIRMED] if not is_literal and any(line[CONFIRMED] for line in lines) else []
        # The flat exports rename a key of the data in the same way.
        keys = {name: name.removeprefix("data.") for name in frame if name.startswith("data.")}
        data = {n: f"_data_{key}" if key in ("id", *names) else key for n, key in keys.items()}
        self.data = list(data.values())
        added = [
            name for name in frame if name in (*stored.added, "split") and name not in self.data
        ]
        tasks = frame.assign(id=frame.get("id", frame.index))[["id", *data, *added]]
        tasks = tasks.rename(columns=data).take([row for row, _ in self._places])
        answers = {name: typed_column([line.get(name) for line in lines]) for name in names}
        self.lines = tasks.reset_index(drop=True).assign(**answers)

    def are_answered(self) -> list[bool]:
        return [bool(annotation) for _, annotation in self._places]

    def edited(self, edits: Edits, value: Value) -> Edits:
        """The same edits for the stored tasks."""
        name, key, frame = edits.label, _key(self._frame), self._frame
        cells: dict[str, dict[int, Any]] = {key: {}, f"data.{name}": {}}
        for line, label in edits.cells[name].items():
            row, chosen = self._places[line]
            if name not in self._like:
                cells[f"data.{name}"][row] = label
                continue
            result = _result(name, self._like[name].get("to_name"), value(label))
            # Answers to other questions stay.
            rest = {
                id(a): [r for r in objects(a.get("result")) if r.get("from_name") != name]
                for a in [chosen, *self._given[row]]
            }
            others = [a for a in self._given[row] if a is not chosen and rest[id(a)]]
            first = {"ground_truth": False} | chosen | {"result": [result, *rest[id(chosen)]]}
            cells[key][row] = [first, *(a | {"result": rest[id(a)]} for a in others)]
        # An import fails halfway on bare ids, and on the draft of an annotation that is gone.
        for part in {"predictions", "drafts"} & {*frame}:
            cells[part] = {}
            for row, cell in frame[part].dropna().items():
                ids = {None, *(a.get("id") for a in cells[key].get(row, self._given[row]))}
                cells[part][row] = [kept for kept in objects(cell) if kept.get("annotation") in ids]
        rows = list(dict.fromkeys(self._places[line][0] for line in edits.lines))
        return replace(edits, label="", lines=rows, cells=cells, removed=[])

    def _all(self) -> list[Record]:
        return [annotation for given in self._given for annotation in given]


def write_as_tasks(sheet: Sheet, edits: Edits, value: Value, output: Path) -> None:
    """A flat export omits the tag that was labelled, whose name mostly is its column's.

    It also omits the types of the other questions, so their answers go to the task's `meta`.
    """
    item, frame = sheet.implied.get("id_column"), sheet.frame.reset_index(drop=True)
    own = [name for name, why in sheet.aside.items() if why.startswith("Label Studio")]
    rest = [n for n in frame if n not in (*own, "id", item, edits.label, CONFIRMED, FILE, ITEM)]
    answers = [name for name in rest if "question" in sheet.aside.get(name, "")]
    names = [name for name in rest if name not in answers]
    longest = max(names, key=lambda name: as_text(frame[name]).str.len().sum())
    shown = (edits.manifest.column if edits.manifest else longest).removeprefix("_data_")
    lines = frame.astype(object).where(frame.notna(), None).to_dict("records")
    tasks: dict[Any, Record] = {}
    for number in edits.lines:
        line, key = lines[number], lines[number].get(item, number)
        data = {name.removeprefix("_data_"): line[name] for name in names}
        new: Record = {"id": _number(line.get("id", number)), "data": data, "annotations": []}
        task = tasks.setdefault(key, new)
        if said := {name: line[name] for name in answers if line[name] not in (None, "")}:
            task.setdefault("meta", {"answers": []})["answers"].append(said)
        if (label := edits.cells[edits.label].get(number, line[edits.label])) not in (None, ""):
            # Without these, the annotation would be the importing user's ground truth.
            annotation: Record = {"ground_truth": cell_text(line.get(CONFIRMED)) == "True"}
            who = _number(line[sheet.column("annotator", "column")])
            if isinstance(who, int) or "@" in who:
                annotation["completed_by"] = who if isinstance(who, int) else {"email": who}
            task["annotations"] += [
                annotation | {"result": [_result(edits.label, shown, value(label))]}
            ]
    write_records(output, tasks.values())


def _key(frame: pd.DataFrame) -> str:
    return "completions" if "completions" in frame else "annotations"  # the name before version 1


def _list(cell: Any) -> list[Any]:
    return cell if isinstance(cell, list) else [None]


def _number(cell: Any) -> int | str:
    return int(text) if (text := cell_text(cell)).isdecimal() else text


def _choices(annotation: Record) -> list[Record]:
    results = objects(annotation.get("result"))
    return [r for r in results if r.get("type") in KINDS and isinstance(r.get("value"), dict)]


def _result(name: str, shown: Any, value: Record) -> Record:
    return {"from_name": name, "to_name": shown, "type": next(iter(value)), "value": value}
