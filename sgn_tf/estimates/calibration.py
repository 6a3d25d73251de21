"""Chooses the scale of a model's logits from noisy labels alone."""

import numpy as np
from scipy.special import log_softmax, softmax

from sgn_tf.estimates.opinions import Opinions
from sgn_tf.estimates.transitions import Transitions, surest_half

# Trained networks are overconfident. This prior rules where labels are few or very noisy.
_USUAL_SCALE, _LOG_DEVIATION = 0.55, 0.2
# The noise is measured on the surer rows. On the others it may differ by this share of itself.
_UNSEEN_NOISE = 0.15
_MOST_ROWS = 10_000


def likeliest_scale(
    logits: np.ndarray, chances: np.ndarray, guide: np.ndarray | None = None
) -> float:
    """Temperature scaling, given the `chances` of each row's label under each true class.

    `guide` has a calibrated model's probabilities for the rows. They count as much as the labels.
    """
    some = slice(None, None, len(logits) // _MOST_ROWS + 1)

    def fit(scale: float) -> float:
        logs = log_softmax(scale * logits[some], axis=1)
        guided = 0 if guide is None else np.sum(guide[some] * logs)
        return guided + np.log(np.sum(np.exp(logs) * chances[some], axis=1) + 1e-12).sum()

    return float(max(np.exp(np.linspace(-3, 1, 81)), key=fit))


def logit_scale(
    logits: np.ndarray, labels: np.ndarray, training: Opinions, *, same_noise: bool = True
) -> float:
    """The factor at which the model agrees with held-out labels as often as it expects to.

    Ordinary temperature scaling would take wrong labels for the model's mistakes. Here the
    expectation passes through the estimated noise, so what is calibrated is P(true class).
    """
    held_out = Opinions.of([logits], labels)
    transitions = Transitions.estimate(training, logits.shape[1])
    classes, predicted = np.arange(logits.shape[1]), held_out.predicted[:, None]
    is_predicted = classes == predicted
    rate = surest_half(held_out).disagrees.mean()
    if same_noise:  # training rows are many but partly memorised; held-out rows are honest but few
        rate = (rate + transitions.rate) / 2
    stretch = rate / max(transitions.rate, 1e-3)
    labelled_so = is_predicted + stretch * (transitions(classes, predicted) - is_predicted)
    labelled_so = labelled_so.clip(0, 1)
    agreement = (np.sum(~held_out.disagrees) + 0.5) / (len(labels) + 1)
    variance = agreement * (1 - agreement) / len(labels) + (_UNSEEN_NOISE * rate) ** 2

    # The lead that a class needs grows with the logarithm of its rivals, and a network's does not.
    usual = np.clip(_USUAL_SCALE * np.log10(len(classes)), _USUAL_SCALE, 1)

    def misfit(log_scale: float) -> float:
        true = softmax(np.float32(np.exp(log_scale)) * logits, axis=1)
        expected = np.mean(np.sum(true * labelled_so, axis=1))
        surprise = (log_scale - np.log(usual)) / _LOG_DEVIATION
        # Heavy tails let the data win where a method's logits are on another scale altogether.
        return (expected - agreement) ** 2 / variance + 5 * np.log1p(surprise**2 / 4)

    return float(np.exp(min(np.log(_USUAL_SCALE) + np.linspace(-2, 4, 121), key=misfit)))
