"""Tells whether a user's file or folder has changed."""

import hashlib
import os
from pathlib import Path

from sgn_tf.formats.folders import list_files
from sgn_tf.kinds.images import pixels as images


def source_digest(source: Path) -> str | None:
    """Of a file's bytes, or of the names and sizes of a folder's images; None if it is gone."""
    try:
        if not source.is_dir():
            with source.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None
    digest = hashlib.sha256()
    for name in list_files(source):
        if "/" in name and name.lower().endswith(images.SUFFIXES):
            digest.update(os.fsencode(f"{name} {_size(source / name)}\n"))
    return digest.hexdigest()


def _size(path: Path) -> int | None:
    try:
        return path.stat().st_size
    except OSError:
        return None
