"""A verdict on each label, and what can honestly be said of all of them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import logit

from sgn_tf.learners.problem import FOLDS
from sgn_tf.noise.posterior import Posterior
from sgn_tf.review.rounds import Known
from sgn_tf.review.spot_check import SpotCheck

VERDICTS = ("right", "disputed", "wrong", "unjudged", "verified")
RIGHT, DISPUTED, WRONG, UNJUDGED, VERIFIED = range(len(VERDICTS))

# A suggestion that is likelier than this is flagged. Above a half, accepting it gains more than it
# loses; the rest is a margin for data that is unlike any that the prior was fitted to.
SAFE = 0.55
_SETTLED = -100.0  # the score of a verified row

KNOWS_TOO_LITTLE = (
    "The model knows too little to judge: it predicts the labels of unseen rows no better than "
    "chance. No row is flagged, which does not mean that the labels are right. For photographs "
    "or texts, try a pretrained --backbone."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Verdicts:
    scores: np.ndarray  # [N]; higher is more suspect, and above 0 is flagged
    probabilities: np.ndarray  # [N], that the label is wrong; NaN where it is unjudged
    verdicts: np.ndarray  # [N] positions in `VERDICTS`
    suggested: np.ndarray  # [N] classes
    suggestion_probabilities: np.ndarray  # [N], that it is the true class; NaN likewise
    too_small: np.ndarray  # [K]; classes with too few rows to judge
    noise_rate: float
    noise_range: tuple[float, float]
    accuracy: float  # the judges', on held-out labels
    basis: str = ""
    line: str = ""  # says how well they predict, where no accuracy does
    noise_model: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    spot_check: SpotCheck | None = None
    spot_check_done: bool = False
    model: dict[str, Any] = field(default_factory=dict)  # of a trained one that checked the rows
    review: dict[str, Any] = field(default_factory=dict)  # `Standing.summary`

    @property
    def flagged(self) -> np.ndarray:
        return self.verdicts == WRONG


def verdicts_from(
    posterior: Posterior, known: Known, is_stray: np.ndarray, by_votes: bool = False
) -> Verdicts:
    """A row that `is_stray` shows no class, as a blank or an outlier, so it gets no suggestion.

    A posterior `by_votes` needs no rows to learn a class from, and outweighs the judges' doubts.
    """
    labels, verified, rows = known.labels, known.verified, len(known.labels)
    wrong, rivals = 1 - posterior.chance_of(labels), posterior.rivals_of(labels)
    # A fold must be able to hold a row of the class out, and still leave some to learn from.
    too_small = (np.bincount(labels, minlength=len(posterior.stack.bias)) < FOLDS) & (not by_votes)
    too_small &= known.strata is None
    unjudged = ~verified & (too_small[labels] | (not posterior.knows))
    is_doubted = ((posterior.predicted != labels) & (not by_votes)) | (wrong > 0.5)
    suggested = np.where(is_doubted & ~(verified | unjudged | is_stray), rivals, labels)
    chances = posterior.chance_of(suggested)
    flagged = (suggested != labels) & (chances > SAFE)
    clipped = wrong.clip(1e-12, 1 - 1e-12)
    probabilities = np.select([verified, unjudged], [known.truth != labels, np.nan], wrong)
    rate = float(np.nan_to_num(probabilities).mean())
    least = posterior.floor - np.mean(known.first != labels)
    proven = np.mean(verified & (known.truth != labels))
    # Every label that the judges miss could be wrong, and any label if they know nothing.
    most = max(np.mean(posterior.predicted != labels), rate, not posterior.knows)
    most = min(most + 2 * np.sqrt((most * (1 - most) + 1 / rows) / rows), 1)
    warnings = [] if posterior.knows else [KNOWS_TOO_LITTLE]
    if count := known.corrected_by_model.sum():
        warnings.append(
            f"{count:,} of these labels were corrected by a model, and no person has checked them. "
            "Models agree with such labels whether or not they are right, so the judges were given "
            "the earlier labels."
        )
    return Verdicts(
        scores=np.select([verified, flagged], [_SETTLED, logit(clipped)], np.log(clipped)),
        probabilities=probabilities,
        verdicts=np.select(
            [verified, unjudged, flagged, is_doubted], [VERIFIED, UNJUDGED, WRONG, DISPUTED]
        ),
        suggested=np.where(known.truth >= 0, known.truth, suggested),
        suggestion_probabilities=np.select(
            [verified, unjudged], [known.truth >= 0, np.nan], chances
        ),
        too_small=too_small,
        noise_rate=rate,
        noise_range=(float(max(min(least, rate), proven)), float(most)),
        accuracy=float(np.mean(posterior.predicted == known.first)),
        warnings=warnings,
    )
