"""How the training table wrote a column, which settles what later tables leave unclear."""

from __future__ import annotations

from typing import NamedTuple

from sgn_tf._util.errors import SgnError

# Truth values (as 0 and 1), dates (as days since 1970) and times (as hours) are numbers too.
NUMBER, CATEGORY, FREE_TEXT = "number", "category", "text"
DECIMAL_COMMA, TIME = "decimal comma", "time"
DATES = DATE, DAY_FIRST, MONTH_FIRST, YEAR_FIRST = "date", "day first", "month first", "year first"


class Unclear(SgnError):
    """A column's cells have several readings, between which only the user can choose."""


class Spelling(NamedTuple):
    """A model stores it as text, such as "decimal comma; unit=kg"."""

    kind: str = ""
    unit: str = ""  # or several that mean the same, between bars
    currency: str = ""  # likewise
    first_year: str = ""  # of the hundred that two digits can stand for
    digits: str = ""  # of categories that are whole numbers, which are padded to this many
    words: str = ""  # "missing" where words stand among the numbers
    bounds: str = ""  # "missing" where a cell such as "<5" is no number

    @classmethod
    def of(cls, stored: str) -> Spelling:
        kind, *details = stored.split("; ")
        return cls(kind, **dict(detail.split("=", 1) for detail in details))

    def __str__(self) -> str:
        details = (f"{name}={value}" for name, value in self._asdict().items() if value)
        return "; ".join(details).removeprefix("kind=")

    def in_words(self) -> tuple[str, str]:
        """The kind that a user would call it, and anything surprising about how it is read."""
        if self.kind in DATES:
            return DATE, "" if self.kind == DATE else self.kind
        if self.kind == TIME:
            return TIME, "in hours"
        kind = NUMBER if self.kind == DECIMAL_COMMA else self.kind
        return kind, (unit := f"{self.currency} {self.unit}".strip()) and f"in {unit}"
