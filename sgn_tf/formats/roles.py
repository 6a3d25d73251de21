"""Gives the columns of a sheet their parts: label, id, split, the paths of images, or features."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from sgn_tf._util.errors import SgnError, require, some
from sgn_tf._util.progress import log
from sgn_tf.data.cell_text import as_text
from sgn_tf.data.dataset import Column, Skipped, Source
from sgn_tf.data.inputs import Inputs
from sgn_tf.data.labels import are_blank
from sgn_tf.data.options import ReadOptions
from sgn_tf.data.spelling import FREE_TEXT
from sgn_tf.formats import marks
from sgn_tf.formats.categories import categories_in
from sgn_tf.formats.features import (
    LEFT_OUT,
    known_features,
    new_features,
    stated_kinds,
    stored_features,
)
from sgn_tf.formats.manifests import read_manifest
from sgn_tf.formats.memory import require_same_length
from sgn_tf.formats.relations import Relations
from sgn_tf.formats.sheet import Sheet
from sgn_tf.formats.votes import gathered
from sgn_tf.kinds.arrays.numbers import RowNumbers
from sgn_tf.kinds.images.lists import Listed
from sgn_tf.kinds.tables.feature_choice import ID_NAME
from sgn_tf.runs.reading import Reading
from sgn_tf.targets import CLASS, target_class


def read_sheet(sheet: Sheet, options: ReadOptions) -> Source:
    """A manifest or a table. Its label column is no feature even where other labels replace it."""
    if options.purpose == "predicting":
        return _for_predicting(sheet, options).labelled()
    sheet, votes = gathered(sheet, options)
    if options.purpose == "testing":
        return _for_testing(sheet, options)
    needed = options.needs_features and votes is None
    return _for_training(sheet, replace(options, needs_features=needed), votes)


def _for_training(sheet: Sheet, options: ReadOptions, votes: np.ndarray | None) -> Source:
    stored = options.reading
    if stored.columns and not {*sheet.frame} <= {name for name, *_ in stored.columns}:
        options = replace(options, reading=(stored := Reading()))  # another DataFrame
    label, labels, totals = _labels(
        sheet, sheet.find(options.label_column), options.labels, options
    )
    if options.probes:
        return _whole(RowNumbers.of(len(labels)), None).labelled(labels)
    target = target_class(options.target or CLASS)
    labels = target.tidied(labels, options)  # a blank may mean no tags
    named = _named_columns(sheet, label, options)
    ignored = [sheet.column(name, "column to ignore") for name in options.ignore_columns]
    stated, taken = stated_kinds(sheet, options), {*named.values(), *ignored}
    for name in taken & stated.keys():
        raise SgnError(
            f"Column {name!r} is no feature, so it cannot be in --{stated[name]}-columns."
        )
    is_labelled = ~are_blank(labels, options.unlabelled)
    if "split" not in named and not stored.verbatim and not options.as_given:
        free = [n for n in sheet.frame if n not in {*taken, *stated, *(stored.schema or ())}]
        if stored.columns:
            free = [name for name in free if name == stored.column("split")]
        if found_split := marks.split_column(sheet, free, is_labelled, options.asks):
            named["split"] = found_split
    split, clean = named.get("split"), named.get("clean label")
    splits = _splits(sheet, split, is_labelled)
    roles = {name: Column(name, LEFT_OUT, "named in --ignore-columns") for name in ignored}
    roles |= {name: Column(name, role) for role, name in reversed(named.items())}

    ids = sheet.texts(named["id"]) if "id" in named else None
    unlisted = [n for n in (*roles, *stated) if n not in (named.get("id"), named.get("group"))]
    known, is_known = np.full(len(labels), "", object), is_labelled & (splits != marks.TEST)
    known[is_known] = target.rough(labels[is_known], options)
    amounts = target.amounts(labels[is_known], options) if options.asks else None
    relations = Relations(known, options.label_column, sheet.name, amounts)
    names = [name for name in sheet.frame if name not in roles]
    if found := read_manifest(sheet, options, [*unlisted, *ignored], ids):
        require(
            not stated,
            f"{sheet.name} lists images in {found[0]!r}, so it has no other features, such as "
            f"{some(map(repr, stated))}. For a table, name {found[0]!r} in --ignore-columns.",
        )
        listed, columns = found[1], [Column(found[0], "images")]
        if options.asks and not options.group_column:
            keys = {name: as_text(sheet.frame[name]) for name in names if ID_NAME.fullmatch(name)}
            frame = pd.DataFrame({**keys, found[0]: sheet.texts(found[0])})
            relations.ask_about_groups(frame, dict.fromkeys(keys, "ignore"))
    else:
        inputs, columns = stored_features(sheet, names, options) or new_features(
            sheet, names, known, relations, options
        )
        listed = _whole(inputs, ids)
    roles |= {column.name: column for column in columns}
    unused = "only the images are used"

    source = listed.labelled(labels, target.tidied(sheet.labels(clean), options) if clean else None)
    rows, train = source.train.rows, source.train
    if group := named.get("group"):
        train = replace(train, groups=(groups := marks.groups_in(sheet, group)[rows]))
        roles[group] = roles[group]._replace(reason=f"{len(np.unique(groups)):,} groups")
    if options.time_column:
        train = replace(train, times=marks.times_in(sheet, named["time"], options)[rows])
    if verified := named.get("verified"):
        train = replace(train, verified=(confirmed := marks.verified_in(sheet, verified)[rows]))
        roles[verified] = roles[verified]._replace(reason=f"{confirmed.sum():,} rows")
    source = replace(
        source,
        train=replace(train, votes=None if votes is None else votes[rows]),
        skipped=source.skipped + totals,
        columns=tuple(roles.get(name, Column(name, LEFT_OUT, unused)) for name in sheet.frame),
    )
    categories = categories_in(sheet, source.columns, rows)
    source = replace(source, train=replace(source.train, categories=categories))
    if split:
        source = marks.divided(source, splits, f"column {split!r} of {sheet.name}")
        if group and options.reading.follows("parts_groups"):
            source = marks.with_whole_groups(source, group, split, sheet.name, options.asks)
    return source


def _named_columns(sheet: Sheet, label: str | None, options: ReadOptions) -> dict[str, str]:
    """By role. Where a column has two, as an id that is also the group, the first is shown."""
    wanted = {
        "clean label": options.clean_label_column,
        "split": options.split_column,
        "verified": options.verified_column,
        "time": options.time_column,
        "id": options.id_column,
        "group": options.group_column,
    }
    named = {role: sheet.column(name, f"{role} column") for role, name in wanted.items() if name}
    for role in ("split", "verified", "group", "time"):
        require(
            not label or named.get(role) != label,
            f"Column {label!r} cannot be both --label-column and --{role}-column.",
        )
    return ({"label": label} if label else {}) | named


def _labels(
    sheet: Sheet, label: str | None, given: np.ndarray | None, options: ReadOptions
) -> tuple[str | None, np.ndarray, tuple[Skipped, ...]]:
    """The label column, the labels, and a row of totals that is dropped from `sheet`."""
    if given is not None:
        require_same_length(len(sheet.frame), len(given), "rows")
        return label, given, ()
    label = label or sheet.column(options.label_column, "label column")
    totals = sheet.drop_totals(label)
    return label, sheet.labels(label), totals


def _splits(sheet: Sheet, name: str | None, is_labelled: np.ndarray) -> np.ndarray:
    """Rows without a label go with the training rows, from which they are set apart later."""
    if not name:
        return np.full(len(is_labelled), marks.TRAIN)
    splits = np.where(is_labelled, marks.splits_in(sheet, name), marks.TRAIN)
    strange = dict.fromkeys(sheet.texts(name)[splits < 0])
    require(
        not strange,
        f"The split column {name!r} of {sheet.name} must say train, validation or test in every "
        f"row, but has {some(map(repr, strange))}.",
    )
    return splits


def _for_testing(sheet: Sheet, options: ReadOptions) -> Source:
    names, is_judged = [options.label_column, "label"], options.reading.is_judged
    names.insert(len(names) if is_judged else 0, options.clean_label_column or "")
    label = next(filter(None, map(sheet.find, filter(None, names))), None)
    label, labels, totals = _labels(sheet, label, options.labels, options)
    id_name = sheet.find(options.id_column)
    ids = sheet.texts(id_name) if id_name else None
    if _may_list_files(sheet, options) and (found := read_manifest(sheet, options, [label], ids)):
        listed = found[1]
    else:
        require(
            options.schema or not is_judged,
            f"{sheet.name} is a table, and this model reads none. If it reads images, list them in "
            "a 'path' column.",
        )
        require(options.schema, f"{sheet.name} needs a 'path' column that lists the test images.")
        listed = _whole(known_features(sheet, options, id_name), ids)
    source = listed._replace(skipped=listed.skipped + totals).labelled(labels)
    return marks.with_marks(source, sheet, label, options) if is_judged else source


def _for_predicting(sheet: Sheet, options: ReadOptions) -> Listed:
    id_name = sheet.find(options.id_column)
    if options.id_column is not None and id_name is None:
        if options.needs_id:
            sheet.column(options.id_column, "id column")
        log.info(f"{sheet.name} has no id column {options.id_column!r}, so rows are numbered.")
    ids = sheet.texts(id_name) if id_name else None
    if _may_list_files(sheet, options) and (found := read_manifest(sheet, options, [], ids)):
        return found[1]
    table, rows, ids, _ = listed = _whole(known_features(sheet, options, id_name), ids)
    # With no label to go by, a row named Total is left out only if it sums a column.
    if options.skip_totals and (totals := sheet.apparent_totals()) and hasattr(table, "frame"):
        numbers = table.frame.select_dtypes("float")
        sums = numbers[:-1].sum()
        # The cells may have been rounded after they were summed.
        if (np.isclose(numbers.iloc[-1], sums, rtol=0.01) & (sums != 0)).any():
            return Listed(table.take(rows[:-1]), rows[:-1], ids[:-1], totals)
    return listed


def _may_list_files(sheet: Sheet, options: ReadOptions) -> bool:
    """A model of one text can also be given the paths of text files."""
    schema = options.schema or {}
    return not schema or (list(schema.values()) == [FREE_TEXT] and not sheet.find(*schema))


def _whole(inputs: Inputs, ids: np.ndarray | None) -> Listed:
    rows = np.arange(len(inputs))
    return Listed(inputs, rows, rows if ids is None else ids, ())
