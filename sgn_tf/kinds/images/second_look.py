"""Looks again at the images that lie near a border between classes, shifted by a few pixels.

A backbone's features jump when its patches or strides fall differently on the image. Their mean
over a few shifts is steadier. That changes the answer only near a border, so other images are
spared the time. A mirror would help as much, but it changes the class of some images.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import tensorflow as tf
from keras import ops

from sgn_tf.learners.problem import Problem
from sgn_tf.learners.ridge import Linear, fit_linear
from sgn_tf.models.feature_cache import Extractor
from sgn_tf.ops import Tensor

# Each look's shift, down and right in 224ths of the side, and the share of images that get it.
_LOOKS = {(7, 7): 0.18, (10, -4): 0.12, (-7, 0): 0.06}
# A look fades in over this share of its margin, so that a rounding error cannot switch it on.
_FADE = 0.1


@dataclass(frozen=True)
class SecondLook:
    """A linear model of the first look's features says how near a border an image is.

    Its margin is the lead of the highest score over the next. Fields are plain JSON values.
    """

    weights: list[list[float]]  # [F, K]
    bias: list[float]  # [K]
    shifts: list[list[int]]  # [L, 2], in pixels
    margins: list[float]  # [L]; below each, an image gets that look

    @classmethod
    def fit(cls, problem: Problem, mean: np.ndarray, deviation: np.ndarray, side: int) -> Self:
        """`problem` holds the features less their `mean`, over their `deviation`."""
        held_out, linear = fit_linear(problem)
        assert isinstance(linear, Linear)
        second, first = np.sort(held_out, axis=1)[:, -2:].T
        return cls(
            weights=(linear.weights / deviation[:, None]).tolist(),
            bias=linear.logits(-mean[None] / deviation)[0].tolist(),
            shifts=np.rint(np.array([*_LOOKS]) * side / 224).astype(int).tolist(),
            margins=np.quantile(first - second, [*_LOOKS.values()]).clip(1e-6).tolist(),
        )

    def shares(self, first: Tensor) -> Tensor:
        """[B, L]: what each look counts beside the first, from 0 to 1."""
        weights, bias, margins = (
            np.array(values, np.float32) for values in (self.weights, self.bias, self.margins)
        )
        best = ops.sort(ops.add(ops.matmul(first, weights), bias), axis=1)[:, -2:]
        nearness = ops.subtract(1.0, ops.divide(best[:, 1:] - best[:, :1], margins))
        return ops.clip(nearness / _FADE, 0.0, 1.0)

    def features(self, pixels: Tensor, extract: Extractor) -> Tensor:
        """Takes every look at every image, since a Keras model has no branches."""
        first = extract(pixels)
        looks = ops.stack([extract(shifted(pixels, shift)) for shift in self.shifts], axis=1)
        return _averaged(first, looks, self.shares(first))

    def served_features(self, pixels: tf.Tensor, extract: Extractor) -> tf.Tensor:
        """The same, from only the looks that count."""
        first = extract(pixels)
        shares = self.shares(first)
        wanted = tf.where(shares > 0)
        shape = tf.concat([tf.shape(shares, tf.int64), tf.shape(first, tf.int64)[1:]], 0)

        def look() -> tf.Tensor:
            views = tf.stack([shifted(pixels, shift) for shift in self.shifts], axis=1)
            return tf.scatter_nd(wanted, extract(tf.gather_nd(views, wanted)), shape)

        looks = tf.cond(tf.size(wanted) > 0, look, lambda: tf.zeros(shape))
        return tf.ensure_shape(_averaged(first, looks, shares), first.shape)

    def stored_features(
        self, first: np.ndarray, look: Callable[[np.ndarray, list[int]], np.ndarray]
    ) -> np.ndarray:
        """The same for a whole dataset. `look` gives the features of some rows under a shift."""
        shares, features = np.asarray(self.shares(first)), first.copy()
        near = np.flatnonzero(shares.any(axis=1))
        looks = np.zeros((*shares[near].shape, first.shape[1]), np.float32)
        for at, shift in enumerate(self.shifts):
            if (wanted := shares[near, at] > 0).any():
                looks[wanted, at] = look(near[wanted], shift)
        features[near] = _averaged(first[near], looks, shares[near])
        return features


def shifted(pixels: Tensor, shift: list[int]) -> Tensor:
    """Moves square images [B, S, S, 3], and fills the gap with the mirror image of the edge."""
    side = pixels.shape[1]
    places = np.pad(np.arange(side, dtype=np.int32), side, "symmetric")
    for axis, by in enumerate(shift, 1):
        pixels = ops.take(pixels, places[side - by :][:side], axis=axis)
    return pixels


def _averaged(first: Tensor, looks: Tensor, shares: Tensor) -> Tensor:
    """The weighted mean of `first` [B, F], which counts once, and `looks` [B, L, F]."""
    total = first + ops.sum(looks * ops.expand_dims(shares, 2), axis=1)
    return total / (1.0 + ops.sum(shares, axis=1, keepdims=True))
