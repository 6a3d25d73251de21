"""Judges: each predicts every audited row's class without having seen that row's label."""

from collections.abc import Mapping
from typing import Protocol

from sgn_tf._util.lazy import PartTable, each
from sgn_tf.auditing.evidence import Evidence
from sgn_tf.noise.stacking import Scores

JUDGES: PartTable = {
    "learners": "sgn_tf.auditing.judges.learners:Learners",
    "neighbours": "sgn_tf.auditing.judges.neighbours:Neighbours",
    "probabilities": "sgn_tf.auditing.judges.own:GivenProbabilities",
    "new labels": "sgn_tf.auditing.judges.new_labels:NewLabels",
    "estimator": "sgn_tf.auditing.judges.own:Estimator",
    "network": "sgn_tf.auditing.judges.network:Network",
}


class Judge(Protocol):
    def judge(self, evidence: Evidence) -> Mapping[str, Scores]:
        """Held-out logits [N, K] on any scale, under a name for the report. Or none.

        They may go on with the dataset's unlabelled rows.
        """


def held_out_scores(evidence: Evidence) -> dict[str, Scores]:
    return {name: v for judge in each(JUDGES) for name, v in judge().judge(evidence).items()}
