"""An audit's result, and its files."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sgn_tf._util.display import short_name
from sgn_tf._util.files import escape_cell, write_cells, write_csv, write_json
from sgn_tf._util.publishing import discard, together
from sgn_tf._util.validation import check_choice
from sgn_tf.auditing.checks.health import Health
from sgn_tf.auditing.summary import audit_html, describe_audit, summarize_audit
from sgn_tf.data.dataset import Dataset, Skipped
from sgn_tf.review.decisions import Decision
from sgn_tf.review.identity import audit_id
from sgn_tf.review.page import write_page
from sgn_tf.review.record import FORMAT_VERSION, AuditRecord
from sgn_tf.review.rounds import joined
from sgn_tf.review.verdicts import VERDICTS, Verdicts
from sgn_tf.runs.directory import AUTHOR, RunDirectory
from sgn_tf.targets import target_of

if TYPE_CHECKING:
    import pandas as pd

_OTHER_TABLES = ("spot_check", "issues", "unlabelled", "annotators", "tags")
_SUSPECTS_SHOWN = 5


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
        health: Health | None = None,
        decisions: Mapping[int, Decision] | None = None,
        index: pd.Index | None = None,
    ) -> None:
        self._dataset, self._verdicts, self._run, self._index = dataset, verdicts, run, index
        self._health, self._decisions = health or Health({}, {}, {}), decisions or {}
        self._rows, self._labels = joined(dataset, "rows"), joined(dataset, "labels")
        self._order = np.lexsort((self._rows, -verdicts.scores))
        clean = joined(dataset, "clean_labels", -1)
        self.summary: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "audit_id": audit_id(dataset),
            "target": target_of(dataset).name,
            "skipped": len(dataset.skipped),
            **summarize_audit(
                verdicts, self._labels, () if dataset.uncoded else dataset.class_names, clean
            ),
            **self._health.summary,
        }

    @property
    def noise_rate(self) -> float:
        """The expected share of wrong labels. Before a spot check, trust only its range."""
        return self.summary["noise_rate"]

    @property
    def noise_range(self) -> tuple[float, float]:
        """Where that share probably lies. After a spot check, this is a 95% interval."""
        return self._verdicts.noise_range

    def __len__(self) -> int:
        return len(self._order)

    def __repr__(self) -> str:
        return describe_audit(self.summary)

    def _repr_html_(self) -> str:
        table = [["Row", "Id", "Label", "Suggested", "Probability of being wrong"]]
        names, found, ids = self._dataset.class_names, self._verdicts, joined(self._dataset, "ids")
        for at in self._order[found.flagged[self._order]][:_SUSPECTS_SHOWN]:
            cells = self._rows[at], ids[at], names[self._labels[at]], names[found.suggested[at]]
            table.append([*map(short_name, cells), f"{found.probabilities[at]:.1%}"])
        return audit_html(self.summary, table if table[1:] else ())

    def to_frame(self, table: str = "labels") -> pd.DataFrame:
        """The columns of `labels.csv`, most suspect first, or of another of the audit's tables.

        Where the data was a DataFrame, each row keeps its index.
        """
        import pandas as pd

        check_choice("table", table, ("labels", *_OTHER_TABLES))
        frame = pd.DataFrame(self._labels_table() if table == "labels" else self._others.get(table))
        if self._index is not None and "row" in frame:
            index = self._index[frame["row"].to_numpy(int)]
            # pandas refuses to sort or merge by a name that is both a column's and the index's.
            frame.index = index.set_names([None if n in frame else n for n in index.names])
        return frame

    @together(AUTHOR)
    def to_csv(self, path: str | Path) -> None:
        _write_table(Path(path).expanduser(), self._labels_table())

    @together(AUTHOR)
    def to_html(self, path: str | Path) -> None:
        """Writes the review page, which works offline."""
        self._write_page(Path(path).expanduser(), self._labels_table())

    def _write_page(self, path: Path, labels: Mapping[str, list[Any]]) -> None:
        tables = {"labels": labels, **self._others}
        parts = self._dataset, self._record, self.summary, tables, self._run, self._decisions
        write_page(path, *parts)

    @cached_property
    def _record(self) -> AuditRecord:
        return AuditRecord.of(self._dataset)

    @cached_property
    def _others(self) -> dict[str, Mapping[str, list[Any]]]:
        if (check := self._verdicts.spot_check) is None:
            return dict(self._health.tables)
        drawn = check.positions[np.argsort(self._rows[check.positions])]
        columns = {"row": self._rows, "id": joined(self._dataset, "ids")}
        sample = {name: values[drawn].tolist() for name, values in columns.items()}
        return {"spot_check": sample, **self._health.tables}

    def _labels_table(self) -> dict[str, list[Any]]:
        verdicts, names = self._verdicts, np.array(self._dataset.class_names, dtype=object)
        suggested = names[verdicts.suggested]
        for at in np.flatnonzero(np.isin(self._rows, list(self._decisions))):
            label, by_person = self._decisions[self._rows[at]][:2]
            if by_person and label is not None:  # it can be a class that the reviewer added
                suggested[at] = label
        columns = {
            "row": self._rows,
            "id": joined(self._dataset, "ids"),
            "label": names[self._labels],
            "suggested_label": suggested,
            "score": verdicts.scores,
            "flagged": verdicts.flagged,
            "probability": verdicts.probabilities,
            "verdict": np.array(VERDICTS, dtype=object)[verdicts.verdicts],
            **self._health.columns,
            "suggestion_probability": verdicts.suggestion_probabilities,
            **self._health.last_columns,
        }
        return {name: values[self._order].tolist() for name, values in columns.items()}

    @together(AUTHOR)
    def _save(self, run: RunDirectory) -> None:
        with together():  # internal, so that no earlier one is kept
            self._record.write(run)
        _write_table(run.audit / "labels.csv", labels := self._labels_table())
        # A reused run lists what was unusable when it began.
        write_csv(run.skipped, Skipped._fields, self._dataset.skipped)
        for name in _OTHER_TABLES:
            if name in self._others:
                _write_table(run.audit / f"{name}.csv", self._others[name])
            else:
                discard(run.audit / f"{name}.csv")
        write_json(run.audit / "summary.json", self.summary)
        self._write_page(run.audit / "review.html", labels)


def _write_table(path: Path, table: Mapping[str, list[Any]]) -> None:
    columns = dict(table)
    for name in {"flagged", "given"} & set(columns):
        columns[name] = ["true" if flag else "false" for flag in columns[name]]
    if "flagged" in columns:
        for name in ("probability", "suggestion_probability"):
            columns[name] = [None if math.isnan(p) else p for p in columns[name]]
    write_cells(path, columns, zip(*map(_escaped, columns.values()), strict=True))


def _escaped(column: list[Any]) -> Iterable[Any]:
    """Most columns hold few distinct values, or numbers alone."""
    if not any(issubclass(kind, str) for kind in set(map(type, column))):
        return column
    changed = {cell: safe for cell in set(column) if (safe := escape_cell(cell)) is not cell}
    return map(changed.get, column, column)
