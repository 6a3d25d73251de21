"""Quick models with held-out scores for all tags."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sgn_tf.learners.fitting import fit_learner
from sgn_tf.learners.problem import Learned, Matrix, Model, Problem
from sgn_tf.learners.trees import fit_trees
from sgn_tf.targets.slots import Rows
from sgn_tf.targets.tags.stacking import TREES

# Trees are grown for one tag at a time, so only the commonest get them: as many as keep the rows,
# and the rows' values, within these totals.
_MOST_ROWS, _MOST_VALUES, _FEWEST_ROWS = 250_000, 100_000_000, 10
_SETTINGS = {"extra_trees": True, "feature_fraction": 0.5, "learning_rate": 0.15}


@dataclass(frozen=True, eq=False)
class TagTrees:
    """Log-odds, and 0 for a tag without trees."""

    trees: dict[int, Model]
    tags: int

    def logits(self, x: Matrix) -> np.ndarray:
        found = np.zeros((x.shape[0], self.tags), np.float32)
        for tag, model in self.trees.items():
            found[:, tag] = 2 * model.logits(x)[:, 1]
        return found


def fit_learners(rows: Rows, strata: np.ndarray) -> dict[str, Learned]:
    """The ridge and the kernels fit all tags at the cost of little more than one."""
    x, labels, tags = rows.x, rows.labels, rows.labels.shape[1]
    problem = Problem(x, strata, tags, rows.groups, rows.seed, labels.astype(np.float32))
    names = ("linear", "kernel", "narrow kernel")
    learned = {name: found for name in names if (found := fit_learner(problem, name))}
    # Trees take most of the time, and gain little from a few more rows.
    if kept := rows.earlier.get(TREES):
        return learned | {TREES: kept._replace(held_out=kept.scores_of(x))}
    sizes = np.minimum(labels.sum(axis=0), (~labels).sum(axis=0))
    count = min(_MOST_ROWS // len(labels), _MOST_VALUES // max(x.size, 1))
    chosen = np.argsort(-sizes, kind="stable")[: min(count, np.sum(sizes >= _FEWEST_ROWS))]
    if not (rows.is_tabular and learned and len(chosen)):
        return learned
    held_out, trees = np.zeros(labels.shape, np.float32), {}
    for tag in chosen.tolist():
        own = Problem(x, labels[:, tag].astype(int), 2, rows.groups, rows.seed)
        if found := fit_trees(own, 10, **_SETTINGS):
            held_out[:, tag], trees[tag] = 2 * found.held_out[:, 1], found.model
    return learned | {TREES: Learned(held_out, TagTrees(trees, tags))}
