"""The learners that are served with the network, and its share beside them."""

from __future__ import annotations

import zipfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import softmax

from sgn_tf._util.errors import SgnError
from sgn_tf._util.publishing import atomic_path
from sgn_tf.data.dataset import Dataset
from sgn_tf.data.inputs import Inputs
from sgn_tf.learners.problem import Matrix
from sgn_tf.models.blend import Arrays, arrays_of
from sgn_tf.noise.stacking import label_chances
from sgn_tf.training.ensemble import Ensemble

_SHARES = np.linspace(0, 1, 41)[1:-1]
# With less, the network is not worth its time in every request.
_LEAST_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Blend:
    learners: Mapping[str, Arrays]  # by name, in the order of the weights
    mixing: Arrays  # see `blended_logits`
    # By the fingerprint of each split: each learner's logits, from a fit that never saw the row.
    held_out: Mapping[str, Arrays]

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
        groups: dict[str, dict[str, dict[str, np.ndarray]]] = {"learners": {}, "held_out": {}}
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
                for entry, values in stored.items():
                    group, key, name = entry.split("/")
                    groups.setdefault(group, {}).setdefault(key, {})[name] = values
            return cls(groups["learners"], groups["mixing"][""], groups["held_out"])
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise SgnError(f"Cannot read the model in {path}: {error}") from error


def fit_blend(
    ensemble: Ensemble,
    dataset: Dataset,
    features: Callable[[Inputs], Matrix],
    network_logits: Callable[[Inputs], Iterator[np.ndarray]],
) -> Blend:
    """The network's share is by the validation rows, which neither has learned."""
    train, validation, learned = dataset.train, dataset.validation, ensemble.learned
    held_out = {train.fingerprint(): {n: f.held_out[: len(train)] for n, f in learned.items()}}
    likelihoods = np.empty((2, 0))
    if validation:
        if dataset.has_own_validation:
            rows = features(validation.inputs)
            parts = {name: found.model.logits(rows) for name, found in learned.items()}
        else:
            parts = {name: found.held_out[len(train) :] for name, found in learned.items()}
        held_out[validation.fingerprint()] = parts
        network = np.concatenate([*network_logits(validation.inputs)])
        both = np.array([network, ensemble.stack.logits([parts[n] for n in ensemble.weighed])])
        chances = label_chances(validation.labels, ensemble.matrix, validation.verified)
        likelihoods = np.sum(softmax(np.float64(both), axis=2) * chances, axis=2)
    share, (weights, bias) = network_share(*likelihoods), ensemble.stack
    return Blend(
        {name: arrays_of(learned[name].model, dataset.num_classes) for name in ensemble.weighed},
        {"weights": weights, "bias": bias, "network_share": np.array(share)},
        held_out,
    )


def network_share(network: np.ndarray, learners: np.ndarray) -> float:
    """The posterior mean, given how likely each of the two finds each validation label."""
    logs = [np.log(s * network + (1 - s) * learners + 1e-300).sum() for s in _SHARES]
    share = float(softmax(logs) @ _SHARES)
    return share if share >= _LEAST_SHARE else 0.0
