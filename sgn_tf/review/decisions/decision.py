"""What a reviewer decided about one row."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from sgn_tf.data.dataset import Label


class Decision(NamedTuple):
    label: Label | None  # the row's class from now on, which can be a new one; None drops the row
    by_person: bool  # false for a suggestion that was accepted in bulk, which verifies nothing
    was: Label | None  # the row's label when it was decided; None if it had none


class Decided(dict[int, Decision]):
    """By row, with what reading their files has warned of, for the report to repeat."""

    warnings: Sequence[str] = ()


def merged(earlier: Decision | None, later: Decision) -> Decision | None:
    """A person's decision beats a bulk one. Otherwise the two agree, or the result is None."""
    if earlier is None:
        return later
    if earlier.by_person != later.by_person:
        return earlier if earlier.by_person else later
    return earlier if earlier.label == later.label else None
