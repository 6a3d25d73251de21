"""Training through a sentence encoder."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from typing import Self

import keras
import numpy as np
import tensorflow as tf
from keras import KerasTensor, layers, ops

from sgn_tf.data.inputs import Inputs
from sgn_tf.kinds.encoder import Reader, array_reader
from sgn_tf.kinds.text.encoder import TextEncoder
from sgn_tf.kinds.text.inputs import Texts, strings_of
from sgn_tf.kinds.text.transformer import trained_dense
from sgn_tf.models.backbones import Backbone
from sgn_tf.models.blocks import batch_norm
from sgn_tf.runs.settings import ModelOptions

# Every text is padded to one length, which this share of the training texts fit into.
_SHARE_READ_WHOLE = 0.99
_HIDDEN_UNITS = 256
# Fine-tuning takes tiny steps, which suit the pretrained layers but would leave new ones unlearned.
# Before batch normalisation, weights this much smaller learn faster by its square.
_HIDDEN_START = 0.1
_OUTPUT_GAIN = 3.0


@dataclass(frozen=True, kw_only=True)
class TunedTextEncoder(TextEncoder):
    """Gives each text as its word vectors and a mask, in the place of its sentence vector.

    The word vectors stay as they are. Unlike token ids they can be mixed, as several methods do.
    `matrix`, which an audit's judges read, still gives the frozen model's sentence vectors.
    """

    kind = "tuned text"
    tokens: int

    @classmethod
    def fit(cls, texts: Texts, options: ModelOptions) -> Self:
        frozen = TextEncoder.fit(texts, options)
        ids = frozen._sentences.all_tokens(strings_of(texts, frozen.columns).ravel())[0]
        lengths = ids.row_lengths().numpy().reshape(len(texts), -1)
        tokens = math.ceil(np.quantile(lengths, _SHARE_READ_WHOLE, axis=0).max())
        return cls(**{f.name: getattr(frozen, f.name) for f in fields(frozen)}, tokens=tokens)

    @property
    def shape(self) -> tuple[int, ...]:
        return (super().shape[0] - self.sentence_width + self._words_width,)

    def backbone(self, options: ModelOptions) -> Backbone:
        return Backbone(build=self._build, reads="anything", pace="slow")

    def _build(self, inputs: KerasTensor) -> KerasTensor:
        width = self._sentences.files.config["hidden_size"]
        words = ops.reshape(inputs[:, : self._words_width], (-1, self.tokens, width + 1))
        # The clip is for a method that adds noise to its inputs.
        sentences = self._sentences.network(trained_dense)(
            words[:, :, :width], ops.clip(words[:, :, width], 0, 1)
        )
        centre, scale = (self._arrays[name][: self.sentence_width] for name in ("centre", "scale"))
        standardize = layers.Normalization(mean=centre.tolist(), variance=(scale**-2).tolist())
        sentences = standardize(ops.reshape(sentences, (-1, self.sentence_width)))
        features = layers.Concatenate()([sentences, inputs[:, self._words_width :]])
        start = keras.initializers.VarianceScaling(2 * _HIDDEN_START**2)
        hidden = layers.Dense(_HIDDEN_UNITS, use_bias=False, kernel_initializer=start)(features)
        centring = -_OUTPUT_GAIN / math.sqrt(2 * math.pi)
        return layers.Rescaling(_OUTPUT_GAIN, centring)(layers.ReLU()(batch_norm()(hidden)))

    @property
    def _length(self) -> int:
        return self.tokens

    @property
    def _words_width(self) -> int:
        per_token = self._sentences.files.config["hidden_size"] + 1
        return len(self._text_inputs) * self.tokens * per_token

    def _serve_sentences(self, texts: tf.Tensor) -> tf.Tensor:
        return self._flat_words(self._sentences.tokens(texts, self.tokens)[0])

    def _text_readers(self, inputs: Inputs) -> list[Reader]:
        def reader(texts: np.ndarray) -> Reader:
            ids = self._sentences.all_tokens(texts, self.tokens)[0]
            return lambda positions: self._flat_words(tf.gather(ids, positions))

        words = map(reader, strings_of(inputs, self.columns).T)
        return [*words, array_reader(self._ngram_vectors(inputs))]

    def _flat_words(self, ids: tf.RaggedTensor) -> tf.Tensor:
        vectors, mask = self._sentences.word_vectors(ids, self.tokens)
        words = tf.concat([vectors, mask[:, :, None]], axis=2)
        return tf.reshape(words, [-1, self._words_width // len(self._text_inputs)])

    def _row(self, blocks: list[tf.Tensor]) -> tf.Tensor:
        row = tf.ensure_shape(tf.concat(blocks, axis=1), [None, *self.shape])
        centre, scale = (self._arrays[name][self.sentence_width :] for name in ("centre", "scale"))
        words, rest = row[:, : self._words_width], row[:, self._words_width :]
        return tf.concat([words, (rest - centre) * scale], axis=1)
