"""Rows without a label."""

from __future__ import annotations

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from sgn_tf._util.errors import require, some
from sgn_tf._util.progress import log
from sgn_tf.data.copies import find_copies, widened
from sgn_tf.data.dataset import Dataset, Examples, Skipped, Source
from sgn_tf.data.labels import are_blank
from sgn_tf.data.options import ReadOptions

_MARKED = "marked unlabelled"


def set_unlabelled_aside(source: Source, options: ReadOptions) -> Source:
    """Counts them as skipped, and keeps those among the training rows for suggestions."""
    skipped, marks = list(source.skipped), options.unlabelled

    def parted(examples: Examples | None, note: str = "") -> tuple[Any, Examples | None]:
        if examples is None or not (blank := are_blank(examples.labels, marks)).any():
            return examples, None
        without = examples.take(np.flatnonzero(blank))
        reasons = np.where(are_blank(without.labels), "blank label", _MARKED)
        for name, row, reason in zip(without.ids, without.rows, reasons, strict=True):
            skipped.append(Skipped(str(name) or str(row), f"{reason} in row {row}{note}"))
        return examples.take(np.flatnonzero(~blank)), without

    (train, unlabelled), (validation, _) = parted(source.train), parted(source.validation)
    test, _ = parted(source.test, " (test data)")
    require(train, f"No example has both a usable input and a label. Skipped: {_cited(skipped)}.")
    require(test is None or test, f"No test example can be used. Skipped: {_cited(skipped)}.")
    if unasked := [entry for entry in skipped if not entry.reason.startswith(_MARKED)]:
        log.warning(f"Skipped {len(unasked):,} of the files or rows: {_cited(unasked)}.")
    if names := source.class_names:
        names = tuple(compress(names, ~are_blank(np.array(names, object), marks)))
    return replace(
        source,
        train=train,
        validation=validation or None,
        test=test,
        skipped=tuple(skipped),
        unlabelled=source.unlabelled or unlabelled,
        class_names=names,
    )


def _cited(skipped: list[Skipped]) -> str:
    return some((f"{name} ({reason})" for name, reason in skipped), 3)


def usable_unlabelled(dataset: Dataset, most: int) -> Examples | None:
    """Up to `most`, without blanks and without copies of rows that will judge the model."""
    if not (dataset.unlabelled and most):
        return None
    spare, own = dataset.unlabelled.sample(most), dataset.has_own_validation
    unseen = [part for part in (dataset.test, dataset.validation if own else None) if part]
    start, end = len(dataset.train), len(dataset.train) + len(spare)
    parts = [part.inputs for part in (dataset.train, spare, *unseen)]
    copies = find_copies(parts, np.arange(sum(map(len, parts))) >= end)
    groups = widened(copies)
    is_usable = ~np.isin(groups[start:end], groups[end:])
    if copies.sketch:
        is_usable &= ~copies.sketch.is_blank[start:end]
    return spare.take(np.flatnonzero(is_usable)) if is_usable.any() else None
