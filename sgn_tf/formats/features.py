"""From the feature columns of a sheet to inputs: a table, or texts with a table beside them."""

from __future__ import annotations

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from sgn_tf._util.errors import SgnError, require, some
from sgn_tf._util.lazy import resolved
from sgn_tf.data.cell_text import select_columns
from sgn_tf.data.dataset import Column
from sgn_tf.data.inputs import MOST_COLUMNS_SHOWN, Inputs
from sgn_tf.data.options import ReadOptions
from sgn_tf.data.spelling import CATEGORY, FREE_TEXT, NUMBER, Spelling
from sgn_tf.formats.relations import Relations
from sgn_tf.formats.sheet import Sheet
from sgn_tf.kinds import KINDS
from sgn_tf.kinds.arrays.numbers import RowNumbers
from sgn_tf.kinds.tables import feature_choice, nested
from sgn_tf.kinds.tables.column_values import Parser
from sgn_tf.kinds.tables.inputs import Table
from sgn_tf.kinds.text.recognition import looks_like_text

LEFT_OUT = "left out"


def stated_kinds(sheet: Sheet, options: ReadOptions) -> dict[str, str]:
    stated: dict[str, str] = {}
    for kind, listed in (
        (NUMBER, options.number_columns),
        (CATEGORY, options.category_columns),
        (FREE_TEXT, options.text_columns),
    ):
        for name in (sheet.column(wanted, f"{kind} column") for wanted in listed):
            require(
                stated.setdefault(name, kind) == kind,
                f"Column {name!r} is in both --{stated[name]}-columns and --{kind}-columns.",
            )
    return stated


def new_features(
    sheet: Sheet, names: list[str], labels: np.ndarray, relations: Relations, options: ReadOptions
) -> tuple[Inputs, list[Column]]:
    """The columns of `names` that are worth learning from, and what became of each.

    `labels` are text, and "" for a row that has none or is test data.
    """
    given, stated = sheet.frame[names], stated_kinds(sheet, options)
    reasons = {name: feature_choice.EMPTY for name in names if feature_choice.is_empty(given[name])}
    vectors, unreadable = _nested(given.drop(columns=list(reasons)), stated)
    reasons |= unreadable
    if not options.as_given:
        unstated = [name for name in names if name not in {*stated, *vectors, *reasons}]
        reasons |= dict.fromkeys(relations.label_copies(given[unstated]), "repeats the label")
    plain = given.drop(columns=[*vectors, *reasons])
    parser = Parser(plain, sheet.name, sheet.separator, options)
    parsed, spellings = parser.columns(stated, is_new=True)

    if found := _free_texts(parsed, stated, labels, has_others=bool(vectors)):
        texts, spelled = Parser(given[found], sheet.name).columns(dict.fromkeys(found, FREE_TEXT))
        parsed[found], spellings = texts, spellings | spelled
    kinds = {name: Spelling.of(spelling).kind for name, spelling in spellings.items()}
    kinds = {
        name: kind if kind in (CATEGORY, FREE_TEXT) else NUMBER for name, kind in kinds.items()
    }
    guessed = [
        n for n in parsed if n not in stated and kinds[n] != FREE_TEXT and not options.as_given
    ]
    reasons |= feature_choice.useless_columns(parsed, set(parsed) - set(guessed))
    used = [name for name in parsed if name not in reasons]
    if not (used or vectors or options.needs_features):
        return RowNumbers.of(len(given)), [Column(n, LEFT_OUT, why) for n, why in reasons.items()]
    require(names, f"{sheet.name} has no feature columns, and no 'path' column of images.")
    require(
        used or vectors,
        f"{sheet.name} has no features: "
        f"{some((f'{name!r} ({reason})' for name, reason in reasons.items()), 10)}. To use a "
        "column, name it in --text-columns, --category-columns or --number-columns. If a column "
        "names images, give their folder as --image-root.",
    )
    guessed = [name for name in guessed if name in used]
    if options.asks and not options.group_column:
        relations.ask_about_groups(parsed[used], {name: kinds[name] for name in guessed})
    if options.asks and options.needs_features:
        # The longest text is the example. Any other may be an annotator's comment on it.
        prose = sorted(
            (n for n in used if kinds[n] == FREE_TEXT), key=lambda n: parsed[n].str.len().sum()
        )
        judged = [*guessed, *(name for name in prose[:-1] if name not in stated)]
        relations.ask_about_leaks(parsed[judged], kinds, len(used) + len(vectors) > len(judged))
    idle = [name for name in guessed if relations.tells_nothing(parsed[name])]
    if len(idle) < len(used) + len(vectors):
        reasons |= dict.fromkeys(idle, "many values that tell nothing of the label")

    parts = [nested.spread(name, values).set_axis(given.index) for name, values in vectors.items()]
    features = pd.concat([parsed.drop(columns=list(reasons), errors="ignore"), *parts], axis=1)
    columns = [
        *(Column(name, *Spelling.of(spellings[name]).in_words()) for name in used),
        *(Column(name, "vector", f"{v.shape[1]:,} numbers") for name, v in vectors.items()),
        *(Column(name, LEFT_OUT, reason) for name, reason in reasons.items()),
    ]
    return _inputs(features, spellings, given), list({c.name: c for c in columns}.values())


def stored_features(
    sheet: Sheet, names: list[str], options: ReadOptions
) -> tuple[Inputs, list[Column]] | None:
    """The features that a run learned from, with no guess. None if `names` do not hold them."""
    stored = options.reading
    given, schema = sheet.frame[names], stored.schema or {}
    try:
        spread = nested.with_vectors_spread(given, schema, sheet.name)
        if not schema or not schema.keys() <= set(spread):
            return None
        parser = Parser(spread, sheet.name, sheet.separator, options, is_replay=True)
        parsed, _ = parser.columns(schema, only=list(schema))
    except SgnError:
        return None
    columns = {name: Column(name, LEFT_OUT, "as when the run began") for name in names}
    for name, spelling in schema.items():
        own = name if name in columns else name.rpartition("[")[0]
        columns[own] = Column(own, *Spelling.of(spelling).in_words())
    columns |= {name: Column(name, *rest) for name, *rest in stored.columns or () if name in names}
    return _inputs(parsed, schema, given), list(columns.values())


def known_features(sheet: Sheet, options: ReadOptions, id_column: str | None) -> Inputs:
    """The schema's columns under the names that they have there, or else all but the id."""
    names = list(options.schema or (name for name in sheet.frame if name != id_column))
    given = nested.with_vectors_spread(sheet.frame, names, sheet.name)
    given = select_columns(given, names, sheet.name)
    parser = Parser(given, sheet.name, sheet.separator, options)
    return _inputs(*parser.columns(options.schema or {}), given)


def _nested(
    given: pd.DataFrame, stated: Mapping[str, str]
) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """The columns of vectors, and why others that hold more than a value cannot be used."""
    vectors, reasons = {}, {}
    for name, column in given.items():
        if stated.get(name, NUMBER) != NUMBER:
            continue
        if (found := nested.vectors_in(column)) is not None:
            vectors[name] = found
        elif content := nested.unreadable_content(column):
            reasons[name] = f"holds {content}"
    return vectors, reasons


def _free_texts(
    parsed: pd.DataFrame, stated: Collection[str], labels: np.ndarray, has_others: bool
) -> list[str]:
    """Ids beside a column do not keep it from being all that there is to learn from."""
    strings = [n for n in parsed if n not in stated and parsed[n].dtype.kind != "f"]
    found = [name for name in strings if looks_like_text(name, parsed[name])]
    # No more phrases than classes may be their names, which must be checked for a leak.
    most_names = min(len(set(labels)), len(labels) // 3) if found else 0
    if found := [name for name in found if parsed[name].nunique() > most_names]:
        return found
    useless = feature_choice.useless_columns(parsed, stated)
    others = [name for name in parsed if name not in useless]
    alone = [name for name in strings if not has_others and others in ([], [name])]
    return [name for name in alone if looks_like_text(name, parsed[name], alone=True)]


def _inputs(features: pd.DataFrame, spellings: dict[str, str], given: pd.DataFrame) -> Inputs:
    texts = [name for name in features if spellings.get(name) == FREE_TEXT]
    shown = given[[n for at, n in enumerate(given) if at < MOST_COLUMNS_SHOWN or n in texts]]
    table = Table(features.drop(columns=texts), spellings, shown, given.shape[1])
    return resolved(KINDS[FREE_TEXT]).of_columns(features[texts], table) if texts else table
