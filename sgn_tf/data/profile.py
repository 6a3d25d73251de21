"""Means and deviations of the training rows, by which later rows are found to be unlike them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sgn_tf.data.inputs import Inputs

CONFIDENCE = "the model's confidence"
# Fewer rows show no difference, and their means would say too much about each.
_FEWEST_ROWS, _MOST_ROWS = 20, 1000
_MOST_MEASURES = 200
# A difference counts if it is this large in standard deviations, and in standard errors.
_DEVIATIONS, _ERRORS = 0.5, 4.5

Profile = Mapping[str, Sequence[float]]  # each measure's mean, deviation and number of rows


def profile_of(inputs: Inputs, served: Mapping[str, Any], confidence: np.ndarray) -> Profile:
    """`served` describes the model's inputs. Its `confidence` is on rows that it never saw."""
    some = np.sort(np.random.default_rng(0).permutation(len(inputs))[:_MOST_ROWS])
    measures = inputs.take(some).measures(served) if len(some) >= _FEWEST_ROWS else {}
    found = {}
    for name, values in {CONFIDENCE: confidence, **measures}.items():
        values = np.asarray(values, float)
        if len(values := values[np.isfinite(values)]) >= _FEWEST_ROWS:
            found[name] = [
                round(float(values.mean()), 3),
                round(float(values.std()), 3),
                len(values),
            ]
    return dict(list(found.items())[:_MOST_MEASURES])


def differences(trained: Profile, new: Profile) -> dict[str, float]:
    """The measures that differ, by how many standard deviations, the largest first."""
    found = {}
    for name in filter(new.__contains__, trained):
        (before, spread, rows), (now, new_spread, new_rows) = trained[name], new[name]
        # Every measure is on a scale of about 1, on which a hundredth is next to nothing.
        size = (now - before) / max(np.sqrt((spread**2 + new_spread**2) / 2), 0.01)
        error = max(spread, new_spread) * np.sqrt(1 / rows + 1 / new_rows)
        if abs(size) > _DEVIATIONS and abs(now - before) > _ERRORS * error:
            found[name] = round(float(size), 1)
    return dict(sorted(found.items(), key=lambda item: -abs(item[1])))
