"""Numbers in memory, one example per entry of the first axis."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from sgn_tf._util.errors import SgnError, require
from sgn_tf.data.inputs import MOST_COLUMNS_SHOWN, Answer, Ask, Inputs, Previews, in_batches
from sgn_tf.data.leaks import ask_about_array
from sgn_tf.data.previews import previews_of_frame
from sgn_tf.kinds.arrays.scale import other_scale, warn_of_other_scale
from sgn_tf.kinds.images.thumbnails import array_address, larger_address

_ROWS_PER_REQUEST = 1024
_NUMBERS_PER_REQUEST = 1 << 19
_SMALLEST_PICTURE_SIDE = 4


@dataclass(frozen=True, eq=False)
class Arrays(Inputs):
    encoders: ClassVar = {"array": "sgn_tf.kinds.arrays.encoder:ArrayEncoder"}
    fitter: ClassVar = "sgn_tf.kinds.arrays.encoder:ArrayEncoder.fit"
    sketcher: ClassVar[str | None] = "sgn_tf.kinds.arrays.sketches:sketch"
    values: np.ndarray

    @classmethod
    def of_array(cls, values: np.ndarray) -> Inputs | None:
        return Arrays(values)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def example_shape(self) -> tuple[int, ...]:
        return self.values.shape[1:]

    @property
    def default_backbone(self) -> str:
        shape = self.example_shape
        return "cnn4" if len(shape) in (2, 3) and min(shape[:2]) >= 16 else "mlp"

    def take(self, positions: np.ndarray) -> Self:
        return type(self)(self.values[positions])

    def describe(self) -> str:
        return f"arrays of shape {self.example_shape}"

    def measures(self, served: Mapping[str, Any]) -> dict[str, np.ndarray]:
        """The mean of each feature of the last axis, by which the model standardises them."""
        if not (mean := served.get("mean")):
            return {}
        values = self.values.reshape(len(self), -1, len(mean)).mean(axis=1)
        scores = ((values - mean) / served["deviation"]).clip(-4, 4)
        return {f"feature {at}": column for at, column in enumerate(scores.T)}

    def fingerprint(self) -> str:
        digest = hashlib.sha256(f"{self.values.dtype}{self.values.shape}".encode())
        digest.update(np.ascontiguousarray(self.values).data)
        return digest.hexdigest()

    def content_keys(self) -> list[bytes]:
        shape = str(self.example_shape).encode()
        return [hashlib.sha256(shape + row.tobytes()).digest() for row in self.values]

    def previews(self, positions: np.ndarray) -> Previews:
        import pandas as pd

        shape = self.example_shape
        if looks_like_picture(shape) and min(shape[:2]) >= _SMALLEST_PICTURE_SIDE:
            return self.pictures(positions)
        shown = self.values.reshape(len(self), -1)[:, :MOST_COLUMNS_SHOWN]
        return previews_of_frame(pd.DataFrame(shown).add_prefix("x"), positions, math.prod(shape))

    def pictures(self, positions: np.ndarray) -> Previews:
        return Previews(
            (array_address(self.values[at]) for at in positions),
            larger=(larger_address(self.values[at]) for at in positions),
        )

    def other_scale(self, served: Mapping[str, Any]) -> str:
        is_array = served["kind"] == "array"
        return other_scale(shaped(self, tuple(served["shape"])), served) if is_array else ""

    def ask_about_leaks(
        self, classes: np.ndarray, amounts: np.ndarray | None, honest: Sequence[str]
    ) -> None:
        ask_about_array(self.values, classes, amounts, honest)

    @staticmethod
    def answers(served: Mapping[str, Any], inputs: Inputs, ask: Ask) -> Iterator[Answer]:
        values = shaped(inputs, tuple(served["shape"]))
        warn_of_other_scale(values, served)
        size = min(_NUMBERS_PER_REQUEST // values[0].size + 1, _ROWS_PER_REQUEST)
        return in_batches(ask, {"inputs": values}, size)


def looks_like_picture(shape: tuple[int, ...]) -> bool:
    return len(shape) == 2 or (len(shape) == 3 and shape[2] in (1, 3, 4))


def shaped(inputs: Inputs, shape: tuple[int, ...]) -> np.ndarray:
    """The values for a model that reads examples of `shape`."""
    if not isinstance(inputs, Arrays):
        raise SgnError(f"This model reads arrays of shape {shape}: give an .npz file that has x.")
    is_one = inputs.values.shape in (shape, (*shape, 1))
    require(
        inputs.example_shape in (shape, (math.prod(shape),), (*shape, 1)),
        f"This model reads examples of shape {shape}, but these have shape {inputs.example_shape}."
        + (" One example needs a batch axis too: give example[None]." if is_one else ""),
    )
    return inputs.values.reshape(-1, *shape)
