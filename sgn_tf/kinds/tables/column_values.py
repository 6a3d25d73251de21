"""What a table's cells mean: numbers, truth values, dates, times or categories."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from sgn_tf._util.errors import require, some
from sgn_tf._util.progress import log
from sgn_tf.data.cell_text import TEXT, as_text, find_column, mask, matches, tidied, unescaped
from sgn_tf.data.numerals import DecimalReader, currencies, measures, plain_numbers, unlike_scales
from sgn_tf.data.options import ReadOptions
from sgn_tf.data.spelling import (
    CATEGORY,
    DATE,
    DATES,
    FREE_TEXT,
    NUMBER,
    TIME,
    Spelling,
    Unclear,
)
from sgn_tf.data.words import FALSE, MISSING, TRUE, are_one_pair
from sgn_tf.kinds.tables.codes import are_codes, as_categories
from sgn_tf.kinds.tables.dates import DateReader, are_days, days_of_numbers, hold_dates, hours
from sgn_tf.kinds.tables.mixtures import MOST_STRAY_TEXT, Mixture

# A share means little in a short table, whose column training has shown to hold numbers.
_FEW_STRAY_CELLS = 5
# Numbers before more different words than this are addresses or the like.
_MOST_UNITS = 8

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
        self,
        frame: pd.DataFrame,
        where: str,
        separator: str | None = None,
        options: ReadOptions | None = None,
        is_replay: bool = False,
    ) -> None:
        """With `is_replay`, `frame` is the training table itself."""
        self._frame, self._where, self._is_replay = frame, where, is_replay
        self._options = options = options or ReadOptions(as_given=True)
        self._dates = DateReader(frame, where, options)
        self._decimals = DecimalReader(frame, where, separator, options)

    def columns(
        self, kinds: Mapping[str, str], *, is_new: bool = False, only: Sequence[str] = ()
    ) -> tuple[pd.DataFrame, dict[str, str]]:
        """Each column as float64 or as text, and its spelling.

        `kinds` are those of the training table, or, if this `is_new`, those that the user stated.
        """
        parsed = {
            name: self._column(name, Spelling.of(kinds.get(name, "")), is_new)
            for name in only or self._frame
        }
        frame = pd.DataFrame(
            {name: values for name, (values, _) in parsed.items()}, self._frame.index
        )
        return frame, {name: str(spelling) for name, (_, spelling) in parsed.items()}

    def _column(self, name: str, known: Spelling, is_new: bool) -> Parsed:
        column = self._frame[name]
        if known.kind == FREE_TEXT:
            return unescaped(as_text(column)), known
        is_category = known.kind == CATEGORY if known.kind else self._is_category(name)
        try:
            if not is_category and (found := self._as_numbers(name, known, is_new)):
                return found
        except Unclear:
            if known.kind or (self._options.asks and self._options.needs_features):
                raise
        text = tidied(unescaped(as_text(column)))
        return as_categories(text, None if is_new else known)

    def _is_category(self, name: str) -> bool:
        """Even if its cells could be numbers."""
        column = self._frame[name]
        is_typed_so = isinstance(column.dtype, pd.CategoricalDtype)
        return is_typed_so or are_codes(name, column)

    def _as_numbers(self, name: str, known: Spelling, is_new: bool) -> Parsed | None:
        column = self._frame[name]
        if column.dtype.kind in "biuf":
            values = column.to_numpy(np.float64, na_value=np.nan)
            # A program may give dates as a model reads them.
            if known.kind in DATES and are_days(values) and not self._is_replay:
                known = Spelling(NUMBER)
            return self._numbers(name, values, known)
        if (plain := plain_numbers(text := self._text(column))) is not None:
            return self._numbers(name, plain, known)
        return self._written_numbers(name, text.str.strip(), known, is_new)

    def _text(self, column: pd.Series) -> pd.Series:
        text = unescaped(as_text(column))
        if column.dtype == object:
            # A cell that is a number itself has no thousands marks: 1.2340 shows that.
            is_number = np.array([isinstance(cell, float) for cell in column], dtype=bool)
            text = text.mask(is_number & matches(text, r".*\.[0-9]{3}"), text + "0")
        return text

    def _numbers(self, name: str, values: np.ndarray, known: Spelling) -> Parsed:
        """Of a column that holds nothing else."""
        values = np.where(np.isfinite(values), values, np.nan)
        is_date = known.kind in DATES if known.kind else hold_dates(name, values)
        if not is_date or np.isnan(values).all():
            return values, known if known.kind else Spelling(NUMBER)
        days = days_of_numbers(values)
        first = np.flatnonzero(~np.isnan(values))[0]
        require(
            np.isfinite(days).any(),
            f"Column {name!r} of {self._where} should hold dates, but has numbers such as "
            f"{values[first]:.10g}. Write them as YYYY-MM-DD.",
        )
        first = np.flatnonzero(np.isfinite(days))[0]
        log.info(
            f"The numbers in column {name!r} of {self._where} are read as dates: "
            f"{values[first]:.10g} is {np.datetime64(int(np.floor(days[first])), 'D')}."
        )
        return days, Spelling(DATE)

    def _written_numbers(
        self, name: str, text: pd.Series, known: Spelling, is_new: bool
    ) -> Parsed | None:
        """None where the column is better taken as categories."""
        codes, distinct = text.factorize()  # each spelling is parsed once
        cells = pd.Series(distinct, dtype=TEXT)
        present = ~mask((lower := cells.str.lower()).isin(MISSING))
        has_words = (present & ~mask(lower.isin(TRUE + FALSE))).any()
        if has_words and not (known.kind or matches(lower, "(?s).*[0-9０-９].*").any()):
            return None  # the quick way for words alone
        rows = np.bincount(codes)[present]
        cells = cells[present].reset_index(drop=True)
        plainly, spelling = self._plainly(name, cells, known)
        read, units = plainly, np.full(len(cells), "", object)
        if np.isnan(read).any() and not known.bounds:
            read, spelling = self._as_measures(name, cells, plainly, units, spelling, known, is_new)
        mixture = Mixture(cells, rows, plainly, read)
        if not known.kind:
            as_numbers = mixture.holds_numbers()
            if self._options.asks or not as_numbers:
                mixture.ask_if_amounts_are_lost(name, self._where, as_numbers)
            if not as_numbers:
                return None
        if spelling.kind not in (*DATES, TIME) and not self._is_replay:
            is_scaled = np.isfinite(read) & (read != 0)
            spelling = self._scaled(
                name, cells[is_scaled], units[is_scaled], spelling, known, is_new
            )
        values = np.full(len(distinct), np.nan)
        values[present] = read
        if len(stray := np.flatnonzero((present & np.isnan(values))[codes])):
            self._report_stray(name, text.iloc[stray].set_axis(stray), rows.sum(), known, is_new)
            spelling = spelling._replace(words="missing")
        return np.where(np.isfinite(values), values, np.nan)[codes], spelling

    def _scaled(
        self,
        name: str,
        cells: pd.Series,
        units: np.ndarray,
        spelling: Spelling,
        known: Spelling,
        is_new: bool,
    ) -> Spelling:
        """With the column's currency. Stops at numbers on two scales, which are never converted."""
        signs = currencies(cells.str.lower())
        if not is_new:
            others = cells[~np.isin(signs, ["", *known.currency.split("|")])]
            require(
                not (known.currency and len(others)),
                f"Column {name!r} of {self._where} was in {known.currency} in training, but has "
                f"{some(map(repr, others), 3)}. Convert such cells.",
            )
            return spelling
        units = np.where(mask(cells.str.endswith("%")), "%", units)
        is_stated = any(find_column([name], own) for own in self._options.same_unit_columns)
        if not is_stated and (firsts := unlike_scales(cells.to_numpy(object), units, signs)):
            same = " If the units mean the same, name it in --same-unit-columns."
            raise Unclear(
                f"Column {name!r} of {self._where} has numbers on several scales, such as "
                f"{some(map(repr, firsts))}. Convert them to one, or name the column in "
                f"--ignore-columns.{'' if '%' in units else same}"
            )
        return spelling._replace(currency="|".join(sorted({*signs} - {""})))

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
            has_units = self._options.asks and known.unit and len(measures(stray.str.lower())[0])
            require(
                known.words or (len(stray) <= most and not has_units),
                f"{problem} (counting from 0). Leave unknown values empty, and keep to one unit.",
            )
        advice = "" if known.kind else " To keep them, name the column in --category-columns."
        if not self._is_replay:  # or the run has kept it
            log.warning(f"{problem}. Such cells count as missing.{advice}")

    def _plainly(self, name: str, cells: pd.Series, known: Spelling) -> tuple[np.ndarray, Spelling]:
        """The value of each cell that is a truth value, a number or a date, or else NaN."""
        lower, expected = cells.str.lower(), bool(known.kind)
        is_true, is_false = mask(lower.isin(TRUE)), mask(lower.isin(FALSE))
        if not (expected or are_one_pair(set(lower[is_true | is_false]))):
            is_true = is_false = np.zeros(len(cells), bool)
        # Alone, a letter such as F is more likely a category of which others may follow.
        if (is_true | is_false).all() and (
            expected or len(cells) > 1 or (lower.str.len() > 1).all()
        ):
            return is_true.astype(np.float64), Spelling(NUMBER)
        values, spelling = self._decimals.values(name, cells, known)
        days, dated = np.full(len(cells), np.nan), known
        if np.isnan(values).any():
            days, dated = self._dates.days(name, lower, known)
            spelling = dated if dated is not known else spelling
        if dated.kind in DATES:
            values, spelling = days_of_numbers(values), dated
        values = np.where(np.isnan(values), days, values)
        if (expected and not self._is_replay) or is_true.any() == is_false.any():
            values[is_true], values[is_false] = 1, 0
        return values, spelling

    def _as_measures(
        self,
        name: str,
        cells: pd.Series,
        plainly: np.ndarray,
        units: np.ndarray,
        spelling: Spelling,
        known: Spelling,
        is_new: bool,
    ) -> tuple[np.ndarray, Spelling]:
        """Also reads times, and numbers with a bound or a unit, which it notes in `units`."""
        if spelling.kind in DATES:
            return plainly, spelling
        lower = cells.str.lower()
        times, timed = hours(lower, known)
        if known.kind == TIME or np.isfinite(times).sum() > np.isfinite(plainly).sum():
            return times, timed
        numbers, found = measures(lower)
        allowed = set(found[np.isnan(plainly[found.index])] if is_new else known.unit.split("|"))
        if not known.kind and (len(allowed) > _MOST_UNITS or "a" in allowed):  # seats, as 12A
            return plainly, spelling
        numbers = numbers[mask(found.isin(("", *allowed)))]
        if not np.isnan(plainly[numbers.index]).any():
            return plainly, spelling
        values = plainly.copy()
        values[numbers.index], spelling = self._decimals.values(name, numbers, known)
        units[numbers.index] = found[numbers.index]
        return values, spelling._replace(unit="|".join(sorted(allowed - {""})))
