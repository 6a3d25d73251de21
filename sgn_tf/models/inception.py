"""Inception-ResNet-v2 (Szegedy et al., 2017), for training from random weights.

It has the architecture of `keras.applications.InceptionResNetV2`. That one cannot serve here:
its batch normalisation learns no scale, and a layer of its own keeps a saved model from loading.
"""

from collections.abc import Sequence
from typing import NamedTuple

from keras import KerasTensor, layers

from sgn_tf.models.blocks import batch_norm


class _Conv(NamedTuple):
    channels: int
    size: int | tuple[int, int] = 1
    stride: int = 1
    padding: str = "same"


_Branches = Sequence[Sequence[_Conv]]


def _halving(channels: int) -> _Conv:
    return _Conv(channels, 3, 2, "valid")


_MIXED = ([_Conv(96)], [_Conv(48), _Conv(64, 5)], [_Conv(64), _Conv(96, 3), _Conv(96, 3)])
_BLOCK_A = ([_Conv(32)], [_Conv(32), _Conv(32, 3)], [_Conv(32), _Conv(48, 3), _Conv(64, 3)])
_REDUCTION_A = ([_halving(384)], [_Conv(256), _Conv(256, 3), _halving(384)])
_BLOCK_B = ([_Conv(192)], [_Conv(128), _Conv(160, (1, 7)), _Conv(192, (7, 1))])
_REDUCTION_B = (
    [_Conv(256), _halving(384)],
    [_Conv(256), _halving(288)],
    [_Conv(256), _Conv(288, 3), _halving(320)],
)
_BLOCK_C = ([_Conv(192)], [_Conv(192), _Conv(224, (1, 3)), _Conv(256, (3, 1))])
_REPEATS = (10, 20, 9)  # of the blocks A, B and C


def inception_resnet_v2(images: KerasTensor) -> KerasTensor:
    maps = _chain(images, [_halving(32), _Conv(32, 3, padding="valid"), _Conv(64, 3)])
    maps = _chain(layers.MaxPooling2D(3, 2)(maps), [_Conv(80), _Conv(192, 3, padding="valid")])
    maps = layers.MaxPooling2D(3, 2)(maps)
    pooled = _chain(layers.AveragePooling2D(3, 1, padding="same")(maps), [_Conv(64)])
    maps = _join(maps, _MIXED, pooled)
    for _ in range(_REPEATS[0]):
        maps = layers.ReLU()(_residual(maps, _BLOCK_A, 0.17))
    maps = _join(maps, _REDUCTION_A, layers.MaxPooling2D(3, 2)(maps))
    for _ in range(_REPEATS[1]):
        maps = layers.ReLU()(_residual(maps, _BLOCK_B, 0.1))
    maps = _join(maps, _REDUCTION_B, layers.MaxPooling2D(3, 2)(maps))
    for _ in range(_REPEATS[2]):
        maps = layers.ReLU()(_residual(maps, _BLOCK_C, 0.2))
    maps = _chain(_residual(maps, _BLOCK_C, 1.0), [_Conv(1536)])
    return layers.GlobalAveragePooling2D()(maps)


def _chain(maps: KerasTensor, convolutions: Sequence[_Conv]) -> KerasTensor:
    for settings in convolutions:
        maps = layers.Conv2D(*settings, use_bias=False)(maps)
        maps = layers.ReLU()(batch_norm(epsilon=1e-3)(maps))
    return maps


def _join(maps: KerasTensor, branches: _Branches, *others: KerasTensor) -> KerasTensor:
    return layers.Concatenate()([*(_chain(maps, branch) for branch in branches), *others])


def _residual(maps: KerasTensor, branches: _Branches, scale: float) -> KerasTensor:
    residual = layers.Conv2D(maps.shape[-1], 1)(_join(maps, branches))
    return layers.Add()([maps, layers.Rescaling(scale)(residual)])
