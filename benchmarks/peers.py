"""What the default is compared with. Each sees the same noisy labels and no clean ones."""

import warnings
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from cleanlab import multiannotator
from cleanlab.classification import CleanLearning
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from sgn_tf.methods import CE, SGN, Batch, Context
from sgn_tf.ops import Tensor
from sgn_tf.runs.settings import Schedule


@dataclass(frozen=True, kw_only=True)
class AveragedCE(CE):
    """Cross-entropy that predicts with the same moving average of its weights as SGN."""

    name = "averaged-ce"
    has_teacher = True

    ema_decay: float | None = None

    def scheduled(self, schedule: Schedule) -> Self:
        return replace(self, ema_decay=SGN().scheduled(schedule).ema_decay)

    def prepare(self, batch: Batch, ctx: Context) -> Batch:
        ctx.predict(batch.inputs, network=0, teacher=True)  # gathers its batch statistics
        return batch

    def teacher_decay(self, step: Tensor) -> Tensor:
        return self.ema_decay

    @property
    def predicts_with_teacher(self) -> bool:
        return True


class TunedCleanlab:
    """`CleanLearning` on logistic regression, regularised as five-fold noisy log-loss prefers."""

    def __init__(self, inputs: np.ndarray, labels: np.ndarray, seed: int) -> None:
        flat = inputs.reshape(len(inputs), -1).astype(np.float32)
        self._mean, self._deviation = flat.mean(axis=0), flat.std(axis=0) + np.float32(1e-6)
        features, folds = (
            self._standardized(inputs),
            StratifiedKFold(5, shuffle=True, random_state=seed),
        )
        best = np.inf
        with warnings.catch_warnings(action="ignore"):
            # The loss has one minimum, so the search ends when it rises.
            for strength in (1, 10, 100, 1_000, 10_000, 100_000):
                model = LogisticRegression(C=strength / len(labels), max_iter=200)
                held_out = cross_val_predict(
                    model, features, labels, cv=folds, method="predict_proba"
                )
                if (loss := log_loss(labels, held_out)) >= best:
                    break
                best, chosen, self.out_of_fold = loss, model, held_out
            self._learner = CleanLearning(chosen, seed=seed, find_label_issues_kwargs={"n_jobs": 1})
            self._learner.fit(features, labels, pred_probs=self.out_of_fold)
        self.issues = self._learner.get_label_issues()

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return self._learner.predict(self._standardized(inputs))

    def _standardized(self, inputs: np.ndarray) -> np.ndarray:
        return (inputs.reshape(len(inputs), -1).astype(np.float32) - self._mean) / self._deviation


def crowdlab(votes: pd.DataFrame, items: pd.Index, x: np.ndarray) -> np.ndarray:
    """cleanlab's consensus on `items`, as positions among the sorted labels."""
    codes = votes.assign(label=np.unique(votes["label"], return_inverse=True)[1])
    wide = codes.pivot(index="item", columns="annotator", values="label").loc[items]
    wide = wide.reset_index(drop=True)
    majority = multiannotator.get_majority_vote_label(wide)
    strength = LogisticRegressionCV(Cs=np.logspace(-3, 0, 4), cv=3, max_iter=300)
    probabilities = cross_val_predict(strength, x, majority, method="predict_proba")
    found = multiannotator.get_label_quality_multiannotator(wide, probabilities, verbose=False)
    return found["label_quality"]["consensus_label"].to_numpy()
