"""Encoders turn inputs into what a network reads, alike in training and in serving."""

from __future__ import annotations

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import tensorflow as tf

from sgn_tf._util.errors import SgnError, require
from sgn_tf.data.inputs import Arrays, ImageFiles, Inputs
from sgn_tf.kinds.images import decoding

# Maps positions [B] to a float32 batch, inside a tf.data graph.
Reader = Callable[[tf.Tensor], tf.Tensor]

_PIXELS_FOR_STATISTICS = 20_000_000


@dataclass(frozen=True, kw_only=True)
class Encoder(ABC):
    """Fields are plain JSON values: `run.json` stores them.

    `mean` and `deviation` broadcast over the last axis. The network's first layer applies
    them, so augmentation pads with black and a saved network takes raw values.
    """

    kind: ClassVar[str]
    mean: Sequence[float] = (0.0,)
    deviation: Sequence[float] = (1.0,)

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """The shape of one example as the network reads it."""

    @abstractmethod
    def reader(self, inputs: Inputs) -> Reader:
        """Reads batches of `inputs`, or refuses inputs that do not suit this model."""

    @abstractmethod
    def signature(self) -> dict[str, tf.TensorSpec]:
        """The inputs of the serving signature."""

    @abstractmethod
    def serve(self, request: Mapping[str, tf.Tensor]) -> tf.Tensor:
        """The network's input for a request, using standard graph operations only."""

    def crop(self, batch: tf.Tensor) -> tf.Tensor:
        """Removes any margin that the reader leaves for random crops."""
        return batch

    def to_json(self) -> dict[str, Any]:
        return {"kind": self.kind, **asdict(self)}


def statistics(values: np.ndarray, per_last_axis: bool) -> dict[str, Any]:
    """The `mean` and `deviation` fields for `values`. Constant features are only centred."""
    axes = tuple(range(values.ndim - 1)) if per_last_axis else None
    mean = np.atleast_1d(values.mean(axes, dtype=np.float64))
    deviation = np.atleast_1d(values.std(axes, dtype=np.float64))
    deviation[deviation <= 1e-7 * np.abs(mean)] = 1
    return {"mean": mean.tolist(), "deviation": deviation.tolist()}


def array_reader(values: np.ndarray) -> Reader:
    with tf.device("CPU"):
        stored = tf.constant(values)
    return lambda positions: tf.cast(tf.gather(stored, positions), tf.float32)


@dataclass(frozen=True, kw_only=True)
class ArrayEncoder(Encoder):
    """Numeric arrays other than images."""

    kind = "array"
    example_shape: Sequence[int]

    @classmethod
    def fit(cls, inputs: Arrays) -> Self:
        values = inputs.values
        # The last axis of a matrix is a direction, like its first; elsewhere it lists features.
        return cls(example_shape=values.shape[1:], **statistics(values, values.ndim != 3))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.example_shape)

    def reader(self, inputs: Inputs) -> Reader:
        if not isinstance(inputs, Arrays):
            raise SgnError(f"This model reads arrays of shape {self.shape}, not files or tables.")
        given = inputs.values.shape[1:]
        require(
            given in (self.shape, (math.prod(self.shape),), (*self.shape, 1)),
            f"This model reads examples of shape {self.shape}, but these have shape {given}.",
        )
        return array_reader(inputs.values.reshape(-1, *self.shape).astype(np.float32, copy=False))

    def signature(self) -> dict[str, tf.TensorSpec]:
        return {"inputs": tf.TensorSpec([None, *self.shape], tf.float32, "inputs")}

    def serve(self, request: Mapping[str, tf.Tensor]) -> tf.Tensor:
        return request["inputs"]


@dataclass(frozen=True, kw_only=True)
class ImageEncoder(Encoder):
    """Image files and byte arrays, resized to `height` + `margin` by `width` + `margin`."""

    kind = "image"
    height: int
    width: int
    channels: int = 3
    margin: int = 0
    interpolation: str = "bilinear"

    def with_statistics(self, inputs: Inputs) -> Self:
        """A copy with the channel statistics of images spread evenly over `inputs`."""
        count = min(len(inputs), 2000, _PIXELS_FOR_STATISTICS // math.prod(self.shape) + 1)
        sample = inputs.take(np.linspace(0, len(inputs) - 1, count).astype(int))
        pixels = tf.function(self.reader(sample), autograph=False)(tf.range(count))
        return replace(self, **statistics(pixels.numpy(), per_last_axis=True))

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.height, self.width, self.channels)

    def reader(self, inputs: Inputs) -> Reader:
        if isinstance(inputs, ImageFiles):
            return self._file_reader(inputs)
        if not (isinstance(inputs, Arrays) and inputs.are_images):
            raise SgnError(
                "This model reads images: give image files, or a uint8 array of shape "
                "[N, height, width] or [N, height, width, channels]."
            )
        read = array_reader(inputs.values.reshape(*inputs.values.shape[:3], -1))
        return lambda positions: self._fit(read(positions))

    def signature(self) -> dict[str, tf.TensorSpec]:
        return {"image_bytes": tf.TensorSpec([None], tf.string, "image_bytes")}

    def serve(self, request: Mapping[str, tf.Tensor]) -> tf.Tensor:
        return self.crop(self._each(decoding.decode_image, request["image_bytes"]))

    def crop(self, batch: tf.Tensor) -> tf.Tensor:
        start = self.margin // 2
        return batch[:, start : start + self.height, start : start + self.width]

    def _file_reader(self, files: ImageFiles) -> Reader:
        with tf.device("CPU"):
            paths = tf.constant([os.fsencode(path) for path in files.full_paths()], tf.string)
            needs_pillow = tf.constant(files.needs_pillow, tf.bool)

        def load(position: tf.Tensor) -> tf.Tensor:
            path = paths[position]

            def in_graph() -> tf.Tensor:
                return decoding.decode_image(tf.io.read_file(path))

            def with_pillow() -> tf.Tensor:
                from sgn_tf.kinds.images.pixels import read_pixels

                pixels = tf.numpy_function(
                    lambda name: read_pixels(os.fsdecode(name)), [path], tf.uint8, stateful=False
                )
                return tf.ensure_shape(pixels, [None, None, 3])

            if not files.needs_pillow.any():
                return in_graph()
            return tf.cond(needs_pillow[position], with_pillow, in_graph)

        return lambda positions: self._each(load, positions)

    def _each(self, load: Callable[[tf.Tensor], tf.Tensor], items: tf.Tensor) -> tf.Tensor:
        shape = (self.height + self.margin, self.width + self.margin, self.channels)
        return tf.map_fn(
            lambda item: self._fit(load(item)),
            items,
            fn_output_signature=tf.TensorSpec(shape, tf.float32),
        )

    def _fit(self, pixels: tf.Tensor) -> tf.Tensor:
        """Brings one image or a batch to this encoder's size and channels."""
        if pixels.shape[-1] == 4:
            pixels = decoding.over_white(pixels)
        size = (self.height + self.margin, self.width + self.margin)
        pixels = decoding.resize(pixels, size, self.interpolation)
        if pixels.shape[-1] == self.channels:
            return pixels
        if self.channels == 3:
            return tf.image.grayscale_to_rgb(pixels)
        # Luma weights that sum to exactly 1, so that a grey file equals its array.
        return tf.reduce_sum(pixels * [0.299, 0.587, 0.114], axis=-1, keepdims=True)
