"""Matches a column's values to its vocabulary, alike in files and in an export's requests.

Letter case counts only where it tells two values of the vocabulary apart.
"""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd


def category_codes(cells: pd.Series, vocabulary: Sequence[str]) -> np.ndarray:
    """Each cell's place in `vocabulary`, or -1."""
    exact = {value: place for place, value in enumerate(vocabulary)}
    lower = {v.lower(): exact[v] for v in compress(vocabulary, _ignores_case(vocabulary))}
    codes, values = cells.factorize()
    return np.array([exact.get(v, lower.get(v.lower(), -1)) for v in values], np.int32)[codes]


def category_matches(values: Any, vocabulary: Sequence[str]) -> Any:
    """Whether each of the N strings is each value of `vocabulary`, as booleans [N, V]."""
    import tensorflow as tf

    # What `tidied` does to files.
    spaced = tf.strings.regex_replace(values, "\u00a0", " ")
    typed = tf.strings.regex_replace(spaced, r"^[\s\p{Z}]+|[\s\p{Z}]+$", "")[:, None]
    # TensorFlow lowers both sides, since its rules may differ from Python's for rare letters.
    lower = partial(tf.strings.lower, encoding="utf-8")
    lowered, ignores_case = lower(typed), _ignores_case(vocabulary)
    composed, split = (
        tf.equal(typed, known) | (tf.equal(lowered, lower(known)) & ignores_case)
        for known in (list(vocabulary), [unicodedata.normalize("NFD", v) for v in vocabulary])
    )
    return composed | split


def _ignores_case(vocabulary: Sequence[str]) -> list[bool]:
    spellings = Counter(value.lower() for value in vocabulary)
    return [spellings[value.lower()] == 1 for value in vocabulary]
