"""An audit of numbers: what the noise model believes, and what it suggests."""

from __future__ import annotations

import numpy as np
from scipy.stats import norm

from sgn_tf._util.display import rounded_text
from sgn_tf.targets.base import Arrays
from sgn_tf.targets.numbers.learning import Judged, judge
from sgn_tf.targets.numbers.mixing import interval_ends
from sgn_tf.targets.numbers.noise import NoiseModel
from sgn_tf.targets.numbers.scale import Scale
from sgn_tf.targets.slots import MODEL, Suspicion


def suspect(
    scores: Arrays, labels: np.ndarray, verified: np.ndarray, scale: Scale, are_judged: bool
) -> Suspicion:
    if MODEL in scores:
        found, interval = _by_a_model(scores[MODEL].astype(float), labels, scale, are_judged)
    else:
        found, interval = judge(scores, labels, scale, are_judged), None
    belief, model, z = found.belief, found.model, scale.bounded(labels)
    if interval is None:
        interval = scale.back(found.centre[:, None] + np.outer(belief.spread, interval_ends(found)))
    wrong, gains = (np.where(verified, 0, p) for p in (belief.wrong, belief.gains))
    believed = np.unique(labels[(wrong < 0.5) | (wrong == wrong.min())])
    if MODEL not in scores:
        interval = interval.clip(believed[0], believed[-1])
    suggested = _as_labels(scale.back(belief.truth), believed, model.step, scale)
    is_slip = ~np.isnan(belief.restored)
    suggested[is_slip] = [float(f"{value:.12g}") for value in belief.restored[is_slip]]
    low, high = scale.rounded(interval).T
    miss, usual = (np.abs(z - centre) @ (1 - wrong) for centre in (found.centre, 0))
    own, constant = (
        rounded_text(np.median(np.abs(labels - scale.back(centre)))) for centre in (found.centre, 0)
    )
    sure = float(wrong[gains > 0.5].sum())
    # What only a prior suspects is open to review, but gets no flag.
    wary = model.wary.belief(labels, found.centre, found.hints, are_judged).wrong
    wrong = np.where(verified, 0, np.maximum(wrong, wary))
    return Suspicion(
        slots=wrong[:, None],
        wrong=wrong,
        suggested=suggested,
        gains=gains * (suggested != labels),
        disputed=(labels < low) | (labels > high),
        knows=bool(miss < usual or sure),
        floor=max(sure - 2 * sure**0.5, 0) / len(labels),
        line=(
            f"Half of the held-out predictions miss their label by under {own}. A constant misses "
            f"half by under {constant}."
        ),
        fitted={
            "labels_from": "judgement" if are_judged else "outcome",
            "weights": found.weights,
            "unrelated": model.unrelated * model.credence,
            "slipped": model.slipped,
        },
        columns={"low": low, "high": high},
    )


def _by_a_model(
    predictions: np.ndarray, labels: np.ndarray, scale: Scale, are_judged: bool
) -> tuple[Judged, np.ndarray | None]:
    """Its values stand as they are. Any interval tells the spread, which few rows could not."""
    z = scale.bounded(predictions.reshape(len(labels), -1))
    centre, hints, interval = z[:, 0], z[:, :0], None
    if z.shape[1] == 3:
        hints, interval = (
            np.log((z[:, 2:] - z[:, 1:2]) / 2 / norm.ppf(0.95) + 0.01),
            predictions[:, 1:],
        )
    model = NoiseModel.fit(scale, labels, centre, hints, is_calibrated=interval is not None)
    belief = model.belief(labels, centre, hints, are_judged)
    return Judged({MODEL: 1.0}, 0.0, centre, hints, model, belief), interval


def _as_labels(values: np.ndarray, given: np.ndarray, step: float, scale: Scale) -> np.ndarray:
    """The nearest of the `given` labels where that is close, so that stars stay whole."""
    nearest = given[np.searchsorted((given[1:] + given[:-1]) / 2, values)]
    is_close = np.abs(scale.forward(nearest) - scale.forward(values)) <= step
    return np.where(is_close, nearest, scale.rounded(values))
