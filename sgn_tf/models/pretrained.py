"""Pretrained image backbones."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras

from sgn_tf._util.errors import require
from sgn_tf.models import own
from sgn_tf.models.backbones import BACKBONES, Backbone, on_images
from sgn_tf.models.presets import Preset

# Smaller inputs ruin pretrained features, even where the images themselves are tiny.
DEFAULT_IMAGE_SIZE = 224

_SMALLEST_IMAGE_SIZE = 16
_CLASS_TOKENS = ("cls_token", "class_token", "class_embedding")
# DINOv2 reads its mask token only in pretraining, so it gets no gradient. Its resized position
# embeddings are resized again by every save and load, which would undo their training.
_NEVER_TRAINED = ("mask_token", "interpolated_position_embeddings")


def is_pretrained(name: str) -> bool:
    """Whether `name` is `hf://…` or a path. Built-in names win over folders called the same."""
    return name not in BACKBONES and (Path(name).name != name or Path(name).is_dir())


def find_pretrained(name: str) -> Preset | own.OwnNetwork:
    return (own.OwnNetwork if own.is_own(name) else Preset).find(name)


def pretrained_backbone(
    name: str,
    image_size: int | None = None,
    prepare: Callable[[keras.Model], None] = lambda model: None,
) -> Backbone:
    """The model `name` with trainable weights, which every `build` loads and prepares anew."""
    size, preset = checked_size(name, image_size), find_pretrained(name)

    def build(images: keras.KerasTensor) -> keras.KerasTensor:
        height, width = images.shape[1:3]
        require(height == width, f"{name} reads square images: set --image-size.")
        model = preset.load(height)
        if not model.trainable_weights:  # it was saved frozen; a partly frozen one stays so
            model.trainable = True
            for variable in model.weights:  # a loaded layer does not pass that on
                variable.trainable = variable.name.endswith(("kernel", "bias"))
        for variable in model.weights:
            if variable.name in _NEVER_TRAINED:
                variable.trainable = False
        prepare(model)
        return pooled(model, images)

    return Backbone(
        build=on_images(name, build, smallest=min(size, _SMALLEST_IMAGE_SIZE), rgb=True),
        image_size=size,
        statistics=preset.statistics,
    )


def checked_size(name: str, image_size: int | None) -> int:
    if own.is_own(name) and (size := image_size or own.OwnNetwork.find(name).natural_size()):
        return size
    size = DEFAULT_IMAGE_SIZE if image_size is None else image_size
    require(
        size >= _SMALLEST_IMAGE_SIZE,
        f"--image-size must be at least {_SMALLEST_IMAGE_SIZE} for a pretrained model, not {size}.",
    )
    return size


def is_transformer(model: keras.Model) -> bool:
    return any(variable.name in _CLASS_TOKENS for variable in model.weights)


def pooled(model: keras.Model, images: Any, **options: bool) -> Any:
    """A transformer's class token, or else the mean over all positions."""
    outputs = model(keras.tree.map_structure(lambda _: images, model.input), **options)
    (outputs,) = keras.tree.flatten(outputs)
    rank = len(outputs.shape)
    if rank == 3 and is_transformer(model):
        return outputs[:, 0]
    for _ in range(rank - 2):
        # Not `mean`: Keras names an operation for its function, and SGN's head has that name.
        outputs = keras.ops.average(outputs, axis=1)
    return outputs
