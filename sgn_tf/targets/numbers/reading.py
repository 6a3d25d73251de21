"""Numeric labels as people type them: 4.5, "4,5", "$1,200", "12%" or "3 kg"."""

from __future__ import annotations

from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from sgn_tf._util.errors import require, some
from sgn_tf.data.cell_text import TEXT, mask, matches
from sgn_tf.data.numerals import DecimalReader, currencies, measures, numerals, unlike_scales
from sgn_tf.data.options import ReadOptions
from sgn_tf.data.spelling import DECIMAL_COMMA, Spelling
from sgn_tf.data.words import MISSING

# Models work in float32.
_LARGEST = 1e30


class Written(NamedTuple):
    """The parts of each cell."""

    text: pd.Series  # all of it, or "" for a cell that is a number itself
    digits: pd.Series
    units: np.ndarray  # "%" is one, so 12% is 12
    signs: np.ndarray  # of currencies

    @classmethod
    def of(cls, cells: np.ndarray) -> Written:
        text = pd.Series(["" if _is_number(c) else str(c).strip() for c in cells], dtype=TEXT)
        lower, digits = text.str.lower(), text.str.replace(r"\s*%$", "", regex=True)
        units, plain = (
            np.where(mask(text.str.endswith("%")), "%", "").astype(object),
            numerals(digits),
        )
        # A bound such as "<5" or "10+" says where a value is not, so it is no label.
        is_other = ~(plain.with_point | plain.with_comma | matches(text, r"[<>≤≥].*|.*\d\+.*"))
        found, own = measures(lower[is_other & (units == "")])
        digits[found.index], units[own.index] = found, own
        return cls(text, digits, units, currencies(lower))

    def values(self, cells: np.ndarray, decimal_comma: bool) -> np.ndarray:
        """NaN for a cell that is no number."""
        values, is_typed = numerals(self.digits).values(decimal_comma), mask(self.text == "")
        values[is_typed] = [cell if _is_number(cell) else np.nan for cell in cells[is_typed]]
        return values


def is_blank(cell: object) -> bool:
    if isinstance(cell, str):
        return cell.strip().lower() in MISSING
    return cell is None or cell is pd.NA or (isinstance(cell, float) and not np.isfinite(cell))


def spelling_of(cells: np.ndarray, options: ReadOptions) -> Spelling:
    """The decimal mark, unit and currency of the training labels. They may have one of each."""
    written = Written.of(cells)
    _require_numbers(cells, written.values(cells, False))
    require(
        not (firsts := unlike_scales(cells, written.units, written.signs)),
        f"The labels are numbers on several scales, such as {some(map(repr, firsts))}. "
        "Convert them to one.",
    )
    currency = next(filter(None, written.signs), "")
    # Beside 950, or after these signs, 1,200 is thousands, as in a file separated by commas.
    is_english = currency in ("$", "£") or matches(written.digits, "[1-9][0-9]{2}").any()
    reader = DecimalReader(pd.DataFrame(), "the data", "," if is_english else None, options)
    found = reader.values(options.label_column or "label", written.digits, Spelling())[1]
    return found._replace(unit=written.units[0], currency=currency)


def parsed(cells: np.ndarray, spelling: Spelling) -> np.ndarray:
    if cells.dtype.kind in "iuf" or all(map(_is_number, cells)):
        return _require_numbers(cells, cells.astype(float))
    written = Written.of(cells)
    values = _require_numbers(cells, written.values(cells, spelling.kind == DECIMAL_COMMA))
    is_same = np.isin(written.units, ["", spelling.unit])
    is_same &= np.isin(written.signs, ["", spelling.currency]) | (not spelling.currency)
    require(
        is_same.all(),
        f"The training labels were {spelling.in_words()[1] or 'without a unit'}, unlike "
        f"{some(map(repr, cells[~is_same]), 3)}. Convert such labels.",
    )
    return values


def _require_numbers(cells: np.ndarray, values: np.ndarray) -> np.ndarray:
    stray = cells[~(np.abs(values) < _LARGEST)].tolist()
    require(not stray or len(cells) > 1, f"The label {some(map(repr, stray))} is not a number.")
    require(
        not stray,
        f"The labels should be numbers, but {len(stray):,} of {len(cells):,} "
        f"{'is' if len(stray) == 1 else 'are'} not: {some(dict.fromkeys(map(repr, stray)), 3)}. "
        "Write one number as each label, and leave an unknown one empty.",
    )
    return values


def _is_number(cell: object) -> bool:
    return isinstance(cell, Real)
