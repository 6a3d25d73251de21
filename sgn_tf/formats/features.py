"""From the feature columns of a sheet to inputs: a table, or texts with a table beside them."""

from __future__ import annotations

import pandas as pd

from sgn_tf._util.errors import require
from sgn_tf._util.lazy import resolved
from sgn_tf.data.cell_text import select_columns
from sgn_tf.data.dataset import Column
from sgn_tf.data.inputs import MOST_COLUMNS_SHOWN, Inputs
from sgn_tf.data.options import ReadOptions
from sgn_tf.formats.sheet import Sheet
from sgn_tf.kinds import KINDS
from sgn_tf.kinds.tables.column_values import CATEGORY, FREE_TEXT, NUMBER, parse_columns
from sgn_tf.kinds.tables.feature_choice import (
    is_free_text,
    useful_features,
    warn_of_similar_categories,
)
from sgn_tf.kinds.tables.inputs import Table


def new_features(
    sheet: Sheet, names: list[str], options: ReadOptions
) -> tuple[Inputs, list[Column]]:
    """The columns of `names` that are worth learning from, and what became of each."""
    require(names, f"{sheet.name} has no feature columns, and no 'path' column of images.")
    stated = {
        sheet.column(name, f"{kind} column"): kind
        for kind, listed in (
            (NUMBER, options.number_columns),
            (CATEGORY, options.category_columns),
            (FREE_TEXT, options.text_columns),
        )
        for name in listed
    }
    given = sheet.frame[names]
    parsed, spellings = parse_columns(given, sheet.name, stated, sheet.separator, options.reading)
    if options.reading > 1 and FREE_TEXT in KINDS:
        spellings |= {n: FREE_TEXT for n in names if n not in stated and is_free_text(parsed[n])}
    kept = [name for name in names if name in stated or spellings.get(name) == FREE_TEXT]
    features = useful_features(parsed, sheet.name, kept)
    warn_of_similar_categories(features[[n for n in features if spellings.get(n) != FREE_TEXT]])
    inputs = _inputs(features, spellings, given)
    schema = inputs.schema or {}
    return inputs, [Column(name, schema.get(name, "left out")) for name in names]


def known_features(sheet: Sheet, options: ReadOptions, id_column: str | None) -> Inputs:
    """The schema's columns under the names that they have there, or else all but the id."""
    names = list(options.schema or (name for name in sheet.frame if name != id_column))
    given = select_columns(sheet.frame, names, sheet.name)
    parsed = parse_columns(given, sheet.name, options.schema, sheet.separator, options.reading)
    return _inputs(*parsed, given)


def _inputs(features: pd.DataFrame, spellings: dict[str, str], given: pd.DataFrame) -> Inputs:
    texts = [name for name in features if spellings.get(name) == FREE_TEXT]
    shown = given.iloc[:, :MOST_COLUMNS_SHOWN]
    table = Table(features.drop(columns=texts), spellings, shown, given.shape[1])
    return resolved(KINDS[FREE_TEXT]).of_columns(features[texts], table) if texts else table
