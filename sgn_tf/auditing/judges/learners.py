"""Trees, linear models and kernel models on the features."""

from collections.abc import Mapping

import numpy as np

from sgn_tf._util.progress import log
from sgn_tf.auditing.evidence import Evidence
from sgn_tf.auditing.identity import audited_splits
from sgn_tf.estimates.consensus import with_consensus
from sgn_tf.learners.fitting import LEARNERS, fit_learners

# Beyond this, the noise matrix alone would take longer than the network's training.
_MOST_CLASSES = 1_500


class Learners:
    def judge(self, evidence: Evidence) -> Mapping[str, np.ndarray]:
        model, spare = evidence.model, evidence.embeddings
        if evidence.estimator is not None or (
            model and evidence.dataset.num_classes > _MOST_CLASSES
        ):
            return {}
        if model and np.array_equal(evidence.known.taught, evidence.labels):
            trained_on = with_consensus(evidence.dataset, quietly=True)
            stored = [model.held_out(split) for split in audited_splits(trained_on)]
            if all(stored):
                return {name: np.concatenate([part[name] for part in stored]) for name in stored[0]}
        if evidence.features is None:
            return {}
        log.info("Cross-validating quick models.")
        # Trees split on one column at a time, which suits measurements and not embeddings.
        is_table = not evidence.plainness
        found = fit_learners(
            evidence.problem, [n for n in LEARNERS if is_table or "trees" not in n]
        )
        if spare is None or not (spare := spare[len(evidence.labels) :]).shape[0]:
            return {name: one.held_out for name, one in found.items()}
        return {n: np.vstack([one.held_out, one.model.logits(spare)]) for n, one in found.items()}
