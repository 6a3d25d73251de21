"""Gives the columns of a sheet their parts: label, id, the paths of images, or features."""

from __future__ import annotations

import numpy as np

from sgn_tf._util.errors import require
from sgn_tf._util.progress import log
from sgn_tf.data.cell_text import column_key, select_columns
from sgn_tf.data.dataset import Skipped, Source
from sgn_tf.data.inputs import MOST_COLUMNS_SHOWN
from sgn_tf.data.options import ReadOptions
from sgn_tf.formats.memory import require_same_length
from sgn_tf.formats.sheet import Sheet
from sgn_tf.kinds.images.lists import Listed, check_files
from sgn_tf.kinds.tables.column_values import parse_columns
from sgn_tf.kinds.tables.feature_choice import useful_features, warn_of_similar_categories
from sgn_tf.kinds.tables.inputs import Table


def read_sheet(sheet: Sheet, options: ReadOptions) -> Source:
    """A manifest or a table. Its label column is no feature even where other labels replace it."""
    if options.purpose == "predicting":
        return _unlabelled(sheet, options).labelled()
    label, labels = sheet.find(options.label_column), options.labels
    clean, id_name = options.clean_label_column, options.id_column
    if options.purpose == "training":
        clean = clean and sheet.column(clean, "clean label column")
        id_name = id_name and sheet.column(id_name, "id column")
        ignored = [sheet.column(name, "column to ignore") for name in options.ignore_columns]
    else:
        label = sheet.find(clean) or label or sheet.find("label")
        clean, id_name, ignored = None, sheet.find(id_name), []
    totals: tuple[Skipped, ...] = ()
    if labels is None:
        label = label or sheet.column(options.label_column, "label column")
        totals = sheet.drop_totals(label)
        labels = sheet.labels(label)
    require_same_length(len(sheet.frame), len(labels), "rows")

    if options.schema is not None:
        listed = _known_table(sheet, options, id_name)
    elif path := sheet.path_column([label, clean, *ignored]):
        if column_key(path) != "path":
            log.info("Reading the images that column %r of %s lists.", path, sheet.name)
        listed = _manifest(sheet, path, id_name)
    else:
        require(
            options.purpose == "training",
            f"{sheet.name} needs a 'path' column that lists the test images.",
        )
        others = {label, clean, id_name, *ignored}
        table = _new_table(sheet, [name for name in sheet.frame if name not in others])
        listed = _whole(sheet, table, id_name)
    listed = listed._replace(skipped=listed.skipped + totals)
    return listed.labelled(labels, sheet.labels(clean) if clean else None)


def _unlabelled(sheet: Sheet, options: ReadOptions) -> Listed:
    id_name = sheet.find(options.id_column)
    if options.id_column is not None and id_name is None:
        log.warning("%s has no id column %r, so it is not used.", sheet.name, options.id_column)
    if options.schema is None and (path := sheet.path_column()):
        return _manifest(sheet, path, id_name)
    table, rows, ids, _ = listed = _known_table(sheet, options, id_name)
    # With no label to go by, a row named Total is left out only if it sums a column.
    if options.skip_totals and (totals := sheet.apparent_totals()):
        numbers = table.frame.select_dtypes("float")  # type: ignore[attr-defined]
        sums = numbers[:-1].sum()
        # The cells may have been rounded after they were summed.
        if (np.isclose(numbers.iloc[-1], sums, rtol=0.01) & (sums != 0)).any():
            return Listed(table.take(rows[:-1]), rows[:-1], ids[:-1], totals)
    return listed


def _manifest(sheet: Sheet, path_column: str, id_column: str | None) -> Listed:
    paths = sheet.texts(path_column)
    return check_files(sheet.root, paths, sheet.name, sheet.texts(id_column) if id_column else None)


def _known_table(sheet: Sheet, options: ReadOptions, id_column: str | None) -> Listed:
    """The schema's columns under the names that they have there, or else all but the id."""
    names = list(options.schema or (name for name in sheet.frame if name != id_column))
    frame = select_columns(sheet.frame, names, sheet.name)
    table = Table(*parse_columns(frame, sheet.name, options.schema, sheet.separator))
    return _whole(sheet, table, id_column)


def _whole(sheet: Sheet, table: Table, id_column: str | None) -> Listed:
    rows = np.arange(len(table))
    return Listed(table, rows, sheet.texts(id_column) if id_column else rows, ())


def _new_table(sheet: Sheet, names: list[str]) -> Table:
    require(names, f"{sheet.name} has no feature columns, and no 'path' column of images.")
    parsed, spellings = parse_columns(sheet.frame[names], sheet.name, None, sheet.separator)
    features = useful_features(parsed, sheet.name)
    warn_of_similar_categories(features)
    return Table(features, spellings, sheet.frame[names[:MOST_COLUMNS_SHOWN]], len(names))
