"""The `Auditor` of classes: the judges, and the noise model with its fitted prior."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import softmax

from sgn_tf.auditing.auditor import Inferred
from sgn_tf.auditing.checked_model import with_model
from sgn_tf.auditing.checks.annotators import poll
from sgn_tf.auditing.evidence import Evidence
from sgn_tf.auditing.judges import held_out_scores
from sgn_tf.auditing.stored import Stored
from sgn_tf.data.dataset import Dataset
from sgn_tf.noise.lessons import surprise_of
from sgn_tf.noise.posterior import Posterior, infer_classes, true_class_stack
from sgn_tf.review.rounds import Known
from sgn_tf.targets import target_of
from sgn_tf.targets.classes.known_rows import unknown_classes

# A matrix of more classes would swamp `summary.json`.
_MOST_CLASSES_LISTED = 100


class ClassAuditor:
    with_model = staticmethod(with_model)

    def heeded(self, before: Known, after: Known) -> Known:
        return after

    def ask(self, evidence: Evidence, stored: Stored) -> Stored:
        dataset, model, known = evidence.dataset, evidence.model, evidence.known
        said, rows, spare = held_out_scores(evidence), len(known.labels), dataset.unlabelled
        scores = {name: v if v.shape[0] == rows else v[:rows] for name, v in said.items()}
        stored = self.completed(evidence, stored._replace(scores=scores))
        if spare and model:
            return stored._replace(unlabelled=model.probabilities(spare.inputs))
        if spare and said and all(v.shape[0] == rows + len(spare) for v in said.values()):
            stack = true_class_stack([*scores.values()], _posterior(dataset, stored, known))
            logits = stack.logits([v[rows:] for v in said.values()])
            return stored._replace(unlabelled=softmax(logits, axis=1))
        return stored

    def completed(self, evidence: Evidence, stored: Stored) -> Stored:
        if stored.labels_from == "judgement" and stored.twins is None:
            return stored._replace(twins=evidence.twins)
        return stored

    def ask_again(self, evidence: Evidence, stored: Stored, known: Known) -> Stored:
        """The judges that can learn the labels that a person gave."""
        if not evidence.can_learn or np.array_equal(known.taught, evidence.known.taught):
            return stored
        again, rows = held_out_scores(evidence.after(known)), len(known.labels)
        return stored._replace(scores={**stored.scores, **{n: again[n][:rows] for n in again}})

    def infer(self, dataset: Dataset, stored: Stored, known: Known) -> Inferred:
        posterior, scores = _posterior(dataset, stored, known), [*stored.scores.values()]
        votes = prior = None
        if dataset.train.votes is not None:
            if posterior.knows:
                batches = true_class_stack(scores, posterior).batches(scores)
                prior = np.concatenate([probabilities for _, probabilities in batches])
            if votes := poll(dataset, prior):
                posterior = posterior.believing(votes.consensus)

        def fitted(latest: Posterior) -> dict[str, Any]:
            is_listed = dataset.num_classes <= _MOST_CLASSES_LISTED
            return {
                "labels_from": stored.labels_from,
                "weights": dict(zip(stored.scores, latest.stack.weights.tolist(), strict=False)),
                "noise_matrix": latest.noise_matrix().round(4).tolist() if is_listed else None,
            }

        spare = stored.unlabelled
        return Inferred(
            posterior,
            dataset.class_names,
            lambda: surprise_of(scores, posterior),
            fitted,
            votes,
            by_votes=votes is not None,
            unlabelled=None if spare is None else (spare.argmax(1), spare.max(1).astype(float)),
        )

    def model_facts(
        self, dataset: Dataset, predictions: np.ndarray, metrics: Mapping[str, Any]
    ) -> dict[str, Any]:
        return {
            "predicted": target_of(dataset).decode(predictions, metrics).tolist(),
            "unknown_classes": unknown_classes(dataset.skipped),
        }


def _posterior(dataset: Dataset, stored: Stored, known: Known) -> Posterior:
    silent = np.broadcast_to(np.float32(0), (len(known.labels), dataset.num_classes))
    return infer_classes(
        [*stored.scores.values()] or [silent],
        known.first,
        stored.labels_from,
        groups=stored.groups,
        twins=stored.twins,
        verified=known.vouched,
    )
