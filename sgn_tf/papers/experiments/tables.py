"""An experiment's results beside the paper's, as Markdown and CSV."""

from __future__ import annotations

import json
import re
import tomllib
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import NamedTuple

from sgn_tf._util.files import write_csv
from sgn_tf.papers.experiments.declarations import DATASETS, TEST_ACCURACY, Experiment, Measure
from sgn_tf.papers.experiments.results import Result
from sgn_tf.papers.experiments.statistics import among_the_best, mean_and_deviation


class Entry(NamedTuple):
    result: Result
    measure: Measure
    values: list[float]
    is_bold: bool
    published: str  # as the paper prints it, or blank


def published_figures(experiment: str) -> dict[tuple[str, str, str], str]:
    """The paper's figures by variant, condition and measure."""
    text = resources.files(__package__).joinpath("published.toml").read_text("utf-8")
    figures: dict[tuple[str, str, str], str] = {}
    for block in tomllib.loads(text).get(experiment, []):
        conditions = block.pop("conditions")
        measures = block.pop("measures", [TEST_ACCURACY.key])
        columns = [(condition, measure) for condition in conditions for measure in measures]
        for variant, row in block.items():
            figures |= {(variant, *at): cell for at, cell in zip(columns, row, strict=True) if cell}
    return figures


def tabulate(experiment: Experiment, results: Sequence[Result]) -> list[Entry]:
    """Column after column."""
    published, entries = published_figures(experiment.name), []
    for condition in dict.fromkeys(result.condition for result in results):
        column = [result for result in results if result.condition == condition]
        for measure in experiment.measures:
            samples = [result.values(measure) for result in column]
            # The seeds that did not diverge would flatter a method, so it does not compete.
            competing = [
                sample if measure.is_accuracy and len(column) > 1 and not result.diverged else []
                for result, sample in zip(column, samples, strict=True)
            ]
            for result, sample, bold in zip(
                column, samples, among_the_best(competing), strict=True
            ):
                theirs = published.get((result.variant.name, condition.name, measure.key), "")
                entries.append(Entry(result, measure, sample, bold, theirs))
    return entries


def to_markdown(entries: Sequence[Entry]) -> str:
    """One table for each of the paper's datasets."""
    tables = []
    for dataset in dict.fromkeys(entry.result.condition.dataset for entry in entries):
        own = [entry for entry in entries if entry.result.condition.dataset == dataset]
        first, several = own[0], len({entry.measure for entry in own}) > 1
        caption = escape(first.result.title if several else first.result.data_title)
        if not several:
            caption += f": {first.measure.title}" + " (%)" * first.measure.is_accuracy
        if any(entry.published for entry in own):
            caption += f". The paper's columns are its own figures on {DATASETS[dataset].title}"
        tables.append(f"{caption}.\n\n{_table(own, names_measures=several)}")
    return "\n\n".join(tables)


def write_entries(entries: Sequence[Entry], scale: str, path: Path) -> None:
    header = ["scale", "data", "labels", "method", "measure", "mean", "deviation", "seeds"]
    header += ["diverged", "bold", "paper_dataset", "paper_mean", "paper_deviation", "settings"]
    rows = []
    for result, measure, values, is_bold, published in entries:
        mean, _, deviation = published.rstrip("*").partition(" ± ")
        rows.append(
            [
                *(scale, result.data_title, result.condition.labels, result.variant.name),
                *(measure.key, *mean_and_deviation(values), len(values), result.diverged),
                *(str(is_bold).lower(), DATASETS[result.condition.dataset].title, mean, deviation),
                json.dumps(result.method_settings()),
            ]
        )
    write_csv(path, header, rows)


def escape(text: str) -> str:
    """Keeps the name of a user's file from being read as Markdown or HTML."""
    return re.sub(r"([\\`*_\[\]<>|&#])", r"\\\1", " ".join(text.split()))


def _table(entries: Sequence[Entry], names_measures: bool) -> str:
    columns: dict[tuple[str, ...], dict[str, str]] = {}
    for entry in entries:
        labels, row = entry.result.condition.labels, entry.result.variant.title
        title = entry.measure.title if names_measures else labels
        columns.setdefault((labels, entry.measure.key, title), {})[row] = _cell(entry)
        columns.setdefault((labels, entry.measure.key, "paper's"), {})[row] = entry.published
    columns = {key: cells for key, cells in columns.items() if any(cells.values())}
    rows = dict.fromkeys(entry.result.variant.title for entry in entries)
    lines = [["Method", *(key[-1] for key in columns)], ["---", *["---:"] * len(columns)]]
    lines += [[row, *(cells.get(row, "") for cells in columns.values())] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(entry: Entry) -> str:
    numbers = mean_and_deviation(entry.values)
    text = " ± ".join(f"{number:.2f}" for number in numbers if number is not None)
    if diverged := entry.result.diverged:
        return f"{text} ({diverged} diverged)" if text else "diverged"
    return f"**{text}**" if entry.is_bold else text
