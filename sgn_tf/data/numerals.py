"""Numbers as people write them: with either decimal mark, a currency or a unit."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow
from pyarrow import compute

from sgn_tf.data.cell_text import as_text, mask, matches
from sgn_tf.data.options import ReadOptions
from sgn_tf.data.spelling import DECIMAL_COMMA, NUMBER, Spelling, Unclear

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
_SIGN = r"(?P<sign>[a-z]{0,2}\$|[€£¥₹]|usd|eur|gbp|chf|^rs|^kr)"
_SAME_SIGNS = {"usd": "$", "us$": "$", "eur": "€", "gbp": "£"}


class Numerals(NamedTuple):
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

    def __init__(
        self, frame: pd.DataFrame, where: str, separator: str | None, options: ReadOptions
    ) -> None:
        self._options = options
        self._frame, self._where, self._separator = frame, where, separator

    def values(self, name: str, cells: pd.Series, known: Spelling) -> tuple[np.ndarray, Spelling]:
        """Cells that are no number give NaN."""
        found = numerals(cells)
        votes = found.comma_votes
        undecided = found.with_point & found.with_comma & matches(found.text, ".*[.,].*")
        if not votes and undecided.any():
            # As in 799 beside 5.286: programs write as many decimals in every cell, or drop zeros.
            is_mixed = undecided.sum() >= 5 and matches(found.text, "[1-9][0-9]{2}").any()
            votes = self._choice(name, found.text[undecided].iloc[0], known, bool(is_mixed))
        return found.values(votes > 0), Spelling(DECIMAL_COMMA if votes > 0 else NUMBER)

    @cached_property
    def _table_votes(self) -> int:
        head = self._frame.head(1000)
        texts = (as_text(head[name]) for name in head if head[name].dtype.kind == "O")
        columns = (numerals(text.str.strip()) for text in texts)
        return sum(column.comma_votes for column in columns)

    def _choice(self, name: str, example: str, known: Spelling, is_mixed: bool) -> int:
        """Above 0 for a decimal comma, where no cell of the column settles it."""
        if mark := self._options.decimal_mark:
            return 1 if mark == "comma" else -1
        separator, votes, has_comma = self._separator, self._table_votes, "," in example
        if known.kind == DECIMAL_COMMA and has_comma and not votes:
            return 1
        # In a file separated by commas, another column's "1,4" may well be a list.
        if votes and not (votes > 0 and separator == "," and not has_comma):
            return votes
        is_comma = separator == ";" and has_comma
        if self._options.purpose == "training":
            is_unclear = votes or separator == ";" or (separator != "," if has_comma else is_mixed)
        else:
            is_unclear = is_comma != (known.kind == DECIMAL_COMMA)
        if is_unclear and self._options.asks:
            raise Unclear(
                f"In column {name!r} of {self._where}, {example} could be a fraction or thousands. "
                f"For a fraction, give --decimal-mark {'comma' if has_comma else 'point'}. For "
                f"thousands, give --decimal-mark {'point' if has_comma else 'comma'}."
            )
        return 1 if is_comma else -1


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


def numerals(cells: pd.Series) -> Numerals:
    text = cells.str.normalize("NFKC") if cells.str.contains("[０-９]").any() else cells
    text = text.str.replace("−", "-").str.replace(r"^\((.*)\)$", r"-\1", regex=True)
    is_percent = mask(text.str.endswith("%"))
    text = text.str.replace(f"[{_SPACES}]*(?:{_CURRENCY}|%$)[{_SPACES}]*", "", regex=True)
    grouped = matches(text, f"[+-]?[0-9]{{1,3}}(?:[{_SPACES}'’][0-9]{{3}})+(?:[.,][0-9]*)?")
    text = text.mask(grouped, text.str.replace(f"[{_SPACES}'’]", "", regex=True))
    text = text.str.replace("^([0-9.,]+)-$", r"-\1", regex=True)
    return Numerals(text, is_percent, matches(text, _WITH_POINT), matches(text, _WITH_COMMA))


def measures(cells: pd.Series) -> tuple[pd.Series, pd.Series]:
    """The number and the unit of each cell in lower case that is a measurement, by its index."""
    found = cells[matches(cells, _MEASURE)].str.extract(f"^{_MEASURE}$").fillna("")
    # One day, two days.
    return found["number"], found["unit"].str.replace(r"([a-z]{2})s?\.?$", r"\1", regex=True)


def currencies(cells: pd.Series) -> np.ndarray:
    """The sign of each cell in lower case, or ""."""
    found = compute.struct_field(compute.extract_regex(pyarrow.array(cells), _SIGN), "sign")
    return found.fill_null("").to_pandas().replace(_SAME_SIGNS).to_numpy(object)


def unlike_scales(cells: np.ndarray, units: np.ndarray, signs: np.ndarray) -> list[str]:
    """A cell of each unit, or else of each currency, if there are several."""
    # A cell without the currency's sign is common. Beside 12k or 5 kg, 900 is anyone's guess.
    for scales, examples in ((units, cells), (signs[signs != ""], cells[signs != ""])):
        if len(firsts := examples[~pd.Series(scales).duplicated().to_numpy()]) > 1:
            return firsts.tolist()
    return []


def _floats(cells: pd.Series) -> np.ndarray:
    return cells.astype("float64[pyarrow]").to_numpy(np.float64)
