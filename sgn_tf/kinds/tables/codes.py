"""Categories that look like numbers: postcodes, shop numbers, product codes."""

from __future__ import annotations

import re

import pandas as pd

from sgn_tf.data.cell_text import as_text, mask, matches
from sgn_tf.data.spelling import CATEGORY, Spelling
from sgn_tf.data.words import MISSING

_NAME_OF_POSTCODES = re.compile(r"(?i)(.*[\W_])?(zip[\W_]?(code)?|post(al)?[\W_]?code|plz)")
_ZERO_FRACTION = r"^([0-9]+)[.,]00?$"  # three zeros could be thousands


def are_codes(name: str, column: pd.Series) -> bool:
    """Whether the cells are digits that measure nothing. Months such as 07 do."""
    is_named_so = bool(_NAME_OF_POSTCODES.fullmatch(name))
    if column.dtype.kind != "O" and not is_named_so:
        return False
    cells = as_text(column).str.strip()
    if not (is_named_so or matches(cells, "0[0-9]{2,}").any()):
        return False
    cells = cells[~mask(cells.str.lower().isin(MISSING))]
    return (
        len(cells) > 0
        and not matches(cells, r"[-+]?[0-9]*[.,][0-9]*[1-9][0-9]*").any()
        and matches(cells, r"[0-9]+(?:[.,]0+)?").mean() >= 0.5
    )


def as_categories(text: pd.Series, known: Spelling | None) -> tuple[pd.Series, Spelling]:
    """Undoes what programs do to codes, which is to write 10 as 10.0, and 02139 as 2139.

    `known` is the column's spelling in the training table, unless this is that table.
    """
    spelling = known if known and known.kind else _spelling_of(text.drop_duplicates())
    if spelling.digits:
        text = text.str.replace(_ZERO_FRACTION, r"\1", regex=True)
        text = text.mask(matches(text, "[0-9]+"), text.str.rjust(int(spelling.digits), "0"))
    return text, spelling


def _spelling_of(values: pd.Series) -> Spelling:
    values = values[~mask(values.str.lower().isin(MISSING))]
    whole = values.str.replace(_ZERO_FRACTION, r"\1", regex=True)
    is_whole = matches(whole, "[0-9]+")
    # Among other text, 2.0 may be a version.
    if not is_whole.any() or not (is_whole.all() or whole.equals(values)):
        return Spelling(CATEGORY)
    whole = whole[is_whole]
    lengths = whole.str.len()
    is_padded = matches(whole, "0.+").any() and lengths.min() == lengths.max()
    return Spelling(CATEGORY, digits=str(lengths.max() if is_padded else 1))
