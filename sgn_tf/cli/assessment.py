"""What a finished run says about its labels and itself, from noisy labels alone."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from sgn_tf.auditing.evidence import Evidence
from sgn_tf.auditing.judges import combined, hear
from sgn_tf.data.dataset import Dataset, Examples
from sgn_tf.estimates.comparison import Lead
from sgn_tf.training.fitting import Fitted

# Judging a million images would take as long as several epochs.
_MOST_ROWS_JUDGED = 50_000


def estimated_noise(dataset: Dataset, fitted: Fitted) -> float:
    """The audit's estimate of the share of wrong labels."""
    if not fitted.early_opinions:
        dataset = replace(dataset, train=dataset.train.sample(_MOST_ROWS_JUDGED))
    heard = hear(Evidence(dataset, fitted))
    return combined(heard, dataset.num_classes, fitted.logit_scale, None).noise_rate


def lead_over(fitted: Fitted, baseline: Fitted, validation: Examples) -> Lead:
    hits, other_hits = (
        np.concatenate([batch.argmax(axis=1) for batch in model.logits(validation.inputs)])
        == validation.labels
        for model in (fitted, baseline)
    )
    return Lead.of(hits, other_hits)
