"""Checks: each finds rows with a fault other than a wrong label."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

from sgn_tf._util.lazy import PartTable
from sgn_tf.auditing.evidence import Evidence

CHECKS: PartTable = {"copies": "sgn_tf.auditing.checks.copies:Copies"}


class Issue(NamedTuple):
    position: int  # among the audited rows
    name: str
    score: float
    other: int | None = None


class Check(Protocol):
    def find(self, evidence: Evidence) -> Iterable[Issue]: ...
