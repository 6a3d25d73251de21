"""Folders of images or texts, with one subfolder per class."""

from __future__ import annotations

import math
import os
import shlex
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sgn_tf._util.errors import SgnError, require
from sgn_tf.data.dataset import Examples, Skipped, Source
from sgn_tf.data.labels import are_blank, typed_labels
from sgn_tf.data.options import ReadOptions
from sgn_tf.formats.base import Format, refuse_columns
from sgn_tf.formats.folder_layout import layout_of, no_classes
from sgn_tf.formats.split_names import TEST, TRAIN, VALIDATION
from sgn_tf.kinds.images.lists import check_files

# What Windows, macOS and network drives hide without a leading dot.
_HIDDEN = {"thumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin", "icon\r"}


class Folders(Format):
    def accepts(self, source: Any, options: ReadOptions) -> bool:
        return isinstance(source, Path) and source.is_dir()

    def read(self, source: Path, options: ReadOptions) -> Source:
        refuse_columns(options, f"The folder {source}")
        paths = list_files(source)
        require(paths, f"The folder {source} holds no files.")
        if options.purpose == "predicting":
            return check_files(source, paths, str(source)).labelled()
        return _read_classes(source, paths, options)


class OneImage(Format):
    def read(self, source: Path, options: ReadOptions) -> Source:
        return check_files(source.parent, [source.name], str(source)).labelled()


def list_files(root: Path, deepest: int | None = None) -> list[str]:
    """Every file below `root` that is not hidden, as sorted relative paths. Links are followed."""

    def walk(folder: Path, prefix: str, ancestors: frozenset[Path]) -> Iterator[str]:
        if (real := folder.resolve()) in ancestors or len(ancestors) > (deepest or math.inf):
            return
        try:
            with os.scandir(folder) as entries:
                found = sorted((entry.name, _is_folder(entry)) for entry in entries)
        except OSError as error:
            require(prefix, f"Cannot read the folder {folder}: {error.strerror}.")
            yield prefix.rstrip("/")  # the scan will list it as skipped
            return
        for name, is_folder in found:
            if name.startswith(".") or name.lower() in _HIDDEN:
                continue
            if is_folder:
                yield from walk(folder / name, f"{prefix}{name}/", ancestors | {real})
            else:
                yield prefix + name

    return list(walk(root, "", frozenset()))


def _read_classes(root: Path, paths: Sequence[str], options: ReadOptions) -> Source:
    layout, for_test = layout_of(root, paths, options), options.purpose == "testing"
    skipped: list[Skipped] = []

    def read(split: str, first_row: int = 0) -> tuple[Examples | None, int]:
        classes = layout.get(split, {})
        skipped.extend(
            Skipped(path, "not in a class folder") for path in classes if not classes[path]
        )
        if not (inside := [path for path in classes if classes[path]]):
            return None, 0
        place = root / os.path.commonpath(inside) if len(layout) > 1 else root
        labels = typed_labels([unicodedata.normalize("NFC", classes[path]) for path in inside])
        files, rows, ids, unusable = check_files(root, inside, str(place))
        skipped.extend(unusable)
        if split == TRAIN and options.asks and not for_test:
            for at in np.flatnonzero(~are_blank(labels, [*{*labels[rows]}, *options.unlabelled])):
                raise SgnError(
                    f"The class {labels[at]!r} in {place} has no usable file, such as {inside[at]} "
                    f"({dict(unusable).get(inside[at])}). Convert its files, or give --unlabelled "
                    f"{shlex.quote(str(labels[at]))} to go on without it."
                )
        return Examples(files, labels[rows], rows + first_row, ids), len(inside)

    require(
        not for_test or TEST in layout or len(layout) == 1,
        f"{root} has training and validation folders, but no test folder. Name the one to test on.",
    )
    train, count = read(TEST if for_test and TEST in layout else TRAIN)
    if train is None:
        raise no_classes(root, paths)
    if for_test:
        return Source(train, skipped=tuple(skipped))
    validation, test = read(VALIDATION, count)[0], read(TEST)[0]
    outside = (path for path in paths if not any(path in split for split in layout.values()))
    skipped.extend(Skipped(path, "not in a class folder") for path in outside)
    return Source(train, validation, test, tuple(skipped))


def _is_folder(entry: os.DirEntry) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link to itself
        return False
