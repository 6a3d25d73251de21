"""Chooses the reader for whatever the user gave."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sgn_tf._util.errors import SgnError, require, some
from sgn_tf._util.paths import existing_path
from sgn_tf._util.progress import log
from sgn_tf.data.dataset import Columns, Examples, Skipped, Source
from sgn_tf.data.inputs import Inputs
from sgn_tf.data.labels import as_labels
from sgn_tf.formats import cells, folders
from sgn_tf.formats import npz as arrays
from sgn_tf.kinds.images import pixels as images
from sgn_tf.kinds.images.lists import Listed, check_files

DIGITS = "digits"

_OTHER_SUFFIXES = (
    ".xls", ".ods", ".numbers", ".json", ".jsonl", ".npy", ".pkl", ".pickle", ".pt", ".h5", ".zip",
    ".gz", ".tar", ".tgz", ".pdf", ".feather", *images.SUFFIXES,
)  # fmt: skip


class Unlabelled(NamedTuple):
    """Inputs to predict on."""

    inputs: Inputs
    ids: np.ndarray
    skipped: tuple[Skipped, ...] = ()


def is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike)


def read_source(
    data: Any,
    labels: Any,
    columns: Columns,
    *,
    for_test: bool = False,
    column_kinds: Mapping[str, str] | None = None,
) -> Source:
    """Reads labelled data.

    With `for_test`, the test examples are `test or train` of the result, and columns that only
    training needs may be absent. `column_kinds` parses a table as an earlier one was parsed.
    """
    if isinstance(data, str) and data == DIGITS:
        _refuse_columns(columns, "digits", for_test)
        return arrays.read_digits()
    if is_path(data):
        data = existing_path(data)
        if data.is_dir():
            _refuse_columns(columns, f"The folder {data}", for_test)
            return folders.read_folder(data, for_test=for_test)
        if data.suffix.lower() == ".npz":
            _refuse_columns(replace(columns, clean_label=None), str(data), for_test)
            return arrays.read_npz(data, columns, for_test=for_test)
        _require_sheet(data)
    elif labels is None and hasattr(data, "as_numpy_iterator"):
        data, labels = arrays.drain(data)
    elif labels is None and isinstance(data, tuple) and len(data) == 2:
        data, labels = data
    if labels is not None:
        labels = as_labels(labels)

    if isinstance(data, Path) or _is_frame(data):
        from sgn_tf.formats import sheets as tables

        sheet = tables.Sheet(data)
        if labels is not None:
            arrays.require_same_length(len(sheet.frame), len(labels), "rows")
        return tables.read_sheet(sheet, columns, labels, for_test, column_kinds)
    require(
        labels is not None,
        f"The {'test ' * for_test}inputs ({type(data).__name__}) have no labels. "
        "Give them as a pair: (inputs, labels).",
    )
    _refuse_columns(columns, "An array", for_test)
    if (paths := _as_paths(data)) is None:
        return Source(arrays.array_examples(data, labels))
    arrays.require_same_length(len(paths), len(labels), "paths")
    files, rows, ids, skipped = check_files(Path.cwd(), paths, "the list")
    return Source(Examples(files, labels[rows], rows, ids), skipped=skipped)


def read_unlabelled(
    source: Any,
    *,
    column_kinds: Mapping[str, str] | None = None,
    id_column: str | None = None,
    skip_totals: bool = False,
) -> Unlabelled:
    """Reads an image, a folder, a manifest, a table, an .npz file, an array or a list of paths.

    `column_kinds` comes from a table model's encoder, and makes any sheet a table of those
    columns. Rows are their own ids if the sheet has no `id_column`.
    """
    inputs, _, ids, skipped = _read_inputs(source, column_kinds, id_column, skip_totals)
    if skipped:
        described = some((f"{name} ({reason})" for name, reason in skipped), 3)
        log.warning("Skipped %s of the inputs: %s.", f"{len(skipped):,}", described)
    return Unlabelled(inputs, ids, skipped)


def _read_inputs(
    source: Any, kinds: Mapping[str, str] | None, id_column: str | None, skip_totals: bool
) -> Listed:
    if is_path(source):
        source = existing_path(source)
        if source.is_dir():
            paths = folders.list_files(source)
            require(paths, f"The folder {source} holds no files.")
            return check_files(source, paths, str(source))
        suffix = source.suffix.lower()
        if suffix == ".npz":
            return _numbered(arrays.read_npz_inputs(source))
        if suffix in images.SUFFIXES or (kinds is None and suffix not in cells.SUFFIXES):
            return check_files(source.parent, [source.name], str(source))
        _require_sheet(source)
    elif not _is_frame(source):
        if (listed := _as_paths(source)) is not None:
            return check_files(Path.cwd(), listed, "the list")
        return _numbered(arrays.as_arrays(source))

    from sgn_tf.formats import sheets as tables

    sheet = tables.Sheet(source)
    id_name = sheet.find(id_column)
    if id_column is not None and id_name is None:
        log.warning("%s has no id column %r, so it is not used.", sheet.name, id_column)
    if kinds is None and (path := sheet.path_column()):
        return tables.manifest_inputs(sheet, path, id_name)
    table = tables.table_inputs(sheet, kinds, id_name)
    return tables.without_totals(sheet, table) if skip_totals else table


def _numbered(inputs: Inputs) -> Listed:
    rows = np.arange(len(inputs))
    return Listed(inputs, rows, rows, ())


def _is_frame(data: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.DataFrame)


def _as_paths(data: Any) -> Sequence[str] | None:
    """`data` as a list of paths, if it is one."""
    if not isinstance(data, list | tuple) and getattr(data, "ndim", None) != 1:
        return None
    if not len(data) or not all(isinstance(item, str | bytes | os.PathLike) for item in data):
        return None
    return [str(os.fsdecode(item)) for item in data]


def _require_sheet(path: Path) -> None:
    if path.suffix.lower() in _OTHER_SUFFIXES:
        raise SgnError(
            f"Cannot use a {path.suffix} file ({path}). Give a folder of class folders, a table or "
            "manifest (CSV, TSV, Parquet or xlsx), or an .npz file."
        )


def _refuse_columns(columns: Columns, source: str, for_test: bool) -> None:
    if columns.label != Columns.label and not for_test:
        log.warning("%s has no columns, so the label column %r is not used.", source, columns.label)
    named = [name for name in (columns.clean_label, columns.id, *columns.ignore) if name]
    require(
        for_test or not named,
        f"{source} has no columns, so {some(map(repr, named))} cannot be found. "
        "Only manifests and tables have them.",
    )
