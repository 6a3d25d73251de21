"""Encoders turn inputs into what a network reads, alike in training and in serving."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import keras
import numpy as np
import tensorflow as tf

from sgn_tf._util.errors import require, unknown_name
from sgn_tf._util.lazy import each, resolved
from sgn_tf.data.dataset import Dataset
from sgn_tf.data.inputs import Inputs
from sgn_tf.kinds import KINDS
from sgn_tf.models.backbones import BACKBONES, Backbone
from sgn_tf.models.own import is_own
from sgn_tf.models.own_rows import own_backbone
from sgn_tf.runs.settings import ModelOptions, as_stored

# Maps positions [B] to a float32 batch, inside a tf.data graph.
Reader = Callable[[tf.Tensor], tf.Tensor]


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

    @abstractmethod
    def served(self) -> dict[str, Any]:
        """What an export tells its clients: the `kind` in `KINDS`, and what its `answers` needs."""

    @property
    def clustered(self) -> bool:
        """Whether a pretrained model gave the values, in which each class is then a cluster."""
        return False

    @property
    def blur(self) -> float:
        """How far SGN's input noise moves a row, in distances between neighbouring rows."""
        return 1.0

    @property
    def is_raw(self) -> bool:
        """Whether the backbone gets the values without `mean` and `deviation` applied."""
        return False

    def adapted(self, options: ModelOptions, dataset: Dataset) -> Encoder:
        """This encoder, with whatever it learns from the given labels of the training rows."""
        return self

    def backbone(self, options: ModelOptions) -> Backbone:
        """The network that is trained on what this encoder gives."""
        needs_images = "needs images: files, or a uint8 array of shape [N, height, width, ...]."
        require(not options.image_size, f"--image-size {needs_images}")
        if is_own(options.backbone):
            return own_backbone(str(options.backbone))
        require(options.backbone in BACKBONES, f"The backbone {options.backbone} {needs_images}")
        return BACKBONES[str(options.backbone)]

    def keras_inputs(self) -> tuple[keras.KerasTensor, keras.KerasTensor]:
        """The input of the exported Keras model, and the network's input that it gives."""
        inputs = keras.Input(self.shape)
        return inputs, inputs

    def warn_of_unfamiliar(self, inputs: Inputs) -> None:  # noqa: B027
        """Of inputs unlike those of training, which a model would answer without complaint."""

    def remarks(self, parts: Sequence[Inputs]) -> list[str]:
        """Sentences for a report on these inputs, about what the model does not get to see."""
        return []

    def matrix(self, inputs: Inputs) -> Any:
        """What `reader` gives, as NumPy or sparse rows for the learners, if they can join."""
        return None

    def crop(self, batch: tf.Tensor) -> tf.Tensor:
        """Removes any margin that the reader leaves for random crops."""
        return batch

    def to_json(self) -> dict[str, Any]:
        return {"kind": self.kind, **asdict(self)}

    @staticmethod
    def from_json(stored: Mapping[str, Any]) -> Encoder:
        known = {name: place for kind in each(KINDS) for name, place in kind.encoders.items()}
        fields = dict(stored)
        if (name := fields.pop("kind")) not in known:
            raise unknown_name("kind of preprocessing", name, known)
        return as_stored(resolved(known[name]), fields)


def statistics(values: np.ndarray, per_last_axis: bool) -> dict[str, Any]:
    """The `mean` and `deviation` fields for `values`. Constant features are only centred."""
    axes = tuple(range(values.ndim - 1)) if per_last_axis else None
    mean = np.atleast_1d(values.mean(axes, dtype=np.float64))
    deviation = np.atleast_1d(values.std(axes, dtype=np.float64))
    deviation[deviation <= 1e-7 * np.abs(mean)] = 1
    return {"mean": mean.tolist(), "deviation": deviation.tolist()}


def on_host(values: np.ndarray | tf.Tensor) -> tf.Tensor:
    """An array is copied, and a tensor is not."""
    with tf.device("CPU"):
        return tf.convert_to_tensor(values)


def array_reader(values: np.ndarray | tf.Tensor) -> Reader:
    stored = on_host(values)
    return lambda positions: tf.cast(tf.gather(stored, positions), tf.float32)
