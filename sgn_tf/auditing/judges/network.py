"""The trained network: held out by folds, or as it was before it had memorised the labels."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from sgn_tf._util.errors import require
from sgn_tf._util.progress import log
from sgn_tf.auditing.evidence import Evidence
from sgn_tf.data.dataset import Examples
from sgn_tf.estimates.opinions import Logits, Opinions
from sgn_tf.learners.problem import deal_folds
from sgn_tf.noise.stacking import Scores
from sgn_tf.review.identity import audited_splits

if TYPE_CHECKING:  # it would start TensorFlow
    from sgn_tf.training.fitted import Fitted

# A network has memorised if it disputes this much fewer of its own labels than of unseen ones.
_MEMORISED = 0.4


class Network:
    def judge(self, evidence: Evidence) -> Mapping[str, Scores]:
        model, classes = evidence.model, evidence.dataset.num_classes
        if model is None or evidence.is_repeat:  # it learns nothing from decisions
            return {}
        _, *others = splits = audited_splits(evidence.dataset)
        if folds := evidence.retrainings:
            parts = [_out_of_fold(model, evidence, folds), *(_opinions(model, s) for s in others)]
            name = f"the network in {folds}-fold cross-validation"
            return {name: Logits(Opinions.joined(parts), classes)}
        # On the quick models' own features it adds nothing to them. And one that was trained on a
        # model's corrections would only repeat those.
        is_idle = not model.learns_features or evidence.known.corrected_by_model.any()
        if is_idle and evidence.has_learners:
            return {}
        parts = [model.early_opinions.get(s.fingerprint()) or _opinions(model, s) for s in splits]
        if others and has_memorised(parts[0].disagrees, parts[1].disagrees):
            log.info("The network has memorised the labels. With --folds 3, it could judge them.")
            return {}
        return {"the network": Logits(Opinions.joined(parts), classes)}


def has_memorised(seen: np.ndarray, unseen: np.ndarray) -> bool:
    """From whether the network disputes each label of rows that it has and has not seen."""
    return bool(seen.mean() < (1 - _MEMORISED) * unseen.mean())


def _opinions(model: Fitted, examples: Examples) -> Opinions:
    return Opinions.of(model.network_logits(examples.inputs), examples.labels)


def _out_of_fold(model: Fitted, evidence: Evidence, count: int) -> Opinions:
    rows, parts = [], []
    for again, unseen in retrained(model, evidence, count):
        found = _opinions(again, evidence.dataset.train.take(unseen))
        # On the scale of the run's own network, which judges the validation rows.
        parts.append(found._replace(leads=found.leads * np.float32(model.logit_scale)))
        rows.append(unseen)
    return Opinions.joined(parts).take(np.argsort(np.concatenate(rows)))


def retrained(model: Fitted, evidence: Evidence, count: int) -> Iterator[tuple[Fitted, np.ndarray]]:
    """For each fold, a network and the positions of the training rows that it has not seen."""
    from sgn_tf.training.fitting import trained_again

    dataset = evidence.dataset.uncoded or evidence.dataset
    train = dataset.train
    require(2 * count <= len(train), f"{len(train):,} rows are too few for {count:,} folds.")
    folds = deal_folds(evidence.known.kinds[: len(train)], count, evidence.seed, train.groups)
    require(folds.max() + 1 == count, f"{folds.max() + 1} groups are too few for {count:,} folds.")
    for fold in range(count):
        log.info(f"Fold {fold + 1} of {count}")
        rest = replace(dataset, train=train.take(np.flatnonzero(folds != fold)), test=None)
        with trained_again(model, rest) as again:
            yield again, np.flatnonzero(folds == fold)
