"""Stands in for the inputs where there are only labels."""

from __future__ import annotations

from typing import ClassVar, Self

import numpy as np

from sgn_tf.data.inputs import Previews
from sgn_tf.kinds.arrays.inputs import Arrays


class RowNumbers(Arrays):
    sketcher: ClassVar[str | None] = None

    @classmethod
    def of(cls, rows: int) -> Self:
        return cls(np.arange(rows)[:, None])

    def describe(self) -> str:
        return "labels alone"

    def content_keys(self) -> list[bytes]:
        """None, since a row's number changes when an earlier row is dropped."""
        return []

    def previews(self, positions: np.ndarray) -> Previews:
        return Previews(([] for _ in positions), [])
