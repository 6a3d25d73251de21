"""Whether a column that mixes numbers with other text is one of numbers or of categories."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from sgn_tf._util.errors import some
from sgn_tf.data.cell_text import mask, matches
from sgn_tf.data.spelling import Unclear
from sgn_tf.data.words import FALSE, TRUE, UNKNOWN

# A column of numbers may hold this share of any other text, such as "pending".
MOST_STRAY_TEXT = 0.1

# Up to this many numbers that recur lose little as categories, and any words keep their meaning.
_FEW_NUMBERS = 10
_FEW_WORDS = 5
_AMOUNT = (
    # As in "15k", "2 h 30 min", "120/80" and "3.5 ± 0.2", but not in a code such as "12b".
    r"[<>≤≥~\p{Sc}]?\s*-?[0-9]+(?:[.,][0-9]+)?(?:(?:\s*[-–/±'hm]\s*[0-9]+(?:[.,][0-9]+)?)?"
    r"(?:\s*[a-zµ°%/]{2,9}|\s[a-z]|[kmhs\"])?|(?:\s*[a-z]{1,7}\s[0-9]+)+\s*[a-z]{1,7})"
)


class Mixture(NamedTuple):
    """A column's distinct cells, without those that are missing."""

    cells: pd.Series
    rows: np.ndarray  # how many hold each cell
    plainly: np.ndarray  # its value as a bare number, date or truth value, or NaN
    read: np.ndarray  # its value if times, bounds and units count too

    def holds_numbers(self) -> bool:
        """Each reading loses something: words count as missing, or numbers lose their order."""
        is_word, lower = np.isnan(self.read), self.cells.str.lower()
        numbers = np.unique(self.read[~is_word])
        is_meant = is_word & ~matches(lower, UNKNOWN)
        # In a short table, few numbers can still be one for nearly every row.
        is_varied = len(numbers) > max(self.rows.sum() / 2, 1 + is_word.any())
        if len(numbers) <= _FEW_NUMBERS and not is_varied:
            is_choice = mask(lower.isin(TRUE + FALSE)).any() and is_word.any()
            return (
                self._is_nearly_all(self.plainly)
                and not is_choice
                and (self.rows[is_meant] > 2).sum() < 2
            )
        if self._is_nearly_all(self.read) or not is_meant.any():
            return True
        # Whole numbers that recur, beside a word such as "online", may well be those of shops.
        are_amounts = (numbers % 1).any() or len(numbers) > self.rows[~is_word].sum() / 5
        return bool(is_meant.sum() <= _FEW_WORDS and are_amounts)

    def ask_if_amounts_are_lost(self, name: str, where: str, as_numbers: bool) -> None:
        """As missing values in a column of numbers, or as categories."""
        is_lost = np.isnan(self.read) & matches(self.cells.str.lower(), _AMOUNT)
        is_amount = np.isfinite(self.read) | is_lost
        is_most = (
            is_amount.sum() > 2 * _FEW_NUMBERS and 2 * self.rows[is_amount].sum() >= self.rows.sum()
        )
        if is_lost.any() if as_numbers else is_most:
            cited = self.cells[is_lost if as_numbers else np.isnan(self.read)]
            raise Unclear(
                f"Column {name!r} of {where} holds mostly numbers, but cells such as "
                f"{some(map(repr, cited), 3)} cannot be read as one. Mend these. To count them as "
                "missing, name the column in --number-columns, or else in --category-columns."
            )

    def _is_nearly_all(self, values: np.ndarray) -> bool:
        return bool(self.rows[np.isnan(values)].sum() <= MOST_STRAY_TEXT * self.rows.sum())
