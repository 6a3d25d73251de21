"""Fits the learners that join the network, and weighs them against it."""

from __future__ import annotations

import zipfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.special import softmax, xlogy

from sgn_tf._util.errors import SgnError
from sgn_tf._util.publishing import atomic_path
from sgn_tf.data.dataset import Dataset, Examples
from sgn_tf.data.inputs import Inputs
from sgn_tf.data.unlabelled import usable_unlabelled
from sgn_tf.data.votes import ballots_of, voted_parts
from sgn_tf.learners.fitting import MOST_ROWS_FITTED, fit_learners
from sgn_tf.learners.problem import Matrix, Problem
from sgn_tf.models.blend import Arrays, arrays_of
from sgn_tf.noise.consensus import settled_labels
from sgn_tf.noise.posterior import infer_classes, true_class_stack
from sgn_tf.noise.prior import usual_labels_from
from sgn_tf.noise.stacking import fit_stack
from sgn_tf.training.self_training import from_votes, self_trained

# With this many rows, the network and the learners are expected to be as good as each other.
_EVEN_ROWS = 150
_SHARES = np.linspace(0, 1, 41)[1:-1]
# It is fixed, since people's mistakes would favour whichever model has learned them.
_SHARE_AMONG_CLUSTERS = 0.4


@dataclass(frozen=True, eq=False)
class Blend:
    learners: Mapping[str, Arrays]  # by name, in the order of the weights
    mixing: Arrays  # see `blended_logits`
    # By the fingerprint of each split: each learner's logits, from a fit that never saw the row.
    held_out: Mapping[str, Arrays]

    def probabilities(self, examples: Examples, network_logits: np.ndarray) -> np.ndarray:
        """For a split of the run, whose labels the served learners have seen and these have not."""
        parts, share = self.held_out[examples.fingerprint()], self.mixing["network_share"]
        stacked = np.tensordot(self.mixing["weights"], [parts[name] for name in self.learners], 1)
        learners = softmax(stacked + self.mixing["bias"], axis=1)
        blended = share * softmax(network_logits, axis=1) + (1 - share) * learners
        blended *= np.exp(self.mixing.get("shift", 0))
        return blended / blended.sum(axis=1, keepdims=True)

    def save(self, path: Path) -> None:
        groups = {"learners": self.learners, "mixing": {"": self.mixing}, "held_out": self.held_out}
        arrays = {
            f"{group}/{key}/{name}": values
            for group, members in groups.items()
            for key, member in members.items()
            for name, values in member.items()
        }
        with atomic_path(path) as partial:
            np.savez(partial, allow_pickle=False, **arrays)

    @classmethod
    def load(cls, path: Path) -> Blend:
        groups: dict[str, dict[str, dict[str, np.ndarray]]] = {}
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
                for entry, values in stored.items():
                    group, key, name = entry.split("/")
                    groups.setdefault(group, {}).setdefault(key, {})[name] = values
            return cls(groups["learners"], groups["mixing"][""], groups["held_out"])
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise SgnError(f"Cannot read the model in {path}: {error}") from error


def fit_blend(
    dataset: Dataset,
    features: Callable[[Inputs], Matrix],
    network_logits: Callable[[Inputs], Iterator[np.ndarray]],
    seed: int,
    clustered: bool = False,
) -> Blend | None:
    """None if no learner suits the data.

    The learners are cross-validated, so they can also learn from validation rows that were drawn
    from the training data. A source's own validation split is never trained on.
    """
    train, validation = dataset.train, dataset.validation
    splits = [train, validation] if validation and not dataset.has_own_validation else [train]
    x, labels = [features(s.inputs) for s in splits], np.concatenate([s.labels for s in splits])
    problem = Problem(
        sparse.vstack(x, format="csr") if sparse.issparse(x[0]) else np.concatenate(x),
        labels,
        dataset.num_classes,
        None if train.groups is None else np.concatenate([s.groups for s in splits]),
        seed,
    )
    verified = np.concatenate([_verified(split) for split in splits])
    taught = None
    if not clustered:
        learned = fit_learners(problem, tabular=True)
    elif voted_parts(dataset):
        ballots = ballots_of(splits, dataset.class_names)
        learned, taught = from_votes(problem, ballots, settled_labels(splits))
    else:
        room = max(MOST_ROWS_FITTED - len(labels), 0)
        spare = usable_unlabelled(dataset, room)
        learned, taught = self_trained(problem, verified, features(spare.inputs) if spare else None)
    if not learned:
        return None
    scores, matrix = [found.held_out for found in learned.values()], np.eye(dataset.num_classes)
    if taught is None:
        source = usual_labels_from(train.inputs.show_their_class)
        posterior = infer_classes(scores, labels, source, groups=problem.groups, verified=verified)
        stack, matrix = true_class_stack(scores, posterior), posterior.noise_matrix()
    else:
        stack = fit_stack(scores, taught)
    held_out = {train.fingerprint(): {n: f.held_out[: len(train)] for n, f in learned.items()}}
    likelihoods = np.empty((2, 0))
    if validation:
        if dataset.has_own_validation:
            rows = features(validation.inputs)
            parts = {name: found.model.logits(rows) for name, found in learned.items()}
        else:
            parts = {name: found.held_out[len(train) :] for name, found in learned.items()}
        held_out[validation.fingerprint()] = parts
        if not clustered:
            network = np.concatenate([*network_logits(validation.inputs)])
            both = np.array([network, stack.logits([*parts.values()])], float)
            likelihoods = _likelihoods(both, validation, matrix)
    share = _SHARE_AMONG_CLUSTERS
    if not clustered:
        share = network_share(likelihoods[0], likelihoods[1], len(labels))
    return Blend(
        {name: arrays_of(found.model, dataset.num_classes) for name, found in learned.items()},
        {"weights": stack.weights, "bias": stack.bias, "network_share": np.array(share)},
        held_out,
    )


def network_share(network: np.ndarray, learners: np.ndarray, rows: int) -> float:
    """The posterior mean, given how likely each of the two finds each validation label.

    The prior's odds fall with the `rows`, since the learners need many to measure the noise by.
    """
    odds = _EVEN_ROWS / rows
    logs = xlogy(max(odds - 1, 0), _SHARES) + xlogy(np.clip(1 / odds - 1, 0, 20), 1 - _SHARES)
    logs += [np.log(s * network + (1 - s) * learners + 1e-300).sum() for s in _SHARES]
    return float(softmax(logs) @ _SHARES)


def _likelihoods(logits: np.ndarray, examples: Examples, transitions: np.ndarray) -> np.ndarray:
    """Of each given label [M, N], by each model's logits of the true class [M, N, K]."""
    chances, sure = transitions.T[examples.labels], _verified(examples)
    chances[sure] = np.eye(len(transitions))[examples.labels[sure]]
    return np.sum(softmax(logits, axis=2) * chances, axis=2)


def _verified(examples: Examples) -> np.ndarray:
    return np.zeros(len(examples), bool) if examples.verified is None else examples.verified
