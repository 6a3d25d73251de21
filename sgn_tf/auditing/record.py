"""What an audit keeps, so that decisions can be checked and applied without a model."""

from __future__ import annotations

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sgn_tf._util.errors import SgnError, require
from sgn_tf._util.files import read_versioned, write_text
from sgn_tf.data.cell_text import column_key
from sgn_tf.data.dataset import Dataset, Examples, Label
from sgn_tf.formats.folders import list_files
from sgn_tf.kinds.images import pixels as images
from sgn_tf.runs.directory import RunDirectory

FORMAT_VERSION = 1


def audited_splits(dataset: Dataset) -> list[Examples]:
    return [split for split in (dataset.train, dataset.validation) if split]


@dataclass(frozen=True, kw_only=True)
class AuditRecord:
    """The audited rows (training, then validation) and where they came from."""

    audit_id: str
    class_names: list[Label]
    rows: list[int]
    ids: list[str]
    labels: list[int]  # positions in `class_names`
    source: str | None  # the user's own file or folder
    source_digest: str | None
    image_root: str | None  # set where the ids are paths that start from it
    options: dict[str, Any]  # arguments of `load_dataset`
    has_test_data: bool
    has_other_ids: bool  # whether the table has a column of ids other than `ids`

    @classmethod
    def of(cls, dataset: Dataset) -> AuditRecord:
        splits = audited_splits(dataset)
        rows = [row for split in splits for row in split.rows.tolist()]
        ids = [str(name) for split in splits for name in split.ids.tolist()]
        # Decisions are about data, so the model has no part in the id.
        identity = [dataset.class_names, rows, ids, [split.fingerprint() for split in splits]]
        # A paper's layout can hold a million files, and we could not write it back.
        source = None if dataset.options.get("layout") else dataset.origin
        return cls(
            # The prefix stops a spreadsheet from reading the id as a number.
            audit_id=f"audit-{hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:12]}",
            class_names=list(dataset.class_names),
            rows=rows,
            ids=ids,
            labels=[label for split in splits for label in split.labels.tolist()],
            source=None if source is None else str(source),
            source_digest=None if source is None else source_digest(source),
            image_root=_image_root(splits),
            options=dict(dataset.options),
            has_test_data=dataset.test is not None,
            has_other_ids=_has_other_ids(dataset),
        )

    @classmethod
    def read(cls, run: RunDirectory) -> AuditRecord:
        path = run.audit / "rows.json"
        require(
            path.is_file() and (run.audit / "summary.json").is_file(),
            f"{run.path} holds no audit. Give the --run-dir that the review page names.",
        )
        stored = read_versioned(path, FORMAT_VERSION)
        del stored["format_version"]
        try:
            return cls(**stored)
        except TypeError as error:
            raise SgnError(f"Cannot read {path} ({error}). Run the audit again.") from error

    def write(self, run: RunDirectory) -> None:
        stored = {"format_version": FORMAT_VERSION, **vars(self)}
        write_text(run.audit / "rows.json", json.dumps(stored))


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


def _has_other_ids(dataset: Dataset) -> bool:
    shown = dataset.train.inputs.previews(np.arange(0)).columns or ()
    return not dataset.options.get("id_column") and "id" in map(column_key, shown)


def _size(path: Path) -> int | None:
    try:
        return path.stat().st_size
    except OSError:
        return None


def _image_root(splits: list[Examples]) -> str | None:
    root, *others = {split.inputs.root_of(split.ids) for split in splits}
    return None if others or root is None else str(root)
