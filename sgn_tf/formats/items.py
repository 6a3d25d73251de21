"""Which lines of a sheet are about the same item, where no column says so."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sgn_tf._util.errors import require
from sgn_tf._util.progress import log
from sgn_tf.data.cell_text import as_text, tidied
from sgn_tf.data.options import ReadOptions
from sgn_tf.formats.image_search import names_image
from sgn_tf.formats.manifests import is_feature, is_id
from sgn_tf.formats.sheet import FILE, ITEM, Sheet
from sgn_tf.kinds.text.recognition import looks_like_text

# Without ids, a smaller share of recurring lines are duplicates, which the audit reports.
_LEAST_OVERLAP = 0.1
_MOST_UNANIMOUS_VOTES = 100
_VERSION = re.compile(
    r"(?i)(?<![a-z])(copy|backup|old|v\d+|clean(ed)?|corrected|fixed|noisy|sample|small)(?![a-z])"
)
_SHARD = re.compile(r"part-\d|\d-of-\d|=")


def with_items(sheet: Sheet, options: ReadOptions) -> tuple[Sheet, dict[str, Any]]:
    """Finds the annotators and items of votes. Also gives the options that say so."""
    if options.reading.literal or options.purpose == "predicting" or options.vote_columns:
        return sheet, {}
    label, named = sheet.find(options.label_column), sheet.find(options.id_column)
    who = sheet.find(options.annotator_column)
    if not label or not (who or FILE in sheet.frame):
        return sheet, {}
    sheet, found = sheet.with_frame(sheet.frame.copy(deep=False)), {}
    if is_confirmed := who == FILE:
        who, options = None, replace(options, annotator_column=None)
    unused = {label, who, *map(sheet.find, (options.split_column, *options.ignore_columns))}
    inputs = [name for name in input_columns(sheet) if name not in unused]
    if FILE in sheet.frame and (shared := _shared_items(sheet, options, inputs, unused)):
        log.info(f"The files in {sheet.name} label the same items, so each is an annotator's.")
        if who:  # who may have the same number in each file
            sheet.frame[FILE] += " " + as_text(sheet.frame[who])
        found = {"annotator_column": FILE, "id_column": name_items(sheet, *shared)}
        require(
            is_confirmed or who or not options.asks or not _are_versions(sheet, label, shared[1]),
            f"The files in {sheet.name} seem to be copies or versions of one table. Name the one "
            f"that is meant. If each is an annotator's, give --annotator-column '{FILE}'.",
        )
    elif who and not (named or sheet.path_column([label, who])) and inputs:
        found = {"id_column": name_items(sheet, None, inputs)}
    elif who and named in inputs and not names_image(sheet.texts(named)[0]):
        found = {"id_column": name_items(sheet, None, [named])}
    return sheet, found


def input_columns(sheet: Sheet) -> list[str]:
    """Those with a text or an image in every line, the longest first."""
    sizes = {}
    for name, cells in sheet.frame.items():
        if pd.api.types.infer_dtype(cells) == "string" and name not in (*sheet.aside, ITEM):
            text = as_text(cells)
            is_input = names_image(text.iloc[0]) or looks_like_text(name, text.drop_duplicates())
            if is_input and (text != "").mean() > 0.95:
                sizes[name] = text.str.len().sum()
    return sorted(sizes, key=sizes.__getitem__, reverse=True)


def name_items(sheet: Sheet, id_column: str | None, key: list[str]) -> str:
    """The column that names the lines which are equal in `key`. It is added if none does."""
    items = _codes(sheet, key)
    if id_column and np.array_equal(items, _codes(sheet, [id_column])):
        return id_column
    firsts = np.unique(items, return_index=True)[1]
    names = pd.Series(sheet.texts(id_column or key[0])[firsts])
    if not id_column and (len(key) > 1 or key[0] not in input_columns(sheet)):
        names = pd.Series(map(str, range(len(firsts))))
    repeats = names.groupby(names).cumcount() + 1
    names = names.mask(repeats > 1, names + " (" + repeats.astype(str) + ")")
    sheet.frame[ITEM], sheet.implied["id_column"] = names.to_numpy()[items], ITEM
    if id_column:
        sheet.aside[id_column] = "does not tell the items apart"
    return ITEM


def _shared_items(
    sheet: Sheet, options: ReadOptions, inputs: list[str], unused: set[str | None]
) -> tuple[str | None, list[str]] | None:
    """The id and key of items that recur between the files, if those are votes."""
    files = sheet.frame[FILE]
    if any(map(_SHARD.search, files.unique())):
        return None
    names = [name for name in sheet.frame if name not in (*unused, FILE)]
    own = sheet.find(options.id_column) or next(filter(is_id, names), None)
    features = [name for name in names if name not in (*sheet.aside, own) and is_feature(name)]
    who = list(filter(None, [sheet.find(options.annotator_column)]))
    # Ids start again in each split.
    split = [name for name in sheet.added if name == options.split_column]

    def recurring(key: list[str]) -> int:
        """Lines beyond those that a table of few possible rows repeats within a file too."""
        lines = pd.DataFrame({"item": _codes(sheet, key + who + split), "file": files.to_numpy()})
        within = int(lines.duplicated().sum())
        between = int(lines["item"].duplicated().sum()) - within
        return between if between > 5 * within else 0

    # An annotator's remarks may be text too, but are rarely the longest.
    keys = [inputs, inputs[:1]] if inputs else [features]
    key = next((key for key in keys if key and recurring(key)), keys[-1])
    alone = recurring(key) if key else 0
    if own and 2 * recurring([own, *key]) > alone:
        return own, [own, *key, *split]
    return (own, key + split) if alone >= _LEAST_OVERLAP * len(files) else None


def _are_versions(sheet: Sheet, label: str, key: list[str]) -> bool:
    """As votes, copies would make every label look certain."""
    votes = pd.DataFrame({"item": _codes(sheet, key), "label": sheet.label_texts(label)})
    repeats = votes["item"].duplicated().sum()
    is_unanimous = repeats >= _MOST_UNANIMOUS_VOTES and repeats == votes.duplicated().sum()
    return is_unanimous or any(map(_VERSION.search, sheet.frame[FILE].unique()))


def _codes(sheet: Sheet, key: list[str]) -> np.ndarray:
    cells = pd.DataFrame({name: tidied(as_text(sheet.frame[name])) for name in key})
    return cells.groupby(list(cells), sort=False).ngroup().to_numpy()
