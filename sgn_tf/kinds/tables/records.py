"""From a few dicts to a request. Parsing a column takes milliseconds, so plain cells skip it."""

from __future__ import annotations

import datetime
import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from sgn_tf.data.options import ReadOptions
from sgn_tf.data.spelling import (
    CATEGORY,
    DATES,
    DAY_FIRST,
    DECIMAL_COMMA,
    FREE_TEXT,
    MONTH_FIRST,
    NUMBER,
    Spelling,
)
from sgn_tf.data.words import FALSE, TRUE
from sgn_tf.kinds.tables.column_values import Parser
from sgn_tf.kinds.tables.identifiers import fingerprint
from sgn_tf.kinds.tables.inputs import request_of
from sgn_tf.kinds.tables.unfamiliar import FAR

_TRUTHS = dict.fromkeys(TRUE, 1.0) | dict.fromkeys(FALSE, 0.0)
# Three digits after the mark could be thousands.
_NUMERALS = {
    kind: re.compile(rf"-?[0-9]{{1,15}}([{mark}](?![0-9]{{3}}\Z)[0-9]+)?")
    for kind, mark in ((NUMBER, "."), (DECIMAL_COMMA, ","))
}
_DAY, _MONTH, _YEAR = "(?P<day>[0-9][0-9]?)", "(?P<month>[0-9][0-9]?)", "(?P<year>(19|20)[0-9]{2})"
_YEAR_LAST = {
    DAY_FIRST: re.compile("[-/.]".join([_DAY, _MONTH, _YEAR])),
    MONTH_FIRST: re.compile("[-/]".join([_MONTH, _DAY, _YEAR])),
}
_ISO_DATE = re.compile(r"(19|20)[0-9]{2}-[0-9]{2}-[0-9]{2}([T ][0-9]{2}:[0-9]{2}(:[0-9]{2})?)?")
_EPOCH = datetime.datetime(1970, 1, 1)


class RecordReader:
    """Gives what reading the same rows as a table gives, with the same warnings."""

    def __init__(self, columns: Sequence[Mapping[str, Any]]) -> None:
        self._columns = [_Column(column) for column in columns]

    def request(
        self, records: Sequence[Mapping[str, Any]], options: ReadOptions
    ) -> dict[str, np.ndarray] | None:
        """None unless every record has every column, under its very name and with one value."""
        request, others, cells = {}, [], {}
        for column in self._columns:
            name = column.stored["name"]
            given = [record.get(name, ()) for record in records]
            if not all(map(pd.api.types.is_scalar, given)):
                return None
            if None not in (values := [*map(column.plain, given)]):
                request[column.stored["input"]] = np.array(values, column.dtype)
            elif column.kind == FREE_TEXT:
                return None
            else:
                others.append(column.stored)
                cells[name] = given
        if others:
            parser = Parser(pd.DataFrame(cells), "the rows", None, options)
            request |= request_of(parser.columns(options.schema or {})[0], others)
        return request


class _Column:
    def __init__(self, stored: Mapping[str, Any]) -> None:
        self.stored, self.kind = stored, Spelling.of(stored.get("spelling", stored["kind"])).kind
        self.dtype = float if stored["kind"] == NUMBER else object
        self._known = set(stored.get("vocabulary", ()))
        self._hashed = set(stored.get("fingerprints", ()))

    def plain(self, cell: Any) -> Any:
        """The cell's value in a request, or None if it needs parsing or may deserve a warning."""
        is_blank = pd.isna(cell) or (isinstance(cell, str) and not cell)
        if self.kind in (CATEGORY, FREE_TEXT):
            text = "" if is_blank else str(cell) if type(cell) in (int, bool) else cell
            if not isinstance(text, str) or text.startswith("'"):
                return None
            is_known = self.kind == FREE_TEXT or text in self._known
            return text if is_known or fingerprint(text) in self._hashed else None
        if is_blank:
            return math.nan if self.stored["has_gaps"] else None
        value = self._number(cell)
        return value if abs(value - self.stored["centre"]) <= FAR * self.stored["scale"] else None

    def _number(self, cell: Any) -> float:
        with suppress(ValueError, OverflowError):
            if self.kind in DATES:
                if isinstance(cell, str | datetime.date) and _ISO_DATE.fullmatch(str(cell)):
                    moment = datetime.datetime.fromisoformat(str(cell))
                    return (moment - _EPOCH) / datetime.timedelta(1)
                if self.kind in _YEAR_LAST and (
                    found := _YEAR_LAST[self.kind].fullmatch(str(cell))
                ):
                    parts: Any = {name: int(part) for name, part in found.groupdict().items()}
                    return (datetime.datetime(**parts) - _EPOCH).days
            elif isinstance(cell, int | float | np.integer | np.floating | np.bool_):
                return float(cell)
            elif self.kind in _NUMERALS and isinstance(cell, str):
                if _NUMERALS[self.kind].fullmatch(cell):
                    return float(cell.replace(",", "."))
                return _TRUTHS.get(cell.lower(), math.nan)
        return math.nan
