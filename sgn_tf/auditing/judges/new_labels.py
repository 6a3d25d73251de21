"""A second opinion on the rows that a trained model checks, learned from their own labels.

The model has learned any mistake that its training labels shared, and would flag the rows that
lack it.
"""

from collections.abc import Mapping

import numpy as np

from sgn_tf.auditing.evidence import Evidence
from sgn_tf.auditing.likeness import kernel_vectors, word_vectors
from sgn_tf.data.sketch import sketch_of
from sgn_tf.learners.fitting import fit_learner
from sgn_tf.learners.problem import Problem

NEW_LABELS = "a linear model of these labels"


class NewLabels:
    def judge(self, evidence: Evidence) -> Mapping[str, np.ndarray]:
        dataset, labels, found = evidence.dataset, evidence.known.taught, evidence.probabilities
        if found is None or not dataset.reading.is_judged:
            return {}
        if _moves_a_class(found[: len(labels)].argmax(axis=1), labels):
            return {}
        parts = [split.inputs for split in (dataset.train, dataset.unlabelled) if split]
        if texts := [text for part in parts for text in part.texts()]:
            x = word_vectors(texts)
        elif evidence.is_tabular and (sketch := sketch_of(parts)):
            x = kernel_vectors(sketch.vectors)
        else:
            return {}
        problem = Problem(x[: len(labels)], labels, dataset.num_classes, evidence.groups)
        if not (learned := fit_learner(problem, "linear")):
            return {}
        return {NEW_LABELS: learned.scores_of(x)}


def _moves_a_class(predicted: np.ndarray, labels: np.ndarray) -> bool:
    """Whether clearly most rows of a predicted class have one other label, as after a mix-up.

    Such labels agree with each other, so only the model can see it.
    """
    pairs, counts = np.unique(np.stack([predicted, labels]), axis=1, return_counts=True)
    sizes = np.bincount(predicted)[pairs[0]]
    return bool(np.any((pairs[0] != pairs[1]) & (counts > sizes / 2 + np.sqrt(sizes))))
