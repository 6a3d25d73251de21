"""Operations on strings, made of core TensorFlow operations so that any server can run them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain

import numpy as np
import tensorflow as tf

# No valid UTF-8 holds this byte, so it can mark places in any text.
_CUT = b"\xff"
# No character outside these has a case, a decomposition or the role of a mark.
_CHANGEABLE = (range(0x1FC00), range(0x2F800, 0x2FA20), range(0xE0100, 0xE01F0))
_CHARACTERS_AT_ONCE = 400_000


def beginnings(texts: tf.Tensor, characters: int) -> tf.Tensor:
    """The first characters of each text. A request's bytes that are no UTF-8 become U+FFFD."""
    valid = tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8")
    return tf.strings.substr(valid, 0, characters, unit="UTF8_CHAR")


def in_chunks(texts: np.ndarray, sizes: np.ndarray) -> Iterator[tf.Tensor]:
    """Rows of `texts`, as many at a time as keeps the memory for their parts small."""
    chunk = np.cumsum(sizes) // _CHARACTERS_AT_ONCE
    for part in np.split(texts, np.flatnonzero(np.diff(chunk)) + 1):
        yield tf.constant(part, tf.string, part.shape)


def hashed(strings: tf.Tensor) -> tf.Tensor:
    """A 63-bit fingerprint of each string, the same on every machine."""
    return tf.strings.to_hash_bucket_fast(strings, 2**63 - 1)


def places_in(keys: np.ndarray, hashes: tf.Tensor) -> tf.Tensor:
    """The place of each of `hashes` among the sorted `keys`, or -1."""
    padded = tf.constant(np.append(keys, -1))
    places = tf.searchsorted(padded[:-1], tf.reshape(hashes, [-1]))
    places = tf.reshape(places, tf.shape(hashes))
    return tf.where(tf.gather(padded, places) == hashes, places, -1)


class Lookup:
    """Finds strings in a list. Unlike a lookup table, it is only constants in a graph."""

    def __init__(self, strings: Sequence[str]) -> None:
        with tf.init_scope():
            hashes = hashed(tf.constant(strings, tf.string)).numpy()
        order = np.argsort(hashes)
        self._keys, self._places = hashes[order], np.append(-1, order).astype(np.int32)

    def __call__(self, strings: tf.Tensor) -> tf.Tensor:
        """The place of each of `strings` in the list, or -1."""
        return tf.gather(self._places, places_in(self._keys, hashed(strings)) + 1)


class Rewrite:
    """Replaces whole strings, or each character, as `rules` say."""

    def __init__(self, rules: Mapping[str, str]) -> None:
        self._find, self._results = Lookup(list(rules)), ["", *rules.values()]

    def whole(self, strings: tf.Tensor, default: tf.Tensor) -> tf.Tensor:
        places = self._find(strings)
        return tf.where(places < 0, default, tf.gather(self._results, places + 1))

    def __call__(self, texts: tf.Tensor) -> tf.Tensor:
        characters = tf.strings.unicode_split(texts, "UTF-8")
        return joined(characters.with_values(self.whole(characters.values, characters.values)))


def character_rules(change: Callable[[str], str]) -> dict[str, str]:
    """The characters that `change` alters, with their results."""
    characters = map(chr, chain(*_CHANGEABLE))
    return {old: new for old in characters if (new := change(old)) != old}


def joined(parts: tf.RaggedTensor) -> tf.Tensor:
    return tf.strings.unsorted_segment_join(parts.values, parts.value_rowids(), parts.nrows())


def split(texts: tf.Tensor, pattern: str, rewrite: str) -> tf.RaggedTensor:
    r"""Replaces each match by `rewrite`, and cuts wherever that has a `|`. No part is empty.

    So `|` drops the matches, and `|\0|` makes each a part of its own.
    """
    marked = tf.strings.regex_replace(texts, pattern, rewrite.encode().replace(b"|", _CUT))
    parts = tf.strings.split(marked, _CUT)
    return kept(parts, parts.values != "")


def kept(rows: tf.RaggedTensor, mask: tf.Tensor) -> tf.RaggedTensor:
    """`rows` with only the values where the flat `mask` is true."""
    places = tf.where(mask)[:, 0]
    return tf.RaggedTensor.from_value_rowids(
        tf.gather(rows.values, places),
        tf.gather(rows.value_rowids(), places),
        rows.nrows(),
        validate=False,
    )


def expanded(rows: tf.RaggedTensor, parts: tf.RaggedTensor) -> tf.RaggedTensor:
    """`rows` with each value replaced by its row of `parts`."""
    splits = tf.gather(parts.row_splits, rows.row_splits)
    return tf.RaggedTensor.from_row_splits(parts.values, splits, validate=False)
