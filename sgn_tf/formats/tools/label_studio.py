"""Label Studio's exports: JSON, which holds tasks, and CSV, TSV and JSON-MIN, which are flat."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from sgn_tf._util.errors import SgnError, require
from sgn_tf.data.cell_text import as_text
from sgn_tf.data.labels import NO_SPANS
from sgn_tf.formats.copies import Edits
from sgn_tf.formats.items import input_columns, name_items
from sgn_tf.formats.tools.base import CONFIRMED, Save, Tool, parsed
from sgn_tf.formats.tools.label_studio_tasks import KINDS, Tasks, holds_tasks, write_as_tasks

_REMARK = re.compile(r"(?i)comment|note|remark|reason|rationale|expla|justif|feedback|why")


class LabelStudio(Tool):
    name = "Label Studio"
    marks = ("annotation_id", "annotator", "lead_time")
    copies = (".json",)  # only JSON brings its annotations back in
    own = "annotationid|annotator|leadtime|(crea|upda)tedat|agreement|history"
    annotator = "annotator"

    def wrote(self, keys: set[str]) -> bool:
        return super().wrote(keys) or holds_tasks(self.stored.frame)

    def prepare(self) -> None:
        sheet, literal = self.sheet, self.options.reading.literal
        self._values: dict[str, Any] = {}  # each class, as a result spells it
        self._score = ""  # the kind of a result that is a number
        self._tasks = Tasks(self.stored, bool(literal)) if holds_tasks(sheet.frame) else None
        if self._tasks:
            sheet.frame, sheet.implied["id_column"] = self._tasks.lines, "id"
            data = [] if literal else self._tasks.data
            own = [name for name in self.columns(self.own) if name not in data]
            sheet.aside = self.stored.aside | dict.fromkeys(own, "Label Studio's own record")
            if data:  # two projects may have numbered their tasks alike
                name_items(sheet, "id", ["id", *data])
        else:
            # In JSON-MIN, several choices are an object, which reading has made a column.
            for name in self.columns(r".*\.choices"):
                outer, choices = name.rpartition(".")[0], sheet.frame.pop(name)
                single = sheet.frame.get(outer, choices)
                pairs = zip(choices, single, strict=True)
                sheet.frame[outer] = [
                    {"choices": c} if isinstance(c, list) else s for c, s in pairs
                ]
        if CONFIRMED in sheet.frame:
            sheet.implied["verified_column"] = CONFIRMED

    def answers(self) -> list[str]:
        """A flat export does not say which columns are answers, but some give themselves away."""
        if self._tasks or self.options.reading.literal:
            return self._tasks.controls if self._tasks else []
        item, names = self.sheet.find("id"), self._others()
        cells = self.sheet.frame[names].apply(as_text)
        differ = cells.groupby(self.sheet.texts(item)).nunique().max() > 1 if item else {}
        # If every input differs, the ids clash, which the votes will report.
        inputs = input_columns(self.sheet)
        clashing = inputs[:1] if all(differ.get(name) for name in inputs) else []
        result = r"""\[?\{["'](choices|taxonomy|rating|number|datetime|text|start|x|points)["']"""
        found = (n for n in names if differ.get(n) or cells[n].str.match(result).any())
        return [name for name in found if name not in clashing]

    def label_column(self, answers: list[str]) -> str:
        sheet, options = self.sheet, self.options
        old, named = sheet.find("label"), sheet.named_in(options)
        free = [n for n in dict.fromkeys([*answers, *self._others()]) if n not in named]
        if options.label_column != "label":
            name = sheet.column(options.label_column, "label column")
        elif self._tasks and not old:
            require(
                answers,
                f"No annotation in {sheet.name} is a choice of class. Regions and predictions are "
                "none.",
            )
            whole = [n for n in answers if n in free and n not in self._tasks.per_region]
            name = self.only(whole or answers)
        else:
            choices = self.repeating(free)
            name = old or self.only([n for n in choices if n in answers] or choices or free)
        if not options.reading.literal:
            self._settle_others(name, old, [n for n in free if n != name], answers)
        return name

    def _settle_others(
        self, label: str, old: str | None, others: list[str], answers: list[str]
    ) -> None:
        sheet, classes = self.sheet, set(as_text(self.sheet.frame[label])) - {""}
        is_asked = self.options.purpose == "training" and not self.options.reading.is_replay
        for name in others:
            cells = as_text(sheet.frame[name])
            is_alike = name in self.repeating([name]) and cells.isin(classes).mean() > 0.5
            if name == old and (is_alike or (self._tasks and old not in answers)):
                sheet.aside[name] = "the label with which the task was imported"
            elif not is_asked:
                continue
            elif (
                label == old
                and old not in answers
                and (name in answers if self._tasks else is_alike)
            ):
                raise SgnError(
                    f"{sheet.name} has classes in {old!r} and in {name!r}. If the annotators chose "
                    f"{name!r}, give --label-column {name}. For {old!r}, give "
                    f"--ignore-columns {name}."
                )
            elif not self._tasks and name not in answers and self._may_be_remark(name, cells):
                raise SgnError(
                    f"{sheet.name} does not say whether the annotators wrote column {name!r}, "
                    "which could then give their answer away. If so, give --ignore-columns "
                    f"{name}. If it is part of the task, give --text-columns {name} or "
                    f"--category-columns {name}."
                )

    def _may_be_remark(self, name: str, cells: pd.Series) -> bool:
        is_unanswered = self.sheet.texts(self.sheet.column("annotation_id", "column")) == ""
        is_worded = cells.str.contains("[^-+.,0-9eE ]").any()
        has_inputs = any(other != name for other in input_columns(self.sheet))
        is_suspect = _REMARK.search(name) or (cells == "").mean() > 0.2
        return bool(is_worded and has_inputs and is_suspect and not any(cells[is_unanswered]))

    def _others(self) -> list[str]:
        known = {*self.sheet.aside, *self.sheet.added, *self.sheet.implied.values()}
        return [name for name in self.sheet.frame if name not in known]

    def labels(self, name: str) -> Iterable[Any]:
        """The steps of a taxonomy are joined by slashes."""
        for cell in self.sheet.frame[name]:
            results = [cell] if isinstance(cell := parsed(cell), dict) else cell
            if not (isinstance(results, list) and results and isinstance(results[0], dict)):
                yield cell
                continue
            value, kind = results[0], next(filter(results[0].__contains__, KINDS), "")
            if len(results) == 1 and list(value) in (["rating"], ["number"]):
                (self._score,) = value
                yield value[self._score]
                continue
            require(
                kind and (self.options.reading.literal or len(results) == len(value) == 1),
                f"Column {name!r} of {self.sheet.name} holds regions. {NO_SPANS}",
            )
            classes = ["/".join(c) if isinstance(c, list) else str(c) for c in value[kind] or ()]
            self._values[", ".join(classes)] = {kind: value[kind]}
            yield classes

    def are_answered(self) -> Iterable[bool]:
        if self._tasks:
            return self._tasks.are_answered()
        return self.sheet.texts(self.sheet.column("annotation_id", "column")) != ""

    def relabelled(self, line: int, name: str, label: Any) -> dict[str, Any]:
        """A flat export writes a single choice bare, and several as an object."""
        if isinstance(label, list):
            is_bare = len(label) < 2 and "choices" in self._value(label)
            label = "".join(map(str, label)) if is_bare else json.dumps(self._value(label))
        return {name: label}

    def write(self, edits: Edits, output: Path, save: Save) -> None:
        if output.suffix.lower() in (".csv", ".tsv"):
            # A flat export keeps its cells. A flat copy of tasks has plain classes.
            save(self.sheet, edits) if self._tasks else super().write(edits, output, save)
        elif self._tasks:
            save(self.stored, self._tasks.edited(edits, self._value))
        else:
            write_as_tasks(self.sheet, edits, self._value, output)

    def _value(self, label: Any) -> dict[str, Any]:
        if isinstance(label, list):
            kind = next((kind for value in self._values.values() for kind in value), "choices")
            tags = list(map(str, label))
            return {kind: [tag.split("/") for tag in tags] if kind == "taxonomy" else tags}
        if self._score:
            return {self._score: label}
        is_taxonomy = any("taxonomy" in value for value in self._values.values())
        new = {"taxonomy": [str(label).split("/")]} if is_taxonomy else {"choices": [str(label)]}
        return self._values.get(str(label), new)
