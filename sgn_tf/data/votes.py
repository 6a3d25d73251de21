"""The votes of several annotators. `Examples.votes` has a tuple of `Vote`s for each row."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sgn_tf.data.dataset import Dataset, Examples, Label
from sgn_tf.data.labels import natural_order, positions_in


class Vote(NamedTuple):
    annotator: str
    label: Label  # as the user wrote it


class Ballots(NamedTuple):
    """All votes as numbers, with one entry of each array for each vote."""

    items: np.ndarray
    annotators: np.ndarray  # positions in `names`
    classes: np.ndarray
    names: list[str]


def voted_labels(votes: np.ndarray) -> np.ndarray:
    return np.fromiter((vote.label for cast in votes for vote in cast), object)


def voted_parts(dataset: Dataset) -> list[Examples]:
    """The training and validation examples, if they come with votes. Test rows never count."""
    parts = [part for part in (dataset.train, dataset.validation) if part]
    return parts if all(part.votes is not None for part in parts) else []


def ballots_of(parts: Sequence[Examples], class_names: Sequence[Label]) -> Ballots:
    """Items are numbered through `parts`."""
    votes = np.concatenate([part.votes for part in parts if part.votes is not None])
    voters = [vote.annotator for cast in votes for vote in cast]
    names = sorted(set(voters), key=natural_order)
    places = {name: place for place, name in enumerate(names)}
    return Ballots(
        np.repeat(np.arange(len(votes)), [len(cast) for cast in votes]),
        np.array([places[name] for name in voters], np.intp),
        positions_in(class_names, voted_labels(votes)),
        names,
    )


def krippendorff_alpha(ballots: Ballots) -> float | None:
    """Agreement beyond chance for nominal votes: 1 is perfect, and 0 is what guessing gives.

    alpha = 1 - (n - 1) * sum_u (m_u^2 - sum_c n_uc^2) / (m_u - 1) / (n^2 - sum_c n_c^2)

    Item u has m_u votes, n_uc of them for class c. Only items with two votes or more count, also
    in the totals n_c and n. None if those hold fewer than two classes.
    """
    sizes = np.bincount(ballots.items)[ballots.items]
    items, classes, sizes = (part[sizes > 1] for part in (ballots.items, ballots.classes, sizes))
    totals = np.bincount(classes)
    if np.count_nonzero(totals) < 2:
        return None
    _, cells, alike = np.unique(
        items * len(totals) + classes, return_inverse=True, return_counts=True
    )
    observed = np.sum((sizes - alike[cells]) / (sizes - 1))
    expected = np.sum(totals * (len(items) - totals)) / (len(items) - 1)
    return float(1 - observed / expected)


def describe_votes(dataset: Dataset) -> Iterator[str]:
    if parts := voted_parts(dataset):
        ballots, items = ballots_of(parts, dataset.class_names), sum(map(len, parts))
        yield f"{len(ballots.items):,} by {len(ballots.names):,} annotators on {items:,} items"
