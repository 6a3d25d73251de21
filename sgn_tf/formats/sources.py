"""Chooses the format of whatever the user gave."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sgn_tf._util.errors import require, some
from sgn_tf._util.lazy import resolved
from sgn_tf._util.paths import existing_path
from sgn_tf._util.progress import log
from sgn_tf.data.dataset import Skipped, Source
from sgn_tf.data.inputs import Inputs
from sgn_tf.data.labels import given_labels
from sgn_tf.data.options import ReadOptions
from sgn_tf.formats import FORMATS
from sgn_tf.formats.base import Format
from sgn_tf.formats.digits import DIGITS
from sgn_tf.formats.folders import OneImage
from sgn_tf.formats.memory import drain, is_labelled_pair
from sgn_tf.kinds.images import pixels

if TYPE_CHECKING:
    from sgn_tf.formats.sheet import Sheet

_OTHER_SUFFIXES = (
    ".xls", ".ods", ".numbers", ".npy", ".pkl", ".pickle", ".pt", ".h5", ".zip",
    ".gz", ".tar", ".tgz", ".pdf", ".feather", *pixels.SUFFIXES,
)  # fmt: skip


class Unlabelled(NamedTuple):
    """Inputs to predict on."""

    inputs: Inputs
    ids: np.ndarray
    skipped: tuple[Skipped, ...] = ()


def is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike)


def located(data: Any) -> Any:
    """An absolute `Path` if `data` names a file or folder, or else `data`."""
    is_name = isinstance(data, str) and (data == DIGITS or data.startswith("tfds:"))
    return existing_path(data) if is_path(data) and not is_name else data


def format_of(source: Any, options: ReadOptions) -> Format:
    return resolved(FORMATS[name])() if (name := _format_name(source, options)) else OneImage()


def _format_name(source: Any, options: ReadOptions) -> str | None:
    """A file that no format claims may yet be a CSV file, or an image, which gives None."""
    stored = options.reading.formats if options.purpose == "training" else None
    # The package's own formats are listed by name. A later one must not take a run's source.
    later = [n for n, kind in FORMATS.items() if n not in (stored or [n]) and isinstance(kind, str)]
    for name in sorted(FORMATS, key=later.__contains__):
        if resolved(FORMATS[name])().accepts(source, options):
            return name
    suffix = source.suffix.lower()
    if options.purpose == "predicting" and (options.schema is None or suffix in pixels.SUFFIXES):
        return None
    require(
        suffix not in _OTHER_SUFFIXES,
        f"Cannot use a {source.suffix} file ({source}). Give a folder of class folders, a table or "
        "manifest (CSV, JSON, Parquet or xlsx), or an .npz file.",
    )
    return "csv"


def read_source(data: Any, labels: Any, options: ReadOptions) -> Source:
    if labels is None and hasattr(data, "as_numpy_iterator"):
        data, labels = drain(data)
    elif labels is None and isinstance(data, tuple) and len(data) == 2:
        data, labels = data
    options = replace(options, labels=None if labels is None else given_labels(labels, options))
    data = data if options.layout else located(data)  # a layout says what a missing root lacks
    name = _format_name(data, options) or "csv"
    found = resolved(FORMATS[name])().read(data, options)
    return replace(found, decided={**found.decided, "formats": [name]})


def read_unlabelled(data: Any, options: ReadOptions | None = None) -> Unlabelled:
    """The inputs of any source, whose labels are passed over."""
    if hasattr(data, "as_numpy_iterator"):
        data, _ = drain(data, needs_labels=False)
    elif is_labelled_pair(data):
        data, _ = data
    data, options = located(data), replace(options or ReadOptions(), purpose="predicting")
    return _unlabelled(format_of(data, options).read(data, options))


def unlabelled_pieces(data: Path | str, options: ReadOptions) -> Iterator[Unlabelled]:
    """`read_unlabelled` for a file that may not fit in memory."""
    options = replace(options, purpose="predicting")
    return map(_unlabelled, format_of(data, options).pieces(data, options))


def _unlabelled(found: Source) -> Unlabelled:
    if found.skipped:
        described = some((f"{name} ({reason})" for name, reason in found.skipped), 3)
        log.info("Skipped %s of the inputs: %s.", f"{len(found.skipped):,}", described)
    return Unlabelled(found.train.inputs, found.train.ids, found.skipped)


def read_cells(path: Path) -> Sheet:
    """The cells of a table in any format. Titles and empty rows are left out."""
    found: Any = format_of(path, ReadOptions())
    require(hasattr(found, "sheet"), f"{path} is not a table.")
    return found.sheet(path, ReadOptions())
