"""Several annotators, with a line for each vote or a column for each annotator."""

from __future__ import annotations

import copy
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

from sgn_tf._util.errors import require, some
from sgn_tf._util.progress import log
from sgn_tf.data.cell_text import as_text, tidied, unescaped
from sgn_tf.data.labels import are_blank, find_classes, positions_in, typed_labels
from sgn_tf.data.options import ReadOptions
from sgn_tf.data.votes import Vote
from sgn_tf.formats import marks
from sgn_tf.formats.sheet import Sheet

# A column that differs within a greater share of the items describes votes, as their time does.
_MOST_ITEMS_THAT_DIFFER = 0.1


class _Cast(NamedTuple):
    """One entry of each array for each cell that may hold a vote."""

    items: np.ndarray
    annotators: np.ndarray
    cells: pd.Series


def gathered(sheet: Sheet, options: ReadOptions) -> tuple[Sheet, np.ndarray | None]:
    """A line for each item with the majority as its label, and each item's votes."""
    named = [name for name in (options.annotator_column, *options.vote_columns) if name]
    is_plain_test = options.purpose == "testing" and not all(map(sheet.find, named))
    if not named or options.purpose == "predicting" or is_plain_test:
        return sheet, None
    require(
        not (options.annotator_column and options.vote_columns),
        "Give --annotator-column for a line per vote, or --vote-columns for a column per "
        "annotator, but not both.",
    )
    require(
        options.labels is None and options.noise is None,
        "The votes give the labels, so neither other labels nor synthetic noise can go with them.",
    )
    label = sheet.find(options.label_column) or options.label_column
    require(
        label != sheet.find(options.clean_label_column),
        f"The column {label!r} cannot hold both the clean labels and the majority of the votes. "
        "Give the majority a new name with --label-column.",
    )
    items, cast = (_long if options.annotator_column else _wide)(sheet, options)
    votes, majorities = _count(cast, len(items.frame), options, sheet.name)
    if label in items.frame:
        given = items.labels(label)
        stands = (are_blank(majorities) | _are_trusted(items, options)) & ~are_blank(given)
        majorities[stands] = given[stands]
    return _with_frame(sheet, items.frame.assign(**{label: majorities})), votes


def _wide(sheet: Sheet, options: ReadOptions) -> tuple[Sheet, _Cast]:
    names = [sheet.column(name, "vote column") for name in options.vote_columns]
    frame = _without_totals(sheet, names[0]).frame
    # As text, since a column of whole numbers with gaps arrives as floats.
    columns = {name: as_text(frame[name]) for name in names}
    cells = pd.concat({name: column[column != ""] for name, column in columns.items()})
    annotators, items = (cells.index.get_level_values(level).to_numpy() for level in (0, 1))
    cast = _Cast(items, annotators, cells.reset_index(drop=True))
    return _with_frame(sheet, frame.drop(columns=names)), cast


def _long(sheet: Sheet, options: ReadOptions) -> tuple[Sheet, _Cast]:
    annotator = sheet.column(str(options.annotator_column), "annotator column")
    label = sheet.column(options.label_column, "label column")
    sheet = _without_totals(sheet, label)
    if options.id_column:
        item = sheet.column(options.id_column, "id column")
    else:
        item = sheet.path_column([label, annotator]) or ""
    require(
        item,
        f"With a line per vote, {sheet.name} needs a column that says which item each line is "
        "about. Name it with --id-column.",
    )
    names, annotators, cells = (
        tidied(as_text(sheet.frame[name])).to_numpy(dtype=object)
        for name in (item, annotator, label)
    )
    for column, is_gap in ((item, names == ""), (annotator, (annotators == "") & (cells != ""))):
        require(
            not is_gap.any(),
            f"{sheet.name}: column {column!r} is blank in row {some(np.flatnonzero(is_gap))}. "
            "Each vote needs its item and its annotator.",
        )
    items, _ = pd.factorize(names)
    # An item's first line speaks for it, or else the line that a person has confirmed.
    firsts = _first_lines(items, _are_verified(sheet, options))
    unchecked = {label, item, *map(sheet.find, (options.verified_column, *options.ignore_columns))}
    needed = (options.split_column, options.group_column, options.clean_label_column)
    columns = {}
    for name, values in sheet.frame.drop(columns=annotator).items():
        lines: np.ndarray | None = firsts
        if name not in unchecked:
            lines = _lines_of_items(values, items, names, name in map(sheet.find, needed))
        if lines is not None:
            columns[name] = values.iloc[lines].reset_index(drop=True)
    cast = _Cast(items, annotators, as_text(sheet.frame[label]))
    return _with_frame(sheet, pd.DataFrame(columns)), cast


def _lines_of_items(
    column: pd.Series, items: np.ndarray, names: np.ndarray, is_needed: bool
) -> np.ndarray | None:
    """Where each item first has a value in `column`, or None if the column is about the votes."""
    codes, spellings = as_text(column).str.strip().factorize()
    is_filled = np.asarray(spellings != "")[codes]
    firsts = _first_lines(items, is_filled)
    differing = list(dict.fromkeys(names[(codes != codes[firsts][items]) & is_filled]))
    if not differing:
        return firsts
    most = max(_MOST_ITEMS_THAT_DIFFER * (np.bincount(items) > 1).sum(), 1)
    is_kept = is_needed or len(differing) <= most
    log.warning(
        "Column %r differs between the votes on one item (%s), so %s.",
        column.name,
        some(map(repr, differing), 3),
        "each item's first value is used" if is_kept else "it is left out",
    )
    return firsts if is_kept else None


def _first_lines(items: np.ndarray, is_preferred: np.ndarray) -> np.ndarray:
    lines = np.lexsort((~is_preferred, items))
    return lines[np.diff(items[lines], prepend=-1) > 0]


def _count(
    cast: _Cast, items: int, options: ReadOptions, where: str
) -> tuple[np.ndarray, np.ndarray]:
    """Each item's votes, and its majority. A tie goes to the class that comes first."""
    cells = unescaped(tidied(cast.cells)).to_numpy(dtype=object)
    voted = ~are_blank(cells, options.unlabelled)
    require(voted.any(), f"{where} holds no votes.")
    labels = typed_labels(cells[voted].tolist())
    class_names = find_classes([labels])
    choices = positions_in(class_names, labels).tolist()
    ballots: list[dict[str, int]] = [{} for _ in range(items)]
    for item, name, choice in zip(cast.items[voted], cast.annotators[voted], choices, strict=True):
        ballots[item][name] = choice
    if repeats := len(choices) - sum(map(len, ballots)):
        log.warning(
            f"In {where}, an annotator votes again on the same item ({repeats:,} of the lines). "
            "Only their last vote counts."
        )
    votes, majorities = np.empty(items, object), np.full(items, None)
    for item, ballot in enumerate(ballots):
        votes[item] = tuple(Vote(name, class_names[choice]) for name, choice in ballot.items())
        if counts := Counter(sorted(ballot.values())):
            majorities[item] = class_names[max(counts, key=counts.__getitem__)]
    return votes, majorities


def _are_trusted(items: Sheet, options: ReadOptions) -> np.ndarray:
    """Where a label outranks the votes: a confirmed one, or a test label that is no vote itself."""
    trusted = _are_verified(items, options)
    if options.vote_columns and (split := items.find(options.split_column)):
        trusted = trusted | (marks.splits_in(items, split) == marks.TEST)
    return trusted | bool(options.vote_columns and options.purpose == "testing")


def _are_verified(sheet: Sheet, options: ReadOptions) -> np.ndarray:
    name = sheet.find(options.verified_column)
    return marks.verified_in(sheet, name) if name else np.zeros(len(sheet.frame), bool)


def _without_totals(sheet: Sheet, votes: str) -> Sheet:
    sheet = _with_frame(sheet, sheet.frame.reset_index(drop=True))
    for _, reason in sheet.drop_totals(votes):
        log.warning("Skipped the %s of %s.", reason, sheet.name)
    return sheet


def _with_frame(sheet: Sheet, frame: pd.DataFrame) -> Sheet:
    other = copy.copy(sheet)
    other.frame = frame
    return other
