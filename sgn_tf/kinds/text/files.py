"""Texts that lie in a file each."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sgn_tf._util.decoding import decode
from sgn_tf._util.errors import require, some
from sgn_tf.data.dataset import Skipped
from sgn_tf.kinds.images import pixels

if TYPE_CHECKING:
    from sgn_tf.data.inputs import Inputs

SUFFIX = ".txt"

_MOST_BYTES = 10 << 20


def are_text_files(paths: Sequence[str] | np.ndarray) -> bool:
    """Beside images, text files are their captions or annotations."""
    names = [path.lower() for path in paths]
    texts = sum(name.endswith(SUFFIX) for name in names)
    return texts > 10 * sum(name.endswith(pixels.SUFFIXES) for name in names)


def read_text_files(
    root: Path, paths: Sequence[str] | np.ndarray, where: str, ids: np.ndarray | None = None
) -> tuple[Inputs, np.ndarray, np.ndarray, tuple[Skipped, ...]]:
    """The fields of a `Listed`, for `paths` that start from `root`."""
    from sgn_tf.kinds.text.inputs import Texts

    ids = np.array(paths, dtype=object) if ids is None else ids
    texts, skipped = {}, []
    for row, path in enumerate(paths):
        try:
            texts[row] = _read(root / path)
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or str(error)
            skipped.append(Skipped(ids[row] or str(row), reason))
    problems = some((f"{name} ({reason})" for name, reason in skipped), 3)
    require(texts, f"None of the files in {where} is a usable text: {problems}.")
    rows = np.array(list(texts))
    return Texts.of(list(texts.values())), rows, ids[rows], tuple(skipped)


def _read(path: Path) -> str:
    if path.suffix.lower() != SUFFIX:
        raise ValueError(f"not a {SUFFIX} file")
    if path.stat().st_size > _MOST_BYTES:
        raise ValueError(f"larger than {_MOST_BYTES >> 20} MB")
    text, _ = decode(path.read_bytes())
    if "\0" in text:
        raise ValueError("not a text")
    return text.replace("\r\n", "\n").strip()
