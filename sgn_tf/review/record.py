"""What an audit keeps, so that decisions can be checked and applied without a model."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from sgn_tf._util.errors import SgnError, require
from sgn_tf._util.files import read_versioned, write_text
from sgn_tf.data.cell_text import column_key
from sgn_tf.data.dataset import Dataset, Examples, Label
from sgn_tf.data.options import OPTIONS, ReadOptions
from sgn_tf.formats.base import Format
from sgn_tf.formats.digests import source_digest
from sgn_tf.formats.sources import format_of
from sgn_tf.review.identity import audit_id, audited_splits, coded, content_keys, told_apart
from sgn_tf.runs.directory import RunDirectory
from sgn_tf.runs.migrations.records import upgrade_audit
from sgn_tf.runs.reading import Reading
from sgn_tf.targets import target_from
from sgn_tf.targets.base import Target

FORMAT_VERSION = 1  # of summary.json
_RECORD_VERSION = 3


@dataclass(frozen=True, kw_only=True)
class AuditRecord:
    """The audited rows (training, then validation) and where they came from."""

    audit_id: str
    class_names: list[Label]  # or the distinct labels and suggestions of another target
    rows: list[int]
    ids: list[str]
    labels: list[int]  # positions in `class_names`
    source: str | None  # the user's own file or folder
    source_digest: str | None
    image_root: str | None  # set where the ids are paths that start from it
    options: dict[str, Any]  # arguments of `load_dataset`
    has_test_data: bool
    has_other_ids: bool  # whether the table has a column of ids other than `ids`
    unlabelled_rows: list[int] = field(default_factory=list)
    unlabelled_ids: list[str] = field(default_factory=list)
    contents: list[str] = field(default_factory=list)  # a key for each of `all_rows`, or none
    reading: dict[str, Any] = field(default_factory=dict)  # the fields of a `Reading`
    has_inputs: bool = True  # false for labels alone, audited by given probabilities
    image_paths: list[str] = field(default_factory=list)  # of `all_rows`, where ids are no paths

    @property
    def all_rows(self) -> list[int]:
        return self.rows + self.unlabelled_rows

    @property
    def all_ids(self) -> list[str]:
        return self.ids + self.unlabelled_ids

    @property
    def earlier_ids(self) -> list[str]:
        """Of other audits of the very same rows."""
        return self.reading.get("audit_ids", [])[1:]

    @property
    def has_named_ids(self) -> bool:
        """Whether an id is more than its row's number, and so means the same in another audit."""
        return self.ids != list(map(str, self.rows))

    @property
    def label_column(self) -> str:
        """Empty where the labels stand in no one column."""
        named = self.options.get("label_column", "label")
        return Reading(**self.reading).column("label") or ("" if named == "label" else named)

    @cached_property
    def target(self) -> Target:
        return target_from(self.reading.get("target"), self.class_names)

    @property
    def read_options(self) -> ReadOptions:
        given = {name: value for name, value in self.options.items() if name in OPTIONS}
        return ReadOptions.of(given, reading=Reading(**self.reading))

    def source_format(self) -> Format | None:
        return None if self.source is None else format_of(Path(self.source), self.read_options)

    def labels_by_row(self) -> dict[int, Label | None]:
        labels = (self.class_names[position] for position in self.labels)
        return dict(zip(self.rows, labels, strict=True)) | dict.fromkeys(self.unlabelled_rows)

    @classmethod
    def of(cls, dataset: Dataset) -> AuditRecord:
        splits = audited_splits(dataset := coded(dataset))
        rows = [row for split in splits for row in split.rows.tolist()]
        ids = [str(name) for split in splits for name in split.ids.tolist()]
        spare = [dataset.unlabelled] if dataset.unlabelled else []
        # A paper's layout can hold a million files, and we could not write it back.
        is_published = dataset.options.get("layout")
        source = None if is_published else dataset.origin
        record = cls(
            audit_id=audit_id(dataset),
            class_names=list(dataset.class_names),
            rows=rows,
            ids=ids,
            labels=[label for split in splits for label in split.labels.tolist()],
            source=None if source is None else str(source),
            source_digest=(dataset.origin_digest or source_digest(source)) if source else None,
            image_root=_image_root(splits + spare),
            options=dict(dataset.options),
            has_test_data=dataset.test is not None,
            has_other_ids=_has_other_ids(dataset),
            unlabelled_rows=[row for part in spare for row in part.rows.tolist()],
            unlabelled_ids=[str(name) for part in spare for name in part.ids.tolist()],
            reading=dataset.reading.to_json(),
            has_inputs=dataset.train.inputs.previews(np.arange(0)).columns != [],
        )
        keys = [] if is_published else content_keys(splits + spare)
        names = record.all_ids if record.has_named_ids else None
        files = (path for part in splits + spare for path in part.inputs.full_paths())
        paths = list(files) if keys and not record.image_root else []
        return replace(record, contents=told_apart(keys, record.all_rows, names), image_paths=paths)

    @classmethod
    def read(cls, run: RunDirectory) -> AuditRecord:
        path = run.audited_rows
        require(
            path.is_file() and (run.audit / "summary.json").is_file(),
            f"{run.path} holds no audit. Give the --run-dir that the review page names.",
        )
        stored = read_versioned(path, _RECORD_VERSION, upgrade_audit)
        del stored["format_version"]
        try:
            return cls(**stored)
        except TypeError as error:
            raise SgnError(f"Cannot read {path} ({error}). Delete it, and audit again.") from error

    def write(self, run: RunDirectory) -> None:
        stored = {one.name: getattr(self, one.name) for one in fields(self)}
        write_text(run.audited_rows, json.dumps({"format_version": _RECORD_VERSION, **stored}))


def _has_other_ids(dataset: Dataset) -> bool:
    shown = dataset.train.inputs.previews(np.arange(0)).columns or ()
    return not dataset.options.get("id_column") and "id" in map(column_key, shown)


def _image_root(splits: list[Examples]) -> str | None:
    root, *others = {split.inputs.root_of(split.ids) for split in splits}
    return None if others or root is None else str(root)
