"""Chooses the encoder and backbone for some data, and builds networks from them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import keras
import numpy as np

from sgn_tf._util.errors import require, unknown_name
from sgn_tf._util.progress import log
from sgn_tf.data.dataset import Dataset
from sgn_tf.kinds.encoder import Encoder
from sgn_tf.models.backbones import BACKBONES, WIDEST_LAYER, Backbone, features_for
from sgn_tf.models.own import has_random_weights, located
from sgn_tf.models.pretrained import is_pretrained
from sgn_tf.ops import Tensor
from sgn_tf.runs.settings import ModelOptions, as_stored


@dataclass(frozen=True)
class Architecture:
    """Everything but the weights and the method's head."""

    options: ModelOptions  # with the backbone named
    encoder: Encoder
    widest_layer: int = WIDEST_LAYER

    @classmethod
    def choose(cls, options: ModelOptions, dataset: Dataset) -> Architecture:
        """Fits the encoder to the training rows, and nothing else."""
        inputs = dataset.train.inputs
        name = options.backbone or inputs.default_backbone
        if name.lower() in BACKBONES:
            name = name.lower()
        elif not is_pretrained(name):
            raise unknown_name("backbone", name, [*BACKBONES, "hf://OWNER/MODEL", "a folder"])
        require(
            name not in BACKBONES or not options.fine_tune,
            f"--fine-tune is for pretrained backbones; all of {name} is always trained.",
        )
        if not options.fine_tune and has_random_weights(name):
            log.info(f"{name} was never trained, so it is trained now and not kept frozen.")
            options = replace(options, fine_tune=True, second_look=False)
        options = replace(options, backbone=located(name))
        chosen = cls(options, inputs.fit_encoder(options).adapted(options, dataset))
        require(
            not options.last_blocks or chosen.backbone.top,
            "--last-blocks is for fine-tuning a pretrained network on images.",
        )
        return chosen

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Architecture:
        options = as_stored(ModelOptions, record["settings"]["model"])
        return cls(options, Encoder.from_json(record["preprocessing"]), record["widest_layer"])

    @cached_property
    def backbone(self) -> Backbone:
        """The part that is trained."""
        return self.encoder.backbone(self.options)

    def build(
        self, head: Callable[[Tensor, int], Mapping[str, Tensor]], num_classes: int
    ) -> keras.Model:
        inputs = keras.Input(self.encoder.shape, dtype="float32")
        features = features_for(
            num_classes, self.backbone, self.standardized(inputs), self.widest_layer
        )
        return keras.Model(inputs, dict(head(features, num_classes)))

    def standardized(self, inputs: Tensor) -> Tensor:
        mean, deviation = np.array(self.encoder.mean), np.array(self.encoder.deviation)
        normalize = keras.layers.Normalization(
            axis=-1 if mean.size > 1 else None,
            mean=mean.squeeze().tolist(),
            variance=np.square(deviation).squeeze().tolist(),
            dtype="float32",
        )
        return normalize(inputs)
