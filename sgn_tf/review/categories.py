"""The annotators, sources and other categories that audited rows belong to."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse


class Categories(NamedTuple):
    names: list[tuple[str, str]]  # each one's column and value
    members: sparse.csr_array  # [N, M]; 1 where a row belongs to one

    @classmethod
    def of(
        cls, rows: int, columns: Mapping[str, tuple[Sequence[str], np.ndarray, np.ndarray]]
    ) -> Categories:
        """Each column has its values, and then pairs: a row's position and a value's."""
        names, parts = [], [sparse.csr_array((rows, 0), dtype=np.float32)]
        for column, (values, positions, places) in columns.items():
            names += [(column, value) for value in values]
            pairs = np.ones(len(places), np.float32), (positions, places)
            parts.append(sparse.csr_array(pairs, (rows, len(values))).sign())
        return cls(names, sparse.hstack(parts, "csr"))

    @property
    def shares(self) -> sparse.csr_array:
        """Scaled so that a row's many categories together weigh as much as one would."""
        counts = self.members.sum(axis=1).clip(1)
        return sparse.csr_array(self.members.multiply(counts[:, None] ** -0.5))
