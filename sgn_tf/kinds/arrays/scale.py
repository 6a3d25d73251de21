"""Warns of arrays in another unit than those of training, which a model would answer anyway."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sgn_tf._util.progress import log

_TIMES_TOO_LARGE = 10
_DEVIATIONS_TOO_FAR = 20
_MOST_VALUES = 1 << 20
_FEWEST_VALUES = 20  # fewer may all be small by chance


def warn_of_other_scale(values: np.ndarray, served: Mapping[str, Any]) -> None:
    if finding := other_scale(values, served):
        log.warning(finding)


def other_scale(values: np.ndarray, served: Mapping[str, Any]) -> str:
    """`served` has training's `mean` and `deviation` along the last axis, unless it is old."""
    if "mean" not in served:
        return ""
    mean, deviation = np.array(served["mean"]), np.array(served["deviation"])
    sample = values[:: min(values.size // _MOST_VALUES + 1, len(values))]
    features = sample.reshape(-1, len(mean)).astype(np.float64)
    # Root mean squares, which a change of unit multiplies.
    sizes, usual = np.sqrt((features**2).mean(axis=0)), np.hypot(mean, deviation)
    if not (filled := sizes > 0).any():
        return ""
    ratio = np.median(sizes[filled] / usual[filled])
    # A constant feature is stored with a deviation of 1, which says nothing of its unit.
    distances = np.median(np.abs(features - mean), axis=0) / deviation * (deviation != 1)
    is_enough = features.size >= _FEWEST_VALUES
    if is_enough and not 1 / _TIMES_TOO_LARGE < ratio < _TIMES_TOO_LARGE:
        size = f"{max(ratio, 1 / ratio):,.0f} times {'larger' if ratio > 1 else 'smaller'}"
        finding = f"they are about {size}"
    elif (np.median(distances) if len(features) < 5 else distances.max()) > _DEVIATIONS_TOO_FAR:
        at = distances.argmax()
        finding = f"feature {at} is around {np.median(features[:, at]):g}, not {mean[at]:g}"
    else:
        return ""
    return (
        f"These values are far from those of training: {finding}. Give them in the same unit and "
        "scale, since the model standardises them itself."
    )
