"""An audit's result, and its files."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sgn_tf._util.files import write_csv, write_json
from sgn_tf._util.lazy import each
from sgn_tf.auditing.checks import CHECKS, Issue
from sgn_tf.auditing.combining import Verdicts
from sgn_tf.auditing.decisions import label_cells
from sgn_tf.auditing.evidence import Evidence
from sgn_tf.auditing.judges import combined, hear
from sgn_tf.auditing.page.writing import previews_of, write_review
from sgn_tf.auditing.record import FORMAT_VERSION, AuditRecord, audited_splits
from sgn_tf.auditing.summary import describe_audit, summarize_audit
from sgn_tf.data.dataset import Dataset, Skipped
from sgn_tf.estimates.opinions import load_opinions, save_opinions
from sgn_tf.runs.directory import RunDirectory

if TYPE_CHECKING:
    import pandas as pd


class LabelAudit:
    """A verdict on each label, from `audit_labels`. Print it for a report.

    Attributes:
        summary: The contents of `summary.json`.
    """

    def __init__(
        self,
        dataset: Dataset,
        verdicts: Verdicts,
        run: RunDirectory | None = None,
        issues: Sequence[Issue] = (),
    ) -> None:
        self._verdicts, self._run, self._skipped = verdicts, run, dataset.skipped
        self._issues = issues
        self._splits = audited_splits(dataset)
        self._record = record = AuditRecord.of(dataset)
        self._labels = np.array(record.labels)
        self._order = np.lexsort((np.array(record.rows), -verdicts.scores))
        clean = np.concatenate(
            [
                np.full(len(s), -1) if s.clean_labels is None else s.clean_labels
                for s in self._splits
            ]
        )
        self.summary: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "audit_id": record.audit_id,
            "skipped": len(dataset.skipped),
            **summarize_audit(verdicts, self._labels, record.class_names, clean),
        }

    @property
    def noise_rate(self) -> float:
        """The estimated share of wrong labels, from 0 to 1."""
        return self.summary["noise_rate"]

    def __len__(self) -> int:
        return len(self._order)

    def __repr__(self) -> str:
        return describe_audit(self.summary)

    def to_frame(self) -> pd.DataFrame:
        """The columns of `labels.csv`, most suspect first."""
        import pandas as pd

        return pd.DataFrame(self._columns())

    def to_csv(self, path: str | Path) -> None:
        columns = self._columns()
        columns["flagged"] = ["true" if flag else "false" for flag in columns["flagged"]]
        write_csv(Path(path).expanduser(), list(columns), zip(*columns.values(), strict=True))

    def to_html(self, path: str | Path) -> None:
        """Writes the review page, which works offline."""
        record, verdicts, order = self._record, self._verdicts, self._order
        rows = {
            "row": np.array(record.rows)[order].tolist(),
            "id": [record.ids[position] for position in order],
            "label": self._labels[order].tolist(),
            "suggested": verdicts.suggested[order].tolist(),
            "score": verdicts.scores[order].astype(float).round(3).tolist(),
            "flagged": verdicts.flagged[order].astype(int).tolist(),
        }
        previews = previews_of([split.inputs for split in self._splits], order)
        write_review(Path(path).expanduser(), self._page_facts(), rows, previews)

    def _columns(self) -> dict[str, list[Any]]:
        verdicts, order = self._verdicts, self._order
        names = np.array(self._record.class_names, dtype=object)
        columns = {
            "row": np.array(self._record.rows),
            "id": np.concatenate([split.ids.astype(object) for split in self._splits]),
            "label": names[self._labels],
            "suggested_label": names[verdicts.suggested],
            "score": verdicts.scores,
            "flagged": verdicts.flagged,
        }
        return {name: values[order].tolist() for name, values in columns.items()}

    def _page_facts(self) -> Mapping[str, Any]:
        record, summary = self._record, self.summary
        cells = label_cells(record.class_names)
        command = None
        if self._run is not None:
            place = shlex.quote(str(self._run.path))
            command = f"sgn audit --run-dir {place} --apply decisions.csv --output corrected.csv"
        return {
            "id": record.audit_id,
            "title": Path(record.options.get("data") or "").name,
            "total": summary["rows"],
            "flagged": summary["flagged"],
            "noiseRate": summary["noise_rate"],
            "basis": summary["basis"],
            "classes": [
                {**item, "label": str(item["label"]), "cell": cell}
                for item, cell in zip(summary["classes"], cells, strict=True)
            ],
            "imageRoot": record.image_root and Path(record.image_root).as_uri(),
            "command": command,
        }

    def _save(self, run: RunDirectory) -> None:
        self.to_csv(run.audit / "labels.csv")
        # A reused run lists what was unusable when it began.
        write_csv(run.skipped, Skipped._fields, self._skipped)
        rows, ids = self._record.rows, dict(enumerate(self._record.ids))
        found = (
            (rows[at], ids[at], *what, ids.get(-1 if other is None else other))
            for at, *what, other in self._issues
        )
        write_csv(run.audit / "issues.csv", ["row", "id", "issue", "score", "other_id"], found)
        self._record.write(run)
        write_json(run.audit / "summary.json", self.summary)
        self.to_html(run.audit / "review.html")


def conclude(evidence: Evidence, run: RunDirectory | None, saves: bool = True) -> LabelAudit:
    """Without a model, the judges' opinions are those that the run's last audit stored."""
    dataset, path = evidence.dataset, run and run.audit / "evidence.npz"
    if evidence.model is None:
        assert run and path
        heard, scale = load_opinions(path), run.read_metrics()["logit_scale"]
    else:
        heard, scale = hear(evidence), evidence.model.logit_scale
    verdicts = combined(heard, dataset.num_classes, scale, evidence.retrainings)
    issues = [issue for check in each(CHECKS) for issue in check().find(evidence)]
    audit = LabelAudit(dataset, verdicts, run, issues)
    if run and path and saves:
        audit._save(run)
        if not evidence.retrainings:
            save_opinions(path, heard)
    return audit
