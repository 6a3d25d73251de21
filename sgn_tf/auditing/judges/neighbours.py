"""The labels of each row's surroundings, among embeddings, n-grams or patches."""

from collections.abc import Mapping

import numpy as np

from sgn_tf.auditing.evidence import Evidence
from sgn_tf.auditing.judges.learners import of_the_run
from sgn_tf.learners.neighbourhoods import neighbour_shares
from sgn_tf.training.self_training import SELF_TRAINED


class Neighbours:
    def judge(self, evidence: Evidence) -> Mapping[str, np.ndarray]:
        # Distances across a table's unlike columns mean too little.
        if evidence.estimator is not None or evidence.is_tabular or not evidence.has_learners:
            return {}
        # A self-trained learner has heard the neighbours, whose labels would draw its borders back.
        if of_the_run(evidence).keys() & SELF_TRAINED:
            return {}
        return neighbour_shares(evidence.problem, evidence.embeddings)
