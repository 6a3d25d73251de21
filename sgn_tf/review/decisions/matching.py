"""Finds the audited row that a decision is about: by number, by id or by content."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Container, Mapping
from contextlib import suppress
from pathlib import Path

from sgn_tf._util.errors import SgnError, some
from sgn_tf._util.progress import log
from sgn_tf.kinds.text.files import are_text_files, read_text_files
from sgn_tf.review.decisions.decision import Decision
from sgn_tf.review.decisions.spelling import Names
from sgn_tf.review.identity import content_key
from sgn_tf.review.record import AuditRecord


def without_replaced(decided: Mapping[int, Decision], record: AuditRecord) -> dict[int, Decision]:
    """Leaves out the decisions on files that hold something else than the audit showed."""
    root, names = record.image_root, record.all_ids
    are_texts = not root and record.source and are_text_files(names)
    if are_texts and len(record.reading.get("schema") or ()) <= 1:
        root = record.source
    names = names if root else record.image_paths

    def is_replaced(path: Path, content: str) -> bool:
        with suppress(OSError, SgnError):  # a file that is gone has no successor to get it
            if root and are_texts:
                (key,) = read_text_files(path.parent, [path.name], root)[0].content_keys()
            else:
                key = hashlib.sha256(path.read_bytes()).digest()
            return not content.startswith(content_key(key))
        return False

    replaced = {
        row: name
        for row, name, content in zip(record.all_rows, names, record.contents, strict=False)
        if row in decided and is_replaced(Path(root or "", name), content)
    }
    if replaced:
        log.warning(
            f"Left out, as the file has changed since the audit: {len(replaced):,} of the "
            f"decisions ({some(replaced.values())})."
        )
    return {row: decision for row, decision in decided.items() if row not in replaced}


class AuditedRows:
    """The rows of an audit, with and without a label, by their numbers."""

    def __init__(self, record: AuditRecord) -> None:
        self._record = record
        self._rows = record.all_rows
        self.ids = dict(zip(self._rows, record.all_ids, strict=True))
        self.labels = record.labels_by_row()
        self.by_content = dict(zip(record.contents, self._rows, strict=False))

    @functools.cached_property
    def _names(self) -> Names:
        return Names(self._record.all_ids)

    @functools.cached_property
    def _contents(self) -> dict[int, str]:
        return {row: content for content, row in self.by_content.items()}

    @functools.cached_property
    def _has_names(self) -> bool:
        return self._record.has_named_ids

    def with_id(self, cell: str, *, loosely: bool = False) -> list[int]:
        """With `loosely`, also the rows whose id is alike although another's fits better."""
        found = self._names.alike(cell) if loosely else self._names.find(cell)
        return [self._rows[position] for position in found]

    def carried(
        self, decision: Decision, name: str, content: str, claimed: Container[str]
    ) -> int | None:
        """The row to which another audit's decision carries over, if any.

        `claimed` holds the content of every row that was decided with it, since the id `name` may
        have passed to one of those.
        """
        row = self.by_content.get(content)
        if row is not None and decision.label is None:
            return row
        if row is None and name and self._has_names:
            named = self.with_id(name)
            if len(named) == 1 and self._contents.get(named[0], "") not in claimed:
                row = named[0]
        if row is None:
            return None
        # A label that was changed after the decision is the later word.
        now = self.labels[row]
        return row if now == decision.was or (now is not None and now == decision.label) else None
