"""What a table's cells mean: numbers, truth values, dates or categories."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow
from pyarrow import compute

from sgn_tf._util.errors import SgnError, require, some
from sgn_tf._util.progress import log
from sgn_tf.data.cell_text import TEXT, as_text, tidied, unescaped
from sgn_tf.data.options import READING

# Truth values (as 0 and 1) and dates (as days since 1970) are numbers too.
NUMBER, CATEGORY, FREE_TEXT = "number", "category", "text"
# Kinds of number that say how the training table spelled them, for cells that leave it unclear.
_DECIMAL_COMMA, _DAY_FIRST, _MONTH_FIRST = "decimal comma", "day first", "month first"
DATES = (_DATE := "date", _DAY_FIRST, _MONTH_FIRST)

MISSING = (
    "", "na", "n/a", "n.a.", "nan", "nat", "<na>", "null", "none", "nil", "missing", "?", "-", "--",
    "–", "—", ".", "\\n", "#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!",
    "inf", "+inf", "-inf", "infinity", "-infinity",
)  # fmt: skip
TRUE = ("true", "yes", "y", "t", "wahr", "vrai", "verdadero")
FALSE = ("false", "no", "n", "f", "falsch", "faux", "falso")
# A column of numbers may hold this share of other text, such as "pending".
_MOST_STRAY_TEXT = 0.1
# A share means little in a short table, whose column training has shown to hold numbers.
_FEW_STRAY_CELLS = 5

_PLAIN = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_WITH_POINT = _PLAIN + r"|[+-]?[1-9][0-9]{0,2}(?:,[0-9]{2,3})*,[0-9]{3}(?:\.[0-9]*)?"
_WITH_COMMA = _PLAIN.replace(r"\.", ",") + r"|[+-]?[1-9][0-9]{0,2}(?:\.[0-9]{3})+(?:,[0-9]*)?"
_SPACES = " \u00a0\u202f\u2009"
_CURRENCY = "[$€£¥₹]|USD|EUR|GBP|CHF"

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_TIME = r"(?:[t ,]+[0-9]{1,2}:[0-9]{2}.*)?"
_YEAR_FIRST = r"[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}" + _TIME
_YEAR_LAST = (
    r"[0-9]{1,2}(?:[-/][0-9]{1,2}[-/](?:[0-9]{2}){1,2}|\.[0-9]{1,2}\.[0-9]{4}|\.[0-9]{2}\.[0-9]{2})"
) + _TIME
_MONTH_NAMED = (
    rf"(?:[a-z]+, )?(?:[0-9]{{1,2}}(?:st|nd|rd|th)?[-. ]*{_MONTH}|{_MONTH}[-. ]+[0-9]{{1,2}}"
    r"(?:st|nd|rd|th)?)[-., ]+(?:[0-9]{2}){1,2}"
) + _TIME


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


def parse_columns(
    frame: pd.DataFrame,
    where: str,
    kinds: Mapping[str, str] | None,
    separator: str | None = None,
    reading: int = READING,
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Each column as float64 or as text, by `kinds` or else by its cells; and the spellings."""
    parser = _Parser(frame, where, kinds or {}, separator, reading)
    return pd.DataFrame({name: parser.parse(name) for name in frame}), parser.spellings


def kinds_of(parsed: pd.DataFrame) -> dict[str, str]:
    return {
        name: NUMBER if dtype.kind == "f" else CATEGORY for name, dtype in parsed.dtypes.items()
    }


class _Parser:
    def __init__(
        self,
        frame: pd.DataFrame,
        where: str,
        kinds: Mapping[str, str],
        separator: str | None,
        reading: int,
    ) -> None:
        self._reading = reading
        self._frame, self._where, self._kinds, self._separator = frame, where, kinds, separator
        self.spellings: dict[str, str] = {}

    def parse(self, name: str) -> pd.Series | np.ndarray:
        column, kind = self._frame[name], self._kinds.get(name)
        if kind == FREE_TEXT:
            self.spellings[name] = FREE_TEXT
            return tidied(unescaped(as_text(column)))
        if kind != CATEGORY and column.dtype.kind in "biuf":
            return _finite(column.to_numpy(np.float64, na_value=np.nan))
        text = unescaped(as_text(column))
        if kind == CATEGORY or (not kind and isinstance(column.dtype, pd.CategoricalDtype)):
            return tidied(text)
        if (plain := _plain_numbers(text)) is not None:
            return _finite(plain)
        text = text.str.strip()
        # Each spelling is parsed once.
        codes, spellings = text.factorize()
        cells = pd.Series(spellings, dtype=TEXT)
        present = ~_mask(cells.str.lower().isin(MISSING))
        values = np.full(len(cells), np.nan)
        values[present] = self._numbers(name, cells[present], bool(kind))
        stray = np.flatnonzero((present & np.isnan(values))[codes])
        if len(stray):
            filled = present[codes].sum()
            few = min(_FEW_STRAY_CELLS, filled - 1) if kind else 0
            tolerable = len(stray) <= max(_MOST_STRAY_TEXT * filled, few)
            if not tolerable and not kind:
                return tidied(text)
            cited = some((f"{text.iloc[row]!r} in row {row}" for row in stray), 3)
            problem = (
                f"Column {name!r} of {self._where} should hold numbers or dates, but has {cited}"
            )
            require(tolerable, f"{problem} (counting from 0). Leave unknown values empty.")
            log.warning("%s. Such cells count as missing.", problem)
        return _finite(values[codes])

    def _numbers(self, name: str, cells: pd.Series, expected: bool) -> np.ndarray:
        """Each cell's value, or NaN where it has none."""
        lower = cells.str.lower()
        is_true, is_false = _mask(lower.isin(TRUE)), _mask(lower.isin(FALSE))
        # Alone, a letter such as F is more likely a category of which others may follow.
        if (is_true | is_false).all() and (
            expected or len(cells) > 1 or (lower.str.len() > 1).all()
        ):
            return is_true.astype(np.float64)
        values = self._decimals(name, cells)
        if np.isnan(values).any():
            values = np.where(np.isnan(values), self._days(name, lower), values)
        if expected or is_true.any() == is_false.any():
            values[is_true], values[is_false] = 1, 0
        return values

    def _decimals(self, name: str, cells: pd.Series) -> np.ndarray:
        numerals = _numerals(cells)
        text = numerals.text
        votes = numerals.comma_votes
        undecided = numerals.with_point & numerals.with_comma & _matches(text, ".*[.,].*")
        if not votes and undecided.any():
            votes = self._guess(name, text[undecided].iloc[0])
        if votes > 0:
            self.spellings[name] = _DECIMAL_COMMA
        # A cell that suits only the other convention is read in that one.
        comma = numerals.with_comma & ((votes > 0) | ~numerals.with_point)
        point = numerals.with_point & ~comma
        values = np.full(len(cells), np.nan)
        values[point] = _floats(text[point].str.replace(",", ""))
        values[comma] = _floats(text[comma].str.replace(".", "").str.replace(",", "."))
        return np.where(numerals.is_percent, values / 100, values)

    @cached_property
    def _table_votes(self) -> int:
        head = self._frame.head(1000)
        texts = (as_text(head[name]) for name in head if head[name].dtype.kind == "O")
        columns = (_numerals(text.str.strip()) for text in texts)
        return sum(column.comma_votes for column in columns)

    def _guess(self, name: str, example: str) -> int:
        """Above 0 for a decimal comma, where no cell of the column settles it."""
        separator, votes = self._separator, self._table_votes
        if self._kinds.get(name) == _DECIMAL_COMMA and "," in example and not votes:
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

    def _days(self, name: str, cells: pd.Series) -> np.ndarray:
        days = np.full(len(cells), np.nan)
        clear = _matches(cells, _YEAR_FIRST) | _matches(cells, _MONTH_NAMED)
        year_last = _matches(cells, _YEAR_LAST)
        if (clear | year_last).mean() < 0.5:
            return days
        if self._reading > 1:
            self.spellings[name] = _DATE
        days[clear] = _days_since_1970(cells[clear], day_first=False)
        if year_last.any():
            dates = cells[year_last]
            day_first = self._day_first(name, dates)
            days[year_last] = _days_since_1970(dates, day_first=day_first)
            self.spellings[name] = _DAY_FIRST if day_first else _MONTH_FIRST
        return days

    def _day_first(self, name: str, dates: pd.Series) -> bool:
        first, second = _leading_numbers(dates)
        if dates.str.contains(r"^[0-9]+\.").all() or (first == second).all():
            return True
        if max(first.max(), second.max()) <= 12:
            # Another column of the same file may settle it.
            texts = (as_text(column).str.strip().str.lower() for _, column in self._frame.items())
            first, second = _leading_numbers(pd.concat(t[_matches(t, _YEAR_LAST)] for t in texts))
        in_training = self._kinds.get(name)
        if max(first.max(), second.max()) <= 12 and in_training in (_DAY_FIRST, _MONTH_FIRST):
            return in_training == _DAY_FIRST
        if (first.max() > 12) == (second.max() > 12):
            raise SgnError(
                f"In column {name!r} of {self._where}, it is unclear whether dates such as "
                f"{dates.iloc[0]} start with the day or the month. Write them as YYYY-MM-DD, or "
                "ignore the column."
            )
        return bool(first.max() > 12)


def _plain_numbers(text: pd.Series) -> np.ndarray | None:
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
    is_percent = _mask(text.str.endswith("%"))
    text = text.str.replace(f"[{_SPACES}]*(?:{_CURRENCY}|%$)[{_SPACES}]*", "", regex=True)
    grouped = _matches(text, f"[+-]?[0-9]{{1,3}}(?:[{_SPACES}'’][0-9]{{3}})+(?:[.,][0-9]*)?")
    text = text.mask(grouped, text.str.replace(f"[{_SPACES}'’]", "", regex=True))
    text = text.str.replace("^([0-9.,]+)-$", r"-\1", regex=True)
    return _Numerals(text, is_percent, _matches(text, _WITH_POINT), _matches(text, _WITH_COMMA))


def _leading_numbers(dates: pd.Series) -> np.ndarray:
    return np.array([re.split("[-/.]", date)[:2] for date in dates.unique()], dtype=int).T


def _days_since_1970(dates: pd.Series, day_first: bool) -> np.ndarray:
    dates = dates.str.upper()
    moments = pd.to_datetime(dates, format="mixed", dayfirst=day_first, errors="coerce", utc=True)
    seconds = moments.dt.tz_localize(None).to_numpy().astype("datetime64[s]")
    return (seconds - np.datetime64(0, "s")) / np.timedelta64(1, "D")


def _matches(cells: pd.Series, pattern: str) -> np.ndarray:
    return _mask(cells.str.fullmatch(f"(?:{pattern})"))


def _mask(flags: pd.Series) -> np.ndarray:
    return flags.to_numpy(dtype=bool)


def _floats(cells: pd.Series) -> np.ndarray:
    return cells.astype("float64[pyarrow]").to_numpy(np.float64)


def _finite(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), values, np.nan)
