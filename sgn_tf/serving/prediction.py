"""Labels a file or folder with the model of a run or an export."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from sgn_tf._util.errors import require, some
from sgn_tf._util.files import write_csv
from sgn_tf._util.progress import log, progress_bar
from sgn_tf.data.dataset import Skipped
from sgn_tf.formats.sources import read_unlabelled
from sgn_tf.serving import Servable
from sgn_tf.serving.client import answers

HEADER = ("id", "label", "confidence")

_ROWS_IN_PREVIEW = 10


@dataclass
class Summary:
    rows: int = 0
    preview: list[tuple[Any, ...]] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)


def write_predictions(
    model: Servable, source: Path, output: Path, *, id_column: str | None = None
) -> Summary:
    """Streams a row to `output` for each usable input. The summary lists the others."""
    require(
        model.kind.are_files or not source.is_dir(),
        f"{source} is a folder, but this model reads no images. Name one table or .npz file.",
    )
    options = replace(model.options, id_column=id_column or model.options.id_column)
    inputs, ids, skipped = read_unlabelled(source, replace(options, skip_totals=True))
    replies, summary = answers(model, inputs), Summary(skipped=list(skipped))

    def rows() -> Iterator[tuple[Any, ...]]:
        with progress_bar("Predicting", len(inputs), "row") as bar:
            for name, (probabilities, problem) in zip(ids, replies, strict=True):
                bar.update()
                if probabilities is None:
                    summary.skipped.append(Skipped(str(name), problem))
                    continue
                best = probabilities.argmax()
                row = (name, model.class_names[best], f"{probabilities[best]:.6f}")
                summary.rows += 1
                if summary.rows <= _ROWS_IN_PREVIEW:
                    summary.preview.append(row)
                yield row
        late = some(f"{name} ({reason})" for name, reason in summary.skipped[len(skipped) :])
        require(summary.rows, f"Nothing in {source} could be labelled: {late}.")
        if late:
            log.warning(f"Also skipped: {late}.")

    write_csv(output, HEADER, rows())
    return summary
