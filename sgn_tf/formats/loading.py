"""`load_dataset`: from any source to labels of one target, in splits."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from sgn_tf._util.errors import SgnError, require
from sgn_tf._util.progress import log
from sgn_tf.data.dataset import Dataset, Examples, Skipped, Source
from sgn_tf.data.inputs import Inputs
from sgn_tf.data.labels import (
    NO_SPANS,
    NotClasses,
    unmasked,
)
from sgn_tf.data.noise import parse_noise
from sgn_tf.data.options import ReadOptions
from sgn_tf.data.splits import grouped, split
from sgn_tf.data.warnings import held_warnings, recorded_warnings, without_folders
from sgn_tf.formats.digests import source_digest
from sgn_tf.formats.digits import DIGITS
from sgn_tf.formats.sources import format_of, is_path, located, read_source
from sgn_tf.runs.reading import LATER_RULES, Reading, deciding
from sgn_tf.targets import CLASS, TARGETS, target_class
from sgn_tf.targets.base import Target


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
    said = without_folders([*dataset.warnings, *warnings], map(Path, filter(None, paths)))
    return replace(dataset, reading=replace(dataset.reading, warnings=list(said) or None))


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
    if origin and not options.layout and not (reading and reading.is_replay):
        format_of(origin, options).require_small(origin, options)  # the digest could take minutes
    # Taken first, so that any later edit shows. A paper's layout can hold a million files.
    digest = source_digest(origin) if origin and not options.layout else None
    stored = (reading or Reading()).under(options.to_json(), digest)
    options = replace(options, reading=stored)
    read = functools.partial(_read, data, labels, test_data)
    target, source = _labelled(read, options, is_file=origin is not None)
    if stored_target := target.to_json():
        options = replace(options, target=target.name)
    train, validation, test = source.train, source.validation, source.test
    if options.asks and needs_features:
        strata, amounts = target.strata(train.labels), target.amounts(train.labels, options)
        train.inputs.ask_about_leaks(strata, amounts, options.number_columns)
    if options.noise is not None:
        train = _with_noise(train, target, options, "labels")
        validation = validation and _with_noise(validation, target, options, "validation labels")
    train, validation = grouped(train, validation, options, target.strata)
    rules: dict[str, Any] = {rule: stored.follows(rule) for rule in LATER_RULES}
    decided = Reading(
        options=deciding(options.to_json()),
        source_digest=digest,
        verbatim=False,
        columns=list(map(list, source.columns)) or None,
        schema=dict(train.inputs.schema or {}) or None,
        class_names=list(target.names),
        target=stored_target,
        **rules,
        **source.decided,
    )
    if source.fixes_classes and not stored.is_replay:  # it is split as its paper split it
        decided = replace(decided, keeps_groups=False)
        options = replace(options, reading=replace(stored, keeps_groups=False))
    require(
        not (validation and options.time_column),
        "The data has validation rows of its own, so --time-column cannot choose them.",
    )
    if validation is None and options.validation_fraction > 0:
        rows, (train, validation) = len(train), split(train, options, target.strata(train.labels))
        held_out = " ".join(map(str, validation.rows)) if validation else ""
        decided = replace(decided, rows=rows, validation_rows=held_out)
    if not stored.is_judged:
        target.warn_of_gaps(train, validation)

    named = {"data": data, "test_data": test_data}
    paths: dict[str, Any] = {name: os.fspath(v) for name, v in named.items() if is_path(v)}
    return Dataset(
        train,
        validation,
        test,
        target.names,
        has_own_validation=bool(source.validation or (validation and options.time_column)),
        skipped=source.skipped,
        unlabelled=source.unlabelled,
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
    source = _joined(data, labels, test_data, options)
    for name, part in (("validation", source.validation), ("test", source.test)):
        if part and not options.reading.is_judged:
            _require_same_form(source.train.inputs, part.inputs, name)
    return source


def _joined(data: Any, labels: Any, test_data: Any, options: ReadOptions) -> Source:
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
    if test_data is None or options.probes:
        return source
    testing = replace(options, purpose="testing", schema=source.train.inputs.schema)
    other = read_source(test_data, None, testing)
    skipped = tuple(Skipped(name, f"{reason} (test data)") for name, reason in other.skipped)
    return replace(source, test=other.test or other.train, skipped=source.skipped + skipped)


def _labelled(
    read: Callable[[ReadOptions], Source], options: ReadOptions, is_file: bool
) -> tuple[Target, Source]:
    """Unless a target is named, labels are classes if they can be, or else plainly another's."""
    with held_warnings() as warnings:
        try:
            return target_class(options.target or CLASS).read(read(options), options, is_file)
        except NotClasses as doubt:
            if options.target or not options.asks or options.reading.is_judged:
                raise
            name = _plain_target(read, options, doubt)
            warnings.clear()
    log.info(f"The labels are read as --target {name}.")
    options = replace(options, target=name)
    return target_class(name).read(read(options), options, is_file)


def _plain_target(
    read: Callable[[ReadOptions], Source], options: ReadOptions, doubt: NotClasses
) -> str:
    try:
        cells = read(replace(options, probes=True)).train.labels
    except SgnError as error:
        raise (error if NO_SPANS in str(error) else doubt) from None
    plain = [name for name in TARGETS if target_class(name).is_plain(cells, options)]
    if len(plain) != 1:
        raise doubt
    return plain[0]


def _require_same_form(training: Inputs, other: Inputs, name: str) -> None:
    require(
        training.describe() == other.describe(),
        f"The training data holds {training.describe()}, but the {name} data holds "
        f"{other.describe()}. Give both in the same form and data type.",
    )


def _with_noise(examples: Examples, target: Target, options: ReadOptions, name: str) -> Examples:
    noise = parse_noise(str(options.noise))
    noisy, how = target.noisy(examples, noise, options.seed)
    changed = (noisy != examples.labels).reshape(len(noisy), -1).any(axis=1).mean()
    log.info("Noise %s changed %.1f%% of the %s%s.", noise, 100 * changed, name, how)
    clean = examples.labels if examples.clean_labels is None else examples.clean_labels
    return replace(examples, labels=noisy, clean_labels=clean)
