"""Which columns of a table are worth learning from."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from sgn_tf._util.errors import some
from sgn_tf._util.progress import log
from sgn_tf.data.labels import lookalikes

EMPTY, ID = "empty", "looks like an id"

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid|no\.?|nr\.?)|#|index|row|unnamed: \d+)|.*[a-z](Id|ID)"
)
_LABEL_NAME = re.compile(r"(?i).*label")
# In fewer rows, distinct values say nothing about a column.
_FEWEST_ROWS_TO_JUDGE = 20


def useless_columns(frame: pd.DataFrame, kept: Collection[str]) -> dict[str, str]:
    """The empty columns and the ids, with the reason. Only the first can be among `kept`.

    An id teaches nothing, or else gives away the label in a table that is sorted by class.
    """
    reasons = {}
    for name, column in frame.items():
        if not len(values := _filled(column)):
            reasons[name] = EMPTY
        elif name not in kept and _is_id(name, values):
            reasons[name] = ID
    return reasons


def warn_of_useless(reasons: dict[str, str]) -> None:
    if empty := [name for name, reason in reasons.items() if reason == EMPTY]:
        log.warning(f"Empty columns are not used: {_named(empty)}.")
    if ids := [name for name, reason in reasons.items() if reason == ID]:
        log.warning(
            f"Columns that look like an id are not used as features: {_named(ids)}. Name an id in "
            "--id-column, and a feature in --number-columns, --category-columns or --text-columns."
        )


def warn_of_doubtful(features: pd.DataFrame, dates: Collection[str]) -> None:
    """Of columns that are used, but whose kind the user has not stated."""
    doubtful, rare, constant = [], [], []
    for name, column in features.items():
        values = _filled(column)
        is_rising = name not in dates and _only_rises(values)
        if _ID_NAME.fullmatch(name) or _LABEL_NAME.match(name) or is_rising:
            doubtful.append(name)
        elif values.dtype.kind != "f" and len(values) >= _FEWEST_ROWS_TO_JUDGE:
            counts = values.value_counts()
            if counts.iloc[0] == len(column):
                constant.append(name)
            elif 2 * (counts == 1).sum() > len(values):
                rare.append(name)
    if doubtful:
        log.warning(
            f"Columns that may be an id or another label are used as features: {_named(doubtful)}. "
            "Name each in --ignore-columns or --group-column if it is no feature, or else in "
            "--category-columns or --number-columns."
        )
    if rare:
        log.warning(
            f"Most cells of {_named(rare)} occur only once, and a category that does teaches "
            "nothing. Name such a column in --text-columns, --number-columns or --ignore-columns."
        )
    if constant:
        log.warning(
            f"Every row says the same in {_named(constant)}. Such a column teaches nothing, yet "
            "later tables must have it, unless you name it in --ignore-columns."
        )
    _warn_of_similar_categories(features)


def _warn_of_similar_categories(features: pd.DataFrame) -> None:
    found = [
        f"{group} in {name!r}"
        for name, column in features.items()
        if column.dtype.kind != "f"
        for group in lookalikes(_filled(column).unique())
    ]
    if found:
        log.warning(
            "Some values differ only in case, spaces or spelling, and may count as separate "
            "categories: %s.",
            some(found),
        )


def _named(names: list[str]) -> str:
    return some(map(repr, names), 10)


def _filled(column: pd.Series) -> pd.Series:
    return column.dropna() if column.dtype.kind == "f" else column[column != ""]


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
