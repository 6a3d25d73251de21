"""The tokenizers give the ids that Hugging Face's library gives."""

import random
import unicodedata

import pytest
import tensorflow as tf

from sgn_tf import SgnError
from sgn_tf.kinds.text.tokenizer import Tokenizer
from tests.texts import reference_tokens, unigram, word_piece

AWKWARD = [
    "",
    " ",
    "Café déjà vu",
    unicodedata.normalize("NFD", "Café Tiếng Việt 한"),
    "“Help” it’s — ok…",
    "👍👍🏽 👨‍👩‍👧 ❤️ 🇫🇷",
    "我的卡丢了，怎么办？",
    "<s>my</s> [SEP] a  </s>[UNK]x",
    "  refunds   resetting ",
    "a\r\nb\tc\x00d\u200be\u00a0f\u2028",
    "İ ΟΔΟΣ ß ﬁ ①™️ ｶﾞＡ",
    "aaaaaaa 0000 x",
    "مرحبا بِكُم",
    "▁a ▁ b▁",
    "สวัสดีน้ำ नमस्ते",
    "a" * 20,
    "a" * 21,
    "help " * 40,
    "我的" * 300,
]
SPECS = {
    "uncased": word_piece,
    "cased": lambda: word_piece(lowercase=False),
    "unigram": unigram,
    "unigram with a sequence of normalisers": lambda: unigram(splits_at_spaces=False),
}


@pytest.mark.parametrize("name", SPECS)
def test_tokens_and_cuts_equal_the_reference(name):
    spec, rng, alphabet = SPECS[name](), random.Random(0), "".join(AWKWARD[:-4])
    texts = AWKWARD + ["".join(rng.choices(alphabet, k=rng.randint(1, 15))) for _ in range(1500)]
    ids, cut = Tokenizer(spec)(tf.constant(texts), 16)
    expected = reference_tokens(spec, texts, 16)
    assert dict(zip(texts, ids.to_list(), strict=True)) == dict(zip(texts, expected, strict=True))
    assert cut.numpy().tolist() == [len(whole) > 16 for whole in reference_tokens(spec, texts)]


@pytest.mark.parametrize(
    ("change", "named"),
    [({"model": {"type": "BPE"}}, "BPE"), ({"pre_tokenizer": {"type": "Digits"}}, "Digits")],
)
def test_an_unknown_part_is_refused_and_not_guessed_at(change, named):
    with pytest.raises(SgnError, match=named):
        Tokenizer(word_piece() | change)
