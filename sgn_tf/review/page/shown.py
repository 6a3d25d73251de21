"""What the page shows of each row's input."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from sgn_tf.data.dataset import Dataset, Examples
from sgn_tf.data.inputs import Previews
from sgn_tf.data.labels import natural_order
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

    def facts(self, copies: Collection[int]) -> dict[str, Any]:
        """`copies` are the places of the rows that are shown side by side."""
        first = self._previews[0]
        return {
            "columns": first.columns,
            "columnsLeftOut": first.columns_left_out,
            "thumbnailSide": THUMBNAIL_SIDE,
            "imageRoots": self._roots,
            "votes": self._votes(),
            "sizes": self._sizes(np.fromiter(copies, int)),
        }

    def _votes(self) -> dict[str, Any]:
        """Each vote is a pair of positions: in `annotators`, and in `labels`."""
        cast = self._in_order(() if p.votes is None else p.votes[own] for p, own in self._parts)
        cast_at = {place: votes for place, votes in enumerate(cast) if votes}
        names, labels = (
            {name: at for at, name in enumerate(sorted(found, key=natural_order))}
            for found in ({str(v[n]) for votes in cast_at.values() for v in votes} for n in (0, 1))
        )
        pairs = {
            place: [[names[str(name)], labels[str(label)]] for name, label in votes]
            for place, votes in cast_at.items()
        }
        return {"annotators": list(names), "labels": list(labels), "cast": pairs}

    def _sizes(self, places: np.ndarray) -> dict[int, Any]:
        sizes: dict[int, Any] = {}
        for owner, (part, own) in enumerate(self._parts):
            held = np.flatnonzero(np.equal(self._owners, owner))
            if (wanted := np.isin(held, places)).any():
                found = part.inputs.previews(own[wanted]).sizes
                sizes.update(zip(held[wanted].tolist(), found, strict=False))
        return sizes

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
