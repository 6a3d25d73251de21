"""Columns that say something about a row: its split, group or time, whether it was verified."""

from __future__ import annotations

import re
import shlex
from dataclasses import replace

import numpy as np
import pandas as pd

from sgn_tf._util.errors import require, some
from sgn_tf._util.progress import log
from sgn_tf.data.cell_text import column_key
from sgn_tf.data.dataset import Column, Skipped, Source
from sgn_tf.data.labels import are_blank
from sgn_tf.data.options import ReadOptions
from sgn_tf.data.words import FALSE, MISSING, TRUE
from sgn_tf.formats.sheet import Sheet
from sgn_tf.kinds.tables.column_values import Parser
from sgn_tf.targets import CLASS, target_class

TRAIN, VALIDATION, TEST = range(3)
_MOST_SKIPPED = 0.1

_SPLITS = (
    "tr(?:ain(?:ing)?|n)",
    "val(?:id(?:ation|ate)?)?|dev(?:elopment)?",
    "test(?:ing)?|hold.?out",
)


def groups_in(sheet: Sheet, name: str) -> np.ndarray:
    """A number for each row. A row with an empty cell is a group of its own."""
    cells = sheet.texts(name)
    codes, groups = pd.factorize(cells)
    return np.where(cells == "", len(groups) + np.arange(len(cells)), codes)


def verified_in(sheet: Sheet, name: str) -> np.ndarray:
    cells = pd.Series(sheet.texts(name)).str.lower().str.replace(r"[.,]0+$", "", regex=True)
    yes = cells.isin([*TRUE, "1", "x", "✓", "✔", "verified", "checked", "confirmed"])
    no = cells.isin([*FALSE, *MISSING, "0", "unverified", "unchecked", "unconfirmed"])
    require(
        (yes | no).all(),
        f"The verified column {name!r} of {sheet.name} must hold true, false or nothing, but has "
        f"{some(map(repr, cells[~(yes | no)].unique()), 3)}.",
    )
    return yes.to_numpy()


def times_in(sheet: Sheet, name: str, options: ReadOptions) -> np.ndarray:
    parser = Parser(sheet.frame[[name]], sheet.name, sheet.separator, options)
    times = parser.columns({})[0][name]
    require(
        times.dtype.kind == "f" and times.nunique() > 1,
        f"The time column {name!r} of {sheet.name} must hold different dates or numbers, but has "
        f"{some(map(repr, dict.fromkeys(sheet.texts(name))), 3)}.",
    )
    return times.to_numpy()


def with_marks(source: Source, sheet: Sheet, label: str | None, options: ReadOptions) -> Source:
    """For a trained model to judge: with those of its columns that are there, and any test rows."""
    wanted = ("clean label", "verified", "split", "group", "id")
    named = {
        role: sheet.find(getattr(options, f"{role.replace(' ', '_')}_column")) for role in wanted
    }
    rows, ignored = source.train, set(map(sheet.find, options.ignore_columns))
    if name := named["group"]:
        rows = replace(rows, groups=groups_in(sheet, name)[rows.rows])
    if name := named["verified"]:
        rows = replace(rows, verified=verified_in(sheet, name)[rows.rows])
    if (name := named["clean label"]) and name != label:
        target = target_class(options.target or CLASS)
        rows = replace(rows, clean_labels=target.tidied(sheet.labels(name), options)[rows.rows])
    free = [n for n in sheet.frame if n not in {label, *ignored, *(options.schema or ())}]
    name = named["split"] or split_column(sheet, free, np.ones(len(sheet.frame), bool), False)
    test = None
    if name and name not in ignored:
        test = rows.take(np.flatnonzero(splits_in(sheet, name)[rows.rows] == TEST)) or None
    if test:
        log.info(f"Only the {len(test):,} rows that column {name!r} marks for testing are used.")
    roles = {name: role for role, name in (named | {"label": label}).items()}
    columns = tuple(Column(name, roles.get(name, "other")) for name in sheet.frame)
    return replace(source, train=rows, test=test, columns=columns)


def splits_in(sheet: Sheet, name: str) -> np.ndarray:
    """`TRAIN`, `VALIDATION` or `TEST` for each row, or -1 where its cell names none."""
    codes, cells = pd.factorize(sheet.texts(name))
    # A column such as is_valid marks the rows of one split.
    marked = _split_named(re.sub(r"(?i)^(is|in|for)[\W_]?", "", name))
    by_mark = {}
    if marked >= 0:
        rest = TEST if marked == TRAIN else TRAIN
        by_mark = dict.fromkeys((*TRUE, "1"), marked) | dict.fromkeys((*FALSE, "0"), rest)
    return np.array([by_mark.get(cell.lower(), _split_named(cell)) for cell in cells])[codes]


def split_column(sheet: Sheet, names: list[str], is_labelled: np.ndarray, asks: bool) -> str | None:
    """The one of `names` whose cells say train in some rows, and validation or test in the rest."""
    whole: list[str] = []
    partial: list[str] = []
    for name in names:
        column = sheet.frame[name]
        if column.dtype.kind != "O" or not any(_split_named(str(c)) >= 0 for c in column[:20]):
            continue
        splits = splits_in(sheet, name)[is_labelled]
        if TRAIN in splits and splits.max() > TRAIN and np.mean(splits >= 0) > 0.5:
            (whole if splits.min() >= 0 else partial).append(name)
    require(
        len(whole) == 1 or not (asks and (whole or partial)),
        f"Column {some(map(repr, whole + partial))} of {sheet.name} seems to name splits, but does "
        "not settle them. Make it say train, validation or test in every row and name it in "
        "--split-column, or name it in --ignore-columns to train on all rows.",
    )
    return whole[0] if len(whole) == 1 else None


def divided(source: Source, splits: np.ndarray, where: str) -> Source:
    """`source`, whose rows are all for training so far, with each row in its split."""
    whole = source.train
    train, validation, test = (
        whole.take(np.flatnonzero(splits[whole.rows] == part)) or None
        for part in (TRAIN, VALIDATION, TEST)
    )
    require(train, f"No row of {where} is for training.")
    assert train is not None
    if test and test.clean_labels is not None:  # they score test data, as in a file of its own
        labels = np.where(are_blank(test.clean_labels), test.labels, test.clean_labels)
        test = replace(test, labels=labels, clean_labels=None)
    return replace(source, train=train, validation=validation, test=test)


def _split_named(cell: str) -> int:
    cell = column_key(cell).removesuffix(".")
    patterns = (f"(?:{words})(?:-?(?:set|data|split))?" for words in _SPLITS)
    return next((part for part, words in enumerate(patterns) if re.fullmatch(words, cell)), -1)


def with_whole_groups(source: Source, group: str, split: str, where: str, asks: bool) -> Source:
    """Skips the training rows of groups that are also held out. Many such rows may be meant."""
    train, *held_out = (
        part.groups if part and part.groups is not None else np.empty(0, int)
        for part in (source.train, source.validation, source.test)
    )
    leaks = np.isin(train, np.concatenate(held_out))
    if not leaks.any():
        return source
    shared = len(np.unique(train[leaks]))
    require(
        not asks or leaks.mean() <= _MOST_SKIPPED,
        f"In {where}, {shared:,} groups have rows both in the training split and outside it, so "
        f"accuracies would look too good. To split by groups instead, give --ignore-columns "
        f"{shlex.quote(split)}. To keep these splits, name {group!r} in --ignore-columns and not "
        "in --group-column.",
    )
    parted = source.train.take(np.flatnonzero(leaks))
    skipped = [
        Skipped(str(name), f"row {row} is for training, but its group is held out")
        for name, row in zip(parted.ids, parted.rows, strict=True)
    ]
    kept = source.train.take(np.flatnonzero(~leaks))
    return replace(source, train=kept, skipped=(*source.skipped, *skipped))
