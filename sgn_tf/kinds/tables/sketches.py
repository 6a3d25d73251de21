"""Rows of a table, as the search for copies sees them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sgn_tf.data.sketch import Sketch, number_vectors, repeats_by_chance
from sgn_tf.kinds.tables.inputs import Table
from sgn_tf.kinds.text.inputs import FREE_TEXT
from sgn_tf.kinds.text.sketches import WIDTH, spelling_vectors


def sketch(parts: Sequence[Table]) -> Sketch:
    frame = pd.concat([part.frame for part in parts], ignore_index=True)
    texts = {name for name, kind in parts[0].schema.items() if kind == FREE_TEXT}
    numbers = frame.select_dtypes("float")
    blocks, is_blank = [], numbers.isna().all(axis="columns").to_numpy(copy=True)
    if numbers.shape[1]:
        size = len(parts[0])
        values = numbers.fillna(numbers[:size].median().fillna(0)).to_numpy()
        blocks.append(number_vectors([values[:size], values[size:]]))
    # A gap among numbers is a category too.
    gaps = numbers.loc[:, numbers.isna().any()].notna().replace({True: "a number", False: ""})
    spelled = pd.concat([frame.drop(columns=numbers.columns), gaps], axis="columns")
    if spelled.shape[1]:
        blocks.append(np.zeros((len(frame), WIDTH), np.float32))
    for name, cells in spelled.items():
        codes, spellings = cells.factorize()
        blocks[-1] += spelling_vectors(spellings, name, name in texts)[codes]
        is_blank &= np.asarray(spellings == "")[codes]
    # Nobody writes the same text by chance.
    by_chance = not texts and repeats_by_chance(
        [c.factorize()[0] for _, c in parts[0].frame.items()]
    )
    return Sketch(np.hstack(blocks), is_blank, by_chance)
