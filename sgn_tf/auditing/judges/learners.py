"""Trees, linear models and kernel models on the features."""

from collections.abc import Mapping

import numpy as np

from sgn_tf._util.progress import log
from sgn_tf.auditing.evidence import Evidence
from sgn_tf.learners.fitting import fit_learners
from sgn_tf.noise.consensus import with_consensus
from sgn_tf.review.identity import audited_splits


class Learners:
    def judge(self, evidence: Evidence) -> Mapping[str, np.ndarray]:
        model, spare = evidence.model, evidence.embeddings
        if evidence.estimator is not None:
            return {}
        if model and np.array_equal(evidence.known.taught, evidence.labels):
            trained_on = with_consensus(evidence.dataset, quietly=True)
            stored = [model.held_out(split) or {} for split in audited_splits(trained_on)]
            if all(stored):
                return {name: np.concatenate([part[name] for part in stored]) for name in stored[0]}
        if not evidence.has_learners:
            return {}
        log.info("Cross-validating quick models.")
        found = fit_learners(evidence.problem, evidence.is_tabular)
        if spare is None or not (spare := spare[len(evidence.labels) :]).shape[0]:
            return {name: one.held_out for name, one in found.items()}
        return {n: np.vstack([one.held_out, one.model.logits(spare)]) for n, one in found.items()}
