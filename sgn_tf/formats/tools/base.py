"""What the exports of all labelling tools have in common, in whatever format they are saved."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from sgn_tf._util.errors import require, some
from sgn_tf.data.cell_text import TEXT, as_text, cell_text, column_key, find_column
from sgn_tf.data.labels import NO_SPANS, NotClasses, is_list
from sgn_tf.data.options import ReadOptions
from sgn_tf.formats.cells import NUMERAL
from sgn_tf.formats.copies import Edits
from sgn_tf.formats.sheet import FILE, Sheet, list_text

Save = Callable[[Sheet, Edits], None]

Ballot = dict[str, Any]  # each annotator's class, or list of classes
CONFIRMED = "is_ground_truth"
_VOTES = "(votes)"


class Tool:
    """Turns the `stored` cells into a `sheet` with a line for each answer."""

    name: ClassVar[str]
    marks: ClassVar[tuple[str, ...]] = ()  # columns that every export has
    copies: ClassVar[tuple[str, ...]] = ()  # beyond those of the file's format
    # Patterns of whole names, as `column_key` spells them.
    own: ClassVar[str]  # the tool's records, which are no features
    answer: ClassVar[str] = "label"
    item: ClassVar[str] = "id"
    annotator: ClassVar[str] = ""

    def __init__(self, stored: Sheet, options: ReadOptions) -> None:
        self.stored, self.sheet, self.options = stored, stored, options

    def wrote(self, keys: set[str]) -> bool:
        return keys.issuperset(map(column_key, self.marks))

    def prepare(self) -> None:
        """Whatever `sheet` needs before its columns get their roles."""

    def answers(self) -> list[str]:
        return self.columns(self.answer)

    def labels(self, name: str) -> Iterable[Any]:
        """Each line's class or list of classes. What the tool rejected is None."""
        return self.sheet.frame[name]

    def are_answered(self) -> Iterable[bool]:
        """Whether someone submitted each line, so that a blank is an answer without tags."""
        return [False] * len(self.sheet.frame)

    def relabelled(self, line: int, name: str, label: Any) -> dict[str, Any]:
        """The stored cells that make `label` an accepted answer."""
        return {name: label}

    def read(self) -> Sheet:
        sheet = self.sheet = self.stored.with_frame(self.stored.frame.copy(deep=False))
        sheet.aside |= dict.fromkeys(self.columns(self.own), f"{self.name}'s own record")
        for name in self.columns(self.item)[:1]:
            sheet.implied["id_column"] = name
        self.prepare()
        options, answers = sheet.settled(self.options), self.answers()
        sheet.aside |= dict.fromkeys(answers, "another question of the annotations")
        item = sheet.find(options.id_column)
        if options.purpose == "predicting":
            sheet.frame = (
                sheet.frame.drop_duplicates(item, ignore_index=True) if item else sheet.frame
            )
            return sheet
        if options.vote_columns or options.labels is not None:
            return sheet
        label = sheet.implied["label_column"] = self.label_column(answers)
        cells = self._with_no_tags(label) if options.keeps_lists else self.labels(label)
        sheet.frame[label] = pd.Series(map(self._one_class, cells), dtype=TEXT)
        sheet.listed = label if options.keeps_lists else None
        if (item and sheet.frame[item].duplicated().any()) or sheet.gold is not None:
            for who in self.columns(self.annotator)[:1]:
                sheet.frame[who] = as_text(sheet.frame[who]).replace("", "unnamed")
                sheet.implied["annotator_column"] = who
        return sheet

    def label_column(self, answers: list[str]) -> str:
        sheet = self.sheet
        if self.options.label_column != "label" or not answers:
            return sheet.column(self.options.label_column, "label column")
        names = [name for name in answers if name not in sheet.named_in(self.options)]
        if sheet.find("label") in names:
            return sheet.column("label", "label column")
        return self.only(names if len(names) == 1 else self.repeating(names) or names)

    def only(self, names: list[str]) -> str:
        require(
            len(names) == 1,
            f"It is unclear which column of {self.sheet.name} holds the classes: "
            f"{some(map(repr, names), 10)}. Name it with --label-column.",
        )
        return names[0]

    def repeating(self, names: list[str]) -> list[str]:
        """Those whose values recur between items, as classes do."""
        frame, item = self.sheet.frame, self.sheet.implied.get("id_column")
        votes = ((n, frame[[item] if item else []].assign(vote=as_text(frame[n]))) for n in names)
        cast = ((n, (lines.drop_duplicates() if item else lines)["vote"]) for n, lines in votes)
        filled = ((name, cells[cells != ""]) for name, cells in cast)
        return [name for name, cells in filled if 1 < cells.nunique() <= len(cells) / 2]

    def columns(self, pattern: str) -> list[str]:
        names = (name for name in self.sheet.frame if name != FILE)
        return [name for name in names if pattern and re.fullmatch(pattern, column_key(name))]

    def write(self, edits: Edits, output: Path, save: Save) -> None:
        """`edits` holds new cells for the label alone."""
        cells: dict[str, dict[int, Any]] = {}
        for line, label in edits.cells[edits.label].items():
            for name, value in self.relabelled(line, edits.label, label).items():
                cells.setdefault(name, {})[line] = value
        save(self.stored, replace(edits, cells=cells))

    def _with_no_tags(self, name: str) -> list[Any]:
        cells = list(self.labels(name))
        if self.options.target != "tags" and not any(is_list(c) and len(c) > 1 for c in cells):
            return cells
        pairs = zip(cells, self.are_answered(), strict=True)
        return [[] if is_answered and not self._one_class(c) else c for c, is_answered in pairs]

    def _one_class(self, cell: Any) -> str:
        if not pd.api.types.is_list_like(cell):
            return "" if pd.isna(cell) else cell_text(cell)
        is_nested = any(isinstance(part, dict) or is_list(part) for part in cell)
        require(not is_nested or self.options.reading.is_replay, NO_SPANS)
        if self.options.keeps_lists:
            is_number = len(cell) == 1 and NUMERAL.fullmatch(cell_text(cell[0]))
            return cell_text(cell[0]) if is_number else list_text(cell)
        classes = list(map(cell_text, cell))
        if self.options.reading.literal:
            return ", ".join(classes)
        joined = ", ".join(sorted(set(classes)))
        if len(set(classes)) > 1 and joined not in self.options.unlabelled:
            raise NotClasses(
                f"An annotation in {self.sheet.name} has several choices ({joined[:200]}). If "
                "those are tags, give --target tags. To leave such rows out, give --unlabelled "
                f"{joined[:200]!r}."
            )
        return joined


class VotesInCells(Tool):
    """A tool whose export has a line for each item, with everyone's answers to every question."""

    answer = ""

    def questions(self) -> dict[str, list[Ballot]]:
        """For each question, a ballot for each line."""
        raise NotImplementedError

    def prepare(self) -> None:
        if (options := self.options).purpose == "predicting":
            return
        questions = self.questions()
        require(questions, f"No annotation in {self.sheet.name} is a choice of class.")
        votes = next(filter(None, map(self.sheet.find, options.vote_columns)), _VOTES)
        names = (*votes.split("."), *options.label_column.split("."))  # such as pet.responses
        named = [found for name in names if (found := find_column(questions, name))]
        self.question = self.only(named[:1] or list(questions))
        self.sheet.implied["vote_columns"] = [votes]
        self.sheet.frame[votes] = pd.Series(
            [{"user": who, "label": self._one_class(cell)} for who, cell in ballot.items()]
            for ballot in questions[self.question]
        )


def parsed(cell: Any) -> Any:
    """A list or object that a CSV file holds as JSON."""
    if isinstance(cell, str) and cell.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
    return cell


def objects(cell: Any) -> list[dict[str, Any]]:
    cell = parsed(cell)
    is_list = isinstance(cell, list | np.ndarray)
    return [part for part in cell if isinstance(part, dict)] if is_list else []
