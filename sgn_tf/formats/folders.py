"""Folders of images, with one subfolder per class."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from sgn_tf._util.errors import SgnError, require, some
from sgn_tf._util.progress import log
from sgn_tf.data.dataset import Examples, Skipped, Source
from sgn_tf.data.labels import typed_labels
from sgn_tf.data.options import ReadOptions
from sgn_tf.formats.base import Format, refuse_columns
from sgn_tf.kinds.images import pixels as images
from sgn_tf.kinds.images.lists import check_files

_TABLES = (".csv", ".tsv", ".txt", ".parquet", ".xlsx", ".npz")
_SPLITS = {
    "train": "train", "training": "train",
    "val": "validation", "valid": "validation", "validation": "validation",
    "test": "test", "testing": "test",
}  # fmt: skip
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
        return _read_classes(source, paths, options.purpose == "testing")


class OneImage(Format):
    def read(self, source: Path, options: ReadOptions) -> Source:
        return check_files(source.parent, [source.name], str(source)).labelled()


def list_files(root: Path) -> list[str]:
    """Every file below `root` that is not hidden, as sorted relative paths. Links are followed."""

    def walk(folder: Path, prefix: str, ancestors: frozenset[Path]) -> Iterator[str]:
        if (real := folder.resolve()) in ancestors:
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


def _read_classes(root: Path, paths: Sequence[str], for_test: bool) -> Source:
    places = _class_folders(root, paths, for_test)
    skipped: list[Skipped] = []

    def read(split: str, first_row: int = 0) -> tuple[Examples | None, int]:
        if (place := places.get(split)) is None:
            return None, 0
        inside = [path for path in paths if path.startswith(place)]
        names = [path[len(place) :].rpartition("/")[0].partition("/")[0] for path in inside]
        skipped.extend(
            Skipped(path, "not in a class folder")
            for path, name in zip(inside, names, strict=True)
            if not name
        )
        inside = [path for path, name in zip(inside, names, strict=True) if name]
        if not inside:
            return None, 0
        labels = typed_labels([unicodedata.normalize("NFC", name) for name in names if name])
        files, rows, ids, unusable = check_files(root, inside, str(root / place))
        skipped.extend(unusable)
        if lost := set(labels) - set(labels[rows]):
            log.warning(
                "No usable image in %s for %s.", root / place, some(sorted(map(repr, lost)))
            )
        return Examples(files, labels[rows], rows + first_row, ids), len(inside)

    require(
        not for_test or "test" in places or len(places) == 1,
        f"{root} has training and validation folders, but no test folder. Name the one to test on.",
    )
    train, count = read("test" if for_test and "test" in places else "train")
    if train is None:
        raise _no_classes(root, paths)
    if for_test:
        return Source(train, skipped=tuple(skipped))
    validation, test = read("validation", count)[0], read("test")[0]
    outside = (path for path in paths if not path.startswith(tuple(places.values())))
    skipped.extend(Skipped(path, "not in a class folder") for path in outside)
    return Source(train, validation, test, tuple(skipped))


def _split_of(folder: str) -> str | None:
    return _SPLITS.get(re.sub(r"[-_ ]?(set|data|images)$", "", folder.lower()))


def _is_folder(entry: os.DirEntry) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link to itself
        return False


def _class_folders(root: Path, paths: Sequence[str], for_test: bool, base: str = "") -> dict:
    """For each split, the start of the paths of its class folders."""
    below = [path[len(base) :].split("/") for path in paths if path.startswith(base)]
    pictures = [parts for parts in below if parts[-1].lower().endswith(images.SUFFIXES)] or below
    folders = sorted({parts[0] for parts in pictures if len(parts) > 1})
    nested = {parts[0] for parts in pictures if len(parts) > 2}
    splits: dict[str, str] = {}
    for name in folders:
        if split := _split_of(name):
            other = splits.setdefault(split, name)
            require(other == name, f"{root} has two {split} folders, {other} and {name}. Keep one.")
    # Beside "bus" and "car", "train" is a class.
    if splits.get("train") in nested and (len(splits) > 1 or len(folders) == 1):
        return {split: f"{base}{name}/" for split, name in splits.items()}
    if "train" in splits and len(splits) == len(folders):
        raise _no_classes(root / base / splits["train"], paths)
    # An unpacked archive adds a folder around everything.
    is_wrapper = len(folders) == 1 and all(len(parts) > 2 for parts in pictures)
    if is_wrapper and (not for_test or _split_of(folders[0])):
        log.info("Reading the class folders in %s.", root / base / folders[0])
        return _class_folders(root, paths, for_test, f"{base}{folders[0]}/")
    inner = {(parts[0], parts[1]) for parts in pictures if len(parts) > 2}
    for outer, name in sorted(inner):
        require(
            outer not in splits.values() or name == outer or name not in folders,
            f"{root / base / outer} holds classes, as does the folder around it. Move the training "
            "classes into a folder named train.",
        )
    if splits.get("train") in nested or len({name for _, name in inner}) < len(inner):
        log.warning("Each of these folders is taken as one class: %s.", some(folders, 10))
    return {"train": base}


def _no_classes(folder: Path, paths: Sequence[str]) -> SgnError:
    sheets = [path for path in paths if path.lower().endswith(_TABLES)]
    hint = f", such as {sheets[0]}" if sheets else ""
    return SgnError(
        f"{folder} has no class folders. Put the images of each class in a subfolder named after "
        f"it, or give a manifest or table instead{hint}."
    )
