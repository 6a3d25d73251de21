"""What was read, in a few lines for the user to check."""

from __future__ import annotations

import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from sgn_tf._util.errors import some
from sgn_tf.data.dataset import Dataset
from sgn_tf.data.votes import describe_votes

_INDENT, _WIDTH = 10, 100
_MOST_NAMED, _MOST_NAMED_IN_FULL = 12, 200


def describe_dataset(dataset: Dataset, *, in_full: bool = False) -> str:
    """The kind of input, the splits, the classes, the columns and what was skipped."""
    most = _MOST_NAMED_IN_FULL if in_full else _MOST_NAMED
    sections: dict[str, Iterable[str]] = {
        "Data:": [str(dataset)],
        "Input:": [dataset.train.inputs.describe()],
        "Classes:": _classes(dataset, most),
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
    counts = zip(dataset.class_names, _class_sizes(dataset).tolist(), strict=True)
    return {
        "input": dataset.train.inputs.describe(),
        "rows": {name: len(split or ()) for name, split in splits.items()},
        "classes": [{"label": name, "rows": rows} for name, rows in counts],
        "columns": [column._asdict() for column in dataset.columns],
        "skipped": [entry._asdict() for entry in dataset.skipped],
        "warnings": list(dataset.warnings),
    }


def _class_sizes(dataset: Dataset) -> np.ndarray:
    labels = [part.labels for part in (dataset.train, dataset.validation) if part]
    return np.bincount(np.concatenate(labels), minlength=dataset.num_classes)


def _classes(dataset: Dataset, most: int) -> Iterator[str]:
    """With their training and validation rows, the largest first if not all are named."""
    counts = _class_sizes(dataset)
    is_cut = len(counts) > most
    order = np.argsort(-counts, kind="stable") if is_cut else range(len(counts))
    named = [f"{_shown(dataset.class_names[k])} ({counts[k]:,})" for k in order]
    yield some(named, most) + (f", down to {named[-1]}" if is_cut else "")


def _columns(dataset: Dataset, most: int) -> Iterator[str]:
    alike = defaultdict(list)
    for name, role, reason in dataset.columns:
        alike[f"{role} ({reason})" if reason else role].append(_shown(name))
    for role in sorted(alike, key=lambda role: (role != "label", role.startswith("left out"))):
        yield f"{role}: {some(alike[role], most)}"


def _skipped(dataset: Dataset, most: int) -> Iterator[str]:
    reasons = Counter(re.sub(r" in row \d+", "", reason) for _, reason in dataset.skipped)
    if reasons:
        yield some((f"{_shown(why)} ({count:,})" for why, count in reasons.most_common()), most)


def _shown(name: object) -> str:
    """In quotes where it could be misread, or could steer the terminal."""
    text = str(name)
    text = text if len(text) <= _WIDTH else f"{text[:_WIDTH]}..."
    return text if text.isprintable() and text == text.strip() and "," not in text else repr(text)
