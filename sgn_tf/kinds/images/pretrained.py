"""Pretrained backbones: frozen, as an encoder of features, or trained through."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from sgn_tf._util.errors import require
from sgn_tf.data.inputs import Arrays, ImageFiles, Inputs
from sgn_tf.kinds.encoder import Encoder, ImageEncoder, Reader, array_reader, statistics
from sgn_tf.kinds.images.features import Extractor, cached_features
from sgn_tf.models.backbones import BACKBONES, Backbone, on_images
from sgn_tf.models.building import building
from sgn_tf.models.presets import HUB_PREFIX, Preset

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


def pretrained_backbone(name: str, image_size: int | None = None) -> Backbone:
    """The model `name` with trainable weights, which every `build` loads anew."""
    size = _checked_size(image_size)
    preset = Preset.find(name)

    def build(images: keras.KerasTensor) -> keras.KerasTensor:
        height, width = images.shape[1:3]
        require(height == width, f"{name} reads square images: set --image-size.")
        model = preset.load(height)
        for variable in model.weights:
            if variable.name in _NEVER_TRAINED:
                variable.trainable = False
        return _pooled(model, images)

    return Backbone(
        build=on_images(name, build, smallest=_SMALLEST_IMAGE_SIZE, rgb=True),
        image_size=size,
        statistics=preset.statistics,
    )


@dataclass(frozen=True, kw_only=True)
class FeatureEncoder(Encoder):
    """Images as the features of a frozen model, which is loaded only when the cache lacks some."""

    kind = "features"
    name: str  # hf://OWNER/MODEL, or an absolute path
    image_size: int
    digest: str | None = None  # of a local folder's files

    @classmethod
    def fit(cls, name: str, image_size: int | None, inputs: Inputs) -> Self:
        """An encoder that standardises the features of `inputs`, the training rows."""
        size = _checked_size(image_size)
        if name.startswith(HUB_PREFIX):
            encoder = cls(name=name, image_size=size)
        else:
            preset = Preset.find(name)
            folder = str(preset.files[0].parent.resolve())
            encoder = cls(name=folder, image_size=size, digest=preset.digest())
        fitted = replace(encoder, **statistics(encoder._features(inputs), per_last_axis=True))
        # Hands on the model, if it had to be loaded.
        vars(fitted).update(vars(encoder) | vars(fitted))
        return fitted

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.mean),)

    def reader(self, inputs: Inputs) -> Reader:
        return array_reader(self._features(inputs))

    def signature(self) -> dict[str, tf.TensorSpec]:
        return self._images.signature()

    def serve(self, request: Mapping[str, tf.Tensor]) -> tf.Tensor:
        return self.extractor()(self._images.serve(request))

    @property
    def _images(self) -> ImageEncoder:
        return ImageEncoder(height=self.image_size, width=self.image_size, interpolation="bicubic")

    @cached_property
    def _preset(self) -> Preset:
        preset = Preset.find(self.name)
        require(
            self.digest is None or self.digest == preset.digest(),
            f"The pretrained model in {self.name} has changed since this run was trained on its "
            "features. Put the earlier files back, or train again.",
        )
        return preset

    @cached_property
    def _model(self) -> keras.Model:
        # Features must not depend on a run's precision, and a run's random numbers must not
        # depend on whether the cache was warm: building layers draws seeds.
        with building(0), tf.init_scope():
            model = self._preset.load(self.image_size)
        model.trainable = False
        return model

    def extractor(self) -> Extractor:
        model = self._model
        mean, deviation = np.array(self._preset.statistics, np.float32)
        return lambda pixels: _pooled(model, (pixels - mean) / deviation, training=False)

    def _features(self, inputs: Inputs) -> np.ndarray:
        read = self._images.reader(inputs)
        assert isinstance(inputs, Arrays | ImageFiles)  # The reader refuses anything else.
        if self.digest is not None:
            _ = self._preset  # A warm cache must not hide changed weights.
        size = self.image_size
        extractor_name = f"{self.digest or self.name} at {size}x{size}, version 1"
        return cached_features(inputs, read, extractor_name, self.extractor)


def _checked_size(image_size: int | None) -> int:
    size = DEFAULT_IMAGE_SIZE if image_size is None else image_size
    require(
        size >= _SMALLEST_IMAGE_SIZE,
        f"--image-size must be at least {_SMALLEST_IMAGE_SIZE} for a pretrained model, not {size}.",
    )
    return size


def _pooled(model: keras.Model, images: Any, **options: bool) -> Any:
    """A transformer's class token, or else the mean over all positions."""
    outputs = model(keras.tree.map_structure(lambda _: images, model.input), **options)
    (outputs,) = keras.tree.flatten(outputs)
    rank = len(outputs.shape)
    if rank == 3 and any(variable.name in _CLASS_TOKENS for variable in model.weights):
        return outputs[:, 0]
    return outputs if rank == 2 else keras.ops.mean(outputs, axis=list(range(1, rank - 1)))
