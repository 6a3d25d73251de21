"""Residual networks, each from images [B, H, W, C] to pooled features."""

import keras
from keras import KerasTensor, layers

from sgn_tf._util.errors import SgnError
from sgn_tf.models.blocks import batch_norm, convolution, norm_relu, use_common_momentum


def wide_resnet_28_2(images: KerasTensor) -> KerasTensor:
    """Pre-activation blocks whose shortcut reads the raw input, as in the SGN paper."""
    maps = convolution(images, 16, 3)
    for channels, first_stride in ((32, 1), (64, 2), (128, 2)):
        for stride in (first_stride, 1, 1, 1):
            residual = convolution(norm_relu(maps), channels, 3, stride)
            residual = convolution(norm_relu(residual), channels, 3)
            if maps.shape != residual.shape:
                maps = convolution(maps, channels, 1, stride)
            maps = layers.Add()([maps, residual])
    return layers.GlobalAveragePooling2D()(norm_relu(maps))


def resnet_34(images: KerasTensor) -> KerasTensor:
    """The variant for small images: a 3×3 stem and no max-pooling."""
    maps = norm_relu(convolution(images, 64, 3))
    for channels, blocks, first_stride in ((64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)):
        for stride in (first_stride, *[1] * (blocks - 1)):
            residual = norm_relu(convolution(maps, channels, 3, stride))
            residual = batch_norm()(convolution(residual, channels, 3))
            if maps.shape != residual.shape:
                maps = batch_norm()(convolution(maps, channels, 1, stride))
            maps = layers.ReLU()(layers.Add()([maps, residual]))
    return layers.GlobalAveragePooling2D()(maps)


def resnet_50(images: KerasTensor, weights: str | None = None) -> KerasTensor:
    model = keras.applications.ResNet50(
        include_top=False, weights=weights, input_shape=images.shape[1:], pooling="avg"
    )
    use_common_momentum(model)
    return model(images)


def resnet_50_imagenet(images: KerasTensor) -> KerasTensor:
    """Keras's ImageNet weights, which were trained on blue, green, red."""
    try:
        return resnet_50(keras.ops.flip(images, axis=-1), weights="imagenet")
    except Exception as error:  # Keras reports a failed download as a bare Exception.
        raise SgnError(
            f"Cannot get the ImageNet weights of resnet-50: {error}\nKeras downloads them once, "
            "into ~/.keras/models. Without a connection, copy the file there or use "
            "--backbone resnet-50-scratch."
        ) from error
