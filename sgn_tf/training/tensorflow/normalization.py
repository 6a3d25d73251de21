"""Batch normalisation as training needs it. Saved models hold Keras's own layer."""

from __future__ import annotations

from typing import Any

import keras
import tensorflow as tf


def adapt_normalization(model: keras.Model, replicas: int) -> None:
    for layer in model._flatten_layers():
        if type(layer) is not keras.layers.BatchNormalization:
            continue
        if replicas > 1:
            # Statistics of the whole batch keep the update independent of the replica count,
            # and finite when a replica gets no examples.
            layer.synchronized = True
        elif layer.scale and layer.center and layer.trainable and layer.axis == -1:
            layer.call = _FusedCall(layer)


class _FusedCall:
    """Keras 3 spells the layer out in a dozen passes over the feature maps; this takes one."""

    def __init__(self, layer: keras.layers.BatchNormalization) -> None:
        self._layer, self._stock_call = layer, layer.call

    def __call__(self, inputs: tf.Tensor, training: bool | None = None, mask: Any = None) -> Any:
        layer = self._layer
        if not training or len(inputs.shape) not in (2, 4) or mask is not None:
            return self._stock_call(inputs, training=training, mask=mask)
        is_flat, channels = len(inputs.shape) == 2, inputs.shape[-1]
        # oneDNN takes longer to set up than a dense layer takes to run, and leaves volumes alone.
        outputs, mean, unbiased_variance = tf.compat.v1.nn.fused_batch_norm(
            tf.reshape(inputs, [-1, 1, 1, 1, channels]) if is_flat else inputs,
            layer.gamma.value,
            layer.beta.value,
            epsilon=layer.epsilon,
            data_format="NDHWC" if is_flat else "NHWC",
        )
        count = tf.cast(tf.size(inputs) // channels, tf.float32)
        variance = unbiased_variance * (count - 1) / count
        for moving, value in ((layer.moving_mean, mean), (layer.moving_variance, variance)):
            moving.assign_sub((1 - layer.momentum) * (moving - value))
        outputs = tf.reshape(outputs, [-1, channels]) if is_flat else outputs
        return tf.cast(outputs, layer.compute_dtype)
