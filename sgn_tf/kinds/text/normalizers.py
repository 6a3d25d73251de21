"""The steps of a `tokenizer.json` that clean a text and cut it into words, as graph operations."""

from __future__ import annotations

import base64
import functools
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import tensorflow as tf

from sgn_tf._util.errors import require
from sgn_tf.kinds.text.strings import Rewrite, character_rules, expanded, joined, split

Spec = Mapping[str, Any]
Normalizer = Callable[[tf.Tensor], tf.Tensor]
Splitter = Callable[[tf.Tensor], tf.RaggedTensor]

# RE2's \s knows only ASCII.
SPACE = r"[\t-\r\x{85}\pZ]"
_PUNCTUATION = r"[[:punct:]\pP]"
# The blocks that BERT's tokenizer takes for Chinese, with the gaps that it leaves.
_CHINESE = (
    r"[\x{3400}-\x{4DBF}\x{4E00}-\x{9FFF}\x{F900}-\x{FAFF}\x{20000}-\x{2A6DF}"
    r"\x{2A700}-\x{2B81F}\x{2B920}-\x{2CEAF}\x{2F800}-\x{2FA1F}]"
)
# What clings to the character before it: accents, joiners, two vowel signs and skin tones.
_MARK = r"[\pM\x{200C}\x{200D}\x{FF9E}\x{FF9F}\x{E33}\x{EB3}\x{1F3FB}-\x{1F3FF}]"
_CONTROL = r"[\p{Cc}\p{Zl}\p{Zp}\x{200B}\x{200E}\x{200F}\x{FEFF}]"
_CLUSTER = f"\r\n|{_CONTROL}|.{_MARK}*"
_LONGEST_WHOLE_CLUSTER = 5  # bytes


def normalizer(spec: Spec | None) -> Normalizer:
    steps = [_NORMALIZERS[step["type"]](step) for step in _steps(spec, "normalizers", _NORMALIZERS)]
    return lambda texts: functools.reduce(lambda result, step: step(result), steps, texts)


def splitter(spec: Spec | None) -> Splitter:
    steps = [_SPLITTERS[step["type"]](step) for step in _steps(spec, "pretokenizers", _SPLITTERS)]

    def words_of(texts: tf.Tensor) -> tf.RaggedTensor:
        words = tf.RaggedTensor.from_row_lengths(texts, tf.ones_like(texts, tf.int64))
        for step in steps:
            words = expanded(words, step(words.values))
        return words

    return words_of


def _steps(spec: Spec | None, members: str, known: Iterable[str]) -> list[Spec]:
    if spec is None:
        return []
    if spec["type"] == "Sequence":
        return [step for member in spec[members] for step in _steps(member, members, known)]
    require(spec["type"] in known, f"its tokenizer has the step {spec['type']}.")
    return [spec]


def _bert(spec: Spec) -> Normalizer:
    lower = spec["lowercase"]
    plain = lower if spec["strip_accents"] is None else spec["strip_accents"]

    def simplified(character: str) -> str:
        if plain:
            parts = unicodedata.normalize("NFD", character)
            character = "".join(part for part in parts if unicodedata.category(part) != "Mn")
        return character.lower() if lower else character

    simplify = Rewrite(character_rules(simplified))

    def normalize(texts: tf.Tensor) -> tf.Tensor:
        if spec["clean_text"]:
            texts = tf.strings.regex_replace(texts, r"[\t\n\r\pZ]", " ")
            texts = tf.strings.regex_replace(texts, r"[\p{Cc}\p{Cf}\p{Co}\x{FFFD}]", "")
        if spec["handle_chinese_chars"]:
            texts = tf.strings.regex_replace(texts, _CHINESE, r" \0 ")
        return simplify(texts)

    return normalize


def _precompiled(spec: Spec) -> Normalizer:
    """SentencePiece's rules, as `tokenizers` applies them.

    A short cluster is replaced whole by the rule for its shortest beginning, and any other
    character by character.
    """
    import sentencepiece
    from sentencepiece.sentencepiece_model_pb2 import ModelProto

    model = ModelProto()
    model.normalizer_spec.precompiled_charsmap = base64.b64decode(spec["precompiled_charsmap"])
    rules = sentencepiece.SentencePieceNormalizer(model_proto=model.SerializeToString()).Decompile()
    rewrite = Rewrite(
        {old: new for old, new in rules if len(old.encode()) <= _LONGEST_WHOLE_CLUSTER}
    )

    def normalize(texts: tf.Tensor) -> tf.Tensor:
        clusters = split(texts, _CLUSTER, r"\0|")
        distinct, which = tf.unique(clusters.values)
        whole = apart = rewrite(distinct)
        for characters in (3, 2, 1):
            beginnings = tf.strings.substr(distinct, 0, characters, unit="UTF8_CHAR")
            whole = rewrite.whole(beginnings, default=whole)
        results = tf.where(tf.strings.length(distinct) <= _LONGEST_WHOLE_CLUSTER, whole, apart)
        return joined(clusters.with_values(tf.gather(results, which)))

    return normalize


def _replace(spec: Spec) -> Normalizer:
    pattern = spec["pattern"].get("Regex") or literal(spec["pattern"]["String"])
    content = spec["content"].replace("\\", "\\\\")
    return lambda texts: tf.strings.regex_replace(texts, pattern, content)


def _strip(spec: Spec) -> Normalizer:
    ends = [f"^{SPACE}+"] * spec["strip_left"] + [f"{SPACE}+$"] * spec["strip_right"]
    return lambda texts: tf.strings.regex_replace(texts, "|".join(ends), "")


def _bert_words(texts: tf.Tensor) -> tf.RaggedTensor:
    return split(tf.strings.regex_replace(texts, _PUNCTUATION, r" \0 "), SPACE, "|")


def _metaspace(spec: Spec) -> Splitter:
    """Each word begins with a visible space."""
    require(
        spec.get("add_prefix_space", True)
        and spec.get("prepend_scheme", "always") == "always"
        and spec.get("split", True),
        "its tokenizer does not mark the beginning of every word.",
    )
    mark = spec["replacement"]

    def words_of(texts: tf.Tensor) -> tf.RaggedTensor:
        spaced = tf.strings.regex_replace(texts, f"^[^ {mark}]", r" \0")
        return split(spaced, f"[ {mark}]", f"|{mark}")

    return words_of


def literal(text: str) -> str:
    """A pattern that matches just `text`."""
    return "".join(f"\\x{{{ord(character):X}}}" for character in text)


_NORMALIZERS: Mapping[str, Callable[[Spec], Normalizer]] = {
    "BertNormalizer": _bert,
    "Precompiled": _precompiled,
    "Replace": _replace,
    "Strip": _strip,
}
_SPLITTERS: Mapping[str, Callable[[Spec], Splitter]] = {
    "BertPreTokenizer": lambda _: _bert_words,
    "WhitespaceSplit": lambda _: lambda texts: split(texts, SPACE, "|"),
    "Metaspace": _metaspace,
}
