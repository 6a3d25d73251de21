"""The learners of a run, weighed to predict the true class, for any kind of fixed features."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from sgn_tf.data.dataset import Dataset, Examples
from sgn_tf.data.unlabelled import usable_unlabelled
from sgn_tf.data.votes import ballots_of, voted_parts
from sgn_tf.estimates.calibration import likeliest_scale
from sgn_tf.learners.fitting import MOST_ROWS_FITTED, fit_learner, learner_names
from sgn_tf.learners.problem import Learned, Matrix, Problem, stacked_rows
from sgn_tf.learners.twins import twin_predictions
from sgn_tf.noise.consensus import settled_labels
from sgn_tf.noise.posterior import Posterior, infer_classes
from sgn_tf.noise.prior import usual_labels_from
from sgn_tf.noise.stacking import Stack, fit_stack, label_chances
from sgn_tf.training.architecture import Architecture
from sgn_tf.training.self_training import FIRST_LEARNERS, cluster_beliefs, fit_beliefs, vote_beliefs

# A learner with less than this share of the weight is not worth its time in every request.
_LEAST_SHARE = 0.03
# To teach, one learner of each family is enough, and a smaller kernel.
_ONLY_SERVED = ("trees", "narrow kernel")
_LANDMARKS_TO_TEACH, _LANDMARKS_TO_SERVE = 700, 2_000


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Arrays cover the rows that it learned from."""

    learned: Mapping[str, Learned]
    weighed: Sequence[str]  # the learners that got weight, in the order of the stack
    stack: Stack
    matrix: np.ndarray  # P(label | true class)
    beliefs: np.ndarray  # [N, K], of each row's true class, given its label too

    def held_out(self) -> np.ndarray:
        """Logits of each row's true class, without its label."""
        return self.stack.logits([self.learned[name].held_out for name in self.weighed])

    def logits(self, x: Matrix) -> np.ndarray:
        return self.stack.logits([self.learned[name].model.logits(x) for name in self.weighed])

    def scale_of(self, logits: np.ndarray, examples: Examples, source: Architecture) -> float:
        """Calibrates another model on new rows: by their labels, steadied by the learners."""
        chances = label_chances(examples.labels, self.matrix, examples.verified)
        predicted = softmax(self.logits(source.features(examples.inputs)), axis=1)
        return likeliest_scale(logits, chances, predicted)


def training_ensemble(dataset: Dataset, source: Architecture, seed: int) -> Ensemble | None:
    """Of the training rows alone, so that what it teaches says nothing of the validation labels."""
    return _fit(dataset, [dataset.train], source, seed, is_quick=True)


def served_ensemble(dataset: Dataset, source: Architecture, seed: int) -> Ensemble | None:
    """None if no learner suits the data.

    The learners are cross-validated, so they can also learn from validation rows that were drawn
    from the training data. A source's own validation split is never trained on.
    """
    train, validation = dataset.train, dataset.validation
    splits = [train, validation] if validation and not dataset.has_own_validation else [train]
    return _fit(dataset, splits, source, seed, is_quick=False)


def _fit(
    dataset: Dataset, splits: list[Examples], source: Architecture, seed: int, is_quick: bool
) -> Ensemble | None:
    problem = _problem(dataset, splits, source, seed)
    verified = np.concatenate([_verified_in(split) for split in splits])
    has_clusters, are_shown = source.encoder.clustered, dataset.train.inputs.show_their_class
    names = FIRST_LEARNERS if has_clusters else learner_names(tabular=not are_shown)
    names = [name for name in names if not (is_quick and name in _ONLY_SERVED)]
    learned = {name: found for name in names if (found := fit_learner(problem, name))}
    if not learned:
        return None
    scores = [found.held_out for found in learned.values()]
    posterior = judged_by(scores, problem, verified, usual_labels_from(are_shown))
    plain, room = _weighed(learned, posterior, verified), MOST_ROWS_FITTED - len(verified)
    if has_clusters and voted_parts(dataset):
        ballots = ballots_of(splits, dataset.class_names)
        beliefs = vote_beliefs(problem, ballots, settled_labels(splits))
    elif has_clusters and posterior.knows and room >= 0:
        prior = plain.held_out()
        if spare := usable_unlabelled(dataset, room):
            x, groups = source.features(spare.inputs), problem.groups
            if groups is not None:
                groups = np.append(groups, groups.max() + 1 + np.arange(len(x)))
            prior = np.vstack([prior, plain.logits(x)])
            problem = replace(problem, x=np.vstack([problem.x, x]), groups=groups)
        beliefs = cluster_beliefs(problem.x, prior, posterior.classes[:, 0], plain.matrix, verified)
    else:
        return plain
    landmarks = _LANDMARKS_TO_TEACH if is_quick else _LANDMARKS_TO_SERVE
    learned, beliefs = fit_beliefs(problem, beliefs, landmarks), beliefs[: len(verified)]
    learned = {name: f._replace(held_out=f.held_out[: len(beliefs)]) for name, f in learned.items()}
    scores, labels = [found.held_out for found in learned.values()], posterior.classes[:, 0]
    # The believed classes place the borders, which the labels would draw back. But those classes
    # came from the features, so only the labels can say how sure to be.
    stack = fit_stack(scores, beliefs.argmax(axis=1))
    scale = likeliest_scale(stack.logits(scores), label_chances(labels, plain.matrix, verified))
    stack = Stack(scale * stack.weights, scale * stack.bias)
    return Ensemble(learned, list(learned), stack, plain.matrix, beliefs)


def judged_by(
    scores: Sequence[np.ndarray], problem: Problem, verified: np.ndarray | None, labels_from: str
) -> Posterior:
    twins = twin_predictions(problem) if labels_from == "judgement" else None
    return infer_classes(
        scores, problem.labels, labels_from, groups=problem.groups, twins=twins, verified=verified
    )


def _verified_in(examples: Examples) -> np.ndarray:
    return np.zeros(len(examples), bool) if examples.verified is None else examples.verified


def _problem(dataset: Dataset, splits: list[Examples], source: Architecture, seed: int) -> Problem:
    return Problem(
        stacked_rows(source.features(split.inputs) for split in splits),
        np.concatenate([split.labels for split in splits]),
        dataset.num_classes,
        None if splits[0].groups is None else np.concatenate([s.groups for s in splits]),
        seed,
    )


def _weighed(
    learned: Mapping[str, Learned], posterior: Posterior, verified: np.ndarray
) -> Ensemble:
    labels, matrix, beliefs = posterior.classes[:, 0], posterior.noise_matrix(), posterior.beliefs()
    if not posterior.knows:
        matrix = np.eye(len(matrix))
        beliefs = matrix[labels]

    def stacked(names: list[str]) -> Stack:
        return fit_stack([learned[n].held_out for n in names], labels, None, matrix, verified)

    stack = stacked(names := list(learned))
    sizes = stack.weights * [_spread(found.held_out) for found in learned.values()]
    least = min(_LEAST_SHARE * sizes.sum(), sizes.max())
    weighed = [name for name, size in zip(names, sizes, strict=True) if size >= least]
    stack = stack if weighed == names else stacked(weighed)
    return Ensemble(learned, weighed, stack, matrix, beliefs)


def _spread(logits: np.ndarray) -> float:
    centred = logits - logits.mean(axis=1, keepdims=True)
    return float((centred - centred.mean(axis=0)).std())
