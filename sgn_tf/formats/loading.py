"""`load_dataset`: from any source to numbered classes and splits."""

from __future__ import annotations

import numbers
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sgn_tf._util.errors import SgnError, require, some
from sgn_tf._util.paths import existing_path
from sgn_tf._util.progress import log
from sgn_tf._util.quotas import first_of_each_class
from sgn_tf.data.dataset import Columns, Dataset, Examples, Label, Skipped, Source
from sgn_tf.data.inputs import Arrays, ImageFiles, Inputs, Table
from sgn_tf.data.labels import are_blank, find_classes, positions_in, warn_of_lookalikes
from sgn_tf.data.noise import Noise, corrupt, flip_targets, parse_noise
from sgn_tf.formats.sources import DIGITS, is_path, read_source

_TFDS_PREFIX = "tfds:"
# A smaller class keeps all its rows for training.
_FEWEST_ROWS_TO_SPLIT = 5


def load_dataset(
    data: Any,
    labels: Any = None,
    *,
    test_data: Any = None,
    label_column: str = "label",
    clean_label_column: str | None = None,
    id_column: str | None = None,
    ignore_columns: Sequence[str] = (),
    noise: str | None = None,
    validation_fraction: float = 0.1,
    seed: int = 0,
    layout: str | None = None,
    label_file: str | os.PathLike[str] | None = None,
) -> Dataset:
    """Reads labelled examples and splits them for training.

    Args:
        data: A folder with one subfolder per class; a manifest of images or a table (CSV, TSV,
            Parquet, xlsx); an `.npz` file; `"digits"`; `"tfds:NAME"`; a DataFrame; an array or
            a list of image paths; an `(inputs, labels)` pair; or a `tf.data.Dataset` of pairs.
        labels: One label per example, if `data` holds inputs alone.
        test_data: Trusted test data in the same form. It replaces any test split of `data`.
        label_column: The column of a manifest or table that holds the labels.
        clean_label_column: A column of true labels. It only ever scores an audit.
        id_column: A column that names each row and is not a feature.
        ignore_columns: Other columns that are not features.
        noise: Synthetic noise as `"KIND:RATE"`, for the training and validation rows.
        validation_fraction: The share of each class held out, unless the source has a
            validation split of its own.
        seed: Fixes the noise and the validation split.
        layout: The name of a paper's dataset layout, of which `data` is the root.
        label_file: A file of labels that goes with `layout` or a `tfds:` source.

    Raises:
        SgnError: If the data cannot be used. The message names the cause.
    """
    added_noise = None if noise is None else parse_noise(noise)
    require(
        isinstance(validation_fraction, numbers.Real) and 0 <= validation_fraction < 1,
        f"validation_fraction must be at least 0 and below 1, not {validation_fraction!r}.",
    )
    require(
        isinstance(seed, numbers.Integral) and seed >= 0,
        f"The seed must be a whole number from 0 up, not {seed!r}.",
    )
    if labels is not None and is_path(data):
        raise SgnError(f"{data} brings its own labels. To name their column, use label_column.")
    ignored = (ignore_columns,) if isinstance(ignore_columns, str) else tuple(ignore_columns)
    columns = Columns(label_column, clean_label_column, id_column, ignored)
    # Every path is checked before anything slow is read.
    if layout is None or (is_path(data) and Path(data).exists()):
        data = _located(data)  # a layout's reader says what a missing root should hold
    test_data, label_file = _located(test_data), _located(label_file)

    source = _without_blank_labels(_read(data, labels, test_data, columns, layout, label_file))
    train, validation, test, class_names = _numbered(source)
    if added_noise is not None:
        train = _with_noise(train, "labels", added_noise, class_names, seed)
        if validation is not None:
            validation = _with_noise(
                validation, "validation labels", added_noise, class_names, seed
            )
    if validation is None and validation_fraction > 0:
        train, validation = _split(train, validation_fraction, seed)

    given = {"data": data, "test_data": test_data}
    options = {name: os.fspath(value) for name, value in given.items() if is_path(value)}
    if data is None:
        options["data"] = None
    return Dataset(
        train,
        validation,
        test,
        class_names,
        has_own_validation=source.validation is not None,
        skipped=source.skipped,
        origin=data if isinstance(data, Path) else None,
        options={
            **options,
            "label_column": label_column,
            "clean_label_column": clean_label_column,
            "id_column": id_column,
            "ignore_columns": list(ignored),
            "noise": None if added_noise is None else str(added_noise),
            "validation_fraction": float(validation_fraction),
            "seed": int(seed),
            "layout": layout,
            "label_file": _text(label_file),
        },
    )


def _is_tfds(data: object) -> bool:
    return isinstance(data, str) and data.startswith(_TFDS_PREFIX)


def _text(path: Any) -> str | None:
    return None if path is None else os.fspath(path)


def _located(data: Any) -> Any:
    """An absolute `Path` if `data` names a file or folder, or else `data`."""
    if isinstance(data, str) and data == DIGITS:
        if Path(DIGITS).is_dir():
            log.warning("Using the built-in digits. For the folder of that name, write ./digits.")
        return data
    return existing_path(data) if is_path(data) and not _is_tfds(data) else data


def _read(
    data: Any, labels: Any, test_data: Any, columns: Columns, layout: str | None, label_file: Any
) -> Source:
    def from_papers(name: Any, label_file: Any = None, test_data: Any = None) -> Source:
        from sgn_tf.papers.datasets import read_paper_source

        return read_paper_source(
            _text(name),
            layout=layout,
            label_column=columns.label,
            label_file=_text(label_file),
            test_data=_text(test_data),
        )

    if layout is not None:
        require(
            all(part is None or is_path(part) for part in (data, test_data)),
            f"With the layout {layout!r}, data and test_data must be paths.",
        )
        return from_papers(data, label_file, test_data)
    if _is_tfds(data):
        source = from_papers(data, label_file)
    else:
        require(data is not None, "No data was given.")
        require(label_file is None, "label_file only goes with a layout or a tfds: source.")
        source = read_source(data, labels, columns)
    if test_data is None:
        return source
    if _is_tfds(test_data):
        other = from_papers(test_data)
    else:
        inputs = source.train.inputs
        kinds = None
        if isinstance(inputs, Table):
            from sgn_tf.kinds.tables.column_values import spelled_kinds_of

            kinds = spelled_kinds_of(inputs.frame)
        other = read_source(test_data, None, columns, for_test=True, column_kinds=kinds)
    skipped = tuple(Skipped(name, f"{reason} (test data)") for name, reason in other.skipped)
    return replace(source, test=other.test or other.train, skipped=source.skipped + skipped)


def _without_blank_labels(source: Source) -> Source:
    skipped = list(source.skipped)

    def labelled(examples: Examples | None, note: str = "") -> Any:
        if examples is None or not (blank := are_blank(examples.labels)).any():
            return examples
        for name, row in zip(examples.ids[blank], examples.rows[blank], strict=True):
            skipped.append(Skipped(str(name) or str(row), f"blank label in row {row}{note}"))
        return examples.take(np.flatnonzero(~blank))

    train, validation = labelled(source.train), labelled(source.validation)
    test = labelled(source.test, " (test data)")
    described = some((f"{name} ({reason})" for name, reason in skipped), 3)
    require(train, f"No example has both a usable input and a label. Skipped: {described}.")
    require(test is None or test, f"No test example can be used. Skipped: {described}.")
    if skipped:
        log.warning("Skipped %s of the files or rows: %s.", f"{len(skipped):,}", described)
    return Source(train, validation or None, test, tuple(skipped), source.class_names)


def _numbered(source: Source) -> tuple[Examples, Any, Any, tuple[Label, ...]]:
    """The three splits with labels as positions, and the class names."""
    given = [split.labels for split in (source.train, source.validation) if split is not None]
    class_names = source.class_names or find_classes(given)
    warn_of_lookalikes(class_names)

    def numbered(examples: Examples | None, name: str) -> Any:
        if examples is None:
            return None
        _require_same_form(source.train.inputs, examples.inputs, name)
        labels = positions_in(class_names, examples.labels)
        if (unknown := labels < 0).any():
            strangers = some(map(repr, dict.fromkeys(examples.labels[unknown].tolist())))
            classes = some(map(repr, class_names), 10)
            if unknown.all() or name != "test":
                raise SgnError(
                    f"The {name} labels ({strangers}) match none of the classes ({classes})."
                )
            log.warning(
                "%s test examples have labels that training lacks, and count as mistakes: %s.",
                f"{unknown.sum():,}",
                strangers,
            )
        clean = examples.clean_labels
        clean = None if clean is None else positions_in(class_names, clean)
        return replace(examples, labels=labels, clean_labels=clean)

    train = numbered(source.train, "training")
    require(
        (train.labels != train.labels[0]).any(),
        f"The training data has only one class, {class_names[train.labels[0]]!r}. "
        "A classifier needs at least two.",
    )
    require(
        train.clean_labels is None or (train.clean_labels >= 0).any(),
        f"None of the clean labels matches a class ({some(map(repr, class_names), 10)}).",
    )
    if len(class_names) > max(len(train) / 2, 10):
        log.warning(
            "%s rows hold %s different labels. Is this the right label column?",
            f"{len(train):,}",
            f"{len(class_names):,}",
        )
    elif len(alone := np.flatnonzero(np.bincount(train.labels) == 1)):
        names = some(repr(class_names[position]) for position in alone)
        log.warning("Each of these labels occurs only once, and still is a class: %s.", names)
    validation, test = numbered(source.validation, "validation"), numbered(source.test, "test")
    return train, validation, test, class_names


def _require_same_form(training: Inputs, other: Inputs, name: str) -> None:
    def form(inputs: Inputs) -> str:
        if isinstance(inputs, Arrays) and not inputs.are_images:
            return f"arrays of shape {inputs.values.shape[1:]}"
        return "images" if isinstance(inputs, Arrays | ImageFiles) else "a table"

    require(
        form(training) == form(other),
        f"The training data holds {form(training)}, but the {name} data holds {form(other)}. "
        "Give both in the same form and data type.",
    )


def _with_noise(
    examples: Examples, name: str, noise: Noise, class_names: Sequence[Label], seed: int
) -> Examples:
    inputs = examples.inputs
    shape = inputs.values.shape[1:] if isinstance(inputs, Arrays) else ()
    noisy = corrupt(examples.labels, noise, class_names, seed=seed, example_shape=shape)
    flips = ""
    if (targets := flip_targets(noise, class_names, shape)) is not None:
        pairs = (f"{class_names[a]} to {class_names[b]}" for a, b in enumerate(targets) if a != b)
        flips = f" ({some(pairs)})"
    changed = 100 * np.mean(noisy != examples.labels)
    log.info("Noise %s changed %.1f%% of the %s%s.", noise, changed, name, flips)
    clean = examples.labels if examples.clean_labels is None else examples.clean_labels
    return replace(examples, labels=noisy, clean_labels=clean)


def _split(examples: Examples, fraction: float, seed: int) -> tuple[Examples, Examples | None]:
    """Holds out `fraction` of each class. Both parts keep the input's order."""
    sizes = np.bincount(examples.labels)
    quotas = np.minimum(np.floor(sizes * fraction + 0.5), sizes - 1)
    quotas[sizes < _FEWEST_ROWS_TO_SPLIT] = 0
    if not quotas.any():
        log.warning("The classes are too small to spare rows for validation.")
        return examples, None
    shuffled = np.random.default_rng([seed, *b"split"]).permutation(len(examples))
    held_out = np.zeros(len(examples), bool)
    held_out[first_of_each_class(shuffled, examples.labels, quotas)] = True
    return examples.take(np.flatnonzero(~held_out)), examples.take(np.flatnonzero(held_out))
