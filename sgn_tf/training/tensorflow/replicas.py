"""Operations across the replicas of one step."""

from __future__ import annotations

import functools
from collections.abc import Callable

import keras
import tensorflow as tf

_WINDOWED_LAYERS = (
    keras.layers.Conv2D,
    keras.layers.DepthwiseConv2D,
    keras.layers.MaxPooling2D,
    keras.layers.AveragePooling2D,
)


class Replicas:
    """Made inside a step, from the row indices of this replica's share of the batch."""

    def __init__(self, index: tf.Tensor) -> None:
        self._context = tf.distribute.get_replica_context()
        self.count = self._context.num_replicas_in_sync
        self._size = tf.shape(index)[0]
        sizes = self.gather(self._size[None])
        self._offset = tf.reduce_sum(sizes[: self._context.replica_id_in_sync_group])
        self.batch_size = tf.reduce_sum(sizes)

    def gather(self, values: tf.Tensor) -> tf.Tensor:
        if self.count == 1:
            return values
        # Without the identity, an iterator's output is not placed on the replica's device.
        gathered = self._context.all_gather(tf.identity(values), axis=0)
        return tf.ensure_shape(gathered, [None, *values.shape[1:]])

    def local(self, values: tf.Tensor) -> tf.Tensor:
        return values if self.count == 1 else values[self._offset : self._offset + self._size]

    def total(self, values: tf.Tensor) -> tf.Tensor:
        local_sum = tf.reduce_sum(values, axis=0)
        return local_sum if self.count == 1 else self._context.all_reduce("SUM", local_sum)

    def partners(self, values: tf.Tensor) -> tf.Tensor:
        return self.local(tf.reverse(self.gather(values), [0]))


def allow_empty_shares(model: keras.Model) -> None:
    """oneDNN gives an empty batch's feature maps the wrong shape, so a blank image goes along."""

    def with_blank_image(call: Callable[[tf.Tensor], tf.Tensor], maps: tf.Tensor) -> tf.Tensor:
        return call(tf.pad(maps, [[0, 1], [0, 0], [0, 0], [0, 0]]))[:-1]

    for layer in model._flatten_layers():
        if isinstance(layer, _WINDOWED_LAYERS):
            layer.call = functools.partial(with_blank_image, layer.call)
