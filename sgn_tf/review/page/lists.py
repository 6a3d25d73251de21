"""Which rows each tab of the page lists, and in what order."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, zip_longest
from typing import Any

Tables = Mapping[str, Mapping[str, Sequence[Any]]]
# A test row's number can equal an audited row's, so it stands here as ~number, below 0.
Rows = list[int]


def row_lists(tables: Tables, most: int) -> dict[str, Rows]:
    """Up to `most` rows for each tab that lists them one by one."""
    lists = {
        name: list(map(int, tables.get(name, {}).get("row", [])[:most]))
        for name in ("labels", "spot_check", "unlabelled")
    }
    # The order must not give a row's stratum away, and must be the same after another audit.
    lists["spot_check"].sort()
    random.Random(0).shuffle(lists["spot_check"])
    return lists | {
        name: [row for row, _ in _issues(tables, name)] for name in ("outlier", "blank")
    }


def row_groups(tables: Tables) -> dict[str, list[Rows]]:
    """The groups of rows that are shown side by side."""
    copies = chain(_issues(tables, "conflicting_duplicate"), _issues(tables, "duplicate"))
    leaks = ((row, ~int(other)) for row, other in _issues(tables, "test_leak"))
    return {
        "duplicate": _joined((int(other), row) for row, other in copies),
        "test_leak": [sorted(group, key=lambda row: row < 0) for group in _joined(leaks)],
    }


def by_urgency(lists: Mapping[str, Rows], groups: Mapping[str, list[Rows]]) -> Rows:
    """The spot check, and then the tabs' rows in turns, so that a limit empties none of them."""
    tabs = [*lists.values(), *(chain.from_iterable(found) for found in groups.values())]
    turns = (row for turn in zip_longest(*tabs) for row in turn if row is not None)
    return list(dict.fromkeys(chain(lists["spot_check"], turns)))


def _issues(tables: Tables, wanted: str) -> Iterator[tuple[int, Any]]:
    if "issues" in tables:
        columns = (tables["issues"][name] for name in ("row", "issue", "other_row"))
        for row, issue, other in zip(*columns, strict=True):
            if issue == wanted:
                yield int(row), other


def _joined(pairs: Iterable[tuple[int, int]]) -> list[Rows]:
    """The connected groups, in the order in which the pairs first name them."""
    from scipy.cluster.hierarchy import DisjointSet

    linked = DisjointSet()
    for first, second in pairs:
        linked.add(first)
        linked.add(second)
        linked.merge(first, second)
    groups = defaultdict(list)
    for row in linked:
        groups[linked[row]].append(row)
    return list(groups.values())
