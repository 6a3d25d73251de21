"""Checks: each finds rows with a fault other than a wrong label."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from sgn_tf._util.lazy import PartTable
from sgn_tf.auditing.checks.survey import Survey

CHECKS: PartTable = {
    "copies": "sgn_tf.auditing.checks.copies:Copies",
    "leaks": "sgn_tf.auditing.checks.leaks:Leaks",
    "blanks": "sgn_tf.auditing.checks.blanks:Blanks",
    "outliers": "sgn_tf.auditing.checks.outliers:Outliers",
}


class Issue(NamedTuple):
    position: int  # in the `Survey`
    name: str
    score: float  # from 0 to 1; higher is surer
    other: int | None = None  # another such position


class Check(Protocol):
    def find(self, survey: Survey) -> Iterable[Issue]: ...

    def describe(self, issues: Sequence[Issue], survey: Survey) -> str | None:
        """One line for the report about what `find` gave, or None if all is well."""


def count_of(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
