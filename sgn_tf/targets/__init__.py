"""What is predicted. Each folder holds a `Target`."""

from collections.abc import Mapping, Sequence
from typing import Any

from sgn_tf._util.lazy import PartTable, resolved
from sgn_tf._util.validation import check_choice
from sgn_tf.data.dataset import Dataset, Label
from sgn_tf.targets.base import Target

CLASS = "class"
# By the name that `--target` takes and a run stores.
TARGETS: PartTable = {
    CLASS: "sgn_tf.targets.classes.target:Classes",
    "tags": "sgn_tf.targets.tags.target:Tags",
    "number": "sgn_tf.targets.numbers.target:Numbers",
}


def target_class(name: str) -> type[Target]:
    check_choice("target", name, TARGETS)
    return resolved(TARGETS[name])


def target_from(stored: Mapping[str, Any] | None, class_names: Sequence[Label] = ()) -> Target:
    """The opposite of `Target.to_json`. Whatever stores no target is of classes."""
    stored = stored or {"name": CLASS, "names": list(class_names)}
    return target_class(stored["name"]).from_json(stored)


def target_of(dataset: Dataset) -> Target:
    return target_from(dataset.reading.target, dataset.class_names)
