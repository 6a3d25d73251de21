"""What a table's profile is made of."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sgn_tf.data.spelling import CATEGORY, NUMBER

_MOST_CATEGORIES = 5


def measures_of(frame: pd.DataFrame, columns: Sequence[Mapping[str, Any]]) -> dict[str, np.ndarray]:
    """`columns` are those of a run or an export. No category is named that an export must hide."""
    numbers, shares = {}, {}
    for column in (column for column in columns if column["name"] in frame):
        cells, place = frame[column["name"]], f"column {column['name']!r}"
        if column["kind"] == CATEGORY:
            common = column["vocabulary"] if "fingerprints" in column else column.get("common", [])
            lower = cells.str.lower().to_numpy(object)
            for value in common[:_MOST_CATEGORIES]:
                shares[f"the share of {value!r} in {place}"] = lower == value.lower()
        elif column["kind"] == NUMBER and "cycles" not in column:  # dates are bound to move on
            numbers[place] = ((cells.to_numpy() - column["centre"]) / column["scale"]).clip(-4, 4)
            shares[f"the share of gaps in {place}"] = cells.isna().to_numpy()
    return numbers | shares
