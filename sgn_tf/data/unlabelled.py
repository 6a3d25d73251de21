"""Rows without a label."""

from __future__ import annotations

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from sgn_tf._util.errors import require, some
from sgn_tf._util.progress import log
from sgn_tf.data.dataset import Examples, Skipped, Source
from sgn_tf.data.labels import are_blank, typed_labels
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
    _warn_of_unused_marks(source, options)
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


def retyped(source: Source) -> Source:
    """A file's labels 0, 1 and NA are text. Once the NA is set aside, they are integers."""
    train, validation = source.train, source.validation
    labels = [*train.labels, *(validation.labels if validation else ())]
    is_text = all(isinstance(label, str) for label in labels)
    if source.class_names or train.votes is not None or not is_text:
        return source
    typed = typed_labels([str(label) for label in labels])
    return replace(
        source,
        train=replace(train, labels=typed[: len(train)]),
        validation=validation and replace(validation, labels=typed[len(train) :]),
    )


def _warn_of_unused_marks(source: Source, options: ReadOptions) -> None:
    parts = [part.labels for part in (source.train, source.validation, source.test) if part]
    # Votes lose their marks when they are gathered.
    for mark in options.unlabelled if source.train.votes is None else ():
        if not any((are_blank(labels, [mark]) & ~are_blank(labels)).any() for labels in parts):
            log.warning(f"No label is {mark!r}, so --unlabelled has no effect for it.")


def _cited(skipped: list[Skipped]) -> str:
    return some((f"{name} ({reason})" for name, reason in skipped), 3)
