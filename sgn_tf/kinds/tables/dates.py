"""Dates as days since 1970, and times and durations as hours."""

from __future__ import annotations

import re
from functools import cached_property

import numpy as np
import pandas as pd

from sgn_tf._util.errors import require
from sgn_tf.data.cell_text import as_text, matches
from sgn_tf.data.options import ReadOptions
from sgn_tf.data.spelling import (
    DATE,
    DAY_FIRST,
    MONTH_FIRST,
    TIME,
    YEAR_FIRST,
    Spelling,
    Unclear,
)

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
_YEAR_AND_MONTH = "(?:19|20)[0-9]{2}[-/](?:0[1-9]|1[0-2])"
_FEW_MONTHS = 12  # lose little as categories
_FIELDS = re.compile(r"([0-9]+)[-/.]([0-9]+)[-/.]([0-9]+)(.*)")
_SHORT_YEAR = re.compile(rf"(.*?[a-z].*?[-., ])([0-9]{{2}})({_TIME})")
_CLOCK = (
    r"(?:(-?[0-9]+) days?,? \+?)?(-?[0-9]{1,5}):([0-5][0-9])(?::([0-5][0-9](?:[.,][0-9]+)?))?"
    r" ?(?:([ap])\.?m\.?|h|z|[-+][0-9]{2}:?[0-9]{2})?"
)
_ORDERS = {"dmy": DAY_FIRST, "mdy": MONTH_FIRST, "ymd": YEAR_FIRST}
_NAME_OF_DATES = re.compile(
    r"(?i:(.*[\W_])?(date|datum|fecha|dob|day|birthday|birthdate|datetime|when|created|updated"
    r"|joined|shipped|ordered|delivered|opened|closed|born|due|expiry)"
    r"([\W_].*)?|.+[ _](at|on))|.*[a-z](Date|At)"
)
_SERIAL_OF_1970 = 25_569  # a spreadsheet counts days from 1899-12-30
_USUAL_SERIALS = (7_306, 73_051)  # 1920 to 2100
# These years of two digits are as likely of a birth as of a due date. The others are plain.
_UNCLEAR_YEARS, _USUAL_FIRST_YEAR = range(40, 69), 1955


class DateReader:
    """Reads the date columns of one table, which settle each other's order of day and month."""

    def __init__(self, frame: pd.DataFrame, where: str, options: ReadOptions) -> None:
        self._frame, self._where, self._options = frame, where, options

    def days(self, name: str, cells: pd.Series, known: Spelling) -> tuple[np.ndarray, Spelling]:
        """`cells` are distinct and in lower case. Those that are no date give NaN."""
        days = np.full(len(cells), np.nan)
        named, year_last = matches(cells, _MONTH_NAMED), matches(cells, _YEAR_LAST)
        dated = matches(cells, _YEAR_FIRST) | named | year_last
        months = matches(cells, _YEAR_AND_MONTH)
        if known.kind or months.sum() > _FEW_MONTHS:
            dated |= months
        if dated.mean() < 0.5:
            return days, known
        order = self._order(name, cells[year_last], known) if year_last.any() else DATE
        parts = [_around_year(cell, order) for cell in cells[year_last].tolist()]
        parts += [_around_short_year(cell) for cell in cells[named].tolist()]
        short = {int(year) for _, year, _ in parts if len(year) == 2}
        first = int(known.first_year or self._first_year(name, short))
        written = cells.to_numpy(object, copy=True)
        written[[*np.flatnonzero(year_last), *np.flatnonzero(named)]] = [
            f"{before}{first + (int(year) - first) % 100 if len(year) == 2 else year}{after}"
            for before, year, after in parts
        ]
        days[dated] = _days_since_1970(pd.Series(written[dated], dtype=cells.dtype))
        return days, Spelling(order, first_year=str(first or ""))

    def _order(self, name: str, dates: pd.Series, known: Spelling) -> str:
        fields, stated = _numbers_in(dates), _ORDERS.get(self._options.date_order or "")
        (low, _, lowest_last), (first, second, last) = fields.min(axis=0), fields.max(axis=0)
        trained = known.kind if known.kind in _ORDERS.values() else None
        is_padded = matches(dates, "[0-9]{2}[-/.][0-9]{2}[-/.].*").all()
        if is_padded and second <= 12 and 0 < lowest_last <= last <= 31:
            if first > 31 or not low or (stated or trained) == YEAR_FIRST:
                return YEAR_FIRST
            # Days vary more than years do.
            if (
                last - lowest_last > max(first - low, 4)
                and self._options.asks
                and not (stated or trained)
            ):
                raise self._unclear(
                    name, dates, "the year, the day or the month", "ymd, dmy or mdy"
                )
        has_points = dates.str.contains(r"^[0-9]+\.").all()
        if max(first, second) <= 12 and stated in (DAY_FIRST, MONTH_FIRST):
            return stated
        if (has_points and second <= 12) or (fields[:, 0] == fields[:, 1]).all():
            return DAY_FIRST
        if max(first, second) <= 12:
            first, second = self._highest_in_table
        if max(first, second) <= 12 and known.kind in (DAY_FIRST, MONTH_FIRST):
            return known.kind
        require(
            min(fields.max(axis=0)[:2]) <= 12,
            f"In column {name!r} of {self._where}, some dates start with the day and others with "
            "the month. Write them as YYYY-MM-DD, or name the column in --ignore-columns.",
        )
        if (first > 12) == (second > 12):
            raise self._unclear(name, dates, "the day or the month", "dmy or mdy")
        return DAY_FIRST if first > 12 else MONTH_FIRST

    def _unclear(self, name: str, dates: pd.Series, starts: str, orders: str) -> Unclear:
        return Unclear(
            f"In column {name!r} of {self._where}, it is unclear whether dates such as "
            f"{dates.iloc[0]} start with {starts}. Give --date-order {orders}."
        )

    def _first_year(self, name: str, years: set[int]) -> int:
        """Of the hundred that these years of two digits stand for, or 0 if there are none."""
        unclear = years.intersection(_UNCLEAR_YEARS)
        if unclear and self._options.asks and not self._options.first_year:
            raise Unclear(
                f"In column {name!r} of {self._where}, the year {min(unclear)} could be of either "
                "century. Give the earliest year that two digits stand for: --first-year 1930 "
                "reads them as 1930 to 2029, and --first-year 1970 as 1970 to 2069."
            )
        return int(self._options.first_year or _USUAL_FIRST_YEAR) if years else 0

    @cached_property
    def _highest_in_table(self) -> np.ndarray:
        """The highest first and second number of any date that ends with its year."""
        texts = (cells for _, cells in self._frame.items() if cells.dtype.kind not in "biuf")
        cells = pd.concat(as_text(cells).drop_duplicates() for cells in texts)
        cells = cells.drop_duplicates().str.strip().str.lower()
        return _numbers_in(cells[matches(cells, _YEAR_LAST)]).max(axis=0)[:2]


def days_of_numbers(numbers: np.ndarray) -> np.ndarray:
    """Reads a spreadsheet's 45292, and 20240101, as that date. Other numbers give NaN."""
    low, high = _USUAL_SERIALS
    days = np.where((low <= numbers) & (numbers < high), numbers - _SERIAL_OF_1970, np.nan)
    compact = (numbers > 19_000_000) & (numbers < 21_000_000) & (np.rint(numbers) == numbers)
    written = numbers[compact].astype(int).astype(str)
    days[compact] = _as_days(pd.to_datetime(written, format="%Y%m%d", errors="coerce").to_numpy())
    return days


def are_days(numbers: np.ndarray) -> bool:
    """Whether dates are more likely counted from 1970 than as a spreadsheet counts."""
    return 2 * (numbers < _SERIAL_OF_1970).sum() > np.isfinite(numbers).sum()


def hold_dates(name: str, numbers: np.ndarray) -> bool:
    """Whether both the name and all the numbers of a column suit dates."""
    if not _NAME_OF_DATES.fullmatch(name):
        return False
    return bool(np.isfinite(days_of_numbers(numbers[~np.isnan(numbers)])).all())


def hours(cells: pd.Series, known: Spelling) -> tuple[np.ndarray, Spelling]:
    """Of times of day and durations in lower case. Other cells give NaN."""
    values = np.full(len(cells), np.nan)
    if not cells.str.contains(":", regex=False).any():
        return values, Spelling(TIME)
    is_time = matches(cells, _CLOCK)
    found = cells[is_time].str.extract(f"^{_CLOCK}$").fillna("")
    days, first, second, third = (
        found[part].str.replace(",", ".").replace("", "nan").to_numpy(object).astype(float)
        for part in range(4)
    )
    half, is_short = found[4].to_numpy(object), np.isnan(third)
    first = np.where(half == "", first, first % 12 + 12 * (half == "p"))
    rest = np.copysign(second / 60 + np.nan_to_num(third) / 3600, first)
    # A stopwatch goes from 59:30 to 1:02:03.
    is_stopwatch = not is_short.all() and first[~is_short].max() < 24 <= first[is_short].max(
        initial=0
    )
    unit = known.unit if known.kind == TIME else "m:s" if is_stopwatch else ""
    values[is_time] = 24 * np.nan_to_num(days) + (first + rest) / np.where(
        is_short & bool(unit), 60, 1
    )
    return values, Spelling(TIME, unit)


def _numbers_in(dates: pd.Series) -> np.ndarray:
    return np.array([_FIELDS.findall(date)[0][:3] for date in dates.tolist()], dtype=int)


def _around_year(date: str, order: str) -> tuple[str, str, str]:
    """What comes before the year once it is put first, the year, and what follows."""
    first, second, third, time = _FIELDS.findall(date)[0]
    year, month, day = {
        YEAR_FIRST: (first, second, third),
        DAY_FIRST: (third, second, first),
        MONTH_FIRST: (third, first, second),
    }[order]
    return "", year, f"-{month:0>2}-{day:0>2}{time}"


def _around_short_year(date: str) -> tuple[str, str, str]:
    """For a date that names its month. With a year in full, all of it comes first."""
    found = _SHORT_YEAR.fullmatch(date)
    return (found[1], found[2], found[3]) if found else (date, "", "")


def _days_since_1970(dates: pd.Series) -> np.ndarray:
    dates = dates.str.upper()
    moments = pd.to_datetime(dates, format="mixed", errors="coerce", utc=True)
    return _as_days(moments.dt.tz_localize(None).to_numpy())


def _as_days(moments: np.ndarray) -> np.ndarray:
    return (moments.astype("datetime64[s]") - np.datetime64(0, "s")) / np.timedelta64(1, "D")
