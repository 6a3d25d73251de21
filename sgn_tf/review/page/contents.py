"""What the page holds of an audit."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from sgn_tf.data.dataset import Dataset
from sgn_tf.review.decisions import Decision
from sgn_tf.review.decisions.spelling import label_cells
from sgn_tf.review.page.document import write_html
from sgn_tf.review.page.lists import Rows, Tables, by_urgency, row_groups, row_lists
from sgn_tf.review.page.shown import Shown, address_from
from sgn_tf.review.record import AuditRecord
from sgn_tf.review.retraining import plugins_of
from sgn_tf.runs.directory import RunDirectory

MOST_ROWS = 100_000


def write_page(
    path: Path,
    dataset: Dataset,
    record: AuditRecord,
    summary: Mapping[str, Any],
    tables: Tables,
    run: RunDirectory | None = None,
    decisions: Mapping[int, Decision] | None = None,
) -> None:
    """`tables` holds the columns of the audit's CSV files, under the files' stems.

    `decisions` are those that the audit was given. The page starts from them.
    """
    lists, groups = row_lists(tables, MOST_ROWS), row_groups(tables)
    rows = by_urgency(lists, groups)[:MOST_ROWS]
    places = {row: place for place, row in enumerate(rows)}

    def placed(listed: Rows) -> list[int]:
        return [places[row] for row in listed if row in places]

    shown = Shown(dataset, rows, path)
    cells, labels = label_cells(record.class_names), record.labels_by_row()
    audit = {
        **_identity(record),
        **shown.facts(placed([row for found in groups.values() for g in found for row in g])),
        "summary": _summary(record, summary, tables),
        "classes": [
            {**(item or {}), "label": str(name), "cell": cell}
            for name, cell, item in zip_longest(record.class_names, cells, summary["classes"])
        ],
        "editor": record.target.editor(),
        "rows": {"id": shown.ids(), **_row_fields(dataset, record, tables, rows)},
        "lists": {name: placed(listed) for name, listed in lists.items()}
        | {name: [g for g in map(placed, found) if len(g) > 1] for name, found in groups.items()},
        "annotators": _annotators(tables),
        "decisions": [
            [row, None if decision.label is None else str(decision.label), decision.by_person]
            for row, decision in (decisions or {}).items()
            # A label that a model put into the copy is open to review like any other.
            if decision.by_person or decision.label != labels[row]
        ],
        "commands": run and _commands(run, record, path),
    }
    write_html(path, audit, shown.previews(), shown.larger_pictures())


def _identity(record: AuditRecord) -> dict[str, Any]:
    """What the page needs to check a decisions file, and to find its earlier decisions."""
    # Decisions belong to one column of one sheet. Earlier releases stored them under the path.
    column = "" if record.label_column == "label" else record.label_column
    parts = filter(None, [record.source, record.options.get("sheet"), column])
    source = "\0".join(parts).encode(errors="backslashreplace")
    rows = np.sort(record.all_rows)
    spans = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
    return {
        "id": record.audit_id,
        "earlierIds": record.earlier_ids,
        "source": hashlib.sha256(source).hexdigest()[:12] if record.source else "",
        "labelColumn": record.label_column,
        "rowSpans": [[int(span[0]), int(span[-1])] for span in spans],
        "hasNamedIds": record.has_named_ids,
        "hasOtherIds": record.has_other_ids,
    }


def _summary(record: AuditRecord, summary: Mapping[str, Any], tables: Tables) -> dict[str, Any]:
    return {
        "title": Path(record.options.get("data") or "").name,
        "total": summary["rows"],
        "flagged": summary["flagged"],
        "disputed": list(tables["labels"]["verdict"]).count("disputed"),
        "noiseRate": summary["noise_rate"],
        "noiseRange": summary.get("noise_range"),
        "expectedNext": summary.get("expected_next_100"),
        "isMeasured": summary.get("spot_check_done", False),
        "accuracy": None if "held_out" in summary else summary.get("held_out_accuracy"),
        "majorityShare": summary.get("majority_share"),
        "basis": summary["basis"],
        "warnings": summary.get("warnings", []),
    }


def _row_fields(
    dataset: Dataset, record: AuditRecord, tables: Tables, rows: Rows
) -> dict[str, list[Any]]:
    classes = {name: position for position, name in enumerate(record.class_names)}
    labelled, unlabelled = tables["labels"], tables.get("unlabelled", {})

    def column(name: str, if_unlabelled: str = "") -> list[Any]:
        values = dict(zip(labelled["row"], labelled[name], strict=True))
        if if_unlabelled in unlabelled:
            values.update(zip(unlabelled["row"], unlabelled[if_unlabelled], strict=True))
        return list(map(values.get, rows))

    contents = dict(zip(record.all_rows, record.contents, strict=False))
    labels = dict(zip(record.rows, record.labels, strict=True))
    if dataset.test:
        labels.update(zip((~dataset.test.rows).tolist(), dataset.test.labels.tolist(), strict=True))
    return {
        "row": [max(row, ~row) for row in rows],
        "content": [contents.get(row, "") for row in rows],
        "label": [labels.get(row, -1) for row in rows],
        "suggested": [classes.get(n, -1) for n in column("suggested_label", "suggested_label")],
        "score": _rounded(column("score")),
        "probability": _rounded(column("probability", "confidence")),
        "verdict": [
            verdict or ("test" if row < 0 else "unlabelled")
            for row, verdict in zip(rows, column("verdict"), strict=True)
        ],
    }


def _rounded(numbers: Sequence[float | None]) -> list[float | None]:
    """JSON has no infinity and no NaN."""
    return [round(float(x), 3) if x is not None and math.isfinite(x) else None for x in numbers]


def _annotators(tables: Tables) -> list[tuple[str, int, float]]:
    columns = (tables.get("annotators", {}).get(n, []) for n in ("annotator", "votes", "accuracy"))
    lines = [(str(name), int(n), float(share)) for name, n, share in zip(*columns, strict=True)]
    return sorted(lines, key=lambda line: line[2])


def copy_name(record: AuditRecord) -> str:
    source = Path(record.source or "")
    found = record.source_format() if source.exists() else None
    suffixes = (found and found.copies) or (".csv",)
    suffix = source.suffix if source.suffix in suffixes else suffixes[0]
    # A second round must not advise writing over the copy that it audits.
    return (f"{source.stem}-2" if source.stem.startswith("corrected") else "corrected") + suffix


def _commands(run: RunDirectory, record: AuditRecord, page: Path) -> dict[str, list[Any]]:
    def located(flag: str, path: Path) -> list[Any]:
        return [flag, {"address": address_from(page, path)}]

    start = "sgn", "audit", *located("--run-dir", run.path)
    plugins = [word for plugin in plugins_of(run) for word in located("--plugin", Path(plugin))]
    return {
        "apply": [*start, "--apply", "decisions.csv", "--output", copy_name(record)],
        "again": [*start, "--decisions", "decisions.csv", *plugins],
    }
