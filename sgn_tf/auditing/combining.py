"""Turns a model's opinions into a verdict on each given label."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from sgn_tf.estimates.opinions import Opinions
from sgn_tf.estimates.transitions import Transitions, runner_up_share, surest_half

# Later in training a model is more accurate, but has also memorised more of the labels.
_EARLY_WEIGHT = 0.8
# A robust model's logits are about twice as far apart as its odds.
_LEAD_WEIGHT = 0.5
# The confusions are rough estimates, from the easier rows, so they count for little.
_CONFUSION_WEIGHT = 0.15
_LEAST_RUNNER_UP_SHARE = 0.2
# The weights above suit the early logits of up to this many classes.
_FEW_CLASSES = 10
_FEWEST_ROWS_TO_JUDGE = 8
# Below this size, a class that the model never recognises says more of the model than the labels.
_FEWEST_ROWS_TO_LEARN = 50


@dataclass(frozen=True, eq=False)
class Verdicts:
    scores: np.ndarray  # [N]; higher is more suspect
    suggested: np.ndarray  # [N] classes
    flagged: np.ndarray  # [N]
    too_small: np.ndarray  # [K]; classes with too few rows to judge
    noise_rate: float  # the estimated share of wrong labels
    basis: str  # which predictions were used


def suspicion(opinions: Opinions, num_classes: int, logit_scale: float) -> np.ndarray:
    """Roughly the log-odds that a label is wrong: that its row's class is one of the rivals."""
    given, transitions = opinions.labels[:, None], Transitions.estimate(opinions, num_classes)
    mix_ups = np.log(transitions(opinions.rivals, given) / transitions(given, given))
    # A model that calibration found timid, as with many classes, would otherwise flag nothing.
    odds = _LEAD_WEIGHT * max(logit_scale, 1) * opinions.leads
    return logsumexp(odds + _CONFUSION_WEIGHT * mix_ups, axis=1)


def _on_final_scale(early: Opinions, final: Opinions, num_classes: int) -> Opinions:
    """With many classes, an early model ranks them well while its logits are still near zero."""
    if num_classes <= _FEW_CLASSES:
        return early
    early_spread, final_spread = early.spread, final.spread
    if not 0 < early_spread < final_spread:
        return early
    stretch = (final_spread / early_spread) ** (1 - _FEW_CLASSES / num_classes)
    return early._replace(leads=stretch * early.leads)


def verdicts_of(
    final: Opinions,
    early: Opinions | None,
    num_classes: int,
    basis: str,
    logit_scale: float = 1.0,
    others: Sequence[Opinions] = (),
) -> Verdicts:
    labels, early = final.labels, _on_final_scale(early or final, final, num_classes)
    scores = _EARLY_WEIGHT * suspicion(early, num_classes, logit_scale)
    scores += (1 - _EARLY_WEIGHT) * suspicion(final, num_classes, logit_scale)
    scores = np.mean([scores, *(suspicion(other, num_classes, 1) for other in others)], axis=0)
    # Where wrong labels ignore what a row looks like, a near miss is the model's own.
    scores += np.log(max(runner_up_share(early), _LEAST_RUNNER_UP_SHARE))
    suggested = np.where((scores > 0) & ~final.disagrees, early.predicted, final.predicted)
    sizes = np.bincount(labels, minlength=num_classes)
    recognised = np.bincount(labels[suggested == labels], minlength=num_classes) > 0
    too_small = sizes < np.where(recognised, _FEWEST_ROWS_TO_JUDGE, _FEWEST_ROWS_TO_LEARN)
    flagged = (scores > 0) & (suggested != labels) & ~too_small[labels]
    scores = np.where(flagged, scores, np.minimum(scores, 0))  # flagged rows come first
    # The surest rows understate the noise, and the flags include the model's own mistakes.
    noise_rate = (min(surest_half(early).disagrees.mean(), flagged.mean()) + flagged.mean()) / 2
    return Verdicts(scores, suggested, flagged, too_small, float(noise_rate), basis)
