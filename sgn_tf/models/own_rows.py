"""The user's own network as the backbone for arrays, tables and texts."""

from __future__ import annotations

from typing import Literal

import keras
from keras import KerasTensor, layers

from sgn_tf._util.errors import SgnError, require
from sgn_tf.models.backbones import Backbone
from sgn_tf.models.own import OwnNetwork, first_line, is_untrained
from sgn_tf.models.pretrained import pooled

ArrayForm = Literal["standardized", "raw", "codes"]

_CODE_LAYERS = (layers.Embedding, layers.CategoryEncoding, layers.IntegerLookup, layers.Hashing)
_SCALING_LAYERS = (layers.Normalization, layers.Rescaling, layers.Discretization)
_CONVOLUTIONS = (layers.Conv2D, layers.SeparableConv2D, layers.DepthwiseConv2D)


def array_form(name: str) -> ArrayForm:
    """A network that knows something of an array's values must get them as they are."""
    network = OwnNetwork.find(name).read()
    if _has_layer(network, _CODE_LAYERS):
        return "codes"
    is_new = not network.weights or is_untrained(network)
    return "standardized" if is_new and not _has_layer(network, _SCALING_LAYERS) else "raw"


def own_backbone(name: str) -> Backbone:
    """Every `build` loads the network anew, and one without an `Input` then gets its weights."""
    file = OwnNetwork.find(name)
    network = file.read()
    last = network
    while getattr(last, "layers", None):
        last = last.layers[-1]
    require(
        not isinstance(last, layers.Softmax)
        and getattr(last, "activation", None) is not keras.activations.softmax,
        f"{name} ends in a softmax. Leave off the classification layer: each method adds its own.",
    )

    def build(rows: KerasTensor) -> KerasTensor:
        shape = tuple(rows.shape[1:])
        network, inputs = file.read(), keras.Input(shape)
        shaped = _as_declared(inputs, network, name)
        try:
            outputs = network(shaped)
        except Exception as error:  # each layer has errors of its own
            raise SgnError(
                f"{name} cannot read examples of shape {shape}: {first_line(error)}"
            ) from error
        require(
            len(keras.tree.flatten(outputs)) == 1,
            f"{name} has several outputs. A backbone gives one set of features.",
        )
        return pooled(keras.Model(inputs, outputs), rows)

    if _has_layer(network, _CONVOLUTIONS):
        return Backbone(build=build, digest=file.digest())
    return Backbone(build=build, reads="anything", pace="quick", digest=file.digest())


def _as_declared(rows: KerasTensor, network: keras.Model, name: str) -> KerasTensor:
    """The rows, with a last axis of 1 if the network's `Input` asks for it."""
    declared, shape = getattr(network, "inputs", None) or (), tuple(rows.shape[1:])
    if not declared:
        return rows
    require(
        len(declared) == 1 and declared[0].dtype != "string",
        f"{name} must read one Input of numbers. The columns of a table, and texts, reach it "
        f"encoded as one row, here of shape {shape}.",
    )
    wanted = tuple(declared[0].shape[1:])
    given = (*shape, 1) if wanted[len(shape) :] == (1,) else shape
    require(
        len(wanted) == len(given)
        and all(w in (None, g) for w, g in zip(wanted, given, strict=True)),
        f"{name} reads {wanted}, but these examples reach it with shape {shape}. Give it that "
        "Input, or leave the Input out of a Sequential model, which then fits any shape.",
    )
    return rows if given == shape else layers.Reshape(given)(rows)


def _has_layer(network: keras.Model, kinds: tuple[type, ...]) -> bool:
    return any(isinstance(layer, kinds) for layer in network._flatten_layers())
