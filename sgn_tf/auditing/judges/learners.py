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
        if evidence.estimator is not None:
            return {}
        if stored := of_the_run(evidence):
            return stored
        if not evidence.has_learners:
            return {}
        log.info("Cross-validating quick models.")
        found = fit_learners(evidence.problem, evidence.is_tabular)
        x = evidence.features if evidence.embeddings is None else evidence.embeddings
        return {name: one.scores_of(x) for name, one in found.items()}


def of_the_run(evidence: Evidence) -> dict[str, np.ndarray]:
    """The served learners' held-out logits, if they learned from these very labels."""
    if not (evidence.model and np.array_equal(evidence.known.taught, evidence.labels)):
        return {}
    trained_on = with_consensus(evidence.dataset, quietly=True)
    stored = [evidence.model.held_out(split) or {} for split in audited_splits(trained_on)]
    return {n: np.concatenate([part[n] for part in stored]) for n in stored[0] if all(stored)}
