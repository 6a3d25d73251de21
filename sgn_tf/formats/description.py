"""What was read, in a few lines for the user to check."""

from __future__ import annotations

import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from sgn_tf._util.display import quoted
from sgn_tf._util.errors import some
from sgn_tf.data.dataset import Dataset
from sgn_tf.data.votes import describe_votes
from sgn_tf.targets import target_of

_INDENT, _WIDTH = 10, 100
_MOST_NAMED, _MOST_NAMED_IN_FULL = 12, 200


def describe_dataset(dataset: Dataset, *, in_full: bool = False) -> str:
    """The kind of input, the splits, the classes, the columns and what was skipped."""
    most = _MOST_NAMED_IN_FULL if in_full else _MOST_NAMED
    target = target_of(dataset)
    sections: dict[str, Iterable[str]] = {
        "Data:": [str(dataset)],
        "Input:": [dataset.train.inputs.describe()],
        target.title: [target.describe_all(_labels(dataset), most)],
        "Votes:": describe_votes(dataset),
        "Columns:": _columns(dataset, most),
        "Skipped:": _skipped(dataset, most),
    }
    return "\n".join(
        textwrap.fill(
            line,
            _WIDTH,
            initial_indent=("" if place else title).ljust(_INDENT),
            subsequent_indent=" " * (_INDENT + 2),
            break_long_words=False,
            break_on_hyphens=False,
        )
        for title, lines in sections.items()
        for place, line in enumerate(lines)
    )


def summarize_dataset(dataset: Dataset) -> dict[str, Any]:
    """The same as JSON values."""
    splits = {"train": dataset.train, "validation": dataset.validation, "test": dataset.test}
    target = target_of(dataset)
    return {
        "input": dataset.train.inputs.describe(),
        "rows": {name: len(split or ()) for name, split in splits.items()},
        "target": target.name,
        **target.facts(_labels(dataset)),
        "columns": [column._asdict() for column in dataset.columns],
        "skipped": [entry._asdict() for entry in dataset.skipped],
        "warnings": list(dataset.warnings),
    }


def _labels(dataset: Dataset) -> np.ndarray:
    return np.concatenate([part.labels for part in (dataset.train, dataset.validation) if part])


def _columns(dataset: Dataset, most: int) -> Iterator[str]:
    alike = defaultdict(list)
    for name, role, reason in dataset.columns:
        alike[f"{role} ({reason})" if reason else role].append(quoted(name))
    for role in sorted(alike, key=lambda role: (role != "label", role.startswith("left out"))):
        yield f"{role}: {some(alike[role], most)}"


def _skipped(dataset: Dataset, most: int) -> Iterator[str]:
    reasons = Counter(re.sub(r" in row \d+", "", reason) for _, reason in dataset.skipped)
    if reasons:
        yield some((f"{quoted(why)} ({count:,})" for why, count in reasons.most_common()), most)
