"""From a source's labels to numbered classes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sgn_tf._util.errors import SgnError, require, some
from sgn_tf._util.progress import log
from sgn_tf.data.dataset import Examples, Label, Source
from sgn_tf.data.labels import find_classes, positions_in, require_few_classes, typed_labels
from sgn_tf.data.options import ReadOptions
from sgn_tf.data.unlabelled import set_unlabelled_aside
from sgn_tf.data.votes import voted_labels
from sgn_tf.targets.classes.known_rows import known_rows
from sgn_tf.targets.classes.questions import ask_about_classes


def with_classes(source: Source, options: ReadOptions, is_file: bool) -> Source:
    """With its `class_names`, and labels that are positions in them."""
    source = set_unlabelled_aside(source, options)
    if options.reading.is_judged:
        source = known_rows(source, options)
    if not options.reading.is_replay:
        require_few_classes(source.train.labels)
    if source.class_names or source.decided.get("declares_classes"):
        options = replace(options, label_spellings=options.label_spellings or "keep")
    names = _class_names(source, options, is_file)
    train, validation, test = _numbered(source, names, options)
    return replace(
        source,
        train=train,
        validation=validation,
        test=test,
        unlabelled=source.unlabelled and _without_labels(source.unlabelled, names),
        class_names=names,
        fixes_classes=bool(source.class_names),
        decided={**source.decided, "merges_spellings": options.merges_spellings},
    )


def _class_names(source: Source, options: ReadOptions, is_file: bool) -> tuple[Label, ...]:
    if source.class_names:
        return source.class_names
    parts = [part for part in (source.train, source.validation) if part is not None]
    given = [part.labels for part in parts]
    given += [voted_labels(part.votes) for part in parts if part.votes is not None]
    if stored := options.reading.class_names:
        found = [positions_in(stored, part, options.merges_spellings) for part in given]
        if np.array_equal(np.unique(np.concatenate(found)), np.arange(len(stored))):
            return tuple(stored)
    names = find_classes(given, options)
    is_tidied = options.unlabelled or names != find_classes(given)
    if is_file and is_tidied and all(isinstance(name, str) for name in names):
        names = tuple(typed_labels(list(map(str, names))))  # without NA or 1.0, 0 and 1 are numbers
    if options.asks and not source.decided.get("declares_classes"):
        found = [positions_in(names, part, options.merges_spellings) for part in given]
        counts = np.bincount(np.concatenate(found))
        ask_about_classes(names, counts, source.test, options)
    return names


def _numbered(
    source: Source, class_names: Sequence[Label], options: ReadOptions
) -> tuple[Examples, Any, Any]:
    """The three splits with labels as positions."""

    def numbered(examples: Examples | None, name: str) -> Any:
        if examples is None:
            return None
        labels = positions_in(class_names, examples.labels, options.merges_spellings)
        if (unknown := labels < 0).any():
            strangers = some(map(repr, dict.fromkeys(examples.labels[unknown].tolist())))
            classes = some(map(repr, class_names), 10)
            if unknown.all() or name != "test":
                raise SgnError(
                    f"The {name} labels ({strangers}) match none of the classes ({classes})."
                )
            require(
                unknown.mean() <= 0.5 or options.target or not options.asks,
                f"Most test labels ({strangers}) match none of the classes ({classes}). Mend them, "
                "or give --target class if each is a class and counts as a mistake.",
            )
            log.warning(
                "%s test examples have labels that training lacks, and count as mistakes: %s.",
                f"{unknown.sum():,}",
                strangers,
            )
        return _with_labels(examples, labels, class_names)

    train = numbered(source.train, "training")
    require(
        options.reading.is_judged or (train.labels != train.labels[0]).any(),
        f"The training data has only one class, {class_names[train.labels[0]]!r}. "
        "A classifier needs at least two.",
    )
    require(
        train.clean_labels is None or (train.clean_labels >= 0).any(),
        f"None of the clean labels matches a class ({some(map(repr, class_names), 10)}).",
    )
    validation, test = numbered(source.validation, "validation"), numbered(source.test, "test")
    return train, validation, test


def _with_labels(examples: Examples, labels: np.ndarray, class_names: Sequence[Label]) -> Examples:
    clean = examples.clean_labels
    clean = None if clean is None else positions_in(class_names, clean)
    return replace(examples, labels=labels, clean_labels=clean)


def _without_labels(examples: Examples, class_names: Sequence[Label]) -> Examples:
    return _with_labels(examples, np.full(len(examples), -1), class_names)
