"""The user's own network, as a `.keras` file."""

from __future__ import annotations

import functools
import hashlib
import json
import re
import warnings
import zipfile
from dataclasses import dataclass
from pathlib import Path

import keras

from sgn_tf._util.errors import SgnError, require
from sgn_tf._util.paths import existing_path
from sgn_tf._util.publishing import atomic_path
from sgn_tf.models.backbones import BACKBONES, Statistics

SUFFIX = ".keras"
# Keras numbers its layers and objects through the whole process.
_OF_THE_PROCESS = re.compile(r'_\d+(?=")|, "shared_object_id": \d+')


@dataclass(frozen=True)
class OwnNetwork:
    """It has what the rest of the package asks of a `Preset`."""

    path: Path
    # Keras's convention: a model takes pixels from 0 to 255, and scales them itself.
    statistics: Statistics = ((0.0,) * 3, (1.0,) * 3)

    @classmethod
    def find(cls, name: str) -> OwnNetwork:
        path = existing_path(name)
        require(zipfile.is_zipfile(path), f"{name} is not a model that Keras 3 saved as {SUFFIX}.")
        return cls(path)

    def digest(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def natural_size(self) -> int | None:
        return max(side or 0 for side in self._input_shape(self.read())[:2]) or None

    def load(self, image_size: int) -> keras.Model:
        """From square colour images, whichever size and channels the network itself reads."""
        network = self.read()
        height, width, *channels = self._input_shape(network)
        images = inputs = keras.Input((image_size, image_size, 3))
        if (size := (height or image_size, width or image_size)) != (image_size, image_size):
            images = keras.layers.Resizing(*size)(images)
        if channels != [3]:
            images = keras.ops.image.rgb_to_grayscale(images)
        try:
            outputs = network(images if channels else keras.ops.squeeze(images, -1))
        except Exception as error:  # each layer has errors of its own
            raise SgnError(
                f"{self.path} cannot read images of {image_size}×{image_size} pixels: "
                f"{first_line(error)} Try another --image-size."
            ) from error
        require(
            len(keras.tree.flatten(outputs)) == 1,
            f"{self.path} has several outputs. A backbone gives one set of features.",
        )
        return keras.Model(inputs, outputs)

    def read(self) -> keras.Model:
        try:
            return keras.saving.load_model(self.path, compile=False, safe_mode=True)
        except Exception as error:  # Keras passes on what its readers and the layers raise
            raise SgnError(
                f"Cannot load {self.path}: {first_line(error)} Code in a file, such as a Lambda "
                "layer, is never run. Register layers of your own with "
                "keras.saving.register_keras_serializable, in a file that --plugin names."
            ) from error

    def _input_shape(self, network: keras.Model) -> tuple[int | None, ...]:
        shapes = [tuple(tensor.shape[1:]) for tensor in getattr(network, "inputs", None) or ()]
        require(
            len(shapes) == 1 and len(shapes[0]) > 1 and shapes[0][2:] in ((), (1,), (3,)),
            f"{self.path} reads {' and '.join(map(str, shapes)) or 'no declared input'}, but a "
            "backbone needs one Input of shape (height, width, 3), (height, width, 1) or "
            "(height, width).",
        )
        return shapes[0]


def stored(network: keras.Model, folder: Path) -> str:
    """A file for a network in memory. Its name follows the network, so a run finds it again."""
    digest = hashlib.sha256()
    for weight in network.get_weights():
        digest.update(str(weight.shape).encode() + weight.tobytes())
    path = folder.resolve() / f"backbone-{digest.hexdigest()[:12]}{SUFFIX}"
    if not path.exists():  # a stored run may have named it by the weights alone
        layers = json.dumps(keras.saving.serialize_keras_object(network)["config"], default=str)
        digest.update(_OF_THE_PROCESS.sub("", layers).encode())
        path = path.with_stem(f"backbone-{digest.hexdigest()[:12]}")
    if not path.exists():
        with atomic_path(path) as partial, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "You are saving a model that has not yet been built")
            network.save(partial)
    return str(path)


def is_own(name: str | None) -> bool:
    return str(name).lower().endswith(SUFFIX)


def is_untrained(network: keras.Model) -> bool:
    """Whether its biases are still zero, or one as in an LSTM's forget gate."""
    offsets = [weight.numpy() for weight in network.weights if weight.name in ("bias", "beta")]
    return bool(offsets) and all(((offset == 0) | (offset == 1)).all() for offset in offsets)


def has_random_weights(name: str) -> bool:
    """Whether `name` is a file of a network that was never trained."""
    if not is_own(name):
        return False
    network = OwnNetwork.find(name)
    return _is_untrained_file(network, network.digest())


@functools.lru_cache(maxsize=8)
def _is_untrained_file(network: OwnNetwork, digest: str) -> bool:
    """Loading is slow, so the answer is kept while the file has the same `digest`."""
    return is_untrained(network.read())


def located(name: str) -> str:
    """A file or folder of weights by its absolute path, so that a run loads from anywhere."""
    path = Path(name).expanduser()
    is_local = is_own(name) or (path.is_dir() and name.lower() not in BACKBONES)
    return str(path.resolve()) if is_local else name


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].partition(". ")[0][:300].rstrip(".") + "."
