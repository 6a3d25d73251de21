"""Finds the labels of a folder's files, where they lie in another file or under another name."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection

import pandas as pd

from sgn_tf._util.errors import SgnError, require, some
from sgn_tf.data.cell_text import column_key
from sgn_tf.data.options import ReadOptions
from sgn_tf.formats.parts import split_in
from sgn_tf.formats.sheet import FILE, Sheet

_LABELS = {"y", "label", "labels", "target", "targets", "votes", "annotations"}
_INPUTS = {"x", "features", "inputs", "values", "data", "items"}


def with_label_files(parts: dict[str, Sheet], options: ReadOptions) -> dict[str, Sheet]:
    """Joins files such as X_train.csv and y_train.csv, under the first one's name."""
    alike = defaultdict(list)
    for name in parts:
        alike[tuple(w for w in _words(name) if w not in _LABELS | _INPUTS)].append(name)
    parts = dict(parts)
    for names in (names for names in alike.values() if len(names) == 2):
        x, y = sorted(names, key=lambda name: not _LABELS.isdisjoint(_words(name)))
        if _LABELS & {*_words(y)} - {*_words(x)} and not parts[x].find(options.label_column):
            _join(parts[x], parts.pop(y), options)
    return parts


def _words(path: str) -> list[str]:
    stem = path.removesuffix(".gz").rpartition(".")[0]
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|\b([XYxy])(?=(?i:train|test|val))", r"\1 ", stem)
    return re.findall(r"[^\W_]+", spaced.lower())


def _join(x: Sheet, y: Sheet, options: ReadOptions) -> None:
    """By a column that both have, or else by their order."""
    x.require_header(label := options.label_column)
    named = [name for name in y.frame if y.frame.shape[1] > 1 and not name.isdecimal()]
    shared = {name: own for name in named if (own := x.find(name))}
    cells = y.frame.drop(columns=list(shared))
    keys = {own: (pd.Index(x.texts(own)), pd.Index(y.texts(name))) for name, own in shared.items()}
    are_votes = y.find(options.annotator_column) is not None
    if key := next((name for name, pair in keys.items() if pair[not are_votes].is_unique), None):
        ours, theirs = (pd.DataFrame({"key": ids}).reset_index() for ids in keys[key])
        strangers = theirs["key"][~theirs["key"].isin(ours["key"])].unique()
        require(not len(strangers), f"{x.name} lacks rows that {y.name} labels: {some(strangers)}.")
        lines = ours.merge(theirs, "left", "key").fillna({"index_y": -1})
        x.frame = x.frame.iloc[lines["index_x"]].reset_index(drop=True)
        cells = cells.astype(object).reindex(lines["index_y"]).reset_index(drop=True)
        x.implied |= {"id_column": key} if are_votes else {}
    elif len(cells) != len(x.frame) or not all(a.equals(b) for a, b in keys.values()):
        y.require_header(label)
        raise SgnError(
            f"The {len(x.frame):,} rows of {x.name} cannot be paired with the {len(cells):,} of "
            f"{y.name}. Both need a header, and the same order or a column of ids. If a line is a "
            "vote, give --annotator-column."
        )
    if cells.shape[1] == 1:
        cells = cells.set_axis([label], axis="columns")
    others = (name for name in cells if column_key(name) != column_key(label))
    x.aside |= dict.fromkeys(others, "in the file of labels")
    x.frame, x.is_rearranged = pd.concat([x.frame, cells], axis="columns"), True


def name_labels_alike(parts: dict[str, Sheet], options: ReadOptions) -> bool:
    """Renames columns such as label_anna and label_ben. That is right only if they are votes."""
    rivals = defaultdict(list)
    for name, part in parts.items():
        rivals[split_in(name)].append(part)
    return any([_name_alike(own, options) for own in rivals.values() if len(own) > 1])  # noqa: C419


def _name_alike(parts: Collection[Sheet], options: ReadOptions) -> bool:
    label = options.label_column
    uses = Counter(column_key(name) for part in parts for name in part.frame)

    def is_named(name: str) -> bool:
        return any(word in column_key(name) for word in (column_key(label), "label"))

    found: dict[Sheet, str] = {}
    for part in parts:
        own = [name for name in part.frame if uses[column_key(name)] < len(parts)]
        own = [exact] if (exact := part.find(label)) else list(filter(is_named, own)) or own
        if len(own) != 1:
            return False
        found[part] = own[0]
    if all(part.find(label) for part in parts):
        return False
    values = [{*part.label_texts(name).str.lower()} - {""} for part, name in found.items()]
    files = Counter(value for own in values for value in own)
    if not all(any(files[value] > 1 for value in own) for own in values):
        return False
    require(
        all(map(is_named, found.values())) or options.annotator_column == FILE,
        f"The files {some(part.name for part in parts)} have no column {label!r} in common, but "
        f"{some(map(repr, found.values()))}. If those are annotators' answers to one question, "
        f"give --annotator-column '{FILE}'. Otherwise name the file that is meant.",
    )
    for part, name in found.items():
        part.frame, part.is_rearranged = part.frame.rename(columns={name: label}), True
    return True
