"""The `Regressor` facade."""

from __future__ import annotations

from typing import Any

import numpy as np

from sgn_tf._util.errors import SgnError
from sgn_tf.classifier import Classifier


class Regressor(Classifier):
    """Learns numbers from partly wrong labels. It takes what `Classifier` takes.

    `predict` gives a number for each input, and `predict_interval` its 90% interval.
    """

    _target = "number"

    def predict_interval(self, inputs: Any, **options: Any) -> np.ndarray:
        """[N, 2]: the ends between which a right label lies nine times in ten."""
        found, model = self._predictions(inputs, **options), self._served
        return np.column_stack([*model.target.columns(found, model.metrics, False).values()])

    def predict_proba(self, inputs: Any, **options: Any) -> np.ndarray:
        raise SgnError("Numbers have no probabilities. Use predict or predict_interval.")
