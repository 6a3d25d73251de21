"""Chooses the encoder and backbone for some data, and builds networks from them."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import keras
import numpy as np

from sgn_tf._util.errors import require, unknown_name
from sgn_tf._util.validation import check_choice
from sgn_tf.data.inputs import Arrays, ImageFiles, Inputs, Table
from sgn_tf.kinds.encoder import ArrayEncoder, Encoder, ImageEncoder
from sgn_tf.kinds.images.pixels import common_size
from sgn_tf.kinds.images.pretrained import FeatureEncoder, is_pretrained, pretrained_backbone
from sgn_tf.kinds.tables.encoder import TableEncoder
from sgn_tf.models.backbones import BACKBONES, Backbone, features_for
from sgn_tf.ops import Tensor
from sgn_tf.runs.settings import ModelOptions, as_stored

_ENCODERS: dict[str, type[Encoder]] = {
    encoder.kind: encoder for encoder in (ArrayEncoder, ImageEncoder, TableEncoder, FeatureEncoder)
}
# Without --image-size, larger photographs shrink to this, which a laptop can train on.
_LARGEST_DEFAULT_SIDE = 64


@dataclass(frozen=True)
class Architecture:
    """Everything but the weights and the method's head."""

    options: ModelOptions  # with the backbone named
    encoder: Encoder

    @classmethod
    def choose(cls, options: ModelOptions, inputs: Inputs) -> Architecture:
        """Fits the encoder to the training inputs, and nothing else."""
        name = options.backbone or _default_backbone(inputs)
        if name.lower() in BACKBONES:
            name = name.lower()
        elif not is_pretrained(name):
            raise unknown_name("backbone", name, [*BACKBONES, "hf://OWNER/MODEL", "a folder"])
        elif Path(name).is_dir():  # a run must load from any working directory
            name = str(Path(name).resolve())
        require(
            name not in BACKBONES or not options.fine_tune,
            f"--fine-tune is for pretrained backbones; all of {name} is always trained.",
        )
        options = replace(options, backbone=name)
        return cls(options, _fit_encoder(options, inputs))

    @classmethod
    def from_json(cls, options: Mapping[str, Any], encoder: Mapping[str, Any]) -> Architecture:
        fields = dict(encoder)
        check_choice("kind of preprocessing", fields["kind"], _ENCODERS)
        return cls(
            as_stored(ModelOptions, options), as_stored(_ENCODERS[fields.pop("kind")], fields)
        )

    @property
    def backbone(self) -> Backbone:
        """The part that is trained."""
        return _trained_backbone(self.options)

    def build(
        self, head: Callable[[Tensor, int], Mapping[str, Tensor]], num_classes: int
    ) -> keras.Model:
        inputs = keras.Input(self.encoder.shape, dtype="float32")
        mean, deviation = np.array(self.encoder.mean), np.array(self.encoder.deviation)
        normalize = keras.layers.Normalization(
            axis=-1 if mean.size > 1 else None,
            mean=mean.squeeze().tolist(),
            variance=np.square(deviation).squeeze().tolist(),
            dtype="float32",
        )
        features = features_for(num_classes, self.backbone, normalize(inputs))
        return keras.Model(inputs, dict(head(features, num_classes)))


def _default_backbone(inputs: Inputs) -> str:
    if isinstance(inputs, Arrays):
        shape = inputs.values.shape[1:]
        is_picture = len(shape) in (2, 3) and min(shape[:2]) >= 16
        return "cnn4" if is_picture else "mlp"
    return "cnn4" if isinstance(inputs, ImageFiles) else "mlp"


def _trained_backbone(options: ModelOptions) -> Backbone:
    name = str(options.backbone)
    if name in BACKBONES:
        return BACKBONES[name]
    return pretrained_backbone(name, options.image_size) if options.fine_tune else BACKBONES["mlp"]


def _fit_encoder(options: ModelOptions, inputs: Inputs) -> Encoder:
    name = str(options.backbone)
    if isinstance(inputs, Table) or (isinstance(inputs, Arrays) and not inputs.are_images):
        needs_images = "needs images: files, or a uint8 array of shape [N, height, width, ...]."
        require(name in BACKBONES, f"The backbone {name} {needs_images}")
        require(not options.image_size, f"--image-size {needs_images}")
        return TableEncoder.fit(inputs) if isinstance(inputs, Table) else ArrayEncoder.fit(inputs)
    if name not in BACKBONES and not options.fine_tune:
        return FeatureEncoder.fit(name, options.image_size, inputs)
    backbone = _trained_backbone(options)
    side = options.image_size or backbone.image_size
    height, width = (side, side) if side else _natural_size(inputs)
    is_grey = isinstance(inputs, Arrays) and math.prod(inputs.values.shape[3:]) == 1
    encoder = ImageEncoder(
        height=height,
        width=width,
        channels=1 if is_grey and not backbone.statistics else 3,
        margin=options.crop_margin,
        interpolation="bilinear" if name in BACKBONES else "bicubic",
    )
    if backbone.statistics:
        mean, deviation = backbone.statistics
        return replace(encoder, mean=list(mean), deviation=list(deviation))
    return encoder.with_statistics(inputs)


def _natural_size(images: Arrays | ImageFiles) -> tuple[int, int]:
    if isinstance(images, Arrays):
        return images.values.shape[1], images.values.shape[2]
    height, width = common_size(images)
    side = min(max(round(math.sqrt(height * width)), 8), _LARGEST_DEFAULT_SIDE)
    return side, side
