"""The user's own model as a judge."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sgn_tf._util.errors import SgnError, require
from sgn_tf.auditing.evidence import Evidence
from sgn_tf.learners.problem import FOLDS, deal_folds

# Forests and neighbours give zeros, which mean no more than "less than one vote".
_LEAST_PROBABILITY = 1e-6


class GivenProbabilities:
    def judge(self, evidence: Evidence) -> Mapping[str, np.ndarray]:
        found = evidence.probabilities
        name = "the model" if evidence.dataset.reading.is_judged else "your probabilities"
        return {} if found is None else _views(name, found)


class Estimator:
    """Cross-validates a scikit-learn classifier, on the first form of the rows that it can read."""

    def judge(self, evidence: Evidence) -> Mapping[str, np.ndarray]:
        if (estimator := evidence.estimator) is None:
            return {}
        count, rows = evidence.retrainings or FOLDS, len(evidence.labels)
        require(2 * count <= rows, f"{rows:,} rows are too few for {count:,} folds.")
        folds = deal_folds(evidence.known.taught, count, evidence.seed, evidence.groups)
        require(folds.any(), "All rows are in one group, so none can be held out.")
        errors, name = [], type(estimator).__name__
        for inputs in evidence.estimator_inputs:
            try:
                found = _cross_validated(evidence, inputs(), folds)
            except (ValueError, TypeError, KeyError, AttributeError) as error:
                errors.append(error)
                continue
            if errors:
                remark = f"{name} gets the data as numbers, since it failed with: {errors[0]}"
                evidence.remarks = [*evidence.remarks, remark]
            return _views(f"your {name}", found)
        raise SgnError(f"Your {name} cannot be fitted to this data: {errors[0]}") from errors[0]


def _cross_validated(evidence: Evidence, x: Any, folds: np.ndarray) -> np.ndarray:
    from sklearn.base import clone

    labels, names = evidence.known.taught, evidence.dataset.class_names
    # Settings such as class_weight name the user's own labels. Some libraries need 0, 1, 2.
    settings = evidence.estimator.get_params()
    is_named = any(isinstance(v, dict) for k, v in settings.items() if k.endswith("class_weight"))
    targets = np.array(names)[labels] if is_named else labels
    places = dict(zip(targets.tolist(), labels.tolist(), strict=True))
    rows, spare = getattr(x, "iloc", x), np.arange(len(labels), x.shape[0])
    found = np.zeros((x.shape[0], len(names)), np.float32)
    for fold in np.unique(folds):
        seen, unseen = (
            np.flatnonzero(folds != fold),
            np.append(np.flatnonzero(folds == fold), spare),
        )
        model = clone(evidence.estimator).fit(rows[seen], targets[seen])
        columns = [places[name] for name in model.classes_.tolist()]
        found[np.ix_(unseen, columns)] += _probabilities(model, rows[unseen])
    return found / found.sum(axis=1, keepdims=True)


def _probabilities(model: Any, x: Any) -> np.ndarray:
    from scipy.special import softmax

    if hasattr(model, "predict_proba"):
        return model.predict_proba(x)
    if not hasattr(model, "decision_function"):
        return model.predict(x)[:, None] == model.classes_
    scores = model.decision_function(x)
    return softmax(np.outer(scores, [-0.5, 0.5]) if scores.ndim == 1 else scores, axis=1)


def _views(name: str, probabilities: np.ndarray) -> dict[str, np.ndarray]:
    """Scales whose weighted sum can undo most models' miscalibration."""
    # A model that learned from noisy labels gives every class a least probability, the noise's.
    floors = np.quantile(probabilities[:: len(probabilities) // 10_000 + 1], 0.1, axis=0)
    above = (probabilities - floors.astype(np.float32)).clip(0)
    return {
        name: np.log(probabilities + np.float32(_LEAST_PROBABILITY)),
        f"{name}, linear": probabilities,
        f"{name}, above the noise": np.log(above + np.float32(0.03 / probabilities.shape[1])),
    }
