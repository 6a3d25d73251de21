"""What several annotators' votes and the model say together."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sgn_tf._util.errors import some
from sgn_tf.data.dataset import Dataset
from sgn_tf.data.votes import Ballots, ballots_of, krippendorff_alpha, voted_parts
from sgn_tf.noise.consensus import settled_labels, weigh_votes

_FEWEST_VOTES_TO_NAME = 10


class Poll(NamedTuple):
    consensus: np.ndarray  # [N, K]
    columns: dict[str, np.ndarray]  # of `labels.csv`
    table: dict[str, list]  # `annotators.csv`
    line: str
    alpha: float | None  # Krippendorff's


def poll(dataset: Dataset, probabilities: np.ndarray | None) -> Poll | None:
    if not (parts := voted_parts(dataset)):
        return None
    ballots = ballots_of(parts, dataset.class_names)
    labels = np.concatenate([part.labels for part in parts])
    consensus, accuracies = weigh_votes(
        ballots, dataset.num_classes, settled_labels(parts), probabilities
    )
    cast = np.bincount(ballots.items, minlength=len(labels))
    agreeing = np.bincount(ballots.items, ballots.classes == labels[ballots.items], len(labels))
    table, weakest = ranked(ballots, accuracies)
    line = (
        f"Annotators: {len(accuracies):,} gave {cast.sum():,} votes. The consensus differs from "
        f"the majority on {(consensus.argmax(axis=1) != labels).sum():,} of {len(labels):,} items."
    )
    if (alpha := krippendorff_alpha(ballots)) is not None:
        line += f" Their agreement beyond chance (Krippendorff's alpha) is {alpha:.2f}."
    line += weakest
    return Poll(
        consensus, {"votes": cast, "agreement": agreeing / cast.clip(1)}, table, line, alpha
    )


def ranked(
    ballots: Ballots, accuracies: np.ndarray, title: str = "Least often right"
) -> tuple[dict[str, list], str]:
    """`annotators.csv`, and any sentence on the weakest."""
    order, votes = np.argsort(accuracies, kind="stable"), np.bincount(ballots.annotators)
    table: dict[str, list] = {
        "annotator": [ballots.names[place] for place in order],
        "votes": votes[order].tolist(),
        "accuracy": accuracies[order].round(4).tolist(),
    }
    weakest = [
        f"{name!r} ({accuracy:.0%} of {count:,} votes)"
        for name, count, accuracy in zip(*table.values(), strict=True)
        if count >= _FEWEST_VOTES_TO_NAME
    ]
    named = some(weakest[: min(3, len(weakest) // 2)])
    return table, f" {title}: {named}." if named else ""
