"""Finds names that a spreadsheet or a typist has respelled."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal

from sgn_tf._util.files import escape_cell, unescape_cell
from sgn_tf.data.dataset import Label

_NUMBER = re.compile(r"[+-]?[0-9]{1,300}([.,][0-9]{1,300})?([eE][+-]?[0-9]{1,3})?")
_ONE_OR_A_THOUSAND = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,]000")


def label_cells(class_names: Sequence[Label]) -> list[str]:
    """How a decisions file spells each class, so that a spreadsheet cannot merge 007 with 7."""
    names = Names(map(str, class_names))
    return [
        f"'{text}"
        if len(names.alike(text)) > 1 and escape_cell(text) == text
        else escape_cell(text)
        for text in map(str, class_names)
    ]


def loose(text: str) -> str | Decimal:
    """What is left of a cell after a spreadsheet or a typist has respelled it."""
    text = " ".join(unicodedata.normalize("NFKC", text).split()).lstrip("'")
    if _NUMBER.fullmatch(text) and not _ONE_OR_A_THOUSAND.fullmatch(text):
        return Decimal(text.replace(",", "."))
    return text.casefold().replace("\\", "/")


class Names:
    """Finds a cell among names: as it is spelled if possible, and loosely otherwise."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = list(names)
        self._by_key: dict[str | Decimal, list[int]] = defaultdict(list)
        for position, name in enumerate(self._names):
            self._by_key[loose(name)].append(position)

    def alike(self, cell: str) -> list[int]:
        return self._by_key.get(loose(cell), [])

    def find(self, cell: str) -> list[int]:
        alike = self.alike(cell)
        for spelling in (unescape_cell(cell), cell.removeprefix("'")):
            if exact := [position for position in alike if self._names[position] == spelling]:
                return exact
        return alike
