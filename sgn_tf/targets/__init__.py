"""What is predicted. Each folder holds a `Target`."""

from collections.abc import Mapping
from typing import Any

from sgn_tf._util.lazy import PartTable, resolved
from sgn_tf._util.validation import check_choice
from sgn_tf.runs.settings import as_stored
from sgn_tf.targets.base import Target

# By the name that `--target` takes and a run stores.
TARGETS: PartTable = {}


def target_from(stored: Mapping[str, Any]) -> Target:
    """The opposite of `Target.to_json`."""
    fields: dict[str, Any] = {n: tuple(v) if isinstance(v, list) else v for n, v in stored.items()}
    check_choice("target (is the run from a later release?)", fields["name"], TARGETS)
    return as_stored(resolved(TARGETS[fields.pop("name")]), fields)
