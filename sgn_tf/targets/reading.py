"""From a reader's cells to the labels of a `SlotTarget`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from sgn_tf.data.dataset import Examples, Source
from sgn_tf.data.labels import are_blank
from sgn_tf.data.options import ReadOptions
from sgn_tf.data.unlabelled import set_unlabelled_aside
from sgn_tf.data.votes import Vote, ballots_of, voted_labels
from sgn_tf.targets.slots import Agreed, SlotTarget


def parsed(
    kind: type[SlotTarget], source: Source, options: ReadOptions
) -> tuple[SlotTarget, Source]:
    """Where there are votes, a row's label is their consensus, unless a person confirmed it."""
    if options.reading.is_judged:
        spare = None if source.test else source.unlabelled
        train = source.test or source.train
        source = replace(source, train=train, validation=None, test=None, unlabelled=spare)
    splits: dict[str, Any] = {name: getattr(source, name) for name in _SPLITS}
    splits = {name: _tidied(kind, part, options) for name, part in splits.items() if part}
    source = set_unlabelled_aside(replace(source, **splits, class_names=None), options)
    parts = [part for part in (source.train, source.validation) if part]
    cells = [part.labels for part in parts]
    cells += [voted_labels(part.votes) for part in parts if part.votes is not None]
    stored = options.reading.target
    target = kind.from_json(stored) if stored else kind.of(np.concatenate(cells), options)
    splits = {n: _parsed(target, part) for n in _SPLITS if (part := getattr(source, n))}
    # Test rows have no say in how far an annotator is trusted in training.
    for names in (("train", "validation"), ("test",)):
        own: dict[str, Any] = {name: splits[name] for name in names if name in splits}
        if own and all(part.votes is not None and any(part.votes) for part in own.values()):
            splits |= _with_consensus(target, own)
    if spare := source.unlabelled:
        blanks = np.repeat(splits["train"].labels[:1], len(spare), axis=0)
        splits["unlabelled"] = replace(spare, labels=blanks, clean_labels=None)
    return target, replace(source, **splits)


_SPLITS = ("train", "validation", "test")


def agreed(target: SlotTarget, parts: list[Examples]) -> Agreed:
    ballots = ballots_of(parts, ())
    votes = voted_labels(np.concatenate([part.votes for part in parts if part.votes is not None]))
    count = sum(map(len, parts))
    return target.consensus(ballots.items, ballots.annotators, target.parse(votes), count)


def _with_consensus(target: SlotTarget, parts: dict[str, Examples]) -> dict[str, Examples]:
    labels, start, found = agreed(target, list(parts.values())).labels, 0, {}
    for name, part in parts.items():
        assert part.votes is not None
        is_open = np.array([bool(cast) for cast in part.votes])
        is_open &= True if part.verified is None else ~part.verified
        own = part.labels.copy()
        own[is_open] = labels[start : start + len(part)][is_open]
        found[name], start = replace(part, labels=own), start + len(part)
    return found


def _tidied(kind: type[SlotTarget], part: Examples, options: ReadOptions) -> Examples:
    def tidied(cells: np.ndarray) -> np.ndarray:
        return kind.tidied(cells.astype(object), options)

    votes = part.votes
    if votes is not None:
        votes = _revoted(votes, tidied(voted_labels(votes)))
    clean = None if part.clean_labels is None else tidied(part.clean_labels)
    return replace(part, labels=tidied(part.labels), clean_labels=clean, votes=votes)


def _parsed(target: SlotTarget, part: Examples) -> Examples:
    labels, clean, votes = target.parse(part.labels), part.clean_labels, part.votes
    if clean is not None:
        is_known = ~are_blank(clean)
        known, clean = target.parse(clean[is_known]), np.full(labels.shape, np.nan)
        clean[is_known] = known
        clean = known if is_known.all() else clean
    if votes is not None and any(votes):
        votes = _revoted(votes, target.format(target.parse(voted_labels(votes))))
    return replace(part, labels=labels, clean_labels=clean, votes=votes)


def _revoted(votes: np.ndarray, labels: Any) -> np.ndarray:
    """With these `labels` for all votes in turn. A vote whose label is None is left out."""
    labels = iter(labels)
    cast = ([Vote(vote.annotator, next(labels)) for vote in own] for own in votes)
    kept = (tuple(vote for vote in own if vote.label is not None) for own in cast)
    return np.fromiter(kept, object, len(votes))
