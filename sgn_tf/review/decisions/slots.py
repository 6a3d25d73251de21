"""Lines of a decisions file that decide only some slots of a label, as those of `tags.csv` do."""

from __future__ import annotations

from collections.abc import Mapping

from sgn_tf._util.errors import require
from sgn_tf._util.files import escape_cell, unescape_cell
from sgn_tf.data.dataset import Label
from sgn_tf.review.decisions.decision import Decision
from sgn_tf.targets.base import Target

_FILLS = {"add": True, "remove": False}
_GIVEN = dict.fromkeys(("true", "yes", "1"), True) | dict.fromkeys(("false", "no", "0"), False)


class SlotColumn:
    """A label of one slot has no such column."""

    def __init__(self, target: Target) -> None:
        self._target, self._noun = target, target.slot_noun
        self.header = [self._noun] if self._noun else []
        self.roles = {"slot": self.header, "given": ["given"]} if self._noun else {}

    def cells(self, decision: Decision) -> list[str]:
        return [escape_cell(";".join(decision.slots)) for _ in self.header]

    def named(self, line: Mapping[str, str]) -> tuple[str, ...]:
        slots = self._target.slots_in(unescape_cell(line["slot"]))
        require(slots, f"{line['slot']!r} is no {self._noun}.")
        return slots

    def decision(self, line: Mapping[str, str], label: Label | None) -> Decision | None:
        """On a row with this `label`. None for a line that is undecided."""
        action, new, given = (line.get(name, "") for name in ("decision", "new_label", "given"))
        target, noun = self._target, self._noun
        require(
            action in ("", "keep", *_FILLS) or (action == "relabel" and new),
            f"for one {noun}, the decision is keep, add or remove, not {action!r}. To decide the "
            f"whole row, empty its {noun!r} cell.",
        )
        require(not given or given in _GIVEN, f"'given' is true or false, not {given!r}.")
        if not (action or new or given):
            return None
        require(label is not None, f"the row has no label yet. Leave its {noun!r} cell empty.")
        assert label is not None
        slots = self.named(line)
        chosen = target.decided(unescape_cell(new)) if new else label
        require(
            target.spliced(label, slots, chosen) == chosen,
            f"the new label changes more than {line['slot']!r}. Empty the {noun!r} cell.",
        )
        edited = target.spliced(label, slots, _GIVEN[given]) if given else label
        said = [target.spliced(label, slots, _FILLS[action])] if action in _FILLS else []
        said += [label] if action == "keep" else []
        said += [chosen] if new else []
        said += [edited] if edited != label else []
        require(len(set(said)) < 2, f"its cells contradict each other on {line['slot']!r}.")
        return Decision(said[0], False, label, slots) if said else None
