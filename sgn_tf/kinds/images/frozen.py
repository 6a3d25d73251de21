"""The encoder that gives images as the features of a frozen pretrained backbone."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from sgn_tf._util.errors import require
from sgn_tf.data.dataset import Dataset
from sgn_tf.data.inputs import Inputs
from sgn_tf.kinds.encoder import Encoder, Reader, array_reader, statistics
from sgn_tf.kinds.images.encoder import ImageEncoder
from sgn_tf.kinds.images.inputs import require_images
from sgn_tf.kinds.images.second_look import SecondLook, shifted
from sgn_tf.learners.problem import Problem
from sgn_tf.models.backbones import BACKBONES, Backbone
from sgn_tf.models.building import building
from sgn_tf.models.feature_cache import Extractor, cached, compiled, extracted
from sgn_tf.models.own import OwnNetwork, located
from sgn_tf.models.presets import HUB_PREFIX, Preset, model_folder, pinned_name
from sgn_tf.models.pretrained import checked_size, find_pretrained, is_transformer, pooled
from sgn_tf.runs.settings import ModelOptions

# The weights that choose the images for a second look are stored in `run.json`.
_MOST_CLASSES_TO_LOOK_AGAIN = 100


@dataclass(frozen=True, kw_only=True)
class FeatureEncoder(Encoder):
    """Images as the features of a frozen model, which is loaded only when the cache lacks some."""

    kind = "features"
    clustered = True
    name: str  # hf://OWNER/MODEL, or an absolute path
    image_size: int
    digest: str | None = None  # of local files
    revision: str | None = None  # of a model on the hub
    second_look: dict[str, Any] | None = None  # the fields of a `SecondLook`

    @classmethod
    def fit(cls, name: str, image_size: int | None, inputs: Inputs) -> Self:
        """An encoder that standardises the features of `inputs`, the training rows."""
        require_images(inputs)
        encoder = cls(name=located(name), image_size=checked_size(name, image_size))
        if name.startswith(HUB_PREFIX):  # the hub names a snapshot's folder by its commit
            encoder = replace(encoder, revision=model_folder(name, ["config.json"]).name)
        else:
            encoder = replace(encoder, digest=find_pretrained(name).digest())
        return encoder._with(**statistics(encoder._features(inputs), per_last_axis=True))

    def adapted(self, options: ModelOptions, dataset: Dataset) -> Self:
        train, classes = dataset.train, dataset.num_classes
        if not options.second_look or classes > _MOST_CLASSES_TO_LOOK_AGAIN:
            return self
        problem = Problem(self.matrix(train.inputs), train.labels, classes, train.groups)
        mean, deviation = np.array([self.mean, self.deviation])
        look = SecondLook.fit(problem, mean, deviation, self.image_size)
        return self._with(second_look=asdict(look))

    def _with(self, **fields: Any) -> Self:
        changed = replace(self, **fields)
        # Hands on the model, if it had to be loaded.
        vars(changed).update(vars(self) | vars(changed))
        return changed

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
        pixels, extract = self._images.serve(request), self.extractor()
        found = self._look.served_features(pixels, extract) if self._look else extract(pixels)
        # A network may lose the NaN that marks an unreadable image.
        return tf.where(tf.math.is_nan(pixels[:, 0, 0, :1]), np.nan, found)

    def served(self) -> dict[str, Any]:
        return self._images.served()

    def warn_of_unfamiliar(self, inputs: Inputs) -> None:
        self._images.warn_of_unfamiliar(inputs)

    @staticmethod
    def backbone(options: ModelOptions) -> Backbone:
        return BACKBONES["mlp"]

    def keras_inputs(self) -> tuple[keras.KerasTensor, keras.KerasTensor]:
        inputs, extract = keras.Input(self._images.shape), self.extractor()
        return inputs, self._look.features(inputs, extract) if self._look else extract(inputs)

    @property
    def _look(self) -> SecondLook | None:
        return SecondLook(**self.second_look) if self.second_look else None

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

    @cached_property
    def _compiled(self) -> Extractor:
        return compiled(self.extractor(), is_transformer(self.network))

    def _features(self, inputs: Inputs) -> np.ndarray:
        read, keys = self._images.reader(inputs), inputs.content_keys()
        if self.digest is not None:
            _ = self.preset  # A warm cache must not hide changed weights.
        size = self.image_size
        name = f"{self.digest or self.pinned} at {size}x{size}, version 1"
        first = cached(keys, name, lambda new: extracted(new, read, self._compiled, "Features"))

        def look_again(rows: np.ndarray, shift: list[int]) -> np.ndarray:
            def view(batch: tf.Tensor) -> tf.Tensor:
                return shifted(read(tf.gather(rows.astype(np.int32), batch)), shift)

            return cached(
                [keys[row] for row in rows],
                f"{name}, by {shift}",
                lambda new: extracted(new, view, self._compiled, "Second look"),
            )

        return self._look.stored_features(first, look_again) if self._look and keys else first
