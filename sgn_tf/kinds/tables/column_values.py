"""What a table's cells mean: numbers, truth values, dates, times or categories."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from sgn_tf._util.errors import require, some
from sgn_tf._util.progress import log
from sgn_tf.data.cell_text import TEXT, as_text, mask, matches, tidied, unescaped
from sgn_tf.data.options import READING
from sgn_tf.data.words import FALSE, MISSING, TRUE, are_one_pair
from sgn_tf.kinds.tables.codes import are_codes, as_categories
from sgn_tf.kinds.tables.dates import DateReader, days_of_numbers, hold_dates, hours
from sgn_tf.kinds.tables.mixtures import MOST_STRAY_TEXT, Mixture
from sgn_tf.kinds.tables.numerals import measures, numerals, plain_numbers, usual_unit
from sgn_tf.kinds.tables.spelling import (
    CATEGORY,
    DATE,
    DATES,
    DECIMAL_COMMA,
    FREE_TEXT,
    NUMBER,
    TIME,
    Spelling,
)

# A share means little in a short table, whose column training has shown to hold numbers.
_FEW_STRAY_CELLS = 5

Parsed = tuple[pd.Series | np.ndarray, Spelling]


def parse_columns(
    frame: pd.DataFrame, where: str, kinds: Mapping[str, str]
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Turns columns that were parsed as other kinds into those of `kinds`."""
    wanted = {name: Spelling.of(kinds[name]).kind for name in frame}
    ready = [
        n for n in frame if frame[n].dtype.kind == "f" and wanted[n] not in (CATEGORY, FREE_TEXT)
    ]
    return Parser(frame, where).columns({**kinds, **dict.fromkeys(ready, NUMBER)})


def kinds_of(parsed: pd.DataFrame) -> dict[str, str]:
    return {
        name: NUMBER if dtype.kind == "f" else CATEGORY for name, dtype in parsed.dtypes.items()
    }


class Parser:
    """Reads the columns of one table, which settle each other's unclear cells."""

    def __init__(
        self, frame: pd.DataFrame, where: str, separator: str | None = None, reading: int = READING
    ) -> None:
        self._frame, self._where, self._separator = frame, where, separator
        self._dates, self._is_first_reading = DateReader(frame, where, reading), reading == 1

    def columns(
        self, kinds: Mapping[str, str], *, is_new: bool = False
    ) -> tuple[pd.DataFrame, dict[str, str]]:
        """Each column as float64 or as text, and its spelling.

        `kinds` are those of the training table, or, if this `is_new`, those that the user stated.
        """
        parsed = {
            name: self._column(name, Spelling.of(kinds.get(name, "")), is_new)
            for name in self._frame
        }
        frame = pd.DataFrame(
            {name: values for name, (values, _) in parsed.items()}, self._frame.index
        )
        return frame, {name: str(spelling) for name, (_, spelling) in parsed.items()}

    def _column(self, name: str, known: Spelling, is_new: bool) -> Parsed:
        column, is_current = self._frame[name], not self._is_first_reading
        if known.kind == FREE_TEXT:
            return unescaped(as_text(column)), known
        is_typed = column.dtype.kind in "biuf"
        is_category = known.kind == CATEGORY or (
            not known.kind
            and (
                isinstance(column.dtype, pd.CategoricalDtype)
                or (is_current and are_codes(name, column))
            )
        )
        if is_category:
            found = None
        elif is_typed:
            found = self._numbers(name, column.to_numpy(np.float64, na_value=np.nan), known)
        elif (plain := plain_numbers(text := self._text(column))) is not None:
            found = self._numbers(name, plain, known)
        else:
            found = self._written_numbers(name, text.str.strip(), known, is_new)
        if found is not None:
            return found
        text = tidied(unescaped(as_text(column)))
        return (
            as_categories(text, None if is_new else known)
            if is_current
            else (text, Spelling(CATEGORY))
        )

    def _text(self, column: pd.Series) -> pd.Series:
        text = unescaped(as_text(column))
        if column.dtype == object and not self._is_first_reading:
            # A cell that is a number itself has no thousands marks: 1.2340 shows that.
            is_number = np.array([isinstance(cell, float) for cell in column], dtype=bool)
            text = text.mask(is_number & matches(text, r".*\.[0-9]{3}"), text + "0")
        return text

    def _numbers(self, name: str, values: np.ndarray, known: Spelling) -> Parsed:
        """Of a column that holds nothing else."""
        values = np.where(np.isfinite(values), values, np.nan)
        is_date = known.kind in DATES if known.kind else hold_dates(name, values)
        if self._is_first_reading or not is_date or np.isnan(values).all():
            return values, known if known.kind else Spelling(NUMBER)
        days = days_of_numbers(values)
        first = np.flatnonzero(~np.isnan(values))[0]
        require(
            np.isfinite(days).any(),
            f"Column {name!r} of {self._where} should hold dates, but has numbers such as "
            f"{values[first]:.10g}. Write them as YYYY-MM-DD.",
        )
        first = np.flatnonzero(np.isfinite(days))[0]
        log.warning(
            f"The numbers in column {name!r} of {self._where} are read as dates: "
            f"{values[first]:.10g} is {np.datetime64(int(np.floor(days[first])), 'D')}."
            + " If they are none, name it in --number-columns."
            * (not known.kind)
        )
        return days, Spelling(DATE)

    def _written_numbers(
        self, name: str, text: pd.Series, known: Spelling, is_new: bool
    ) -> Parsed | None:
        """None where the column is better taken as categories."""
        codes, distinct = text.factorize()  # each spelling is parsed once
        cells = pd.Series(distinct, dtype=TEXT)
        present = ~mask(cells.str.lower().isin(MISSING))
        rows = np.bincount(codes)[present]
        cells = cells[present].reset_index(drop=True)
        plainly, spelling = self._plainly(name, cells, known)
        read = plainly
        if np.isnan(read).any() and not self._is_first_reading:
            read, spelling = self._as_measures(name, cells, rows, plainly, spelling, known, is_new)
        mixture = Mixture(cells, rows, plainly, read)
        if not known.kind and not (
            mixture.is_plain if self._is_first_reading else mixture.holds_numbers()
        ):
            if not self._is_first_reading:
                mixture.warn_if_spoiled(name, self._where)
            return None
        values = np.full(len(distinct), np.nan)
        values[present] = read
        if len(stray := np.flatnonzero((present & np.isnan(values))[codes])):
            self._report_stray(name, text.iloc[stray].set_axis(stray), rows.sum(), known, is_new)
            spelling = spelling if self._is_first_reading else spelling._replace(words="missing")
        return np.where(np.isfinite(values), values, np.nan)[codes], spelling

    def _report_stray(
        self, name: str, stray: pd.Series, filled: int, known: Spelling, is_new: bool
    ) -> None:
        cited = some((f"{cell!r} in row {row}" for row, cell in stray.items()), 3)
        problem = f"Column {name!r} of {self._where} should hold numbers or dates, but has {cited}"
        if is_new or not known.kind:
            require(
                len(stray) < filled, f"{problem}, and no number. Take it out of --number-columns."
            )
        else:
            most = max(MOST_STRAY_TEXT * filled, min(_FEW_STRAY_CELLS, filled - 1))
            require(
                known.words or len(stray) <= most,
                f"{problem} (counting from 0). Leave unknown values empty.",
            )
        advice = " To keep them, name the column in --category-columns." * (not known.kind)
        log.warning(f"{problem}. Such cells count as missing.{advice}")

    def _plainly(self, name: str, cells: pd.Series, known: Spelling) -> tuple[np.ndarray, Spelling]:
        """The value of each cell that is a truth value, a number or a date, or else NaN."""
        lower, expected = cells.str.lower(), bool(known.kind)
        is_true, is_false = mask(lower.isin(TRUE)), mask(lower.isin(FALSE))
        if not (expected or self._is_first_reading or are_one_pair(set(lower[is_true | is_false]))):
            is_true = is_false = np.zeros(len(cells), bool)
        # Alone, a letter such as F is more likely a category of which others may follow.
        if (is_true | is_false).all() and (
            expected or len(cells) > 1 or (lower.str.len() > 1).all()
        ):
            return is_true.astype(np.float64), Spelling(NUMBER)
        values, spelling = self._decimals(name, cells, known)
        days, dated = np.full(len(cells), np.nan), known
        if np.isnan(values).any():
            days, dated = self._dates.days(name, lower, known)
            spelling = dated if dated is not known else spelling
        if not self._is_first_reading and dated.kind in DATES:
            values, spelling = days_of_numbers(values), dated
        values = np.where(np.isnan(values), days, values)
        if expected or is_true.any() == is_false.any():
            values[is_true], values[is_false] = 1, 0
        return values, spelling

    def _as_measures(
        self,
        name: str,
        cells: pd.Series,
        rows: np.ndarray,
        plainly: np.ndarray,
        spelling: Spelling,
        known: Spelling,
        is_new: bool,
    ) -> tuple[np.ndarray, Spelling]:
        """Also reads times, and numbers with a bound or the column's unit."""
        if spelling.kind in DATES:
            return plainly, spelling
        lower = cells.str.lower()
        times, timed = hours(lower, known)
        if known.kind == TIME or np.isfinite(times).sum() > np.isfinite(plainly).sum():
            return times, timed
        numbers, units = measures(lower)
        unit = usual_unit(units, rows) if is_new else known.unit
        numbers = numbers[mask(units.isin(("", unit)))]
        if not np.isnan(plainly[numbers.index]).any():
            return plainly, spelling
        values = plainly.copy()
        values[numbers.index], spelling = self._decimals(name, numbers, known)
        return values, spelling._replace(unit=unit)

    def _decimals(
        self, name: str, cells: pd.Series, known: Spelling
    ) -> tuple[np.ndarray, Spelling]:
        found = numerals(cells)
        votes = found.comma_votes
        undecided = found.with_point & found.with_comma & matches(found.text, ".*[.,].*")
        if not votes and undecided.any():
            votes = self._guess(name, found.text[undecided].iloc[0], known)
        return found.values(votes > 0), Spelling(DECIMAL_COMMA if votes > 0 else NUMBER)

    @cached_property
    def _table_votes(self) -> int:
        head = self._frame.head(1000)
        texts = (as_text(head[name]) for name in head if head[name].dtype.kind == "O")
        columns = (numerals(text.str.strip()) for text in texts)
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
