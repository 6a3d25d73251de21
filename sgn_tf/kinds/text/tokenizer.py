"""A model's `tokenizer.json` as core TensorFlow operations, for training and serving alike."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from sgn_tf._util.errors import require
from sgn_tf.kinds.text.normalizers import SPACE, Spec, literal, normalizer, splitter
from sgn_tf.kinds.text.pieces import Unigram, WordPiece
from sgn_tf.kinds.text.strings import Lookup, beginnings, expanded, kept, split

_Encode = Callable[[tf.Tensor], tf.RaggedTensor]
# Bounds the work on a huge text. Ordinary text has about five characters to a token.
_CHARACTERS_READ_PER_TOKEN = 100


class Tokenizer:
    """Raises an SgnError that continues "…, because", if `spec` has a part that is not known."""

    def __init__(self, spec: Spec) -> None:
        model = spec["model"]
        # Older files leave the type out.
        kind = model.get("type") or ("BPE" if "merges" in model else "")
        require(
            kind in ("WordPiece", "Unigram", "") and not model.get("byte_fallback"),
            f"its tokenizer is {kind}, and only WordPiece and Unigram without bytes are read.",
        )
        self._pieces = Unigram(model) if "unk_id" in model else WordPiece(model)
        self._normalize = normalizer(spec["normalizer"])
        self._words = splitter(spec["pre_tokenizer"])
        added = spec["added_tokens"]
        self._raw = _Verbatim([token for token in added if not token["normalized"]], tf.identity)
        self._cleaned = _Verbatim([t for t in added if t["normalized"]], self._normalize)
        self._opening, self._closing = _frame(spec["post_processor"])

    def __call__(self, texts: tf.Tensor, length: int) -> tuple[tf.RaggedTensor, tf.Tensor]:
        """Up to `length` token ids for each text, and whether the text had more."""
        room = length - len(self._opening) - len(self._closing)

        def pieces(cleaned: tf.Tensor) -> tf.RaggedTensor:
            words = self._words(cleaned)[:, : room + 1]
            distinct, which = tf.unique(words.values)
            return expanded(words, tf.gather(self._pieces(distinct, room + 1), which))

        read = beginnings(texts, length * _CHARACTERS_READ_PER_TOKEN)
        ids = self._raw(read, lambda parts: self._cleaned(self._normalize(parts), pieces))
        opening, closing = (
            tf.tile(tf.constant([frame], tf.int32), [tf.size(texts), 1])
            for frame in (self._opening, self._closing)
        )
        return tf.concat([opening, ids[:, :room], closing], axis=1), ids.row_lengths() > room


class _Verbatim:
    """Tokens such as [SEP], which are found in a text before it is cut into words."""

    def __init__(self, tokens: Sequence[Spec], normalize: Callable[[tf.Tensor], tf.Tensor]) -> None:
        require(
            not any(token["single_word"] for token in tokens),
            "its tokenizer has added tokens that match only as whole words.",
        )
        with tf.init_scope():
            contents = normalize(tf.constant([token["content"] for token in tokens], tf.string))
            spellings = [content.decode() for content in contents.numpy()]
        self._find = Lookup(spellings)
        self._ids = np.array([-1, *(token["id"] for token in tokens)], np.int32)
        patterns = {
            f"{SPACE}*" * token["lstrip"]
            + literal(spelling)
            + f"{SPACE}*" * token["rstrip"]: spelling
            for token, spelling in zip(tokens, spellings, strict=True)
        }
        self._pattern = "|".join(sorted(patterns, key=lambda key: -len(patterns[key])))

    def __call__(self, texts: tf.Tensor, encode_rest: _Encode) -> tf.RaggedTensor:
        if not self._pattern:
            return encode_rest(texts)
        parts = split(texts, self._pattern, r"|\0|")
        bare = tf.strings.regex_replace(parts.values, f"^{SPACE}+|{SPACE}+$", "")
        ids = tf.gather(self._ids, self._find(bare) + 1)
        own = kept(tf.RaggedTensor.from_row_lengths(ids, tf.ones_like(ids, tf.int64)), ids >= 0)
        rest = encode_rest(tf.where(ids >= 0, "", parts.values))
        return expanded(parts, tf.concat([own, rest], axis=1))


def _frame(spec: Spec) -> tuple[list[int], list[int]]:
    """The ids before and after a text."""
    if "cls" in spec:
        return [spec["cls"][1]], [spec["sep"][1]]
    sides: list[list[int]] = [[]]
    for item in spec["single"]:
        if "Sequence" in item:
            sides.append([])
        else:
            sides[-1] += spec["special_tokens"][item["SpecialToken"]["id"]]["ids"]
    opening, closing = sides
    return opening, closing
