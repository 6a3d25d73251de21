"""Labels a file or folder with the model of a run or an export."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from sgn_tf._util.errors import require, some
from sgn_tf._util.files import write_csv
from sgn_tf._util.progress import log, progress_bar
from sgn_tf.data.dataset import Skipped
from sgn_tf.formats.sources import unlabelled_pieces
from sgn_tf.serving import Servable
from sgn_tf.serving.client import answers, require_suitable
from sgn_tf.targets.classes.decision import decided

HEADER = ("id", "label", "confidence")

_ROWS_IN_PREVIEW = 10


@dataclass
class Summary:
    rows: int = 0
    preview: list[tuple[Any, ...]] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)


def write_predictions(
    model: Servable,
    source: Path | str,
    output: Path,
    *,
    all_probabilities: bool = False,
    same_units: bool = False,
    **reading: str | None,
) -> Summary:
    """Streams a row to `output` for each usable input. The summary lists the others.

    `reading` holds `id_column` or any of `LATER_OPTIONS`.
    """
    given: dict[str, Any] = {name: value for name, value in reading.items() if value}
    given["needs_id"] = "id_column" in given
    options = replace(model.options, purpose="predicting", skip_totals=True, **given)
    require_suitable(model, source, options)
    summary, weights = Summary(), model.class_weights
    late: list[Skipped] = []

    def row(name: Any, probabilities: np.ndarray) -> tuple[Any, ...]:
        best = decided(probabilities, weights)
        shown = (name, model.class_names[best], f"{probabilities[best]:.6f}")
        summary.rows += 1
        if summary.rows <= _ROWS_IN_PREVIEW:
            summary.preview.append(shown)
        return (*shown, *(f"{p:.6g}" for p in probabilities)) if all_probabilities else shown

    def rows() -> Iterator[tuple[Any, ...]]:
        with progress_bar("Predicting", 1, "row") as bar, _each_warning_once() as next_piece:
            for inputs, ids, skipped in unlabelled_pieces(source, options):
                if not same_units:
                    inputs.require_same_scale(model.inputs)
                summary.skipped += skipped
                bar.total = bar.n + len(inputs)
                for name, (probabilities, problem) in zip(ids, answers(model, inputs), strict=True):
                    bar.update()
                    if probabilities is None:
                        late.append(Skipped(str(name), problem))
                    else:
                        yield row(name, probabilities)
                next_piece()
                bar.bar_format = "{desc}: {n:,} rows, {elapsed}"  # any more are not yet counted
        described = some(f"{name} ({reason})" for name, reason in late)
        require(summary.rows, f"Nothing in {source} could be labelled: {described}.")
        if late:
            log.info(f"Also skipped: {described}.")
        summary.skipped += late

    # Named by the classes alone, as `audit --probabilities` reads them.
    classes = [f"probability of {c}" if c in HEADER else str(c) for c in model.class_names]
    write_csv(output, [*HEADER, *classes] if all_probabilities else HEADER, rows())
    return summary


@contextmanager
def _each_warning_once() -> Iterator[Callable[[], None]]:
    """Yields a function to call between the pieces of a table, whose warnings would repeat."""
    earlier: set[str] = set()
    current: set[str] = set()

    def is_news(record: logging.LogRecord) -> bool:
        # What stands before any count or example, such as "Column 'age' has no value in".
        topic = re.sub(
            r"(?s)( [-\d]|: |, but).*", "", re.sub(r" \(whose row .*?\)", "", record.getMessage())
        )
        current.add(topic)
        return topic not in earlier

    log.addFilter(is_news)
    try:
        yield lambda: earlier.update(current)
    finally:
        log.removeFilter(is_news)
