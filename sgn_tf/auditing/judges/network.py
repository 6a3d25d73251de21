"""The trained network as a judge."""

from dataclasses import replace
from typing import Any

import numpy as np

from sgn_tf._util.progress import log
from sgn_tf.auditing.evidence import Evidence
from sgn_tf.auditing.record import audited_splits
from sgn_tf.data.dataset import Examples
from sgn_tf.estimates.opinions import Opinions


class Early:
    def judge(self, evidence: Evidence) -> Opinions | None:
        splits = audited_splits(evidence.dataset)
        kept = [evidence.model.early_opinions.get(split.fingerprint()) for split in splits]
        return Opinions.joined(kept) if all(kept) and not evidence.retrainings else None


class Final:
    def judge(self, evidence: Evidence) -> Opinions:
        model, (train, *others) = evidence.model, audited_splits(evidence.dataset)
        first = _out_of_fold(evidence) if evidence.retrainings else _opinions(model, train)
        return Opinions.joined([first, *(_opinions(model, split) for split in others)])


def _opinions(model: Any, examples: Examples) -> Opinions:
    """On the scale of training, as the early opinions are."""
    logits = (batch / model.logit_scale for batch in model.logits(examples.inputs))
    return Opinions.of(logits, examples.labels)


def _out_of_fold(evidence: Evidence) -> Opinions:
    train, parts = evidence.dataset.train, []
    folds = evidence.folds(evidence.retrainings or 0, len(train))
    for number, rows in enumerate(folds, 1):
        log.info(f"Fold {number} of {len(folds)}")
        rest = train.take(np.delete(np.arange(len(train)), rows))
        with evidence.model.trained_again(
            replace(evidence.dataset, train=rest, test=None)
        ) as model:
            parts.append(_opinions(model, train.take(rows)))
    return Opinions.joined(parts).take(np.argsort(np.concatenate(folds)))
