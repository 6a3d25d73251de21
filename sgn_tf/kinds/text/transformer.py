"""BERT and its close kin, with weights from a safetensors file."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops

from sgn_tf.ops import Tensor

Weights = Callable[[str], np.ndarray]
Step = Callable[[Tensor], Tensor]
# Makes a layer from the weight and bias of PyTorch's linear one, and an activation's name.
Dense = Callable[[np.ndarray, np.ndarray, str | None], Step]

_MPNET_FARTHEST = 128


@dataclass(frozen=True)
class Family:
    """How one `model_type` differs from BERT. The names are those of its weights."""

    block: str = "encoder.layer"
    query_key_value: tuple[str, ...] = tuple(
        f"attention.self.{n}" for n in ("query", "key", "value")
    )
    merge: tuple[str, str] = ("attention.output.dense", "attention.output.LayerNorm")
    feed_forward: tuple[str, ...] = ("intermediate.dense", "output.dense", "output.LayerNorm")
    first_position: int = 0
    has_token_types: bool = True
    has_distance_bias: bool = False


FAMILIES: Mapping[str, Family] = {
    "bert": Family(),
    "xlm-roberta": Family(first_position=2),
    "mpnet": Family(
        query_key_value=tuple(f"attention.attn.{name}" for name in "qkv"),
        merge=("attention.attn.o", "attention.LayerNorm"),
        first_position=2,
        has_token_types=False,
        has_distance_bias=True,
    ),
    "distilbert": Family(
        block="transformer.layer",
        query_key_value=tuple(f"attention.{name}_lin" for name in "qkv"),
        merge=("attention.out_lin", "sa_layer_norm"),
        feed_forward=("ffn.lin1", "ffn.lin2", "output_layer_norm"),
        has_token_types=False,
    ),
}
ACTIVATIONS = ("gelu", "relu", "silu")
_DISTILBERT_NAMES = {
    "dim": "hidden_size",
    "n_heads": "num_attention_heads",
    "n_layers": "num_hidden_layers",
    "activation": "hidden_act",
}


def with_bert_names(config: Mapping[str, Any]) -> dict[str, Any]:
    return {_DISTILBERT_NAMES.get(name, name): value for name, value in config.items()}


class Transformer:
    """New layers with the pretrained weights, to be called on real or symbolic tensors."""

    def __init__(self, config: Mapping[str, Any], weights: Weights, dense: Dense) -> None:
        family = FAMILIES[config["model_type"]]
        self._heads, self._width = config["num_attention_heads"], config["hidden_size"]

        def linear(*names: str, activation: str | None = None) -> Step:
            weight, bias = (
                np.concatenate([weights(f"{name}.{part}") for name in names])
                for part in ("weight", "bias")
            )
            return dense(weight, bias, activation)

        def norm(name: str) -> keras.Layer:
            layer = layers.LayerNormalization(epsilon=config.get("layer_norm_eps", 1e-12))
            return _loaded(layer, self._width, weights(f"{name}.weight"), weights(f"{name}.bias"))

        added = weights("embeddings.position_embeddings.weight")[family.first_position :]
        if family.has_token_types:
            added = added + weights("embeddings.token_type_embeddings.weight")[0]
        self._positions, self._first_norm = _table(added), norm("embeddings.LayerNorm")
        self._farthest, self._distance_bias = len(added), None
        if family.has_distance_bias:
            by_bucket = weights("encoder.relative_attention_bias.weight")
            self._distance_bias = _table(_by_distance(by_bucket, self._farthest))
        self._blocks = []
        for number in range(config["num_hidden_layers"]):
            *inputs, merge, middle, up, down, last = (
                f"{family.block}.{number}.{name}"
                for name in (*family.query_key_value, *family.merge, *family.feed_forward)
            )
            attention = linear(*inputs), linear(merge), norm(middle)
            feed_forward = linear(up, activation=config["hidden_act"]), linear(down), norm(last)
            self._blocks.append((*attention, *feed_forward))

    def __call__(self, vectors: Tensor, mask: Tensor) -> Tensor:
        """The last layer's states [B, T, H], for word vectors [B, T, H].

        `mask` [B, T] is 1 for a token and 0 for padding. It may lie between, as it does in mixup.
        """
        length, depth = ops.shape(mask)[1], self._width // self._heads
        positions = ops.cumsum(ops.ones_like(mask[:1, :], "int32"), axis=1) - 1
        # As one matrix, the tokens go through oneDNN's fused layers.
        states = ops.reshape(vectors + self._positions(positions), (-1, self._width))
        states = self._first_norm(states)
        bias = ops.log(mask + 1e-30)[:, None, None, :]
        if self._distance_bias is not None:
            distances = positions[:, None, :] - positions[:, :, None] + self._farthest
            bias += ops.transpose(self._distance_bias(distances), (0, 3, 1, 2))
        for spread, merge, middle, up, down, last in self._blocks:
            parts = ops.reshape(spread(states), (-1, length, 3, self._heads, depth))
            query, key, value = ops.unstack(ops.transpose(parts, (2, 0, 3, 1, 4)), 3)
            scores = ops.einsum("bntd,bnsd->bnts", query, key) / math.sqrt(depth) + bias
            attended = ops.transpose(ops.matmul(ops.softmax(scores), value), (0, 2, 1, 3))
            states = middle(states + merge(ops.reshape(attended, (-1, self._width))))
            states = last(states + down(up(states)))
        return ops.reshape(states, (-1, length, self._width))


def trained_dense(weight: np.ndarray, bias: np.ndarray, activation: str | None) -> Step:
    layer = layers.Dense(len(bias), activation, kernel_initializer="zeros")
    return _loaded(layer, weight.shape[1], weight.T, bias)


def frozen_dense(weight: np.ndarray, bias: np.ndarray, activation: str | None) -> Step:
    """A sixth quicker on a CPU: oneDNN prefers PyTorch's layout, and its own GELU is slow."""
    stored, offset = (tf.Variable(values, trainable=False) for values in (weight, bias))

    def apply(inputs: Tensor) -> Tensor:
        values = tf.nn.bias_add(tf.matmul(inputs, stored, transpose_b=True), offset)
        if activation != "gelu":
            return keras.activations.get(activation)(values)
        half = values * 0.5
        return half + half * tf.math.erf(values * math.sqrt(0.5))

    return apply


def _table(rows: np.ndarray) -> keras.Layer:
    # Not trained: a sparse gradient would suit neither the optimisers nor the replicas' sums.
    layer = layers.Embedding(*rows.shape, embeddings_initializer="zeros", trainable=False)
    return _loaded(layer, 1, rows)


def _loaded(layer: keras.Layer, inputs: int, *values: np.ndarray) -> keras.Layer:
    layer.build((None, inputs))
    layer.set_weights(values)
    return layer


def _by_distance(by_bucket: np.ndarray, farthest: int) -> np.ndarray:
    """MPNet's bias for each distance from -farthest to farthest. Far ones share buckets."""
    distances, half = np.arange(-farthest, farthest + 1), len(by_bucket) // 2
    exact, sizes = half // 2, np.abs(distances)
    steps = np.log2(np.maximum(sizes, exact) / exact) / math.log2(_MPNET_FARTHEST / exact)
    shared = np.minimum(exact + (steps * (half - exact)).astype(int), half - 1)
    return by_bucket[np.where(sizes < exact, sizes, shared) + half * (distances > 0)]
