"""A folder whose files are one table: a file per split, annotator or task, shards or partitions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow

from sgn_tf._util.errors import SgnError, require, some
from sgn_tf._util.progress import log
from sgn_tf.data.cell_text import TEXT, column_key
from sgn_tf.data.options import ReadOptions
from sgn_tf.formats.base import Corrections, paths_from
from sgn_tf.formats.copies import Edits
from sgn_tf.formats.folders import list_files
from sgn_tf.formats.json_records import JsonArray, JsonLines, frame_of, records_in
from sgn_tf.formats.label_files import name_labels_alike, with_label_files
from sgn_tf.formats.limits import require_few_cells, require_within_limit, unpacked_size
from sgn_tf.formats.manifests import find_manifest
from sgn_tf.formats.parquet import Parquet
from sgn_tf.formats.parts import (
    LISTS,
    annotator_in,
    contents_of,
    partitions_in,
    split_in,
    table_name,
)
from sgn_tf.formats.sheet import FILE, Sheet
from sgn_tf.formats.sheets import TEXT_COPIES, SheetFormat
from sgn_tf.formats.sources import format_of
from sgn_tf.formats.split_names import SPLITS, TEST, split_of
from sgn_tf.kinds.images.pixels import SUFFIXES

_JSON = (*JsonArray.suffixes, *JsonLines.suffixes)
_ADVICE = "Name the file or folder that is meant, and any test file as --test-data."
_COUNTS = "numbers the rows of each file"
_MOST_ROWS_MISSED = 10  # of a class, by chance


class Joined(SheetFormat):
    def accepts(self, source: Any, options: ReadOptions) -> bool:
        if not (isinstance(source, Path) and source.is_dir()):
            return False
        names, examples = _files(source, options)
        if not names or not examples or names[0].endswith((LISTS[0], *Parquet.suffixes)):
            return bool(names) and not (_is_list(names[0]) and options.purpose == "predicting")
        if options.purpose == "predicting":
            return False
        place = names[0].rpartition("/")[0]
        is_flat = all(path.rpartition("/")[0] == place for path in examples)
        if is_flat or (options.purpose == "training" and not _is_list(names[0])):
            return True
        # Beside class folders, the file may hold only captions or notes.
        with suppress(SgnError):
            sheet = _sheet(source / names[0], options)
            return bool(sheet.find(options.label_column) and sheet.path_column())
        return False

    def require_small(self, source: Path, options: ReadOptions) -> None:
        names = [name for name in _files(source, options)[0] if not _is_list(name)]
        with suppress(OSError):  # which reading will name
            for size in accumulate(unpacked_size(source / name) for name in names):
                require_within_limit(size, source)

    def cells(self, path: Path, options: ReadOptions) -> Sheet:
        names, examples = _files(path, options)
        is_asked = not (options.reading.is_replay or _is_list(names[0]))
        is_literal = options.reading.literal and not _is_list(names[0])
        splits = {name: (split_of if is_literal else split_in)(name) for name in names}
        named = sorted(filter(splits.get, names), key=lambda name: SPLITS.index(str(splits[name])))
        if options.purpose == "testing" and len({splits[name] for name in named}) > 1:
            named = [name for name in named if splits[name] == TEST]
            require(named, f"{path} has several splits, but no test split. {_ADVICE}")
        log.info(f"Reading {some(named or names)} in {path}.")
        parts = dict(_sheets(path, named or names, options))
        require(parts, f"The files in {path} have no rows.")
        unless_votes = ""
        if not (options.reading.literal or _is_list(names[0])):
            parts = with_label_files(parts, options)
            if options.purpose != "predicting" and name_labels_alike(parts, options):
                unless_votes = _several(path, parts, ", whose columns differ")
        if any(name.lower().endswith(SUFFIXES) for name in examples):
            for name, part in parts.items():
                _find_images(part, path, name, bool(named), options)
        refusal = _require_one_table(path, parts, splits, options) if is_asked else ""
        sheet = _joined(path, parts)
        sheet.unless_votes = unless_votes or refusal
        sizes = [len(part.frame) for part in parts.values()]
        added = pd.DataFrame([partitions_in(name) for name in parts], dtype=TEXT).fillna("")
        if (kinds := len({splits.get(name) for name in parts})) > 1:
            name = sheet.implied["split_column"] = "file split" if sheet.find("split") else "split"
            added[name] = [splits[name] for name in parts]
        if len(parts) > kinds and not options.reading.literal:
            added[FILE] = list(map(annotator_in, parts))
            sheet.aside[FILE] = "names the file"
        sheet.added = [name for name in added if not sheet.find(name)]
        for name in sheet.added:
            sheet.frame[name] = added[name].repeat(sizes).astype(TEXT).array
        if not options.reading.literal:
            sheet.aside |= dict.fromkeys(_counters(parts), _COUNTS)
        return sheet

    def copies_of(self, source: Path, options: ReadOptions) -> tuple[str, ...]:
        names = [name.lower() for name in _files(source, options)[0]]
        names = list(filter(split_in, names)) or names
        kinds = {Parquet.suffixes: Parquet.copies, _JSON: JsonLines.copies}
        own = (copies for kind, copies in kinds.items() if all(n.endswith(kind) for n in names))
        if _is_list(names[0]) or self.sheet(source, options).is_rearranged:
            return TEXT_COPIES
        return next(own, ()) or super().copies_of(source, options)

    def adapt(self, sheet: Sheet, edits: Edits, corrections: Corrections) -> dict[str, Any]:
        source, options = corrections.source, sheet.settled(corrections.options)
        require(
            _is_list(sheet.parts[0].name)
            or source.resolve() not in corrections.output.resolve().parents,
            f"In {source}, the copy would become a part of the data. Write it somewhere else.",
        )
        counters = [name for name, why in sheet.aside.items() if why == _COUNTS]
        unnamed = [n for n in counters if n not in (*sheet.named_in(options), *edits.removed)]
        ignored = {"ignore_columns": [*options.ignore_columns, *unnamed]} if unnamed else {}
        return {"image_root": None, "split_column": options.split_column, **ignored}

    def save(self, sheet: Sheet, edits: Edits, source: Path, output: Path) -> None:
        is_json = output.suffix.lower() in _JSON
        (JsonArray() if is_json else _Shards()).save(sheet, edits, source, output)


class _Shards(Parquet):
    def table(self, source: Path, sheet: Sheet) -> pyarrow.Table:
        tables = [Parquet().table(path, sheet) for path in sheet.parts]
        table = pyarrow.concat_tables(tables, promote_options="permissive")
        for name in sheet.added:
            table = table.append_column(name, pyarrow.array(sheet.frame[name].tolist()))
        return table


def _files(folder: Path, options: ReadOptions) -> tuple[list[str], list[str]]:
    """The parts, and the other files."""
    lists, tables, examples = contents_of(list_files(folder))
    if options.reading.literal:
        tables = [name for name in tables if name.lower().endswith(Parquet.suffixes)]
        lists = lists if len(lists) == 1 else [n for n in lists if split_of(n.split("/")[-2])]
    return lists or tables, examples


def _is_list(name: str) -> bool:
    return name.rpartition("/")[2] in LISTS


def _sheet(path: Path, options: ReadOptions) -> Sheet:
    found: Any = format_of(path, replace(options, purpose="testing"))
    return found.sheet(path, options)


def _sheets(folder: Path, names: list[str], options: ReadOptions) -> Iterator[tuple[str, Sheet]]:
    """The files of a folder that hold a record each make one part, under the first one's name."""
    for _, group in groupby(names, lambda name: (name.rpartition("/")[0], split_in(name))):
        inside = list(group)
        is_json = len(inside) > 1 and all(name.lower().endswith(".json") for name in inside)
        if is_json and all(_has_one_record(folder / name) for name in inside[:2]):
            records = [record for name in inside for record in records_in(folder / name)]
            sheet = Sheet(frame_of(records, folder), folder / inside[0])
            sheet.parts = [folder / name for name in inside]
            yield inside[0], sheet
            continue
        for name in inside:
            try:
                sheet = _sheet(folder / name, options)
            except SgnError as error:
                if not str(error).endswith((" is empty.", " no rows.")):
                    raise
                continue  # an idle annotator's file, or an empty partition
            sheet.parts = [folder / name]
            yield name, sheet


def _has_one_record(path: Path) -> bool:
    with suppress(SgnError):
        return len(records_in(path)) == 1
    return False


def _find_images(
    part: Sheet, folder: Path, name: str, is_split: bool, options: ReadOptions
) -> None:
    """A part's paths start from its own folder, and its images may lie in that of its split."""
    if _is_list(name):
        options = replace(options, purpose="testing")
    elif options.image_root or options.reading.literal or not (is_split or "/" in name):
        return
    others = list(map(part.find, (options.label_column, *options.ignore_columns)))
    if not part.embedded and (found := find_manifest(part, options, others)):
        paths = paths_from(folder / "table", found.root, list(found.paths))
        part.frame[found.column] = pd.Series(paths, dtype=TEXT)


def _require_one_table(
    folder: Path, parts: dict[str, Sheet], splits: dict[str, str | None], options: ReadOptions
) -> str:
    """Gives the refusal that holds unless the files turn out to label the same items."""

    def columns(sheet: Sheet) -> set[str]:
        return {column_key(n.partition(".")[0]) for n in sheet.frame} - {column_key(label)}

    label, first = options.label_column, next(iter(parts.values()))
    narrowest = min(map(columns, parts.values()), key=len)
    fit = (2 * len(columns(part) & narrowest) > len(narrowest) for part in parts.values())
    require(all(fit) or not narrowest, _several(folder, parts, ", whose columns differ"))
    # Other files may describe the data, but none with labelled rows is lost unasked.
    for name in (name for name, split in splits.items() if not split and any(splits.values())):
        is_lost = False
        with suppress(SgnError):
            other = _sheet(folder / name, options)
            is_labelled = (own := other.find(label)) and other.texts(own).any()
            is_lost = bool(is_labelled) and columns(first) <= columns(other)
        require(not is_lost, f"{name} in {folder} has labelled rows, but names no split. {_ADVICE}")
    refusal = ""
    for split in dict.fromkeys(splits[name] for name in parts):
        rivals = {name: part for name, part in parts.items() if splits[name] == split}
        if len(tables := set(map(table_name, rivals))) > 1:
            if cause := _difference(rivals, label):
                raise SgnError(_several(folder, rivals, cause))
            refusal = refusal or (_several(folder, tables) if split else "")
    return refusal


def _several(folder: Path, names: Iterable[str], cause: str = "") -> str:
    return f"{folder} holds several tables{cause}: {some(sorted(names))}. {_ADVICE}"


def _difference(parts: dict[str, Sheet], label: str) -> str:
    """What shows that these files have labels of different kinds."""
    labels = {n: part.label_texts(own) for n, part in parts.items() if (own := part.find(label))}
    if len(labels) < len(parts):
        return ", and only some have labels" if labels else ""
    counts = pd.DataFrame({n: cells[cells != ""].value_counts() for n, cells in labels.items()})
    counts = counts.fillna(0).astype(float).loc[:, lambda counts: (counts > 0).sum() > 1]
    # Annotators have about as many rows each, and one may well shun a class.
    shares = counts.sum(axis="columns") / max(counts.sum().sum(), 1)
    missed = (counts == 0).mul(shares, axis="index") * counts.sum()
    is_even = len({len(part.frame) for part in parts.values()}) == 1
    is_shared = (counts > 0).all(axis="columns").any()
    is_alike = (is_even and is_shared) or not (missed > _MOST_ROWS_MISSED).any(axis=None)
    return "" if is_alike else ", whose classes differ"


def _joined(folder: Path, parts: dict[str, Sheet]) -> Sheet:
    """Columns are matched regardless of case and spaces, as everywhere."""
    first = next(iter(parts.values()))
    spelled = {column_key(name): name for name in first.frame}
    for part in parts.values():
        new = [name for name in part.frame if name not in first.frame]
        names = {name: spelled.setdefault(column_key(name), name) for name in new}
        part.frame = part.frame.rename(
            columns={a: b for a, b in names.items() if b not in part.frame}
        )
    require_few_cells(len(spelled) * sum(len(part.frame) for part in parts.values()), folder)
    frame = pd.concat([part.frame for part in parts.values()], ignore_index=True)
    sheet = Sheet(frame, folder, first.separator)
    sheet.root, sheet.embedded = folder, first.embedded
    sheet.decided["declares_classes"] = first.decided.get("declares_classes")
    sheet.parts = [path for part in parts.values() for path in part.parts]
    sheet.aside = {name: why for part in parts.values() for name, why in part.aside.items()}
    sheet.is_rearranged = any(part.is_rearranged for part in parts.values())
    if all(part.implied == first.implied for part in parts.values()):
        sheet.implied = first.implied
    return sheet


def _counters(parts: dict[str, Sheet]) -> list[str]:
    """Such as GLUE's idx, which starts again in each split and so looks like no id."""

    def counts(cells: pd.Series | None) -> bool:
        numbers = None if cells is None else pd.to_numeric(cells.astype(str), errors="coerce")
        if numbers is None or numbers.hasnans:
            return False
        steps = numbers.diff()[1:]
        return bool((steps >= 1).all() and (steps % 1 == 0).all() and steps.median() == 1)

    frames = [part.frame for part in parts.values() if len(part.frame) > 2]
    names = [name for name in frames[0] if counts(frames[0][name][:20])] if frames[1:] else []
    return [name for name in names if all(counts(frame.get(name)) for frame in frames)]
