"""`audit_labels` and its result."""

from __future__ import annotations

import inspect
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sgn_tf._util.errors import require, some
from sgn_tf._util.files import write_csv, write_json
from sgn_tf._util.validation import check_number
from sgn_tf.auditing.combining import Verdicts
from sgn_tf.auditing.decisions import label_cells
from sgn_tf.auditing.judging import judge
from sgn_tf.auditing.page.writing import write_review
from sgn_tf.auditing.previews import previews_of
from sgn_tf.auditing.record import FORMAT_VERSION, AuditRecord, audited_splits
from sgn_tf.auditing.summary import describe_audit, summarize_audit
from sgn_tf.classifier import Classifier
from sgn_tf.data.dataset import Dataset, Skipped
from sgn_tf.formats.loading import load_dataset
from sgn_tf.runs.directory import RunDirectory
from sgn_tf.training.tensorflow.distribute import Cluster

if TYPE_CHECKING:
    import pandas as pd


def audit_labels(
    data: Any,
    model: Classifier | None = None,
    *,
    labels: Any = None,
    folds: int | None = None,
    run_dir: str | Path | None = None,
    **options: Any,
) -> LabelAudit:
    """Ranks every training and validation row by how likely its label is wrong.

    Args:
        data: A `Dataset`, or anything that `load_dataset` reads.
        model: A classifier that was trained on `data`. One that is not yet trained is trained
            first. The default is a new `Classifier()`.
        labels: The labels, if `data` holds inputs alone.
        folds: Judges each row by a model that never saw it, which takes this many more trainings.
        run_dir: Where the run and the audit's files go, as with `sgn audit`. Without it, nothing
            is written.
        **options: Those of `load_dataset`, such as `label_column`, and those of `Classifier.fit`,
            such as `epochs`.
    """
    model = Classifier() if model is None else model
    require(
        isinstance(model, Classifier),
        f"The model must be a Classifier, not {type(model).__name__}. Give labels as labels=...",
    )
    check_number("folds", folds, 2, whole=True)
    fitted = model._result
    reading = {n: v for n, v in options.items() if n in inspect.signature(load_dataset).parameters}
    training = {n: v for n, v in options.items() if n not in reading or n == "seed"}
    unused = [name for name in training if name != "seed"] if fitted else []
    require(not unused, f"The model is already trained, so {some(unused)} cannot apply.")
    if isinstance(data, Dataset):
        unused = [name for name in reading if name != "seed"] + ["labels"] * (labels is not None)
        require(not unused, f"The dataset is already loaded, so {some(unused)} cannot apply.")
    else:
        # The same seed holds out the same validation rows as `fit` did.
        seed = fitted.plan.training.seed if fitted else 0
        data = load_dataset(data, labels, **{"seed": seed, **reading})
    if not fitted:
        model.fit(data, run_dir=run_dir, **training)
    require(
        list(map(str, model.class_names)) == list(map(str, data.class_names)),
        f"The model was trained on the classes {some(map(repr, model.class_names), 10)}, but this "
        f"data has {some(map(repr, data.class_names), 10)}. Give a new Classifier, or none.",
    )
    run = None if run_dir is None else RunDirectory(run_dir)
    audit = LabelAudit(data, judge(data, model, folds=folds), run)
    if run is not None and Cluster(model._strategy).is_chief:
        audit._save(run)
    return audit


class LabelAudit:
    """A verdict on each label, from `audit_labels`. Print it for a report.

    Attributes:
        summary: The contents of `summary.json`.
    """

    def __init__(
        self, dataset: Dataset, verdicts: Verdicts, run: RunDirectory | None = None
    ) -> None:
        self._verdicts, self._run, self._skipped = verdicts, run, dataset.skipped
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
        self._record.write(run)
        write_json(run.audit / "summary.json", self.summary)
        self.to_html(run.audit / "review.html")
