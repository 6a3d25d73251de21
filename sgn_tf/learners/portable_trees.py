"""scikit-learn's boosted trees, for a machine on which LightGBM does not load.

LightGBM's wheels need the system's OpenMP library, which a slim container or a new Mac lacks.
scikit-learn brings its own, and grows its trees the same way, but for random thresholds.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import log_softmax
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from sgn_tf.learners.problem import Matrix, Problem

# Growing stops once this many rounds leave more than this share of the held-out loss.
_ROUNDS_AT_ONCE, _PROGRESS = 16, 0.99
# It reads only dense rows, so of sparse ones it gets the fullest inputs.
_MOST_SPARSE_INPUTS = 1_000


@dataclass(frozen=True, eq=False)
class PortableBooster:
    """It has what the package asks of a LightGBM booster."""

    model: HistGradientBoostingClassifier | HistGradientBoostingRegressor
    inputs: np.ndarray  # the positions of those that it reads

    def predict(self, x: Matrix, raw_score: bool = True) -> np.ndarray:
        return getattr(self.model, "decision_function", self.model.predict)(
            _dense(x[:, self.inputs])
        )

    def num_trees(self) -> int:
        return self.model.n_iter_ * self.model.n_trees_per_iteration_

    def trees(self) -> Iterator[dict[str, np.ndarray]]:
        """With LightGBM's fields and numbering. scikit-learn has no public view of them."""
        for done, trees in enumerate(self.model._predictors):
            for tree, baseline in zip(trees, self.model._baseline_prediction[0], strict=True):
                is_leaf = tree.nodes["is_leaf"].astype(bool)
                numbers = np.where(is_leaf, -is_leaf.cumsum(), (~is_leaf).cumsum() - 1)
                splits = tree.nodes[~is_leaf]
                yield {
                    "split_feature": self.inputs[splits["feature_idx"]],
                    "threshold": splits["num_threshold"],
                    "left_child": numbers[splits["left"]],
                    "right_child": numbers[splits["right"]],
                    "leaf_value": tree.nodes["value"][is_leaf] + (0 if done else baseline),
                }


def grow(
    problem: Problem,
    splits: Sequence[tuple[np.ndarray, np.ndarray]],
    settings: Mapping[str, Any],
    most_rounds: int,
) -> list[PortableBooster]:
    """One for each split into seen and held-out rows. `settings` are LightGBM's."""
    x, labels, inputs = problem.x, problem.goals, np.arange(problem.x.shape[1])
    if sparse.issparse(x):
        inputs = np.argsort(-np.ravel((x != 0).sum(axis=0)), kind="stable")[:_MOST_SPARSE_INPUTS]
    x, least = _dense(x[:, inputs]), np.inf
    is_regression = problem.num_classes == 1
    models = [
        (HistGradientBoostingRegressor if is_regression else HistGradientBoostingClassifier)(
            learning_rate=settings["learning_rate"],
            max_leaf_nodes=settings["num_leaves"],
            max_depth=settings["max_depth"],
            min_samples_leaf=settings["min_data_in_leaf"],
            max_features=settings.get("feature_fraction", 1.0),
            max_bins=settings["max_bin"],
            l2_regularization=1.0,
            early_stopping=False,
            warm_start=True,
            random_state=settings["seed"],
        )
        for _ in splits
    ]
    for rounds in range(_ROUNDS_AT_ONCE, most_rounds, _ROUNDS_AT_ONCE):
        loss = 0.0
        for model, (seen, unseen) in zip(models, splits, strict=True):
            if is_regression:
                model.set_params(max_iter=rounds).fit(x[seen], labels[seen])
                loss += np.square(model.predict(x[unseen]) - labels[unseen]).sum()
                continue
            # A blank row stands in for a class that the fold lacks, so that each has its score.
            absent = np.setdiff1d(np.arange(problem.num_classes), labels[seen])
            rows = np.pad(x[seen], [(0, len(absent)), (0, 0)])
            model.set_params(max_iter=rounds).fit(rows, np.append(labels[seen], absent))
            scores = model.decision_function(x[unseen])
            scores = np.outer(scores, [0, 1]) if scores.ndim == 1 else scores
            loss -= log_softmax(scores, axis=1)[np.arange(len(unseen)), labels[unseen]].sum()
        if loss > _PROGRESS * least:
            break
        least = loss
    return [PortableBooster(model, inputs) for model in models]


def _dense(x: Matrix) -> np.ndarray:
    return x.toarray() if sparse.issparse(x) else x
