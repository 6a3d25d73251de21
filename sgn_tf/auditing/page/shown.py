"""What the page shows of each row's input."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from sgn_tf.data.dataset import Dataset, Examples
from sgn_tf.data.inputs import Previews
from sgn_tf.kinds.images.thumbnails import THUMBNAIL_SIDE
from sgn_tf.review.identity import audited_splits


class Shown:
    """Of `rows`, in their order. A test row stands there as ~number."""

    def __init__(self, dataset: Dataset, rows: Sequence[int], page: Path) -> None:
        audited = audited_splits(dataset) + ([dataset.unlabelled] if dataset.unlabelled else [])
        tested = [dataset.test] if dataset.test and min(rows) < 0 else []
        numbers = np.concatenate([*(part.rows for part in audited), *(~t.rows for t in tested)])
        order = np.argsort(numbers)
        positions = order[np.searchsorted(numbers, rows, sorter=order)]
        starts = np.cumsum([0, *map(len, audited + tested)])
        owners = np.searchsorted(starts, positions, "right") - 1
        self._owners = owners.tolist()
        self._parts = [
            (part, positions[owners == at] - starts[at]) for at, part in enumerate(audited + tested)
        ]
        self._previews = [part.inputs.previews(own) for part, own in self._parts]
        self._page = page
        self._roots = {"audited": _root(audited, page), "test": _root(tested, page)}

    def ids(self) -> list[str]:
        return list(map(str, self._in_order(part.ids[own].tolist() for part, own in self._parts)))

    def previews(self) -> Iterator[str | list[str]]:
        return self._in_order(self._aligned(found) for found in self._previews)

    def larger_pictures(self) -> Iterator[str]:
        for address in self._in_order(found.larger for found in self._previews):
            is_file = address and not address.startswith("data:")
            yield address_from(self._page, Path(address)) if is_file else address

    def facts(self) -> dict[str, Any]:
        first = self._previews[0]
        votes = self._in_order(_votes(part, own) for part, own in self._parts)
        return {
            "columns": first.columns,
            "columnsLeftOut": first.columns_left_out,
            "thumbnailSide": THUMBNAIL_SIDE,
            "imageRoots": self._roots,
            "votes": {place: text for place, text in enumerate(votes) if text},
        }

    def _in_order(self, by_part: Iterable[Iterable[Any]]) -> Iterator[Any]:
        items = [iter(own) for own in by_part]
        return (next(items[owner], "") for owner in self._owners)

    def _aligned(self, found: Previews) -> Iterable[Any]:
        """Test data may lack some of the columns, or hold them in another order."""
        wanted = self._previews[0].columns
        if wanted is None or found.columns == wanted:
            return found.items
        named = (dict(zip(found.columns or (), values, strict=True)) for values in found.items)
        return ([values.get(name, "") for name in wanted] for values in named)


def _votes(part: Examples, positions: np.ndarray) -> Iterator[str]:
    for votes in () if part.votes is None else part.votes[positions]:
        counts = Counter(label for _, label in votes)
        yield ", ".join(f"{count} for {label}" for label, count in counts.most_common())


def _root(parts: Sequence[Examples], page: Path) -> str | None:
    """The address from which the ids of all `parts` are paths, if there is one."""
    roots = {part.inputs.root_of(part.ids) for part in parts}
    root = roots.pop() if len(roots) == 1 else None
    return None if root is None else address_from(page, root)


def address_from(page: Path, path: Path) -> str:
    """Relative, since a page gets shared, and a whole path tells its owner's name and folders."""
    try:
        way = os.path.relpath(path.parent.resolve() / path.name, page.parent.resolve())
    except ValueError:  # another drive
        return path.resolve().as_uri()
    return quote(os.fsencode(Path(way).as_posix()))
