"""Layers that the built-in backbones share. All are stock Keras, so saved models load anywhere."""

from typing import Any

import keras
import numpy as np
from keras import KerasTensor, layers

MOMENTUM = 0.9


def batch_norm(epsilon: float = 1e-5) -> keras.Layer:
    return layers.BatchNormalization(momentum=MOMENTUM, epsilon=epsilon)


def norm_relu(inputs: KerasTensor) -> KerasTensor:
    return layers.ReLU()(batch_norm()(inputs))


def convolution(inputs: KerasTensor, channels: int, size: int, stride: int = 1) -> KerasTensor:
    return layers.Conv2D(
        channels, size, stride, padding="same", use_bias=False, kernel_initializer="he_normal"
    )(inputs)


def use_common_momentum(model: keras.Model) -> None:
    """Replaces Keras's momentum of 0.99, with which a short run's statistics lag far behind."""
    for layer in model.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = MOMENTUM


def fixed_dense(inputs: KerasTensor, kernel: np.ndarray, bias: Any = 0.0) -> KerasTensor:
    """inputs @ kernel + bias. As a layer's weights, large arrays stay out of a model's JSON."""
    layer = layers.Dense(kernel.shape[1], kernel_initializer="zeros", trainable=False)
    outputs = layer(inputs)
    layer.set_weights([kernel, np.broadcast_to(bias, kernel.shape[1:])])
    return outputs


def fixed_table(rows: np.ndarray) -> layers.Layer:
    """Looks up `rows` by their positions."""
    return layers.Embedding(*rows.shape, "zeros", weights=rows, trainable=False)
