"""Gives the columns of a sheet their parts: label, id, split, the paths of images, or features."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from sgn_tf._util.errors import require, some
from sgn_tf._util.progress import log
from sgn_tf.data.dataset import Column, Skipped, Source
from sgn_tf.data.inputs import Inputs
from sgn_tf.data.labels import are_blank
from sgn_tf.data.options import ReadOptions
from sgn_tf.formats import marks
from sgn_tf.formats.features import known_features, new_features
from sgn_tf.formats.manifests import read_manifest
from sgn_tf.formats.memory import require_same_length
from sgn_tf.formats.sheet import Sheet
from sgn_tf.formats.votes import gathered
from sgn_tf.kinds.images.lists import Listed


def read_sheet(sheet: Sheet, options: ReadOptions) -> Source:
    """A manifest or a table. Its label column is no feature even where other labels replace it."""
    if options.purpose == "predicting":
        return _for_predicting(sheet, options).labelled()
    sheet, votes = gathered(sheet, options)
    if options.purpose == "testing":
        return _for_testing(sheet, options)
    label, labels, totals = _labels(
        sheet, sheet.find(options.label_column), options.labels, options
    )
    clean, id_name, split, group, verified = (
        name and sheet.column(name, f"{role} column")
        for name, role in (
            (options.clean_label_column, "clean label"),
            (options.id_column, "id"),
            (options.split_column, "split"),
            (options.group_column, "group"),
            (options.verified_column, "verified"),
        )
    )
    ignored = [sheet.column(name, "column to ignore") for name in options.ignore_columns]
    roles = {
        **{name: Column(name, "left out", "named in --ignore-columns") for name in ignored},
        **{
            name: Column(name, role)
            for name, role in (
                (group, "group"), (id_name, "id"), (split, "split"), (verified, "verified"),
                (clean, "clean label"), (label, "label"),
            )
            if name
        },
    }  # fmt: skip
    splits = _splits(sheet, split, are_blank(labels, options.unlabelled))

    ids = sheet.texts(id_name) if id_name else None
    if found := read_manifest(sheet, options, [n for n in roles if n not in (id_name, group)], ids):
        listed, columns = found[1], [Column(found[0], "images")]
    else:
        names = [name for name in sheet.frame if name not in roles]
        inputs, columns = new_features(sheet, names, options)
        listed = _whole(inputs, ids)
    roles |= {column.name: column for column in columns}
    unused = "a list of images has no other features"

    source = listed.labelled(labels, sheet.labels(clean) if clean else None)
    rows = source.train.rows
    source = replace(
        source,
        train=replace(
            source.train,
            groups=marks.groups_in(sheet, group)[rows] if group else None,
            verified=marks.verified_in(sheet, verified)[rows] if verified else None,
            votes=None if votes is None else votes[rows],
        ),
        skipped=source.skipped + totals,
        columns=tuple(roles.get(name, Column(name, "left out", unused)) for name in sheet.frame),
    )
    return marks.divided(source, splits, f"column {split!r} of {sheet.name}") if split else source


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


def _splits(sheet: Sheet, name: str | None, unlabelled: np.ndarray) -> np.ndarray:
    """Rows without a label go with the training rows, from which they are set apart later."""
    if not name:
        return np.full(len(unlabelled), marks.TRAIN)
    splits = np.where(unlabelled, marks.TRAIN, marks.splits_in(sheet, name))
    strange = dict.fromkeys(sheet.texts(name)[splits < 0])
    require(
        not strange,
        f"The split column {name!r} of {sheet.name} must say train, validation or test in every "
        f"row, but has {some(map(repr, strange))}.",
    )
    return splits


def _for_testing(sheet: Sheet, options: ReadOptions) -> Source:
    names = (options.clean_label_column, options.label_column, "label")
    label = next(filter(None, map(sheet.find, names)), None)
    label, labels, totals = _labels(sheet, label, options.labels, options)
    id_name = sheet.find(options.id_column)
    ids = sheet.texts(id_name) if id_name else None
    if options.schema is not None:
        listed = _whole(known_features(sheet, options, id_name), ids)
    else:
        found = read_manifest(sheet, options, [label], ids)
        require(found, f"{sheet.name} needs a 'path' column that lists the test images.")
        assert found is not None
        listed = found[1]
    return listed._replace(skipped=listed.skipped + totals).labelled(labels)


def _for_predicting(sheet: Sheet, options: ReadOptions) -> Listed:
    id_name = sheet.find(options.id_column)
    if options.id_column is not None and id_name is None:
        log.warning("%s has no id column %r, so it is not used.", sheet.name, options.id_column)
    ids = sheet.texts(id_name) if id_name else None
    if options.schema is None and (found := read_manifest(sheet, options, [], ids)):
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


def _whole(inputs: Inputs, ids: np.ndarray | None) -> Listed:
    rows = np.arange(len(inputs))
    return Listed(inputs, rows, rows if ids is None else ids, ())
