"""Which row of the user's probabilities or embeddings stands for which example."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from sgn_tf._util.errors import require, some
from sgn_tf.auditing.column_order import class_sums
from sgn_tf.data.cell_text import as_text, find_column
from sgn_tf.data.dataset import Dataset
from sgn_tf.review.rounds import joined

_BETTER_PAIRING = 4


def rows_in_order(dataset: Dataset) -> np.ndarray:
    """The source's audited rows as `Evidence` has them, then its unlabelled ones."""
    spare = dataset.unlabelled.rows if dataset.unlabelled else np.zeros(0, int)
    return np.concatenate([joined(dataset, "rows"), spare])


def places_of(
    dataset: Dataset, values: Any, name: str, given: Any, index: Any, ids: Any = None
) -> np.ndarray:
    """Where each row of `Evidence` stands in `values`: by id, by pandas's index, or in order."""
    rows, count = rows_in_order(dataset), values.shape[0]
    theirs = given.index if hasattr(given, "iloc") else None
    own = joined(dataset, "ids").astype(str).tolist()
    if own != rows[: len(own)].astype(str).tolist():
        if ids is None and theirs is not None and not _is_counted(theirs):
            ids = theirs.to_series() if set(own) <= set(map(str, theirs)) else None
        if ids is not None:
            places = {text: place for place, text in enumerate(as_text(ids).str.strip())}
            spare = dataset.unlabelled.ids.astype(str).tolist() if dataset.unlabelled else []
            wanted = own + (spare if all(text in places for text in spare) else [])
            missing = [text for text in wanted if text not in places]
            require(not missing, f"The {name} have no line with the id {some(map(repr, missing))}.")
            if len(places) == count:
                return np.array([places[text] for text in wanted])
    elif ids is not None:
        _require_same_ids(dataset, ids, count)
    if theirs is None or index is None or theirs.equals(index) or not theirs.is_unique:
        return _in_order(dataset, count, name)
    aligned = theirs.get_indexer(index)[rows]
    is_plain = _is_counted(theirs) or _is_counted(index)
    if (aligned < 0).any():
        require(
            is_plain or (aligned < 0).all(),
            f"The index of the {name} lacks {some(map(repr, index[rows[aligned < 0]]))}.",
        )
        return _in_order(dataset, count, name)
    if not is_plain or count != len(index):
        return aligned
    # 0, 1, 2 is also what a new frame gets. The classes differ only if the rows are paired rightly.
    labels, pairings = joined(dataset, "labels"), [aligned, _in_order(dataset, count, name)]
    fits = [
        np.square(class_sums(values[x[: len(own)]], labels, dataset.num_classes)).sum()
        for x in pairings
    ]
    require(
        not max(fits) < _BETTER_PAIRING * min(fits),
        f"The {name} have the data's index in another order. To pair the rows by it, give "
        f"{name}.loc[data.index]. To pair them as they stand, give {name}.to_numpy().",
    )
    return pairings[np.argmax(fits)]


def _is_counted(index: pd.Index) -> bool:
    return index.equals(pd.RangeIndex(len(index)))


def _require_same_ids(dataset: Dataset, ids: pd.Series, count: int) -> None:
    """Rows go by their order here, which the same ids in another order would belie."""
    shown = getattr(dataset.train.inputs, "shown", None)
    if shown is not None and (column := find_column(shown, str(ids.name))):
        places = _in_order(dataset, count, "probabilities")[: len(shown)]
        own, theirs = (as_text(x).str.strip().to_numpy() for x in (shown[column], ids))
        require(
            (own == theirs[places]).all() or not set(own) <= set(theirs),
            f"The probabilities list the data's {column!r} in another order. Give --id-column "
            f"{column}.",
        )


def _in_order(dataset: Dataset, count: int, name: str) -> np.ndarray:
    rows, audited = rows_in_order(dataset), len(joined(dataset, "rows"))
    for usable in (rows, rows[:audited]):
        if count == len(usable):
            return np.argsort(np.argsort(usable))
    whole = audited + len(dataset.skipped)
    fits = count in (whole, whole + len(dataset.test or ()), rows.max() + 1) and count > rows.max()
    require(
        fits,
        f"The {name} have {count:,} rows, but the data has {whole:,}. Give one row for each, in "
        "the same order.",
    )
    return rows
