"""Tables of parts that are imported only when they are needed."""

import pkgutil
from collections.abc import Iterator, Mapping
from typing import Any

# A value is a class, or where to find one as "module:Class".
PartTable = dict[str, Any]


def resolved(entry: Any) -> Any:
    return pkgutil.resolve_name(entry) if isinstance(entry, str) else entry


def each(table: Mapping[str, Any]) -> Iterator[Any]:
    return map(resolved, table.values())
