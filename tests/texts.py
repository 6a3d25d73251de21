"""Texts to learn from, tiny sentence encoders, and a NumPy BERT that says what they compute."""

import base64
import json
import string

import numpy as np
import sentencepiece
import tokenizers
from safetensors.numpy import load_file, save_file
from scipy.special import erf, softmax
from sentencepiece.sentencepiece_model_pb2 import NormalizerSpec

TOPICS = {
    "billing": ["invoice", "refund", "charge", "payment"],
    "login": ["password", "account", "locked", "reset"],
    "shipping": ["parcel", "courier", "delayed", "address"],
}
FILLERS = ["my", "the", "please", "help", "is", "with", "again", "today"]
WIDTH, HEADS, LAYERS, LENGTH = 16, 2, 2, 24

_WORDS = [*FILLERS, *(word for words in TOPICS.values() for word in words), "cafe", "query", "aa"]
_LETTERS = [*string.ascii_lowercase, *"0.,:'“”’éß我的卡ᄒ한οσς👍"]


def tickets(rows=90, seed=0):
    """Short texts whose topic is their label."""
    rng = np.random.default_rng(seed)
    labels = [list(TOPICS)[row % 3] for row in range(rows)]
    words = ([*rng.choice(TOPICS[label], 2), *rng.choice(FILLERS, 3)] for label in labels)
    return [" ".join(rng.permutation(own)) for own in words], labels


def word_piece(lowercase=True):
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]
    pieces = [*special, *_WORDS, *_LETTERS, "A", "##s", "##ing", *(f"##{c}" for c in "aeiounxσς")]
    return _tokenizer(
        special,
        {"type": "BertNormalizer", "clean_text": True, "handle_chinese_chars": True}
        | {"strip_accents": None, "lowercase": lowercase},
        {"type": "BertPreTokenizer"},
        {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##"}
        | {"max_input_chars_per_word": 20, "vocab": {p: at for at, p in enumerate(pieces)}},
    )


def unigram(splits_at_spaces=True):
    special = ["<pad>", "<unk>", "<s>", "</s>"]
    pieces = ["▁", *_LETTERS, *_WORDS, *(f"▁{word}" for word in _WORDS), "我的", "▁a", "ing"]
    scores = np.random.default_rng(0).integers(-40, -8, len(pieces)) / 4  # with ties
    rules = sentencepiece.SentencePieceNormalizer(rule_name="nmt_nfkc")
    table = NormalizerSpec.FromString(rules.serialized_normalizer_spec()).precompiled_charsmap
    clean = {"type": "Precompiled", "precompiled_charsmap": base64.b64encode(table).decode()}
    mark = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}
    if splits_at_spaces:
        mark = {"type": "Sequence", "pretokenizers": [{"type": "WhitespaceSplit"}, mark]}
    else:
        one_space = {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "}
        strip = {"type": "Strip", "strip_left": False, "strip_right": True}
        clean = {"type": "Sequence", "normalizers": [clean, strip, one_space]}
    vocabulary = [[piece, 0.0] for piece in special] + list(zip(pieces, scores, strict=True))
    return _tokenizer(special, clean, mark, {"type": "Unigram", "unk_id": 1, "vocab": vocabulary})


def _tokenizer(special, normalizer, splitter, model):
    plain = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    added = [{"id": at, "content": t, "special": True, **plain} for at, t in enumerate(special)]
    added[-1]["lstrip"] = True
    opening, closing = ({"SpecialToken": {"id": token, "type_id": 0}} for token in special[2:])
    first, second = ({"Sequence": {"id": name, "type_id": 0}} for name in "AB")
    frame = {
        "type": "TemplateProcessing",
        "single": [opening, first, closing],
        "pair": [opening, first, closing, second, closing],
        "special_tokens": {t: {"id": t, "ids": [special.index(t)], "tokens": [t]} for t in special},
    }
    parts = {"normalizer": normalizer, "pre_tokenizer": splitter, "post_processor": frame}
    unused = dict.fromkeys(["truncation", "padding", "decoder"])
    return {"version": "1.0", "added_tokens": added, "model": model, **parts, **unused}


def reference_tokens(spec, texts, length=None):
    tokenizer = tokenizers.Tokenizer.from_str(json.dumps(spec)).compile()
    cut = length and tokenizers.Truncation(length)
    return [list(tokenizer.encode(text, truncation=cut).ids) for text in texts]


def write_model(folder, *, pooling=None, seed=0, **files):
    """A random BERT, as sentence-transformers saves it. `files` are further JSON files."""
    rng, weights = np.random.default_rng(seed), {}

    def add(name, *shape, bias=True):
        weights[f"{name}.weight"] = rng.normal(len(shape) == 1, 0.3, shape).astype("float32")
        if bias:
            weights[f"{name}.bias"] = rng.normal(0, 0.1, shape[0]).astype("float32")

    for name, rows in (("word", 100), ("position", 40), ("token_type", 2)):
        add(f"embeddings.{name}_embeddings", rows, WIDTH, bias=False)
    weights["embeddings.word_embeddings.weight"] *= 5
    add("embeddings.LayerNorm", WIDTH)
    for block in (f"encoder.layer.{number}" for number in range(LAYERS)):
        for name in ("self.query", "self.key", "self.value", "output.dense"):
            add(f"{block}.attention.{name}", WIDTH, WIDTH)
        add(f"{block}.intermediate.dense", 24, WIDTH)
        add(f"{block}.output.dense", WIDTH, 24)
        add(f"{block}.attention.output.LayerNorm", WIDTH)
        add(f"{block}.output.LayerNorm", WIDTH)
    steps = {"": "Transformer", "1_Pooling": "Pooling", "2_Normalize": "Normalize"}
    files = {
        "config": {"model_type": "bert", "hidden_size": WIDTH, "num_attention_heads": HEADS}
        | {"num_hidden_layers": LAYERS, "hidden_act": "gelu", "max_position_embeddings": 40},
        "tokenizer": word_piece(),
        "modules": [{"path": path, "type": f"models.{step}"} for path, step in steps.items()],
        "sentence_bert_config": {"max_seq_length": LENGTH},
        "1_Pooling/config": pooling or {"pooling_mode_mean_tokens": True},
    } | files
    (folder / "1_Pooling").mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    save_file(weights, folder / "model.safetensors")
    return folder


def reference_states(folder, text, bias=lambda length: 0):
    """The last layer's states [T, H] of the model that `write_model` wrote, in float64."""
    weights = {k: v.astype(float) for k, v in load_file(folder / "model.safetensors").items()}
    (ids,) = reference_tokens(json.loads((folder / "tokenizer.json").read_text()), [text], LENGTH)

    def linear(name, x):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(name, x):
        x = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    places = {"word": ids, "position": np.arange(len(ids)), "token_type": 0}
    x = sum(weights[f"embeddings.{name}_embeddings.weight"][at] for name, at in places.items())
    x = norm("embeddings", x)
    for block in (f"encoder.layer.{number}" for number in range(LAYERS)):
        query, key, value = (
            np.stack(np.split(linear(f"{block}.attention.self.{name}", x), HEADS, axis=1))
            for name in ("query", "key", "value")
        )
        scores = query @ key.mT / np.sqrt(WIDTH / HEADS) + bias(len(ids))
        attended = linear(f"{block}.attention.output.dense", np.hstack(softmax(scores, 2) @ value))
        x = norm(f"{block}.attention.output", x + attended)
        wide = linear(f"{block}.intermediate.dense", x)
        wide *= (1 + erf(wide / np.sqrt(2))) / 2
        x = norm(f"{block}.output", x + linear(f"{block}.output.dense", wide))
    return x
