"""WordPiece and Unigram, which cut words into the pieces of a vocabulary.

Both work on all words at once, with their characters laid end to end.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from sgn_tf.kinds.text.strings import Lookup, kept

# Unigram scores an unknown character this far below its rarest piece.
_UNKNOWN_PENALTY = 10.0


class WordPiece:
    """Takes the longest piece, again and again. A word that this fails on is unknown as a whole."""

    def __init__(self, spec: Mapping[str, Any]) -> None:
        self._vocabulary = _Vocabulary(list(spec["vocab"]))
        self._ids = np.array(list(spec["vocab"].values()), np.int32)
        self._unknown = spec["vocab"][spec["unk_token"]]
        self._inner_prefix = spec["continuing_subword_prefix"]
        self._longest_word = spec["max_input_chars_per_word"]

    def __call__(self, words: tf.Tensor, most_pieces: int) -> tf.RaggedTensor:
        letters = _Letters(words, self._longest_word + 1)
        prefixes = tf.where(letters.before > 0, self._inner_prefix, "")
        found = self._vocabulary.starting_at_each(letters, prefixes)
        sizes = tf.reduce_max(tf.where(found >= 0, tf.range(1, found.shape[1] + 1), 0), axis=1)
        places = tf.gather(found, tf.maximum(sizes - 1, 0), batch_dims=1)
        is_last = (sizes == 0) | (sizes > letters.after)
        begins = _visited(letters.firsts, tf.where(is_last, -1, letters.places + sizes))
        fails = (begins & (sizes == 0)) | (letters.before >= self._longest_word)
        failed = tf.gather(
            tf.math.segment_max(tf.cast(fails, tf.int32), letters.word), letters.word
        )
        ids = tf.where(failed > 0, self._unknown, tf.gather(self._ids, tf.maximum(places, 0)))
        return kept(
            letters.rows.with_values(ids), tf.where(failed > 0, letters.before == 0, begins)
        )


class Unigram:
    """Takes the pieces whose scores have the largest sum, by Viterbi's algorithm."""

    def __init__(self, spec: Mapping[str, Any]) -> None:
        pieces, scores = zip(*spec["vocab"], strict=True)
        self._vocabulary, self._unknown = _Vocabulary(pieces), spec["unk_id"]
        self._scores = np.array([-np.inf, *scores])

    def __call__(self, words: tf.Tensor, most_pieces: int) -> tf.RaggedTensor:
        longest = self._vocabulary.longest
        letters = _Letters(words, most_pieces * longest)
        starting = self._vocabulary.starting_at_each(letters, "")
        # For each letter, the pieces that end with it. The longest comes first, and wins a tie.
        sizes = tf.range(longest, 0, -1)
        starts = tf.maximum(letters.places[:, None] + 1 - sizes, 0)
        ending = tf.gather(tf.reshape(starting, [-1]), starts * longest + sizes - 1)
        ending = tf.where(sizes <= letters.before[:, None] + 1, ending, -1)
        unknown_score = tf.constant(self._scores[1:].min() - _UNKNOWN_PENALTY, tf.float64)
        scores = tf.gather(self._scores, ending + 1)
        scores = tf.where((ending < 0) & (sizes == 1), unknown_score, scores)

        def totals(best: tf.Tensor, at: tf.Tensor) -> tf.Tensor:
            earlier = tf.gather(best, tf.maximum(at[:, None] - sizes, 0))
            is_inner = sizes <= tf.gather(letters.before, at)[:, None]
            return tf.gather(scores, at) + earlier * tf.cast(is_inner, tf.float64)

        def advance(best: tf.Tensor, at: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            best = tf.tensor_scatter_nd_update(
                best, at[:, None], tf.reduce_max(totals(best, at), 1)
            )
            return best, tf.boolean_mask(at + 1, tf.gather(letters.after, at) > 0)

        best = _until_none_is_left(advance, tf.zeros_like(scores[:, 0]), letters.firsts)
        choice = tf.argmax(totals(best, letters.places), axis=1, output_type=tf.int32)
        size, found = tf.gather(sizes, choice), tf.gather(ending, choice, batch_dims=1)
        previous = tf.where(size > letters.before, -1, letters.places - size)
        ends = _visited(tf.boolean_mask(letters.places, letters.after == 0), previous)
        ids = tf.where(found < 0, self._unknown, found)
        # Unknown characters in a row are one token.
        follows_unknown = (previous >= 0) & (
            tf.gather(ids, tf.maximum(previous, 0)) == self._unknown
        )
        return kept(
            letters.rows.with_values(ids), ends & ~(follows_unknown & (ids == self._unknown))
        )


class _Letters:
    """The first characters of some words, and for each one its place in its word."""

    def __init__(self, words: tf.Tensor, most: int) -> None:
        words = tf.strings.substr(words, 0, most, unit="UTF8_CHAR")
        self.rows = tf.strings.unicode_split(words, "UTF-8")
        splits = tf.cast(self.rows.row_splits, tf.int32)
        self.word, self.places = self.rows.value_rowids(), tf.range(splits[-1])
        self.before = self.places - tf.gather(splits, self.word)
        self.after = tf.gather(splits, self.word + 1) - self.places - 1
        self.firsts = tf.boolean_mask(self.places, self.before == 0)


class _Vocabulary:
    def __init__(self, pieces: Sequence[str]) -> None:
        self._find, self.longest = Lookup(pieces), max(map(len, pieces))

    def starting_at_each(self, letters: _Letters, prefixes: tf.Tensor | str) -> tf.Tensor:
        """[letters, longest]: the piece of each size that starts at each letter, or -1."""
        padded = tf.concat([letters.rows.values, [""] * self.longest], axis=0)
        strings = [prefixes]
        for shift in range(self.longest):
            strings.append(strings[-1] + tf.gather(padded, letters.places + shift))
        found = self._find(tf.stack(strings[1:], axis=1))
        found = tf.where(tf.range(self.longest) <= letters.after[:, None], found, -1)
        return tf.ensure_shape(found, [None, self.longest])


def _visited(starts: tf.Tensor, following: tf.Tensor) -> tf.Tensor:
    """Whether each place is reached from one of `starts`. A path ends where -1 follows."""

    def step(visited: tf.Tensor, at: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        onward = tf.gather(following, at)
        visited = tf.tensor_scatter_nd_update(visited, at[:, None], tf.ones_like(at))
        return visited, tf.boolean_mask(onward, onward >= 0)

    return _until_none_is_left(step, tf.zeros_like(following), starts) > 0


def _until_none_is_left(step: Any, result: tf.Tensor, at: tf.Tensor) -> tf.Tensor:
    shapes = (tf.TensorShape([None]),) * 2
    return tf.while_loop(lambda _, at: tf.size(at) > 0, step, (result, at), shapes)[0]
