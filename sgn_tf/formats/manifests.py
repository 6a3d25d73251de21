"""Sheets that list images, and how they are told from tables of features."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sgn_tf._util.errors import require, some
from sgn_tf._util.paths import existing_path
from sgn_tf._util.progress import log
from sgn_tf.data.cell_text import column_key
from sgn_tf.data.options import ReadOptions
from sgn_tf.formats import embedded
from sgn_tf.formats.cells import NUMERAL
from sgn_tf.formats.image_search import ImageSearch, names_image
from sgn_tf.formats.sheet import Sheet, has_file
from sgn_tf.formats.split_names import TEST, TRAIN, split_of
from sgn_tf.kinds.images.lists import Listed, check_files

_DEEPEST_UNASKED = 3  # folders below a sheet, as in train/train/cats/
_IMAGE_NAME = re.compile(r"(image|img|photo|picture|file)s?(id|name|path|file|code)?|path")
_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uuid|guid|name|code|index)|unnamed: \d+)|.*[a-z](Id|ID)")
# About the work of labelling, and not about what was labelled.
_BOOKKEEPING = re.compile(
    r"(?i)annot|label|reviewe[rd]|rater|worker|user|author|creat|updat|modif|time|date|duration|second"
    r"|confiden|agree|split|fold|batch|task|project|status|source|licen[cs]e|url"
)
_SIZE = re.compile(r"(?i)(image|img|file)?[ _]?(width|height|size|channels|bytes)")


class Manifest(NamedTuple):
    column: str
    root: Path
    paths: Sequence[str] | np.ndarray  # one for each row, from `root`


def read_manifest(
    sheet: Sheet, options: ReadOptions, excluded: Sequence[str | None], ids: np.ndarray | None
) -> tuple[str, Listed] | None:
    """The column that lists images, and the usable ones; None if `sheet` is a table."""
    if (found := find_manifest(sheet, options, excluded)) is None:
        return None
    name, cells = found.column, sheet.texts(found.column)
    if name in sheet.embedded:
        cells = np.arange(len(cells)).astype(str).astype(object)
    elif list(cells) != list(found.paths):
        folders = {path.rpartition("/")[0] for path in set(found.paths) - set(cells)}
        place = found.root / os.path.commonpath(folders)
        log.info("Reading the images that column %r of %s names from %s.", name, sheet.name, place)
    elif column_key(name) != "path" and options.purpose != "predicting":
        log.info("Reading the images that column %r of %s lists.", name, sheet.name)
    return name, check_files(found.root, found.paths, sheet.name, cells if ids is None else ids)


def find_manifest(
    sheet: Sheet, options: ReadOptions, excluded: Sequence[str | None]
) -> Manifest | None:
    if (stored := options.reading).columns and options.purpose == "training":
        if not (column := stored.column("images")):
            return None
        excluded = [name for name in sheet.frame if name != column]
    elif any(name in sheet.frame for name in stored.schema or ()):
        return None
    stated = (*options.text_columns, *options.category_columns, *options.number_columns)
    excluded = [*excluded, *map(sheet.find, stated)]
    if names := [name for name in sheet.embedded if name not in excluded]:
        require(
            len(names) == 1,
            f"Several columns of {sheet.name} hold images: {some(map(repr, names))}. Name all but "
            "one in --ignore-columns.",
        )
        return Manifest(names[0], embedded.folder(), sheet.texts(names[0]))
    usual = sheet.path_column(excluded)
    as_listed = Manifest(usual, sheet.root, sheet.texts(usual)) if usual else None
    if as_listed and not options.image_root and _is_there(as_listed):
        return as_listed
    samples = {name: cells for name, cells in sheet.samples().items() if name not in excluded}
    # A model or a flag may already have said that there are images.
    is_sure = bool(usual or options.image_root or options.purpose != "training")
    names = _candidates(samples, usual, is_sure, sheet.find(options.id_column))
    features = [name for name in samples if name not in names and is_feature(name)]
    if features and not is_sure:
        own = sheet.find(options.id_column)
        names = [name for name in names if name != own and _is_about_images(name, samples[name])]
    found = _search(sheet, names, options)
    measured = [name for name in features if _is_measured(name, samples[name])]
    if found and (is_sure or len(measured) < 2):
        return found
    if found:
        require(
            not options.asks,
            f"Column {found.column!r} of {sheet.name} names images, but the file has measurements "
            f"too. To learn from the images, give --image-root {found.root}. To learn from the "
            f"table, give --id-column {found.column}.",
        )
    elif as_listed:
        return as_listed._replace(root=_roots(sheet, options)[0])
    else:
        _report_absence(sheet, options, {name: samples[name] for name in names}, features)
    return None


def is_id(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name))


def is_feature(name: str) -> bool:
    """Whether a column of this name may describe the example itself."""
    return not (_BOOKKEEPING.search(name) or is_id(name))


def _candidates(
    samples: dict[str, list[str]], usual: str | None, is_sure: bool, id_column: str | None
) -> list[str]:
    """The columns that may name images, the likeliest first."""

    def may_name(name: str, cells: list[str]) -> bool:
        is_named = is_sure or name == id_column or is_id(name)
        is_key = len(set(cells)) > 0.9 * len(cells)
        return _is_about_images(name, cells) or (is_named and is_key)

    names = [name for name, cells in samples.items() if name == usual or may_name(name, cells)]
    names.sort(
        key=lambda n: (
            n != usual,
            not _have_suffixes(samples[n]),
            not _is_about_images(n, samples[n]),
        )
    )
    # A row number must not stand in for a column that lists other files.
    return [name for name in names if _is_about_images(name, samples[name])] or names


def _have_suffixes(cells: list[str]) -> bool:
    return 2 * sum(map(names_image, cells)) > len(cells)


def _is_about_images(name: str, cells: list[str]) -> bool:
    is_key = len(set(cells)) > 0.9 * len(cells)
    return _have_suffixes(cells) or (is_key and bool(_IMAGE_NAME.fullmatch(column_key(name))))


def _is_measured(name: str, cells: list[str]) -> bool:
    return not _SIZE.fullmatch(name) and 2 * sum(map(bool, map(NUMERAL.fullmatch, cells))) > len(
        cells
    )


def _is_there(manifest: Manifest) -> bool:
    paths = [path.replace("\\", "/") for path in manifest.paths[:1000] if path]
    return any(has_file(manifest.root, path) for path in paths[:100])


def _roots(sheet: Sheet, options: ReadOptions) -> list[Path]:
    if not options.image_root:
        return [sheet.root]
    root = existing_path(options.image_root)
    require(root.is_dir(), f"--image-root must be a folder, and {root} is none.")
    if options.purpose != "testing":
        return [root]
    # The flag is for the training images, whose names the test images may share.
    return [sheet.root, root.parent] if split_of(root.name) == TRAIN else [root, sheet.root]


def _search(sheet: Sheet, names: Sequence[str], options: ReadOptions) -> Manifest | None:
    deepest = None if options.image_root else _DEEPEST_UNASKED
    split = split_of(Path(sheet.name).name) or {"training": TRAIN, "testing": TEST}.get(
        options.purpose
    )
    search = functools.cache(lambda root: ImageSearch(root, deepest))
    for root in _roots(sheet, options):
        for name in names:
            as_listed = Manifest(name, root, sheet.texts(name))
            if _is_there(as_listed):
                return as_listed
            if paths := search(root).paths(list(as_listed.paths), split):
                return as_listed._replace(paths=paths)
    return None


def _report_absence(
    sheet: Sheet, options: ReadOptions, samples: dict[str, list[str]], features: Sequence[str]
) -> None:
    """Beside features, the names of absent files may just identify the rows."""
    root = _roots(sheet, options)[0]
    names = [name for name, cells in samples.items() if _is_about_images(name, cells)]
    if not names:
        require(
            not options.image_root,
            f"No column of {sheet.name} names the images in {root}, with or without their suffix.",
        )
        return
    name = names[0]
    problem = (
        f"Column {name!r} of {sheet.name} lists image files, such as {samples[name][0]}, that were "
        f"not found in {root} or the folders below it. Give their folder as --image-root"
        + ("; addresses are not downloaded" if "://" in samples[name][0] else "")
    )
    is_asked = options.asks and _have_suffixes(samples[name])
    require(
        features and not (is_asked or options.image_root or options.purpose != "training"),
        f"{problem}. To use the other columns as a table, give --ignore-columns {name}.",
    )
