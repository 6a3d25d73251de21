"""The encoder that gives images as the features of a frozen pretrained backbone."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from sgn_tf._util.errors import require
from sgn_tf.data.inputs import Inputs
from sgn_tf.kinds.encoder import Encoder, Reader, array_reader, statistics
from sgn_tf.kinds.images.encoder import ImageEncoder
from sgn_tf.kinds.images.inputs import require_images
from sgn_tf.models.backbones import BACKBONES, Backbone
from sgn_tf.models.building import building
from sgn_tf.models.feature_cache import Batches, Extractor, cached, extracted
from sgn_tf.models.own import OwnNetwork, located
from sgn_tf.models.presets import HUB_PREFIX, Preset, model_folder, pinned_name
from sgn_tf.models.pretrained import checked_size, find_pretrained, is_transformer, pooled
from sgn_tf.runs.settings import ModelOptions


@dataclass(frozen=True, kw_only=True)
class FeatureEncoder(Encoder):
    """Images as the features of a frozen model, which is loaded only when the cache lacks some."""

    kind = "features"
    clustered = True
    name: str  # hf://OWNER/MODEL, or an absolute path
    image_size: int
    digest: str | None = None  # of local files
    revision: str | None = None  # of a model on the hub

    @classmethod
    def fit(cls, name: str, image_size: int | None, inputs: Inputs) -> Self:
        """An encoder that standardises the features of `inputs`, the training rows."""
        require_images(inputs)
        encoder = cls(name=located(name), image_size=checked_size(name, image_size))
        if name.startswith(HUB_PREFIX):  # the hub names a snapshot's folder by its commit
            encoder = replace(encoder, revision=model_folder(name, ["config.json"]).name)
        else:
            encoder = replace(encoder, digest=find_pretrained(name).digest())
        fitted = replace(encoder, **statistics(encoder._features(inputs), per_last_axis=True))
        # Hands on the model, if it had to be loaded.
        vars(fitted).update(vars(encoder) | vars(fitted))
        return fitted

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.mean),)

    def reader(self, inputs: Inputs) -> Reader:
        return array_reader(self._features(inputs))

    def matrix(self, inputs: Inputs) -> np.ndarray:
        mean, deviation = np.array([self.mean, self.deviation], np.float32)
        return (self._features(inputs) - mean) / deviation

    def signature(self) -> dict[str, tf.TensorSpec]:
        return self._images.signature()

    def serve(self, request: Mapping[str, tf.Tensor]) -> tf.Tensor:
        return self.extractor()(self._images.serve(request))

    def served(self) -> dict[str, Any]:
        return self._images.served()

    def warn_of_unfamiliar(self, inputs: Inputs) -> None:
        self._images.warn_of_unfamiliar(inputs)

    @staticmethod
    def backbone(options: ModelOptions) -> Backbone:
        return BACKBONES["mlp"]

    def keras_inputs(self) -> tuple[keras.KerasTensor, keras.KerasTensor]:
        inputs = keras.Input(self._images.shape)
        return inputs, self.extractor()(inputs)

    @property
    def _images(self) -> ImageEncoder:
        return ImageEncoder(height=self.image_size, width=self.image_size, interpolation="bicubic")

    @property
    def pinned(self) -> str:
        return pinned_name(self.name, self.revision)

    @cached_property
    def preset(self) -> Preset | OwnNetwork:
        preset = find_pretrained(self.pinned)
        require(
            self.digest is None or self.digest == preset.digest(),
            f"The pretrained model in {self.name} has changed since this run was trained on its "
            "features. Put the earlier files back, or train again.",
        )
        return preset

    @cached_property
    def network(self) -> keras.Model:
        # Features must not depend on a run's precision, and a run's random numbers must not
        # depend on whether the cache was warm: building layers draws seeds.
        with building(0), tf.init_scope():
            model = self.preset.load(self.image_size)
        model.trainable = False
        return model

    def extractor(self) -> Extractor:
        model = self.network
        mean, deviation = np.array(self.preset.statistics, np.float32)
        return lambda pixels: pooled(model, (pixels - mean) / deviation, training=False)

    def _features(self, inputs: Inputs) -> np.ndarray:
        read = self._images.reader(inputs)
        if self.digest is not None:
            _ = self.preset  # A warm cache must not hide changed weights.
        size = self.image_size
        extractor_name = f"{self.digest or self.pinned} at {size}x{size}, version 1"

        def compute(missing: np.ndarray) -> Batches:
            return extracted(missing, read, self.extractor(), is_transformer(self.network))

        return cached(inputs.content_keys(), extractor_name, compute)
