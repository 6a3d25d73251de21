"""The built-in networks that turn normalised inputs into features, by name."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Literal

import keras
from keras import KerasTensor, layers

from sgn_tf._util.errors import require
from sgn_tf.models import inception, resnets
from sgn_tf.models.blocks import batch_norm, convolution, norm_relu

Build = Callable[[KerasTensor], KerasTensor]
# The mean and deviation of red, green and blue, on the scale from 0 to 255.
Statistics = tuple[Sequence[float], Sequence[float]]

# The head's weights number this times the classes, so a limit keeps their growth linear.
WIDEST_LAYER = 1_250
_CLASSES_FOR_WIDEST = 400

_CNN4_LARGEST_GRID = 8
_MLP_FEATURES = 128
_MEAN_AFTER_RELU = 1 / math.sqrt(2 * math.pi)  # of a standard normal


@dataclass(frozen=True, kw_only=True)
class Backbone:
    """A recipe for a network body.

    Attributes:
        build: Maps normalised inputs to features [B, F], with new weights on every call.
        reads: "images", which can be augmented, or "anything".
        pace: "slow", or "quick" if it takes short steps and memorises within a few epochs.
        image_size: Its natural side length, or None if it suits any.
        statistics: What its pretrained weights expect, or None to measure the data.
        top: Another backbone, which reads this one's features. It is trained first, while this
            one is frozen.
        weight_spread: With a `top`, the usual deviation of this one's pretrained weights.
        digest: Of the file that holds it, if it is the user's own and is always trained.
    """

    build: Build
    reads: Literal["images", "anything"] = "images"
    pace: Literal["slow", "quick"] = "slow"
    image_size: int | None = None
    statistics: Statistics | None = None
    top: "Backbone | None" = None
    weight_spread: float = 0.0
    digest: str | None = None


def on_images(name: str, build: Build, *, smallest: int, rgb: bool = False) -> Build:
    """Wraps `build` so that it only ever sees [B, H, W, C] with sides of `smallest` or more."""

    def checked(inputs: KerasTensor) -> KerasTensor:
        shape = tuple(inputs.shape[1:])
        require(
            len(shape) in (2, 3),
            f"The backbone {name} reads images, but these examples have shape {shape}. "
            "Use --backbone mlp.",
        )
        require(
            min(shape[:2]) >= smallest,
            f"The backbone {name} needs images of at least {smallest}×{smallest} pixels, but "
            f"these are {shape[0]}×{shape[1]}. Raise --image-size or choose another --backbone.",
        )
        images = layers.Reshape((*shape, 1))(inputs) if len(shape) == 2 else inputs
        if rgb and images.shape[-1] == 1:
            images = keras.ops.repeat(images, 3, axis=-1)
        require(
            not rgb or images.shape[-1] == 3,
            f"The backbone {name} reads RGB images, but these have {shape[-1]} channels.",
        )
        return build(images)

    return checked


def _dense(inputs: KerasTensor, units: int) -> KerasTensor:
    dense = layers.Dense(units, use_bias=False, kernel_initializer="he_normal")
    return layers.ReLU()(batch_norm()(dense(inputs)))


def features_for(
    num_classes: int, backbone: Backbone, inputs: KerasTensor, widest: int
) -> KerasTensor:
    """The backbone's features, and no fewer than there are classes, up to `widest`.

    A regression on F features spends them on its F easiest classes, and loses the others. So a
    wide layer follows the backbone, or takes the place of the `mlp`'s two narrow ones.
    """
    if backbone.top:
        return features_for(num_classes, backbone.top, backbone.build(inputs), widest)
    units = max(min(widest * num_classes // _CLASSES_FOR_WIDEST, widest), 2 * _MLP_FEATURES)
    if backbone.build is _mlp and num_classes > _MLP_FEATURES:
        return _wide(layers.Flatten()(inputs), units)
    features = backbone.build(inputs)
    return _wide(features, units) if min(num_classes, units) > features.shape[-1] else features


def _wide(inputs: KerasTensor, units: int) -> KerasTensor:
    # Without centring and shrinking, so many units make a regression's steps overshoot.
    scale = math.sqrt(_MLP_FEATURES / units)
    return layers.Rescaling(scale, -scale * _MEAN_AFTER_RELU)(_dense(inputs, units))


def _mlp(inputs: KerasTensor) -> KerasTensor:
    return _dense(_dense(layers.Flatten()(inputs), 2 * _MLP_FEATURES), _MLP_FEATURES)


def _cnn4(images: KerasTensor) -> KerasTensor:
    """The four-layer network of Ma et al. (2020); the head is its fourth layer."""
    maps = images
    for channels in (32, 64):
        maps = layers.MaxPooling2D(2)(norm_relu(convolution(maps, channels, 3)))
    # Beyond 32 pixels the dense layer would grow with the image's area.
    window = tuple(math.ceil(side / _CNN4_LARGEST_GRID) for side in maps.shape[1:3])
    if window != (1, 1):
        maps = layers.AveragePooling2D(window, padding="same")(maps)
    return _dense(layers.Flatten()(maps), 128)


BACKBONES: Mapping[str, Backbone] = MappingProxyType(
    {
        "mlp": Backbone(build=_mlp, reads="anything", pace="quick"),
        "cnn4": Backbone(build=on_images("cnn4", _cnn4, smallest=4)),
        "wrn-28-2": Backbone(
            build=on_images("wrn-28-2", resnets.wide_resnet_28_2, smallest=4), image_size=32
        ),
        "resnet-34": Backbone(
            build=on_images("resnet-34", resnets.resnet_34, smallest=8), image_size=32
        ),
        "resnet-50": Backbone(
            build=on_images("resnet-50", resnets.resnet_50_imagenet, smallest=32, rgb=True),
            image_size=224,
            statistics=((123.68, 116.779, 103.939), (1.0, 1.0, 1.0)),
        ),
        "resnet-50-scratch": Backbone(
            build=on_images("resnet-50-scratch", resnets.resnet_50, smallest=32), image_size=224
        ),
        "inception-resnet-v2": Backbone(
            build=on_images("inception-resnet-v2", inception.inception_resnet_v2, smallest=75),
            image_size=227,
        ),
    }
)
