"""Names for an audit and for its rows, by which decisions find them again."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sgn_tf._util.errors import SgnError
from sgn_tf.data.dataset import Dataset, Examples
from sgn_tf.targets import target_of


def audited_splits(dataset: Dataset) -> list[Examples]:
    return [split for split in (dataset.train, dataset.validation) if split]


def coded(dataset: Dataset) -> Dataset:
    """As a review sees it: each distinct number or set of tags has a place in `class_names`."""
    if dataset.uncoded or not (target := target_of(dataset)).is_open:
        return dataset
    splits = {n: split for n in ("train", "validation", "test") if (split := getattr(dataset, n))}
    names, codes = target.coded([split.labels for split in splits.values()])
    for (name, split), own in zip(list(splits.items()), codes, strict=True):
        if (clean := split.clean_labels) is not None:  # it only needs to agree, differ or be -1
            clean, given = (v.reshape(len(own), -1).astype(float) for v in (clean, split.labels))
            clean = np.where(np.isnan(clean).any(axis=1), -1, own + (clean != given).any(axis=1))
        splits[name] = replace(split, labels=own, clean_labels=clean)
    if spare := dataset.unlabelled:
        splits["unlabelled"] = replace(spare, labels=np.full(len(spare), -1))
    return replace(dataset, **splits, class_names=names, uncoded=dataset)


def audit_id(dataset: Dataset) -> str:
    """Decisions are about data, so the model has no part in it."""
    dataset = dataset.uncoded or dataset
    if dataset.reading.audit_ids:
        return dataset.reading.audit_ids[0]
    splits = audited_splits(dataset)
    rows = [row for split in splits for row in split.rows.tolist()]
    ids = [str(name) for split in splits for name in split.ids.tolist()]
    identity = [dataset.class_names, rows, ids, [split.fingerprint() for split in splits]]
    # The prefix stops a spreadsheet from reading the id as a number.
    return f"audit-{hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:12]}"


def content_key(digest: bytes) -> str:
    return f"c{digest[:6].hex()}"


def content_keys(parts: Sequence[Examples]) -> list[str]:
    """A key for each example, equal where examples are. None at all if they cannot be told."""
    try:
        keys = [content_key(key) for part in parts for key in part.inputs.content_keys()]
    except SgnError:  # a file went away after it was read
        return []
    return keys if len(set(keys)) > 1 else []


def told_apart(keys: Sequence[str], rows: Sequence[int], ids: Sequence[str] | None) -> list[str]:
    """`keys`, with copies marked by their ids, or else by their order.

    Unmarked, a decision to drop one copy would carry over to the copy that was kept.
    """
    keys = [key.partition("-")[0] for key in keys]
    if ids is not None:
        counts = Counter(keys)
        keys = [
            key if counts[key] == 1 else f"{key}-{_short_digest(name)}"
            for key, name in zip(keys, ids, strict=False)
        ]
    counts, seen = Counter(keys), Counter[str]()
    for at in sorted((at for at, key in enumerate(keys) if counts[key] > 1), key=rows.__getitem__):
        seen[keys[at]] += 1
        keys[at] += f"-{seen[keys[at]]}of{counts[keys[at]]}"
    return keys


def _short_digest(name: str) -> str:
    return hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:6]
