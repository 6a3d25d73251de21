"""Labels a file or folder with the model of a run or an export."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain, islice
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

_ROWS_IN_PREVIEW, _ROWS_AT_ONCE = 10, 256


@dataclass
class Summary:
    rows: int = 0
    preview: list[dict[str, Any]] = field(default_factory=list)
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
    summary, target = Summary(), model.target
    header = ["id", "label"]
    late: list[Skipped] = []

    def lines(names: Sequence[Any], found: np.ndarray) -> Iterator[tuple[Any, ...]]:
        labels = target.format(target.decode(found, model.metrics))
        columns = target.columns(found, model.metrics, all_probabilities)
        cells = {
            name: map(("{:.6f}" if name == "confidence" else "{:.7g}").format, values.tolist())
            for name, values in columns.items()
        }
        header[2:] = columns
        for line in zip(names, labels, *cells.values(), strict=True):
            summary.rows += 1
            if summary.rows <= _ROWS_IN_PREVIEW:
                summary.preview.append(dict(zip(header, line, strict=True)))
            yield line

    def rows() -> Generator[tuple[Any, ...], None, None]:
        with progress_bar("Predicting", 1, "row") as bar, _each_warning_once() as next_piece:
            for inputs, ids, skipped in unlabelled_pieces(source, options):
                if not same_units:
                    inputs.require_same_scale(model.inputs)
                summary.skipped += skipped
                bar.total = bar.n + len(inputs)
                replies = zip(ids, answers(model, inputs), strict=True)
                while batch := list(islice(replies, _ROWS_AT_ONCE)):
                    bar.update(len(batch))
                    late.extend(Skipped(str(n), why) for n, (own, why) in batch if own is None)
                    if done := [(name, own) for name, (own, _) in batch if own is not None]:
                        names, found = zip(*done, strict=True)
                        yield from lines(names, np.array(found))
                next_piece()
                bar.bar_format = "{desc}: {n:,} rows, {elapsed}"  # any more are not yet counted
        described = some(f"{name} ({reason})" for name, reason in late)
        require(summary.rows, f"Nothing in {source} could be labelled: {described}.")
        if late:
            log.info(f"Also skipped: {described}.")
        summary.skipped += late

    # The header depends on the first answer.
    with closing(rows()) as written:
        first = next(written)
        write_csv(output, header, chain([first], written))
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
