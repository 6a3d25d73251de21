"""A probability and a verdict for each label, and what can honestly be said of all of them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import expit, log_expit, logsumexp

from sgn_tf.auditing.combining import beliefs
from sgn_tf.auditing.hearing import Hearing
from sgn_tf.auditing.rounds import Known
from sgn_tf.auditing.spot_check import SpotCheck, recalibration
from sgn_tf.estimates.opinions import Opinions
from sgn_tf.estimates.transitions import noise_floor

VERDICTS = ("right", "disputed", "wrong", "unjudged", "verified")
RIGHT, DISPUTED, WRONG, UNJUDGED, VERIFIED = range(len(VERDICTS))

_FEWEST_ROWS_TO_JUDGE = 8
# Below this size, a class that the model never recognises says more of the model than the labels.
_FEWEST_ROWS_TO_LEARN = 50
# Once a person has shown how often the judges err, a lesser doubt is not worth a look.
_LEAST_DOUBT = 0.1
_SETTLED = -100.0  # the score of a row that is not open to judgement


@dataclass(frozen=True, eq=False, kw_only=True)
class Verdicts:
    scores: np.ndarray  # [N]; higher is more suspect, and above 0 is flagged
    probabilities: np.ndarray  # [N], that the label is wrong; NaN where it is unjudged
    verdicts: np.ndarray  # [N] positions in `VERDICTS`
    suggested: np.ndarray  # [N] classes
    too_small: np.ndarray  # [K]; classes with too few rows to judge
    noise_rate: float
    noise_range: tuple[float, float]
    accuracy: float  # the judges', on held-out labels
    basis: str
    is_weak: bool = False
    warnings: list[str] = field(default_factory=list)
    spot_check: SpotCheck | None = None
    spot_check_done: bool = False

    @property
    def flagged(self) -> np.ndarray:
        return self.verdicts == WRONG


def first_round(heard: Hearing, known: Known, num_classes: int, seed: int) -> Verdicts:
    """Also draws the spot check, which later rounds must leave as it is."""
    found = _verdicts(heard, beliefs(heard, num_classes), known, num_classes)
    chances = np.nan_to_num(found.probabilities, nan=0.5).clip(1e-12, 1 - 1e-12)
    odds = np.log(chances) - np.log1p(-chances)
    return replace(found, spot_check=SpotCheck.draw(odds, ~known.verified, seed))


def second_round(
    heard: Hearing,
    known: Known,
    num_classes: int,
    spot_check: SpotCheck,
    before: Known,
    excused: np.ndarray,
) -> Verdicts:
    """`known` holds decisions that were made after `before`, from which the sample was drawn.

    A row that is `excused` was dropped for some other fault, which says nothing of its label.
    """
    believed, rows = beliefs(heard, num_classes), len(known.labels)
    decided, wrong = known.verified & ~before.verified & ~excused, known.truth != known.labels
    measured = spot_check.measure(decided, wrong)
    sampled = np.isin(np.arange(rows), spot_check.positions)
    # A file may list only the mistakes that were found, which says nothing of how common they are.
    is_complete = (decided & ~sampled & ~wrong).any()
    lessons = decided & (is_complete | (sampled & (measured is not None)))
    if believed and lessons.any():
        believed = believed.about(known.labels)
        odds = logsumexp(believed.leads, axis=1)
        shift, slope = recalibration(odds[lessons].astype(float), wrong[lessons])
        believed = believed._replace(leads=believed.leads + (shift + (slope - 1) * odds)[:, None])
    found = _verdicts(heard, believed, known, num_classes, _LEAST_DOUBT * lessons.any())
    found = replace(found, spot_check=spot_check)
    if measured is None:
        done, asked = decided[spot_check.positions].sum(), len(spot_check.positions)
        note = (
            f"The spot check has {done} of its {asked} rows decided, too few to measure the noise."
        )
        return replace(found, warnings=found.warnings + [note] * bool(asked))
    rate, low, high = (float(count + (before.verified & wrong).sum()) / rows for count in measured)
    return replace(found, noise_rate=rate, noise_range=(low, high), spot_check_done=True)


def _verdicts(
    heard: Hearing, believed: Opinions | None, known: Known, classes: int, least_doubt: float = 0
) -> Verdicts:
    labels, judge = known.labels, heard.consensus or heard.prior or heard.network
    sizes = np.bincount(labels, minlength=classes)
    if believed is None or judge is None:
        blank = Opinions(labels, labels[:, None], np.zeros((len(labels), 1)))
        guesses = judge.about(labels) if judge else blank
        too_small, nobody = sizes < _FEWEST_ROWS_TO_JUDGE, np.zeros(len(labels), bool)
        rows, floor = _rows(guesses, nobody, known, ~nobody, 0), 0.0
    else:
        recognised = np.bincount(known.first[~judge.disagrees], minlength=classes) > 0
        too_small = sizes < np.where(recognised, _FEWEST_ROWS_TO_JUDGE, _FEWEST_ROWS_TO_LEARN)
        too_small &= heard.consensus is None
        is_plain = heard.plainness == 1 and heard.posterior is not None and not heard.consensus
        disputed = judge.about(labels).disagrees
        rows = _rows(
            believed.about(labels), disputed, known, too_small[labels], least_doubt, is_plain
        )
        floor = max(noise_floor(judge) - np.mean(known.first != labels), 0)
    rate = float(np.nan_to_num(rows["probabilities"]).mean())
    if not (heard.posterior or heard.consensus):  # a network alone has only rough odds
        rate = float(np.mean(np.nan_to_num(rows["probabilities"]) > 0.5))
    # Every label that the judges miss could be wrong.
    most = max(1 - heard.accuracy, rate)
    most = min(most + 2 * np.sqrt((most * (1 - most) + 1 / len(labels)) / len(labels)), 1)
    has_flags = not least_doubt and np.mean(rows["verdicts"] == WRONG) > 0.01
    proven = np.mean(known.verified & (known.truth != labels))
    return Verdicts(
        **rows,
        too_small=too_small,
        noise_rate=rate,
        noise_range=(float(max(min(floor, rate), proven)), float(most)),
        accuracy=heard.accuracy,
        basis=heard.basis,
        is_weak=heard.is_weak,
        warnings=heard.warnings + _warnings(heard, known, believed is not None, has_flags),
    )


def _rows(
    believed: Opinions,
    disputed: np.ndarray,
    known: Known,
    unjudged: np.ndarray,
    least_doubt: float,
    is_plain: bool = False,
) -> dict[str, Any]:
    odds = logsumexp(believed.leads.astype(float), axis=1)
    chances, verified = expit(odds), known.verified
    disputed = disputed & (chances >= least_doubt)
    # Correcting pays only if one other class is likelier than the label, not all of them together.
    # Where the input shows its class, the likeliest rival is the true one far more often than not.
    is_wrong = odds > 0 if is_plain else believed.disagrees
    verdicts = np.select(
        [verified, unjudged, is_wrong, disputed | (odds > 0)],
        [VERIFIED, UNJUDGED, WRONG, DISPUTED],
    )
    is_doubted = (verdicts == WRONG) | ((verdicts == DISPUTED) & disputed)
    scores = np.where(verdicts == WRONG, odds, log_expit(odds).clip(_SETTLED / 2))
    return {
        # Unjudged rows come last, but whoever looks at them anyway is led by the judges' guesses.
        "scores": np.select([verified, unjudged], [_SETTLED, _SETTLED + chances], scores),
        "probabilities": np.select(
            [verified, unjudged], [known.truth != known.labels, np.nan], chances
        ),
        "verdicts": verdicts,
        "suggested": np.select(
            [known.truth >= 0, is_doubted], [known.truth, believed.rivals[:, 0]], known.labels
        ),
    }


def _warnings(heard: Hearing, known: Known, has_judged: bool, has_flags: bool) -> list[str]:
    found = []
    if not has_judged:
        found.append(
            "The model knows too little to judge: it misses too many of the rows that it has not "
            "seen, even where it is surest. No row is flagged, which does not mean that the "
            "labels are right. For photographs, try a pretrained --backbone."
        )
    elif heard.is_weak:
        found.append(
            "The model is weak on this data, so many wrong labels will be missed, and its own "
            "mistakes can pass for wrong labels. Look at the flagged rows before you accept them."
        )
    if has_flags and not heard.plainness and heard.consensus is None:
        found.append(
            "If the class is partly a matter of chance, as whether a customer leaves is, right "
            "labels can look exactly like noise. Do the spot check before you accept the flags."
        )
    if count := known.corrected_by_model.sum():
        found.append(
            f"{count:,} of these labels were corrected by a model, and no person has checked them. "
            "Models agree with such labels whether or not they are right, so the judges were given "
            "the earlier labels."
        )
    return found
