"""What a spot check has measured."""

from __future__ import annotations

import math
import re
from typing import NamedTuple


class Measured(NamedTuple):
    """Numbers of wrong labels among the rows that the sample was drawn from."""

    estimate: float
    low: float
    high: float

    def less(self, count: float) -> Measured:
        return Measured(*(max(float(value - count), 0) for value in self))

    def rounded(self) -> Measured:
        return Measured(round(self.estimate), math.floor(self.low), math.ceil(self.high))


class Carried(NamedTuple):
    """What a spot check says of the corrected copy that its review led to."""

    remaining: Measured
    checked: int  # rows of the sample
    is_done: bool
    rows: int  # with a label, in the copy

    def to_cell(self) -> str:
        estimate, low, high = self.remaining.rounded()
        return (
            f"{estimate} wrong ({low} to {high}) of {self.rows} rows by {self.checked} checked, "
            + ("complete" if self.is_done else "partial")
        )

    @classmethod
    def of_cell(cls, cell: str) -> Carried | None:
        form = r"(\d+) wrong \((\d+) to (\d+)\) of (\d+) rows by (\d+) checked, (complete|partial)"
        if not (found := re.fullmatch(form, cell.strip().lower())):
            return None
        estimate, low, high, rows, checked = map(int, found.groups()[:5])
        return cls(Measured(estimate, low, high), checked, found[6] == "complete", rows)
