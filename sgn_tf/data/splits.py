"""The validation split, and the groups of rows that no split or fold may part."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sgn_tf._util.errors import require
from sgn_tf._util.progress import log
from sgn_tf._util.quotas import first_of_each_class
from sgn_tf.data.copies import find_copies, firsts_of, joined, widened
from sgn_tf.data.dataset import Examples
from sgn_tf.data.options import ReadOptions

# A smaller class keeps all its rows for training.
_FEWEST_ROWS_TO_SPLIT = 5


def grouped(
    train: Examples,
    validation: Examples | None,
    options: ReadOptions,
    strata: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> tuple[Examples, Examples | None]:
    """With copies of one example in one group, on top of the user's own groups."""
    if options.layout is not None:  # a paper's data is split as the paper split it
        return train, validation
    parts = [part for part in (train, validation) if part]
    copies = find_copies([part.inputs for part in parts])
    groups = copies.groups
    if options.reading.keeps_groups is None:  # or else the split must be drawn as it once was
        groups = widened(copies, strata(np.concatenate([part.labels for part in parts])))
    if own := [part.groups for part in parts if part.groups is not None]:
        groups = joined(groups, firsts_of(np.concatenate(own)))
    elif np.array_equal(groups, np.arange(len(groups))):
        return train, validation
    first, second = np.split(groups, [len(train)])
    return replace(train, groups=first), validation and replace(validation, groups=second)


def split(
    examples: Examples, options: ReadOptions, strata: np.ndarray | None = None
) -> tuple[Examples, Examples | None]:
    """Holds out the latest rows, or a share of each stratum in whole groups. The order stays."""
    stored = options.reading
    if stored.validation_rows is not None and stored.rows == len(examples):
        return _parted(
            examples, np.isin(examples.rows, np.array(stored.validation_rows.split(), int))
        )
    if examples.times is not None:
        return _parted(examples, _latest(examples, examples.times, options))
    labels = examples.labels if strata is None else strata
    sizes = np.bincount(labels)
    quotas = np.minimum(np.floor(sizes * options.validation_fraction + 0.5), sizes - 1)
    quotas[sizes < _FEWEST_ROWS_TO_SPLIT] = 0
    if not quotas.any():
        log.info("The classes are too small to spare rows for validation.")
        return examples, None
    shuffled = np.random.default_rng([options.seed, *b"split"]).permutation(len(examples))
    if examples.verified is not None:  # the few sure labels do most good in training
        shuffled = shuffled[np.argsort(examples.verified[shuffled], kind="stable")]
    held_out, is_alone = np.zeros(len(examples), bool), np.ones(len(examples), bool)
    if examples.groups is not None and stored.keeps_groups is not False:
        groups = firsts_of(examples.groups)
        is_alone = np.bincount(groups)[groups] == 1
        held_out = np.isin(groups, _held_out_groups(groups, labels, shuffled, quotas))
        quotas -= np.bincount(labels[held_out], minlength=len(sizes))
    held_out[first_of_each_class(shuffled[is_alone[shuffled]], labels, quotas)] = True
    if not held_out.any():
        log.info(
            "No rows can be spared for validation: copies of one example, and the rows of one "
            "group, must stay together, and there are too few such sets."
        )
    return _parted(examples, held_out)


def _latest(examples: Examples, times: np.ndarray, options: ReadOptions) -> np.ndarray:
    """Rows of one time stay together, and those of none are for training."""
    moments, counts = np.unique(times[np.isfinite(times)], return_counts=True)
    require(len(moments) > 1, "The training rows all have one time, so none are the latest.")
    later = counts[::-1].cumsum()[-2::-1]  # than each moment but the last
    last = moments[np.abs(later - options.validation_fraction * len(times)).argmin()]
    held_out = times > last
    require(
        len(np.unique(examples.labels[~held_out], axis=0)) > 1,
        "The earlier rows of --time-column all have one class. A classifier needs at least two.",
    )
    if options.group_column and (groups := examples.groups) is not None:
        shared = len(np.intersect1d(groups[held_out], groups[~held_out]))
        if shared:
            log.warning(
                f"The latest rows continue {shared:,} earlier groups, so the validation accuracy "
                "may not hold for new groups."
            )
    return held_out


def _parted(examples: Examples, held_out: np.ndarray) -> tuple[Examples, Examples | None]:
    if not held_out.any():
        return examples, None
    return examples.take(np.flatnonzero(~held_out)), examples.take(np.flatnonzero(held_out))


def _held_out_groups(
    groups: np.ndarray, labels: np.ndarray, shuffled: np.ndarray, quotas: np.ndarray
) -> list[int]:
    """Of the groups of several rows, those that best fill their share of each class's quota."""
    sizes, group_sizes = np.bincount(labels), np.bincount(groups, minlength=len(groups))
    is_grouped = group_sizes[groups] > 1
    members = {group: Counter[int]() for group in shuffled[group_sizes[shuffled] > 1].tolist()}
    for group, label in zip(groups[is_grouped].tolist(), labels[is_grouped].tolist(), strict=True):
        members[group][label] += 1
    share = np.bincount(labels[is_grouped], minlength=len(sizes)) / sizes.clip(1)
    # Every class keeps at least half of what it would have had for training.
    wanted, room = (quotas * share).tolist(), np.where(quotas, (sizes + quotas) // 2, 0).tolist()

    def fits(group: int) -> bool:
        return all(count <= room[label] for label, count in members[group].items())

    chosen = []
    for group, counts in members.items():
        if fits(group) and sum(n * (2 * wanted[label] - n) for label, n in counts.items()) > 0:
            chosen.append(group)
            for label, count in counts.items():
                wanted[label] -= count
                room[label] -= count
    if not chosen and not quotas[labels[~is_grouped]].any():
        return sorted(filter(fits, members), key=lambda group: group_sizes[group])[:1]
    return chosen
