"""Features of pictures that need no training, and so cannot have memorised a label.

Each small patch is compared with patches drawn from the pictures themselves, and the matches are
averaged over a coarse grid (Coates, Lee and Ng, 2011).
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_SIDE, _PATCH, _STRIDE, _GRID = 32, 6, 2, 3
_FILTERS, _PATCHES_SAMPLED, _PICTURES_AT_ONCE = 56, 20_000, 256


def is_picture(shape: tuple[int, ...]) -> bool:
    return (len(shape) == 2 or (len(shape) == 3 and shape[2] <= 4)) and min(shape[:2]) >= 16


@dataclass(frozen=True, eq=False)
class Patches:
    filters: np.ndarray  # [values of a patch, F]

    @classmethod
    def fit(cls, pictures: np.ndarray) -> Patches:
        """`pictures` are [N, height, width, ...], standardised."""
        patches = _patches(_shrunk(pictures))
        patches = np.random.default_rng(0).permutation(patches.reshape(-1, patches.shape[-1]))
        patches = patches[:_PATCHES_SAMPLED]
        variances, axes = np.linalg.eigh(patches.T @ patches / len(patches))
        whitening = axes / np.sqrt(variances.clip(0) + 0.1) @ axes.T
        chosen = np.resize(patches, (_FILTERS, patches.shape[1])) @ whitening
        chosen /= np.linalg.norm(chosen, axis=1, keepdims=True) + 1e-6
        return cls((whitening @ chosen.T).astype(np.float32))

    def describe(self, pictures: np.ndarray) -> np.ndarray:
        """[N, D]: how strongly each filter, its negative and each colour occur in each region."""
        parts = []
        for start in range(0, len(pictures), _PICTURES_AT_ONCE):
            small = _shrunk(pictures[start : start + _PICTURES_AT_ONCE])
            matches = _patches(small) @ self.filters
            strengths = (np.sqrt(_pooled((sign * matches - 0.25).clip(0))) for sign in (1, -1))
            regions = np.concatenate([*strengths, _pooled(small) / 2], axis=-1)
            parts.append(regions.reshape(len(small), -1))
        return np.concatenate(parts)


def _shrunk(pictures: np.ndarray) -> np.ndarray:
    pictures = pictures.reshape(*pictures.shape[:3], -1)
    return _pooled(pictures, _SIDE) if max(pictures.shape[1:3]) > _SIDE else pictures


def _pooled(values: np.ndarray, side: int = _GRID) -> np.ndarray:
    """The means of [N, height, width, C] over a grid of at most this side."""
    for axis in (1, 2):
        edges = np.linspace(0, values.shape[axis], min(side, values.shape[axis]) + 1).astype(int)
        sizes = np.float32(np.diff(edges)).reshape(-1, *[1] * (3 - axis))
        values = np.add.reduceat(values, edges[:-1], axis) / sizes
    return values


def _patches(pictures: np.ndarray) -> np.ndarray:
    """[N, rows, columns, values], each patch without its brightness and most of its contrast."""
    windows = sliding_window_view(pictures, (_PATCH, _PATCH), (1, 2))[:, ::_STRIDE, ::_STRIDE]
    patches = windows.reshape(*windows.shape[:3], -1)
    patches = patches - patches.mean(axis=-1, keepdims=True)
    return patches / np.sqrt(np.square(patches).mean(axis=-1, keepdims=True) + 0.05)
