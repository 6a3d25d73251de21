"""What a reviewer decided about one row, or about some slots of its label."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from sgn_tf.data.dataset import Label
from sgn_tf.targets.base import Target


class Decision(NamedTuple):
    label: Label | None  # the row's class from now on, which can be a new one; None drops the row
    by_person: bool  # whether a person has checked the whole label; false if accepted in bulk
    was: Label | None  # the row's label when it was decided; None if it had none
    slots: tuple[str, ...] = ()  # where a person has checked only these, such as single tags

    @property
    def origin(self) -> str:
        return "person" if self.by_person or self.slots else "bulk"


class Decided(dict[int, Decision]):
    """By row, with what reading their files has warned of, for the report to repeat."""

    warnings: Sequence[str] = ()


def overruled(earlier: Decision | None, later: Decision, target: Target) -> Decision:
    """`later` is the last word on all that a person has checked in it."""
    if earlier is None or later.by_person:
        return earlier if earlier and earlier[:2] == later[:2] else later
    if not (earlier.by_person or earlier.slots):
        return earlier if earlier.label == later.label and not later.slots else later
    if not later.slots:
        return earlier
    if earlier.label is None or later.label is None:
        return later
    slots = earlier.slots and tuple(sorted({*earlier.slots, *later.slots}))
    label = target.spliced(earlier.label, later.slots, later.label)
    return earlier._replace(label=label, slots=slots)


def merged(earlier: Decision | None, later: Decision, target: Target) -> Decision | None:
    """A person's decision beats a bulk one. Otherwise the two agree, or the result is None."""
    found = overruled(earlier, later, target)
    return found if not earlier or overruled(later, earlier, target).label == found.label else None
