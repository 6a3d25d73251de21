"""Judges: each predicts every audited row's class without having seen that row's label."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np

from sgn_tf._util.lazy import PartTable
from sgn_tf.auditing.evidence import Evidence

JUDGES: PartTable = {
    "learners": "sgn_tf.auditing.judges.learners:Learners",
    "neighbours": "sgn_tf.auditing.judges.neighbours:Neighbours",
    "probabilities": "sgn_tf.auditing.judges.own:GivenProbabilities",
    "estimator": "sgn_tf.auditing.judges.own:Estimator",
}


class Judge(Protocol):
    def judge(self, evidence: Evidence) -> Mapping[str, np.ndarray]:
        """Held-out logits [N, K] on any scale, under a name for the report. Or none.

        They may go on with the dataset's unlabelled rows.
        """
