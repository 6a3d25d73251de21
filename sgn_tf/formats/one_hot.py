"""Labels as a column of zeros and ones for each class, as in Roboflow's _classes.csv."""

from __future__ import annotations

import re
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from sgn_tf._util.errors import SgnError, require, some
from sgn_tf._util.progress import log
from sgn_tf.data.cell_text import TEXT, as_text
from sgn_tf.data.labels import NotClasses
from sgn_tf.data.options import ReadOptions
from sgn_tf.data.words import FALSE, TRUE
from sgn_tf.formats.cells import NUMERAL
from sgn_tf.formats.manifests import is_feature
from sgn_tf.formats.sheet import Sheet, list_text

_ONE = r"(?i:1(?:[.,]0+)?|true)"
_FLAG = r"(?i:[01](?:[.,]0+)?|true|false|)"
_NO_CLASS = "unlabeled"
_LEAST_SHARE_WITH_ONE = 0.9


def add_label_column(sheet: Sheet, options: ReadOptions) -> None:
    """Where a sheet has no label column, and nothing but its examples and one-hot columns.

    Beside other features, such columns could as well be features themselves.
    """
    if options.tag_columns:
        _add_tags(sheet, options)
        return
    has_labels = options.labels is not None or options.vote_columns or sheet.find("label")
    if has_labels or options.label_column != "label" or options.purpose == "predicting":
        return
    named = sheet.named_in(options)
    samples = {name: cells for name, cells in sheet.samples().items() if name not in named}
    names = [name for name, cells in samples.items() if _are_flags(cells)]
    others = [cells for name, cells in samples.items() if name not in names and is_feature(name)]
    if len(names) < 2 or not all(_are_examples(cells) for cells in others if len(set(cells)) > 1):
        return
    cells = [as_text(sheet.frame[name]).str.strip() for name in names]
    if not all(column.str.fullmatch(_FLAG).all() for column in cells):
        return
    ones = np.stack([column.str.fullmatch(_ONE).to_numpy(bool) for column in cells], axis=1)
    if options.keeps_lists:
        _add_tags(sheet, replace(options, tag_columns=names))
        return
    counts = ones.sum(axis=1)
    has_files = sheet.path_column(list(named)) is not None
    least = 0.5 if has_files else _LEAST_SHARE_WITH_ONE
    is_one_hot = (counts == 1).sum() > least * (counts > 0).sum()
    if has_files and not is_one_hot:
        raise NotClasses(
            f"The columns {some(map(repr, names))} of {sheet.name} give most rows several classes. "
            "If those are tags, give --target tags. To learn one, name it as --label-column."
        )
    if not is_one_hot or not (has_files or 2 * counts.astype(bool).sum() > len(counts)):
        return
    if len(several := np.flatnonzero(counts > 1)):
        log.info(
            f"In {sheet.name}, row {some(several)} has several classes, so it counts as unlabelled."
        )
    classes = np.array(["" if name.lower() == _NO_CLASS else name for name in names], object)
    labels = np.where(counts == 1, classes[ones.argmax(axis=1)], "")
    sheet.frame = sheet.frame.assign(label=pd.Series(labels, dtype=TEXT))
    sheet.one_hot = names
    sheet.aside |= dict.fromkeys(names, "one-hot, and read as the label")


def _add_tags(sheet: Sheet, options: ReadOptions) -> None:
    """A row of zeros has no tags, and a row of blanks has no label."""
    is_optional = options.purpose != "training" and not any(map(sheet.find, options.tag_columns))
    if options.purpose == "predicting" or (is_optional and sheet.find(options.label_column)):
        return
    names = [sheet.column(name, "tag column") for name in dict.fromkeys(options.tag_columns)]
    require(
        not sheet.find(options.label_column),
        f"{sheet.name} has a column {options.label_column!r} beside --tag-columns. Give the tags "
        "an unused name with --label-column, and name that column in --ignore-columns if it is "
        "no feature.",
    )
    words = np.stack(
        [as_text(sheet.frame[n]).str.strip().str.lower().to_numpy(object) for n in names]
    )
    has_totals = bool(sheet.apparent_totals()) and not _are_flags(list(words[:, -1]))
    if has_totals:  # without a label, the row is known for what it is
        words[:, -1] = ""
    codes, spellings = pd.factorize(words.ravel())
    is_one = np.array([bool(re.fullmatch(_ONE, w)) or w in (*TRUE, "x") for w in spellings])
    for at, word in enumerate(spellings):
        if not (is_one[at] or word in FALSE or re.fullmatch(_FLAG, word)):
            column, row = divmod(int(np.argmax(codes == at)), words.shape[1])
            raise SgnError(
                f"The tag column {names[column]!r} of {sheet.name} must hold 0 or 1, but has "
                f"{word!r} in row {row}."
            )
    ones, is_blank = is_one[codes].reshape(words.shape).T, (words == "").all(axis=0)
    # Where people only tick what applies, a row of blanks has no tags either.
    is_blank &= not (is_one | (spellings == "")).all()
    is_blank[-1] |= has_totals
    lists = (list_text(list(compress(names, row))) for row in ones)
    cells = ["" if blank else text for blank, text in zip(is_blank, lists, strict=True)]
    sheet.frame = sheet.frame.assign(**{options.label_column: pd.array(cells, TEXT)})
    sheet.one_hot, sheet.listed = names, options.label_column
    sheet.aside |= dict.fromkeys(names, "a tag")


def _are_flags(cells: list[str]) -> bool:
    return bool(cells) and all(re.fullmatch(_FLAG, cell) for cell in cells)


def _are_examples(cells: list[str]) -> bool:
    """Names of files, or texts."""
    return len(set(cells)) > 0.9 * len(cells) and not all(map(NUMERAL.fullmatch, cells))
