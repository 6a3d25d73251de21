"""Numbers as people write them: with either decimal mark, a currency or a unit."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow
from pyarrow import compute

from sgn_tf._util.progress import log
from sgn_tf.data.cell_text import as_text, mask, matches
from sgn_tf.kinds.tables.spelling import DECIMAL_COMMA, NUMBER, Spelling

_PLAIN = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_WITH_POINT = _PLAIN + r"|[+-]?[1-9][0-9]{0,2}(?:,[0-9]{2,3})*,[0-9]{3}(?:\.[0-9]*)?"
_WITH_COMMA = _PLAIN.replace(r"\.", ",") + r"|[+-]?[1-9][0-9]{0,2}(?:\.[0-9]{3})+(?:,[0-9]*)?"
_SPACES = " \u00a0\u202f\u2009"
_CURRENCY = "[$€£¥₹]|USD|EUR|GBP|CHF"
# As in "<0.5", "~ 89 kg", "R$ 40", "10+", "2nd" and "3 m/s2".
_MEASURE = (
    r"(?:[<>]=?|[≤≥~≈]|ca\.|approx\.?|about)?\s*(?:[a-z]{0,2}\$|rs\.?|kr\.?|[€£¥₹])?\s*"
    r"(?P<number>[-+−]?[0-9.,]*[0-9](?:[ '’][0-9]{3})*"
    r"(?:[.,][0-9]+)?(?:e[-+]?[0-9]+)?%?)(?:\+|st|nd|rd|th)?\s*"
    r"(?P<unit>(?:[a-zµμ°\"'℃℉][a-zµμ°/²³. ]{0,15}|[a-z/]{1,8}m[23]|m[23])?)"
)
_MAGNITUDES = ("k", "m", "b", "mn", "bn", "thousand", "million", "billion")


class _Numerals(NamedTuple):
    """Cells without their currency signs and spaces, and the conventions that each suits."""

    text: pd.Series
    is_percent: np.ndarray
    with_point: np.ndarray
    with_comma: np.ndarray

    @property
    def comma_votes(self) -> int:
        """Above 0 where more cells need a decimal comma than a decimal point."""
        return int(self.with_comma.sum()) - int(self.with_point.sum())

    def values(self, decimal_comma: bool) -> np.ndarray:
        """A cell that suits only the other convention is read in that one."""
        comma = self.with_comma & (decimal_comma | ~self.with_point)
        point = self.with_point & ~comma
        values = np.full(len(self.text), np.nan)
        values[point] = _floats(self.text[point].str.replace(",", ""))
        values[comma] = _floats(self.text[comma].str.replace(".", "").str.replace(",", "."))
        return np.where(self.is_percent, values / 100, values)


class DecimalReader:
    """Reads the written numbers of one table, whose columns settle each other's decimal mark."""

    def __init__(self, frame: pd.DataFrame, where: str, separator: str | None) -> None:
        self._frame, self._where, self._separator = frame, where, separator

    def values(self, name: str, cells: pd.Series, known: Spelling) -> tuple[np.ndarray, Spelling]:
        """Cells that are no number give NaN."""
        found = _numerals(cells)
        votes = found.comma_votes
        undecided = found.with_point & found.with_comma & matches(found.text, ".*[.,].*")
        if not votes and undecided.any():
            votes = self._guess(name, found.text[undecided].iloc[0], known)
        return found.values(votes > 0), Spelling(DECIMAL_COMMA if votes > 0 else NUMBER)

    @cached_property
    def _table_votes(self) -> int:
        head = self._frame.head(1000)
        texts = (as_text(head[name]) for name in head if head[name].dtype.kind == "O")
        columns = (_numerals(text.str.strip()) for text in texts)
        return sum(column.comma_votes for column in columns)

    def _guess(self, name: str, example: str, known: Spelling) -> int:
        """Above 0 for a decimal comma, where no cell of the column settles it."""
        separator, votes = self._separator, self._table_votes
        if known.kind == DECIMAL_COMMA and "," in example and not votes:
            return 1
        # In a file separated by commas, another column's "1,4" may well be a list.
        if votes and not (votes > 0 and separator == "," and "." in example):
            return votes
        decimal_comma = separator == ";" and "," in example
        if votes or separator == ";" or ("," in example and separator != ","):
            log.warning(
                "In column %r of %s, %s could be a fraction or thousands, and is read as %s. "
                "If that is wrong, save the numbers with a decimal point and no thousands marks.",
                name,
                self._where,
                example,
                example.replace(",", "." if decimal_comma else ""),
            )
        return 1 if decimal_comma else -1


def plain_numbers(text: pd.Series) -> np.ndarray | None:
    """The quick way for numbers as programs write them, unless a point could mark thousands."""
    cells = pyarrow.array(text)
    try:
        numbers = compute.if_else(compute.equal(cells, ""), None, cells).cast("float64")
    except pyarrow.ArrowInvalid:
        return None
    dotted = cells.filter(compute.match_substring(cells, "."))
    if compute.all(compute.match_substring_regex(dotted, r"^[+-]?[1-9]\d{0,2}\.\d{3}$")).as_py():
        return None
    return numbers.to_numpy(zero_copy_only=False)


def _numerals(cells: pd.Series) -> _Numerals:
    text = cells.str.normalize("NFKC") if cells.str.contains("[０-９]").any() else cells
    text = text.str.replace("−", "-").str.replace(r"^\((.*)\)$", r"-\1", regex=True)
    is_percent = mask(text.str.endswith("%"))
    text = text.str.replace(f"[{_SPACES}]*(?:{_CURRENCY}|%$)[{_SPACES}]*", "", regex=True)
    grouped = matches(text, f"[+-]?[0-9]{{1,3}}(?:[{_SPACES}'’][0-9]{{3}})+(?:[.,][0-9]*)?")
    text = text.mask(grouped, text.str.replace(f"[{_SPACES}'’]", "", regex=True))
    text = text.str.replace("^([0-9.,]+)-$", r"-\1", regex=True)
    return _Numerals(text, is_percent, matches(text, _WITH_POINT), matches(text, _WITH_COMMA))


def measures(cells: pd.Series) -> tuple[pd.Series, pd.Series]:
    """The number and the unit of each cell in lower case that is a measurement, by its index."""
    found = cells[matches(cells, _MEASURE)].str.extract(f"^{_MEASURE}$").fillna("")
    # One day, two days.
    return found["number"], found["unit"].str.replace(r"([a-z]{2})s?\.?$", r"\1", regex=True)


def usual_unit(units: pd.Series, rows: np.ndarray) -> str:
    """The unit of most of `rows`, which counts the rows of each cell, or else none."""
    totals = pd.Series(rows[units.index]).groupby(units.to_numpy()).sum()
    if totals.empty or 2 * totals.max() <= totals.sum():
        return ""
    # Beside 12k, 900 is not 900k.
    return "" if totals.idxmax() in _MAGNITUDES and "" in totals else totals.idxmax()


def _floats(cells: pd.Series) -> np.ndarray:
    return cells.astype("float64[pyarrow]").to_numpy(np.float64)
