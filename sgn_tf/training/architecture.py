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
from sgn_tf.data.inputs import Inputs
from sgn_tf.kinds.encoder import Encoder
from sgn_tf.learners.problem import Matrix
from sgn_tf.models.backbones import BACKBONES, WIDEST_LAYER, Backbone, features_for
from sgn_tf.models.building import building
from sgn_tf.models.own import has_random_weights, is_own, located
from sgn_tf.models.pretrained import is_pretrained
from sgn_tf.ops import Tensor
from sgn_tf.runs.settings import ModelOptions, as_stored
from sgn_tf.training.spacing import standardized


@dataclass(frozen=True)
class Architecture:
    """Everything but the weights and the method's head."""

    options: ModelOptions  # with the backbone named
    encoder: Encoder
    widest_layer: int = WIDEST_LAYER
    digest: str | None = None  # the backbone's, when the run began

    @classmethod
    def choose(cls, options: ModelOptions, dataset: Dataset) -> Architecture:
        """Fits the encoder to the training rows, and nothing else."""
        inputs = dataset.train.inputs
        name = options.backbone or inputs.default_backbone
        if name.lower() in BACKBONES:
            name = name.lower()
        elif not is_pretrained(name) and not is_own(name):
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
        if is_own(name):  # refuses a misfit before a run is begun or replaced
            with building(0):
                chosen.backbone.build(keras.Input(chosen.encoder.shape))
        if digest := chosen.backbone.digest:  # it is trained either way, and at the usual rate
            return replace(chosen, options=replace(options, fine_tune=False), digest=digest)
        return chosen

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Architecture:
        options = as_stored(ModelOptions, record["settings"]["model"])
        encoder = Encoder.from_json(record["preprocessing"])
        return cls(options, encoder, record["widest_layer"], record.get("backbone_digest"))

    @cached_property
    def backbone(self) -> Backbone:
        """The part that is trained."""
        backbone = self.encoder.backbone(self.options)
        require(
            self.digest in (None, backbone.digest),
            f"{self.options.backbone} has changed since this run began. Restore the file, or "
            "train again with --overwrite.",
        )
        return backbone

    def build(
        self, head: Callable[[Tensor, int], Mapping[str, Tensor]], num_classes: int
    ) -> keras.Model:
        inputs = keras.Input(self.encoder.shape, dtype="float32")
        values = inputs if self.encoder.is_raw else self.standardized(inputs)
        features = features_for(num_classes, self.backbone, values, self.widest_layer)
        return keras.Model(inputs, dict(head(features, num_classes)))

    def features(self, inputs: Inputs) -> Matrix:
        """[N, D], as they leave the network's first layer. They may be sparse."""
        rows = self.encoder.matrix(inputs)
        return standardized(inputs, self.encoder) if rows is None else rows

    def standardized(self, inputs: Tensor) -> Tensor:
        mean, deviation = np.array(self.encoder.mean), np.array(self.encoder.deviation)
        normalize = keras.layers.Normalization(
            axis=-1 if mean.size > 1 else None,
            mean=mean.squeeze().tolist(),
            variance=np.square(deviation).squeeze().tolist(),
            dtype="float32",
        )
        return normalize(inputs)
