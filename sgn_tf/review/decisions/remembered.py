"""The decisions that a run's audit was given, from which every later round starts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from sgn_tf._util.errors import SgnError, require
from sgn_tf._util.files import read_json, write_json
from sgn_tf._util.publishing import discard
from sgn_tf.data.dataset import Label
from sgn_tf.review.decisions.decision import Decided, Decision
from sgn_tf.runs.directory import RunDirectory


def remembered(run: RunDirectory, audit_id: str, are_given_again: bool) -> Decided:
    stored = read_json(run.decided)
    require(
        are_given_again or stored.get("audit_id") == audit_id,
        f"The rows have changed since the decisions in {run.decided}. Give them again with "
        "--decisions. To start without them, delete that file or pass --overwrite.",
    )
    lines = stored.get("decisions", []) if stored.get("audit_id") == audit_id else []
    try:
        decided = Decided({row: _decision(*one) for row, *one in lines})
    except (TypeError, ValueError) as error:
        raise SgnError(f"{run.decided} is damaged. Delete it, and give --decisions.") from error
    decided.warnings = stored.get("warnings", ()) if lines else ()
    return decided


def _decision(label: Label | None, by_person: bool, was: Label | None, *slots: str) -> Decision:
    return Decision(label, by_person, was, slots)


def remember(
    run: RunDirectory,
    audit_id: str,
    decided: Mapping[int, Decision] | None,
    warnings: Sequence[str] = (),
) -> None:
    if not decided:
        return discard(run.decided)
    lines = [[row, *one[:3], *one.slots] for row, one in decided.items()]
    return write_json(run.decided, {"audit_id": audit_id, "decisions": lines, "warnings": warnings})
