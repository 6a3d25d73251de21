"""What a finished run says about its labels and itself, from noisy labels alone."""

from __future__ import annotations

from dataclasses import replace

from sgn_tf.auditing.concluding import first_round, judged
from sgn_tf.auditing.evidence import Evidence
from sgn_tf.data.dataset import Dataset, Examples
from sgn_tf.estimates.comparison import Lead
from sgn_tf.review.rounds import Known, earlier_decisions
from sgn_tf.review.verdicts import Verdicts
from sgn_tf.targets.evaluation import Evaluation
from sgn_tf.training.fitted import Fitted

# Judging a million images would take as long as several epochs.
_MOST_ROWS_JUDGED = 50_000


def estimated_noise(dataset: Dataset, fitted: Fitted) -> Verdicts:
    """What an audit would find."""
    decisions = earlier_decisions(dataset)
    if not fitted.early_opinions:
        dataset = replace(dataset, train=dataset.train.sample(_MOST_ROWS_JUDGED))
    evidence = Evidence(dataset, fitted)
    evidence.known = Known.of(dataset, decisions)
    return judged(evidence.dataset, first_round(evidence), evidence.known)[0]


def held_out_evaluation(dataset: Dataset, fitted: Fitted) -> Evaluation | None:
    """On the test rows, or else on the validation rows."""
    if not (split := dataset.test or dataset.validation):
        return None
    found = fitted.held_out_probabilities(split)
    return Evaluation(fitted.plan.target, found, split.labels, fitted.metrics)


def lead_over(fitted: Fitted, baseline: Fitted, validation: Examples) -> Lead:
    hits, other_hits = (
        model.plan.target.decode(model.held_out_probabilities(validation), model.metrics)
        == validation.labels
        for model in (fitted, baseline)
    )
    return Lead.of(hits, other_hits)
