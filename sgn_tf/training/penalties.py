"""Penalties on the weights, which combine with any method."""

from __future__ import annotations

from collections.abc import Sequence

import keras
import tensorflow as tf

from sgn_tf.runs.settings import Training


class Penalties:
    """Weight decay, (λ/2)‖θ‖², and the distance to initialisation, (λ²/2)‖θ − θ₀‖²."""

    def __init__(self, weights: Sequence[keras.Variable], settings: Training) -> None:
        self._weights, self._settings = weights, settings
        self.initial_weights = [
            tf.Variable(weight.numpy(), trainable=False) for weight in weights if settings.dti
        ]

    def added_to(self, gradients: Sequence[tf.Tensor | None], share: float) -> list[tf.Tensor]:
        """The gradients plus `share` of the penalties' own: replicas' gradients are summed."""
        settings, totals = self._settings, []
        for number, (weight, gradient) in enumerate(zip(self._weights, gradients, strict=True)):
            value = tf.convert_to_tensor(weight.value)
            total = tf.zeros_like(value) if gradient is None else tf.convert_to_tensor(gradient)
            if settings.optimizer != "adamw" and settings.decays(weight.name):
                total += share * settings.weight_decay * value
            if settings.dti:
                total += share * settings.dti**2 * (value - self.initial_weights[number])
            totals.append(total)
        return totals
