"""The interface of a format."""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from sgn_tf._util.errors import require, some
from sgn_tf._util.files import escape_cell
from sgn_tf.data.dataset import Label, Source
from sgn_tf.data.options import OPTIONS, ReadOptions

DROP = -1


@dataclass(frozen=True)
class Corrections:
    source: Path
    output: Path
    options: ReadOptions  # by which `source` was audited
    class_names: Sequence[Label]
    audited: Mapping[int, int]  # each audited row's class
    outcomes: Mapping[int, int]  # and its class from now on, or `DROP`


class Format(ABC):
    suffixes: ClassVar[tuple[str, ...]] = ()  # of the files that it reads
    copies: ClassVar[tuple[str, ...]] = ()  # of the corrected copies that it writes, the best first

    def accepts(self, source: Any, options: ReadOptions) -> bool:
        """A file or folder comes as an absolute `Path`."""
        return isinstance(source, Path) and source.name.lower().endswith(self.suffixes)

    def require_small(self, source: Path, options: ReadOptions) -> None:
        """Refuses a file or folder that is past a limit, quickly and before it is read."""
        return

    @abstractmethod
    def read(self, source: Any, options: ReadOptions) -> Source: ...

    def pieces(self, source: Any, options: ReadOptions) -> Iterator[Source]:
        """What `read` gives when predicting, in pieces if the source may not fit in memory."""
        yield self.read(source, options)

    def copies_of(self, source: Path, options: ReadOptions) -> tuple[str, ...]:
        """`copies`, where they depend on what the source holds."""
        return self.copies

    def write(self, corrections: Corrections) -> Mapping[str, Any]:
        """Writes a copy that ends in one of `copies`, and gives the options that differ for it."""
        raise NotImplementedError


def blank_labels(count: int) -> np.ndarray:
    return np.full(count, None)


def named_columns(options: ReadOptions) -> list[str]:
    """Every column that an option names, but the label's."""
    given = [getattr(options, name) for name in OPTIONS if re.fullmatch("(?!label).*_column", name)]
    given += [n for name in OPTIONS if name.endswith("_columns") for n in getattr(options, name)]
    return list(filter(None, given))


def refuse_columns(options: ReadOptions, source: str) -> None:
    """For a source that has none."""
    if options.purpose != "training":
        return
    is_given = options.label_column != "label" and options.asks
    named = some(
        map(repr, [*([options.label_column] if is_given else []), *named_columns(options)])
    )
    require(
        not named,
        f"{source} has no columns, so {named} cannot be found. Only manifests and tables do.",
    )


def changed(source: Path) -> str:
    return (
        f"{source} has changed since the audit, so its rows may have moved. Restore it, or run "
        "the audit again."
    )


def paths_from(output: Path, root: Path, paths: Sequence[str]) -> list[str]:
    """`paths`, which start from `root`, as they are reached from the folder of `output`."""
    try:
        way = Path(os.path.relpath(root.resolve(), output.parent.resolve())).as_posix()
    except ValueError:  # another drive
        way = root.as_posix()

    def moved(path: str) -> str:
        if way != "." and path and not os.path.isabs(path):  # noqa: PTH117
            path = f"{way}/{path}"
        return path if escape_cell(path) == path else f"./{path}"

    return [moved(path) for path in paths]
