"""Labels as a column of zeros and ones for each class, as in Roboflow's _classes.csv."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from sgn_tf._util.errors import require, some
from sgn_tf._util.progress import log
from sgn_tf.data.cell_text import TEXT, as_text
from sgn_tf.data.options import ReadOptions
from sgn_tf.formats.cells import NUMERAL
from sgn_tf.formats.manifests import is_feature
from sgn_tf.formats.sheet import Sheet

_ONE = r"(?i:1(?:[.,]0+)?|true)"
_FLAG = r"(?i:[01](?:[.,]0+)?|true|false|)"
_NO_CLASS = "unlabeled"
_LEAST_SHARE_WITH_ONE = 0.9


def add_label_column(sheet: Sheet, options: ReadOptions) -> None:
    """Where a sheet has no label column, and nothing but its examples and one-hot columns.

    Beside other features, such columns could as well be features themselves.
    """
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
    counts = ones.sum(axis=1)
    has_files = sheet.path_column(list(named)) is not None
    least = 0.5 if has_files else _LEAST_SHARE_WITH_ONE
    is_one_hot = (counts == 1).sum() > least * (counts > 0).sum()
    require(
        is_one_hot or not has_files,
        f"The columns {some(map(repr, names))} of {sheet.name} give most rows several classes, "
        "but a row can have only one. To learn one of them, name it as --label-column.",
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


def _are_flags(cells: list[str]) -> bool:
    return bool(cells) and all(re.fullmatch(_FLAG, cell) for cell in cells)


def _are_examples(cells: list[str]) -> bool:
    """Names of files, or texts."""
    return len(set(cells)) > 0.9 * len(cells) and not all(map(NUMERAL.fullmatch, cells))
