"""Several annotators, with a line per vote, a column per annotator, or a list in one cell."""

from __future__ import annotations

import ast
import json
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sgn_tf._util.errors import SgnError, require, some
from sgn_tf._util.progress import log
from sgn_tf.data.cell_text import TEXT, as_text, cell_text, tidied, unescaped
from sgn_tf.data.labels import are_blank, find_classes, positions_in, spelling_key, typed_labels
from sgn_tf.data.options import ReadOptions
from sgn_tf.data.votes import Vote
from sgn_tf.data.words import MISSING
from sgn_tf.formats import marks
from sgn_tf.formats.items import input_columns
from sgn_tf.formats.manifests import is_feature
from sgn_tf.formats.sheet import Sheet, label_cell

# A column that differs within a greater share of the items describes votes, as their time does.
_MOST_ITEMS_THAT_DIFFER = 0.1
_VOTERS = ("user", "user_id", "annotator", "annotator_id", "worker", "worker_id")


class _Cast(NamedTuple):
    """One entry of each array for each cell that may hold a vote."""

    items: np.ndarray
    annotators: np.ndarray
    cells: pd.Series


def gathered(sheet: Sheet, options: ReadOptions) -> tuple[Sheet, np.ndarray | None]:
    """A line for each item with the majority as its label, and each item's votes."""
    named = [name for name in (options.annotator_column, *options.vote_columns) if name]
    is_plain_test = options.purpose == "testing" and not all(
        sheet.find(name) or _inner(sheet, name) for name in named
    )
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
    return sheet.with_frame(items.frame.assign(**{label: majorities})), votes


def items_in(sheet: Sheet, options: ReadOptions) -> tuple[str, np.ndarray]:
    """With a line per vote: the column that names the items, and each line's item."""
    if options.id_column:
        item = sheet.column(options.id_column, "id column")
    else:
        others = [sheet.find(options.label_column), sheet.find(options.annotator_column)]
        item = sheet.path_column(others) or ""
    require(
        item,
        f"With a line per vote, {sheet.name} needs a column that says which item each line is "
        "about. Name it with --id-column.",
    )
    return item, tidied(as_text(sheet.frame[item])).factorize()[0]


def _wide(sheet: Sheet, options: ReadOptions) -> tuple[Sheet, _Cast]:
    names = [name for given in options.vote_columns for name in _vote_columns(sheet, given)]
    frame = _without_totals(sheet, names[0]).frame
    if len(names) == 1 and not options.reading.literal:
        cells = enumerate(frame[names[0]].astype(object).where(frame[names[0]].notna(), ""))
        votes = [(item, *vote) for item, cell in cells for vote in _votes_in(cell)]
        items, annotators, texts = np.array(votes, object).reshape(-1, 3).T
        cast = _Cast(items, annotators, pd.Series(texts, dtype=TEXT))
        is_spaced = set(annotators) == {"vote 1"} and cast.cells.str.contains(r"\S \S").any()
        require(
            not (is_spaced and options.asks),
            f"No cell of column {names[0]!r} has several votes. If spaces part them, put commas "
            "there. If each is one label, name the column in --label-column instead.",
        )
    else:
        # As text, since a column of whole numbers with gaps arrives as floats.
        columns = {name: _texts(sheet.with_frame(frame), name, options) for name in names}
        texts = pd.concat({name: column[column != ""] for name, column in columns.items()})
        annotators, items = (texts.index.get_level_values(level).to_numpy() for level in (0, 1))
        cast = _Cast(items, annotators, texts.reset_index(drop=True))
    return sheet.with_frame(frame.drop(columns=names)), cast


def _inner(sheet: Sheet, name: str) -> list[str]:
    """Reading has made each key of an object a column."""
    return [own for own in sheet.frame if own.startswith(f"{name}.")]


def _vote_columns(sheet: Sheet, name: str) -> list[str]:
    return (not sheet.find(name) and _inner(sheet, name)) or [sheet.column(name, "vote column")]


def listed(cell: Any) -> list[Any]:
    """A list, also as JSON, Python or NumPy print it, or as a person types it."""
    if pd.api.types.is_list_like(cell):
        return list(cell)
    text = "" if pd.isna(cell) else cell_text(cell).strip()
    if text[:1] + text[-1:] not in ("[]", "()", "{}"):
        return re.split("[,;|]", text) if text else []
    for parse in (json.loads, ast.literal_eval) if re.search(r"[,:\\]", text) else ():
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            if isinstance(found := parse(text), dict):
                return [{"user": who, "label": label} for who, label in found.items()]
            if isinstance(found, list | tuple):  # a set would lose equal votes
                return list(found)
    found = re.findall(r"""'([^']*)'|"([^"]*)"|([^][\s,]+)""", text[1:-1])
    return [a or b or re.sub("^(None|null|nan)$", "", bare) for a, b, bare in found]


def _votes_in(cell: Any) -> Iterable[tuple[str, str]]:
    """Each annotator and label. Where the annotators have no names, their place stands in."""
    chosen: dict[str, str] = {}
    for place, vote in enumerate(listed(cell), 1):
        record = vote if isinstance(vote, dict) else {"label": vote}
        require("label" in record, f"A vote has no 'label', but only {some(map(repr, record))}.")
        who = next((record[key] for key in _VOTERS if key in record), f"vote {place}")
        label = cell_text(label_cell(record["label"]))
        require(
            chosen.setdefault(cell_text(who), label) == label,
            f"Annotator {who} gives one item several classes, but a row can have only one.",
        )
    return chosen.items()


def _long(sheet: Sheet, options: ReadOptions) -> tuple[Sheet, _Cast]:
    annotator = sheet.column(str(options.annotator_column), "annotator column")
    label = sheet.column(options.label_column, "label column")
    sheet = _without_totals(sheet, label)
    (item, items), texts = items_in(sheet, options), _texts(sheet, label, options)
    names, annotators, cells = (
        tidied(as_text(column)).to_numpy(dtype=object)
        for column in (sheet.frame[item], sheet.frame[annotator], texts)
    )
    for column, is_gap in ((item, names == ""), (annotator, (annotators == "") & (cells != ""))):
        require(
            not is_gap.any(),
            f"{sheet.name}: column {column!r} is blank in row {some(np.flatnonzero(is_gap))}. "
            "Each vote needs its item and its annotator.",
        )
    # An item's first vote speaks for it, or else the line that a person has confirmed.
    is_vote = (cells != "") & (not options.reading.literal)
    firsts = _first_lines(items, 2 * _are_verified(sheet, options) + is_vote)
    others = (options.verified_column, *options.ignore_columns)
    unchecked = {label, item, *sheet.aside, *map(sheet.find, others)}
    needed = (options.split_column, options.group_column, options.clean_label_column)
    columns, differing = {}, {}
    for name, values in sheet.frame.drop(columns=annotator).items():
        lines = firsts
        if name not in unchecked:
            codes, is_filled = _compared(values, bool(options.reading.literal))
            lines = _first_lines(items, is_filled.astype(int))
            # An item's features may be given just once. Remarks are on few of the items.
            is_remark = not options.reading.literal and is_filled[lines].mean() < 0.5
            if (differs := (codes != codes[lines][items]) & (is_filled | is_remark)).any():
                differing[name] = list(dict.fromkeys(names[differs]))
        columns[name] = values.iloc[lines].reset_index(drop=True)
    if sheet.gold is not None:
        columns[label] = columns[label].mask(sheet.gold[firsts] != "", sheet.gold[firsts])
    few = max(_MOST_ITEMS_THAT_DIFFER * (np.bincount(items) > 1).sum(), 1)
    has_features = any(is_feature(n) for n in columns if n not in (*unchecked, *differing))
    for name, among in differing.items():
        is_rare = len(among) <= few
        if name in (*map(sheet.find, needed), *(options.schema or ())) or (
            is_rare and options.reading.literal
        ):
            continue
        is_doubtful = is_feature(name) and (
            is_rare or not has_features or name in input_columns(sheet)
        )
        if is_doubtful and options.purpose == "training" and not options.reading.is_replay:
            raise SgnError(
                f"In {sheet.name}, lines with the same {item!r} ({some(map(repr, among), 3)}) "
                f"differ in {name!r}. If that column describes the votes, give --ignore-columns "
                f"{name}. If the lines are different items, give each an id of its own, or "
                f"--id-column {name}."
            )
        log.info(f"Column {name!r} differs between the votes on one item, so it is left out.")
        del columns[name]
    return sheet.with_frame(pd.DataFrame(columns)), _Cast(items, annotators, texts)


def _compared(values: pd.Series, is_literal: bool) -> tuple[np.ndarray, np.ndarray]:
    """A number for each cell, whatever its spelling, and whether it has a value."""
    codes, spellings = as_text(values).str.strip().factorize()
    if is_literal:
        return codes, np.asarray(spellings != "")[codes]
    keys = pd.Index([spelling_key(" ".join(text.split())) for text in spellings], object)
    return keys.factorize()[0][codes], ~spellings.str.lower().isin(MISSING)[codes]


def _texts(sheet: Sheet, name: str, options: ReadOptions) -> pd.Series:
    return as_text(sheet.frame[name]) if options.reading.literal else sheet.label_texts(name)


def _first_lines(items: np.ndarray, preference: np.ndarray) -> np.ndarray:
    lines = np.lexsort((-preference, items))
    return lines[np.diff(items[lines], prepend=-1) > 0]


def _count(
    cast: _Cast, items: int, options: ReadOptions, where: str
) -> tuple[np.ndarray, np.ndarray]:
    """Each item's votes, and its majority. A tie goes to the class that comes first."""
    cells = unescaped(tidied(cast.cells)).to_numpy(dtype=object)
    voted = ~are_blank(cells, options.unlabelled)
    require(voted.any(), f"{where} holds no votes.")
    labels = typed_labels(cells[voted].tolist())
    class_names = find_classes([labels], None if options.keeps_lists else options)
    choices = positions_in(class_names, labels, options.merges_spellings or None).tolist()
    ballots: list[dict[str, int]] = [{} for _ in range(items)]
    for item, name, choice in zip(cast.items[voted], cast.annotators[voted], choices, strict=True):
        ballots[item][name] = choice
    if repeats := len(choices) - sum(map(len, ballots)):
        log.info(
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
    sheet = sheet.with_frame(sheet.frame.reset_index(drop=True))
    for _, reason in sheet.drop_totals(votes):
        log.info("Skipped the %s of %s.", reason, sheet.name)
    return sheet
