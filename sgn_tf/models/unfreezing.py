"""Which weights of a pretrained network are trained further."""

import re

import keras
import numpy as np

# keras-hub and Keras's applications number their blocks: stack3_block1, layers_11, conv5_block2.
_BLOCK = re.compile(r".*?(block|layer)s?_?\d+[a-z]?")


def blocks_of(model: keras.Model) -> list[list[keras.Variable]]:
    """The trainable weights from input to output, by block.

    Outside numbered blocks, each layer with a kernel is one, with the normalisation after it.
    """
    blocks: dict[str, list[keras.Variable]] = {}
    name = ""
    for weight in model.trainable_weights:
        if numbered := _BLOCK.match(weight.path):
            name = numbered[0]
        elif weight.name.endswith("kernel"):
            name = weight.path
        blocks.setdefault(name, []).append(weight)
    return list(blocks.values())


def keep_fixed(model: keras.Model, last_blocks: int | None) -> None:
    """Fixes all but the last blocks, and batch normalisation everywhere.

    With the statistics of small batches, the network would not start as the frozen one ended.
    """
    for layer in model._flatten_layers():
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.trainable = False
    for block in blocks_of(model)[:-last_blocks] if last_blocks else ():
        for weight in block:
            weight.trainable = False


def pretrained_weights(network: keras.Model) -> list[keras.Variable]:
    """Those of the model inside a network, which built-in layers never are."""
    inner = [layer for layer in network.layers if isinstance(layer, keras.Model)]
    return [weight for model in inner for weight in model.weights]


def weight_spread(model: keras.Model) -> float:
    """The deviation of the weights in a typical layer."""
    spreads = [weight.numpy().std() for weight in model.weights if weight.name.endswith("kernel")]
    return float(np.median(spreads or [0]))
