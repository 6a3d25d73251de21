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

from sgn_tf.data.words import FALSE, MISSING, TRUE


def category_codes(cells: pd.Series, vocabulary: Sequence[str]) -> np.ndarray:
    """Each cell's place in `vocabulary`, or -1."""
    exact = {value: place for place, value in enumerate(vocabulary)}
    lower = {v.lower(): exact[v] for v in compress(vocabulary, _ignores_case(vocabulary))}
    codes, values = cells.factorize()
    return np.array([exact.get(v, lower.get(v.lower(), -1)) for v in values], np.int32)[codes]


def served_codes(values: Any, vocabulary: Sequence[str]) -> Any:
    """`category_codes` for a tensor of strings."""
    import tensorflow as tf

    # What `tidied` does to files.
    spaced = tf.strings.regex_replace(values, "\u00a0", " ")
    typed = tf.strings.regex_replace(spaced, r"^[\s\p{Z}]+|[\s\p{Z}]+$", "")
    # TensorFlow lowers both sides, since its rules may differ from Python's for rare letters.
    lower = partial(tf.strings.lower, encoding="utf-8")
    spellings = [*vocabulary, *(unicodedata.normalize("NFD", value) for value in vocabulary)]
    with tf.init_scope():
        lowered = lower(spellings).numpy()
    places, ignores_case = [*range(len(vocabulary))] * 2, _ignores_case(vocabulary) * 2
    exact = _looked_up(typed, dict(zip(spellings, places, strict=True)))
    loose = dict(compress(zip(lowered, places, strict=True), ignores_case))
    return tf.where(exact < 0, _looked_up(lower(typed), loose), exact) if loose else exact


def served_truths(words: Any) -> tuple[Any, Any]:
    """For a tensor of strings: 1, 0 or NaN for each, and whether it is a word for one of them."""
    import tensorflow as tf

    meanings = dict.fromkeys((*TRUE, "1"), 1.0) | dict.fromkeys((*FALSE, "0"), 0.0)
    meanings |= dict.fromkeys(MISSING, np.nan)
    codes = served_codes(words, list(meanings))
    return tf.gather(list(meanings.values()), tf.maximum(codes, 0)), codes >= 0


def _looked_up(keys: Any, table: dict[Any, int]) -> Any:
    """A search among sorted fingerprints, which unlike a hash table needs no initialising."""
    import tensorflow as tf

    fingerprints = partial(tf.strings.to_hash_bucket_fast, num_buckets=2**63 - 1)
    with tf.init_scope():
        known = fingerprints(list(table)).numpy()
    order, wanted = np.argsort(known), fingerprints(keys)
    at = tf.minimum(tf.searchsorted(known[order], wanted), len(order) - 1)
    values = np.array(list(table.values()), np.int32)[order]
    return tf.where(tf.gather(known[order], at) == wanted, tf.gather(values, at), -1)


def _ignores_case(vocabulary: Sequence[str]) -> list[bool]:
    spellings = Counter(value.lower() for value in vocabulary)
    return [spellings[value.lower()] == 1 for value in vocabulary]
