"""The encoder for texts: sentence vectors, n-grams, and the table's other columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
import tensorflow as tf
from scipy import sparse

from sgn_tf._util.errors import require
from sgn_tf.data.dataset import Dataset
from sgn_tf.data.inputs import Inputs
from sgn_tf.kinds.encoder import Encoder, Reader, array_reader, on_host
from sgn_tf.kinds.tables.coding import with_common_values
from sgn_tf.kinds.tables.column_values import FREE_TEXT
from sgn_tf.kinds.tables.encoder import TableEncoder, input_names
from sgn_tf.kinds.tables.identifiers import FEWEST_ROWS
from sgn_tf.kinds.tables.inputs import frame_of
from sgn_tf.kinds.text.inputs import Texts, sizes, strings_of
from sgn_tf.kinds.text.ngrams import Ngrams
from sgn_tf.kinds.text.remarks import remarks_on
from sgn_tf.kinds.text.sentences import SentenceModel
from sgn_tf.models.backbones import BACKBONES, Backbone
from sgn_tf.models.own import is_own
from sgn_tf.runs.attachments import packed, unpacked
from sgn_tf.runs.settings import ModelOptions

_ROWS_FOR_STATISTICS = 2000
# N-grams tie a label to single words, so wrong ones are easy to learn. A long text says the
# same in many words, and bears more blur. A short one does not.
_BLUR_BY_CHARACTERS = ((75, 200), (1.0, 1.5))


@dataclass(frozen=True, kw_only=True)
class TextEncoder(Encoder):
    """The network reads a sentence vector for each text, then the n-grams, then the other columns.

    Each block is scaled as a whole. Scaling each value apart would blow up the
    weakest directions, and drown a few numbers in hundreds of values for the text.
    """

    kind = "text"
    columns: Sequence[Mapping[str, Any]]  # the texts, then those of a `TableEncoder`
    arrays: str  # the fields of `Ngrams`, with `centre` and `scale`
    model: str | None = None  # hf://OWNER/MODEL, or an absolute path
    revision: str | None = None
    digest: str = ""
    prefix: str = ""  # for the reader of run.json; the digest covers it
    sentence_width: int = 0  # of all text columns together
    blur: float = 1.0
    fewest_rows: int = FEWEST_ROWS  # that share each n-gram

    @classmethod
    def fit(cls, texts: Texts, options: ModelOptions) -> Self:
        require(not options.image_size, "--image-size is for images, and these are texts.")
        others = texts.other_columns()
        columns: list[Any] = [{"name": name, "kind": FREE_TEXT} for name in texts.text_columns]
        columns += TableEncoder.fit(others).columns if others else []
        names = input_names([column["name"] for column in columns])
        columns = [column | {"input": name} for column, name in zip(columns, names, strict=True)]
        strings, blur = strings_of(texts, columns), 1.0
        pretrained: dict[str, Any] = {}
        if options.backbone not in BACKBONES and not is_own(options.backbone):
            model = SentenceModel.find(str(options.backbone))
            pretrained = {
                "model": model.files.name,
                "revision": model.revision,
                "digest": model.digest,
                "prefix": model.files.prefix,
            }
        if not others:
            blur = float(np.interp(np.median(sizes(strings)), *_BLUR_BY_CHARACTERS))
        arrays = vars(Ngrams.fit(strings))
        unscaled = cls(columns=columns, arrays=packed(arrays), blur=blur, **pretrained)
        blocks = unscaled._sampled_blocks(texts)
        width = blocks["sentences"].shape[1] if pretrained else 0
        return replace(unscaled, arrays=packed(arrays | _statistics(blocks)), sentence_width=width)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._arrays["centre"].shape

    @property
    def clustered(self) -> bool:
        """A table must not lose its trees because it also has a column of notes."""
        return self.model is not None and self._others is None

    def matrix(self, inputs: Inputs) -> Any:
        blocks = list(self._vectors(inputs).values())
        if self._others:
            blocks.append(self._others.matrix(inputs))
        centre, scale = self._arrays["centre"], self._arrays["scale"]
        if sparse.issparse(blocks[-1]):
            texts = np.hstack(blocks[:-1])
            rows = sparse.hstack([sparse.csr_array(texts - centre[: texts.shape[1]]), blocks[-1]])
            return sparse.csr_array(rows.multiply(scale))
        rows = np.hstack(blocks)
        rows -= centre
        rows *= scale
        return rows

    def reader(self, inputs: Inputs) -> Reader:
        blocks = self._text_readers(inputs)
        blocks += [self._others.reader(inputs)] if self._others else []
        return lambda positions: self._row([read(positions) for read in blocks])

    def signature(self) -> dict[str, tf.TensorSpec]:
        texts = {name: tf.TensorSpec([None], tf.string, name) for name in self._text_inputs}
        return texts | (self._others.signature() if self._others else {})

    def serve(self, request: Mapping[str, tf.Tensor]) -> tf.Tensor:
        texts = [request[name] for name in self._text_inputs]
        blocks = [self._serve_sentences(column) for column in texts if self.model]
        blocks.append(self._ngrams(tf.stack(texts, axis=1)))
        return self._row([*blocks, self._others.serve(request)] if self._others else blocks)

    def adapted(self, options: ModelOptions, dataset: Dataset) -> Self:
        frame, groups = frame_of(dataset.train.inputs, self.columns), dataset.train.groups
        return replace(self, columns=with_common_values(self.columns, frame, groups))

    def served(self) -> dict[str, Any]:
        return {"kind": "text", "columns": list(self.columns)}

    def backbone(self, options: ModelOptions) -> Backbone:
        return BACKBONES["mlp"] if self.model else super().backbone(options)

    def warn_of_unfamiliar(self, inputs: Inputs) -> None:
        if self._others:
            self._others.warn_of_unfamiliar(inputs)

    def remarks(self, parts: Sequence[Inputs]) -> list[str]:
        strings = np.concatenate([strings_of(part, self.columns) for part in parts])
        names = [column["name"] for column in self.columns if column["kind"] == FREE_TEXT]
        model = self._sentences if self.model else None
        return remarks_on(dict(zip(names, strings.T, strict=True)), model, self._length)

    @property
    def _length(self) -> int | None:
        """The most tokens that are read of a text, if that is not the model's own limit."""
        return None

    def _serve_sentences(self, texts: tf.Tensor) -> tf.Tensor:
        return self._sentences(texts)

    def _text_readers(self, inputs: Inputs) -> list[Reader]:
        return [array_reader(block) for block in self._vectors(inputs).values()]

    def _row(self, blocks: list[tf.Tensor]) -> tf.Tensor:
        row = tf.ensure_shape(tf.concat(blocks, axis=1), [None, *self.shape])
        return (row - self._arrays["centre"]) * self._arrays["scale"]

    def _vectors(self, inputs: Inputs) -> dict[str, Any]:
        blocks = {"ngrams": self._ngram_vectors(inputs)}
        if not self.model:
            return blocks
        sentences = self._sentences.vectors(strings_of(inputs, self.columns).ravel())
        return {"sentences": sentences.reshape(len(inputs), -1), **blocks}

    def _ngram_vectors(self, inputs: Inputs) -> tf.Tensor:
        if inputs not in self._known_ngrams:
            vectors = self._ngrams.vectors(strings_of(inputs, self.columns))
            self._known_ngrams[inputs] = on_host(vectors)
        return self._known_ngrams[inputs]

    def _sampled_blocks(self, texts: Texts) -> dict[str, np.ndarray]:
        count = min(len(texts), _ROWS_FOR_STATISTICS)
        sample = texts.take(np.linspace(0, len(texts) - 1, count).astype(int))
        blocks = {name: np.asarray(block) for name, block in self._vectors(sample).items()}
        if self._others:
            blocks["others"] = self._others.reader(sample)(tf.range(count)).numpy()
        return blocks

    @cached_property
    def _known_ngrams(self) -> WeakKeyDictionary[Inputs, tf.Tensor]:
        """Training and an audit read the same rows several times. All readers share a tensor."""
        return WeakKeyDictionary()

    @property
    def _text_inputs(self) -> list[str]:
        return [column["input"] for column in self.columns if column["kind"] == FREE_TEXT]

    @cached_property
    def _others(self) -> TableEncoder | None:
        columns = [column for column in self.columns if column["kind"] != FREE_TEXT]
        return TableEncoder(columns=columns) if columns else None

    @cached_property
    def _arrays(self) -> dict[str, np.ndarray]:
        return unpacked(self.arrays)

    @cached_property
    def _ngrams(self) -> Ngrams:
        return Ngrams(*(self._arrays[name] for name in ("keys", "rarities", "directions")))

    @cached_property
    def _sentences(self) -> SentenceModel:
        return SentenceModel.as_it_was(str(self.model), self.revision, self.digest)


def _statistics(blocks: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """A centre and a scale for each value. The blocks then vary alike, and a value by about 1."""
    share = sum(block.shape[1] for block in blocks.values()) / len(blocks)
    centres, scales = [], []
    for name, block in blocks.items():
        variance = block.var(axis=0, dtype=np.float64).sum()
        scales += [np.sqrt(share / variance) if variance > 1e-8 else 1] * block.shape[1]
        # A table's numbers are centred already, and its categories must stay sparse.
        centres.append(block.mean(axis=0, dtype=np.float64) * (name != "others"))
    return {"centre": np.concatenate(centres, dtype="f"), "scale": np.array(scales, "f")}
