"""`load_dataset`: from any source to numbered classes and splits."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sgn_tf._util.errors import SgnError, require, some
from sgn_tf._util.progress import log
from sgn_tf.data.classes import ask_about_classes, warn_of_small_classes
from sgn_tf.data.dataset import Dataset, Examples, Label, Skipped, Source
from sgn_tf.data.inputs import Inputs
from sgn_tf.data.labels import (
    find_classes,
    positions_in,
    require_few_classes,
    typed_labels,
    unmasked,
)
from sgn_tf.data.noise import Noise, corrupt, flip_targets, parse_noise
from sgn_tf.data.options import ReadOptions
from sgn_tf.data.splits import grouped, split
from sgn_tf.data.unlabelled import set_unlabelled_aside
from sgn_tf.data.votes import voted_labels
from sgn_tf.data.warnings import recorded_warnings, without_folders
from sgn_tf.formats.digests import source_digest
from sgn_tf.formats.digits import DIGITS
from sgn_tf.formats.known_rows import known_rows
from sgn_tf.formats.sources import is_path, located, read_source
from sgn_tf.runs.reading import Reading, deciding


def load_dataset(
    data: Any, labels: Any = None, *, test_data: Any = None, **options: Any
) -> Dataset:
    """Reads labelled examples and splits them for training.

    Args:
        data: A folder with one subfolder per class; a manifest of images or a table (CSV, TSV,
            Parquet, xlsx); an `.npz` file; `"digits"`; `"tfds:NAME"`; a DataFrame; an array or
            a list of image paths; an `(inputs, labels)` pair; or a `tf.data.Dataset` of pairs.
        labels: One label per example, if `data` holds inputs alone.
        test_data: Trusted test data in the same form. It replaces any test split of `data`.
        **options: `label_column`, `id_column`, `ignore_columns` and the other data flags of
            `sgn train`; `validation_fraction`, the share of each class that is held out unless
            the source has a validation split of its own; and `seed`, for that split and any noise.

    Raises:
        SgnError: If the data cannot be used. The message names the cause.
    """
    return read_dataset(data, labels, test_data=test_data, reading=None, as_given=False, **options)


def read_dataset(data: Any, labels: Any = None, **given: Any) -> Dataset:
    """`load_dataset`, with `reading`, `needs_features` and `as_given` as in `ReadOptions`."""
    with recorded_warnings() as warnings:
        dataset = _dataset(data, labels, **given)
    paths = (dataset.options.get(name) for name in ("data", "test_data", "image_root"))
    return replace(dataset, warnings=without_folders(warnings, map(Path, filter(None, paths))))


def _dataset(
    data: Any,
    labels: Any,
    *,
    reading: Reading | None = None,
    test_data: Any = None,
    needs_features: bool = True,
    as_given: bool = False,
    **given: Any,
) -> Dataset:
    if labels is not None and is_path(data):
        raise SgnError(f"{data} brings its own labels. To name their column, use label_column.")
    require(
        reading or not (isinstance(data, str) and data == DIGITS and Path(DIGITS).is_dir()),
        "For the folder named digits, write ./digits. For the built-in digits, rename that folder.",
    )
    # Every path is checked before anything slow is read.
    if given.get("layout") is None or (is_path(data) and Path(data).exists()):
        data = located(data)
    test_data = located(test_data)
    given |= {name: located(given.get(name)) for name in ("label_file", "image_root")}
    internal = {"needs_features": needs_features, "as_given": as_given}
    options = ReadOptions.of(given, **internal)

    origin = data if isinstance(data, Path) else None
    # Taken first, so that any later edit shows. A paper's layout can hold a million files.
    digest = source_digest(origin) if origin and not options.layout else None
    stored = (reading or Reading()).under(options.to_json(), digest)
    options = replace(options, reading=stored)
    source = set_unlabelled_aside(_read(data, labels, test_data, options), options)
    if stored.model_classes:
        source = known_rows(source, options)
    if not stored.is_replay:
        require_few_classes(source.train.labels)
    if source.class_names or source.decided.get("declares_classes"):
        options = replace(options, label_spellings=options.label_spellings or "keep")
    class_names = _class_names(source, options, is_file=origin is not None)
    train, validation, test = _numbered(source, class_names, options)
    if options.asks and needs_features:
        train.inputs.ask_about_leaks(train.labels, options.number_columns)
    if options.noise is not None:
        noise, seed = parse_noise(options.noise), options.seed
        train = _with_noise(train, "labels", noise, class_names, seed)
        if validation is not None:
            validation = _with_noise(validation, "validation labels", noise, class_names, seed)
    train, validation = grouped(train, validation, options)
    decided = Reading(
        options=deciding(options.to_json()),
        source_digest=digest,
        verbatim=False,
        columns=list(map(list, source.columns)) or None,
        schema=dict(train.inputs.schema or {}) or None,
        class_names=list(class_names),
        merges_spellings=options.merges_spellings,
        allows_bare_quotes=not stored.is_replay,
        omits_side_notes=not stored.is_replay,
        parts_groups=not stored.is_replay,
        **source.decided,
    )
    if source.class_names and not stored.is_replay:  # a paper's data is split as the paper split it
        decided = replace(decided, keeps_groups=False)
        options = replace(options, reading=replace(stored, keeps_groups=False))
    require(
        not (validation and options.time_column),
        "The data has validation rows of its own, so --time-column cannot choose them.",
    )
    if validation is None and options.validation_fraction > 0:
        rows, (train, validation) = len(train), split(train, options)
        held_out = " ".join(map(str, validation.rows)) if validation else ""
        decided = replace(decided, rows=rows, validation_rows=held_out)
    if not stored.model_classes:
        warn_of_small_classes(class_names, train, validation)

    named = {"data": data, "test_data": test_data}
    paths: dict[str, Any] = {name: os.fspath(v) for name, v in named.items() if is_path(v)}
    return Dataset(
        train,
        validation,
        test,
        class_names,
        has_own_validation=bool(source.validation or (validation and options.time_column)),
        skipped=source.skipped,
        unlabelled=source.unlabelled and _without_labels(source.unlabelled, class_names),
        columns=source.columns,
        origin=origin,
        origin_digest=digest,
        options=paths | ({"data": None} if data is None else {}) | options.to_json(),
        reading=decided.following(stored),
        _reread=functools.partial(
            read_dataset, data, labels, test_data=test_data, **internal, **given
        ),
    )


def _read(data: Any, labels: Any, test_data: Any, options: ReadOptions) -> Source:
    if options.layout is not None:
        require(
            all(part is None or is_path(part) for part in (data, test_data)),
            f"With the layout {options.layout!r}, data and test_data must be paths.",
        )
        return read_source(data, None, replace(options, test_data=test_data))
    require(data is not None, "No data was given.")
    require(options.label_file is None, "label_file only goes with a layout.")
    is_pair = isinstance(data, tuple) and len(data) == 2
    data, labels = (data[0], unmasked(data[1])) if is_pair else data, unmasked(labels)
    source = read_source(data, labels, options)
    if test_data is None:
        return source
    testing = replace(options, purpose="testing", schema=source.train.inputs.schema)
    other = read_source(test_data, None, testing)
    skipped = tuple(Skipped(name, f"{reason} (test data)") for name, reason in other.skipped)
    return replace(source, test=other.test or other.train, skipped=source.skipped + skipped)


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
        _require_same_form(source.train.inputs, examples.inputs, name)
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
        options.reading.model_classes or (train.labels != train.labels[0]).any(),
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


def _require_same_form(training: Inputs, other: Inputs, name: str) -> None:
    require(
        training.describe() == other.describe(),
        f"The training data holds {training.describe()}, but the {name} data holds "
        f"{other.describe()}. Give both in the same form and data type.",
    )


def _with_noise(
    examples: Examples, name: str, noise: Noise, class_names: Sequence[Label], seed: int
) -> Examples:
    shape = examples.inputs.example_shape
    noisy = corrupt(examples.labels, noise, class_names, seed=seed, example_shape=shape)
    flips = ""
    if (targets := flip_targets(noise, class_names, shape)) is not None:
        pairs = (f"{class_names[a]} to {class_names[b]}" for a, b in enumerate(targets) if a != b)
        flips = f" ({some(pairs)})"
    changed = 100 * np.mean(noisy != examples.labels)
    log.info("Noise %s changed %.1f%% of the %s%s.", noise, changed, name, flips)
    clean = examples.labels if examples.clean_labels is None else examples.clean_labels
    return replace(examples, labels=noisy, clean_labels=clean)
