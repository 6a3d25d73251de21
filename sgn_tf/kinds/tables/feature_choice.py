"""Which columns of a table are worth learning from."""

import re

import numpy as np
import pandas as pd

from sgn_tf._util.errors import require, some
from sgn_tf._util.progress import log
from sgn_tf.data.labels import lookalikes

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid|no\.?|nr\.?)|#|index|row|unnamed: \d+)|.*[a-z](Id|ID)"
)
_LABEL_NAME = re.compile(r"(?i).*label")
# In fewer rows, distinct values say nothing about a column.
_FEWEST_ROWS_TO_JUDGE = 20


def useful_features(frame: pd.DataFrame, where: str, kept: list[str]) -> pd.DataFrame:
    """`frame` without its empty columns and its ids, with a warning for each doubtful column.

    An id teaches nothing, or else gives away the label in a table that is sorted by class.
    """
    empty, ids, doubtful = [], [], []
    for name, column in frame.items():
        values = column.dropna() if column.dtype.kind == "f" else column[column != ""]
        if not len(values):
            empty.append(name)
        elif name in kept:
            continue
        elif _is_id(name, values):
            ids.append(name)
        elif _ID_NAME.fullmatch(name) or _LABEL_NAME.match(name) or _only_rises(values):
            doubtful.append(name)
    require(
        len(empty) + len(ids) < frame.shape[1],
        f"{where} has no features: its columns ({some(map(repr, frame), 10)}) are empty or look "
        "like ids or free text. A manifest lists its images in a column named 'path'.",
    )
    for names, message in (
        (empty, "Empty columns are not used: %s."),
        (ids, "Columns that look like an id or free text are not used as features: %s."),
        (
            doubtful,
            "Columns that may be an id or another label are used as features: %s. If they should "
            "not be, name them in --ignore-columns.",
        ),
    ):
        if names:
            log.warning(message, some(map(repr, names), 10))
    return frame.drop(columns=empty + ids)


def is_free_text(column: pd.Series) -> bool:
    """Whether the cells are phrases that seldom recur."""
    if column.dtype.kind == "f" or not len(cells := column[column != ""]):
        return False
    return cells.nunique() > len(cells) / 2 and cells.str.count(r"\S+").mean() >= 3


def warn_of_similar_categories(features: pd.DataFrame) -> None:
    found = [
        f"{group} in {name!r}"
        for name, column in features.items()
        if column.dtype.kind != "f"
        for group in lookalikes(column[column != ""].unique())
    ]
    if found:
        log.warning(
            "Some values differ only in case, spaces or spelling, and may count as separate "
            "categories: %s.",
            some(found),
        )


def _is_id(name: str, values: pd.Series) -> bool:
    is_number = values.dtype.kind == "f"
    if (is_number and not _are_whole(values)) or values.nunique() < max(0.95 * len(values), 2):
        return False
    if _ID_NAME.fullmatch(name):
        return True
    if len(values) < _FEWEST_ROWS_TO_JUDGE:
        return False
    # Row numbers stay dense when rows are shuffled, or some are dropped.
    return not is_number or (values.is_unique and values.max() - values.min() < 2 * len(values))


def _only_rises(values: pd.Series) -> bool:
    is_countable = values.dtype.kind == "f" and len(values) >= _FEWEST_ROWS_TO_JUDGE
    return is_countable and bool((np.diff(values) > 0).all()) and _are_whole(values)


def _are_whole(values: pd.Series) -> bool:
    return bool((np.rint(values.to_numpy()) == values.to_numpy()).all())
