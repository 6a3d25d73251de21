"""What a finished run says about its labels and itself, from noisy labels alone."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from sgn_tf.auditing.judging import judge
from sgn_tf.classifier import Classifier
from sgn_tf.data.dataset import Dataset, Examples
from sgn_tf.estimates.comparison import Lead

# Judging a million images would take as long as several epochs.
_MOST_ROWS_JUDGED = 50_000


def estimated_noise(dataset: Dataset, classifier: Classifier) -> float:
    """The audit's estimate of the share of wrong labels."""
    if not classifier._fitted.early_opinions:
        dataset = replace(dataset, train=dataset.train.sample(_MOST_ROWS_JUDGED))
    return judge(dataset, classifier).noise_rate


def lead_over(classifier: Classifier, baseline: Classifier, validation: Examples) -> Lead:
    hits, other_hits = (
        np.concatenate([batch.argmax(axis=1) for batch in model._fitted.logits(validation.inputs)])
        == validation.labels
        for model in (classifier, baseline)
    )
    return Lead.of(hits, other_hits)
