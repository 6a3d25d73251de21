"""What a corrected copy of a sheet changes, whatever the form in which it is written."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sgn_tf._util.errors import require
from sgn_tf._util.files import escape_cell, unescape_cell, write_cells
from sgn_tf.data.cell_text import as_text, cell_text, tidied, unescaped
from sgn_tf.data.labels import is_list
from sgn_tf.data.options import ReadOptions
from sgn_tf.formats.base import DROP, Corrections, changed, named_columns, paths_from
from sgn_tf.formats.manifests import Manifest, find_manifest
from sgn_tf.formats.sheet import FILE, ITEM, Sheet, label_cell, list_text
from sgn_tf.formats.votes import gathered, items_in
from sgn_tf.targets import target_from

_LINE = "\0line"


@dataclass
class Edits:
    """Lines are the rows of the file, of which several may hold the votes on one example."""

    label: str
    lines: list[int]  # those that remain
    relabelled: dict[int, Any]
    manifest: Manifest | None
    cells: dict[str, dict[int, Any]] = field(default_factory=dict)  # new, by column and line
    removed: list[str] = field(default_factory=list)  # columns


def edits_of(whole: Sheet, options: ReadOptions, corrections: Corrections, is_tools: bool) -> Edits:
    """Votes become a line for each item, but a tool's own stay unless their item is relabelled."""
    frame = whole.in_use(options).frame
    numbered = whole.with_frame(frame.assign(**{_LINE: np.arange(len(frame))}))
    sheet, votes = gathered(
        numbered, replace(options, ignore_columns=[*options.ignore_columns, _LINE])
    )
    lines = sheet.frame.pop(_LINE).tolist()
    label = sheet.column(options.label_column, "label column")
    before = unescaped(tidied(sheet.label_texts(label)))
    target = target_from(options.reading.target, names := corrections.class_names)
    cells = sheet.labels(label) if label == sheet.listed else before.to_numpy(dtype=object)
    current = target.positions(names, cells, options)
    # The label of such votes is their consensus, which no cell holds.
    is_derived = options.noise or (votes is not None and target.is_open)
    # A folder's digest may have been waived, and an old one was taken after the audit.
    is_same = (
        row < len(current) and (is_derived or current[row] == k)
        for row, k in corrections.audited.items()
    )
    require(all(is_same), changed(corrections.source))
    outcomes = corrections.outcomes
    others = [label, options.clean_label_column, options.split_column, *options.ignore_columns]
    edits = Edits(
        label,
        [line for row, line in enumerate(lines) if outcomes.get(row) != DROP],
        {
            lines[row]: target.cell(names[outcome])
            for row, outcome in outcomes.items()
            if outcome not in (DROP, current[row])
        },
        find_manifest(sheet, options, list(map(sheet.find, others))),
    )
    if is_tools and options.annotator_column not in (None, FILE):
        unchanged = {row for row, line in enumerate(lines) if line not in edits.relabelled}
        items = enumerate(items_in(whole, options)[1].tolist())
        edits.lines = [
            line
            for line, row in items
            if line in edits.relabelled or (row in unchanged and outcomes.get(row) != DROP)
        ]
    elif votes is not None and not (is_tools and options.vote_columns):
        edits.removed = [name for name in numbered.frame if name not in (*sheet.frame, _LINE)]
        edits.cells = {name: _gathered_cells(whole, sheet, name, lines) for name in sheet.frame}
    edits.cells[label] = edits.cells.get(label, {}) | edits.relabelled
    edits.removed += [FILE, ITEM]
    if is_tools:
        return edits
    used = {*map(sheet.find, named_columns(replace(options, ignore_columns=()))), label}
    for name in (
        name for name in sheet.frame if name not in {*used, *(options.reading.schema or ())}
    ):
        if edits.relabelled and votes is None and (twins := _twins(before, sheet.frame[name])):
            edits.cells[name] = {at: twins.get(cell_text(k)) for at, k in edits.relabelled.items()}
    if whole.one_hot:
        _spread_over_columns(edits, whole.one_hot)
    if (found := edits.manifest) and found.column not in whole.embedded:
        paths = paths_from(corrections.output, found.root, list(found.paths))
        edits.cells[found.column] = dict(zip(lines, paths, strict=True))
    return edits


def _gathered_cells(whole: Sheet, items: Sheet, name: str, lines: list[int]) -> dict[int, Any]:
    """The cells in which an item differs from its first line, such as the majority's label."""
    first = as_text(whole.frame[name]).iloc[lines] if name in whole.frame else [""] * len(lines)
    cells = zip(lines, items.frame[name].tolist(), as_text(items.frame[name]), first, strict=True)
    return {line: value for line, value, text, earlier in cells if text != earlier}


def _twins(labels: pd.Series, column: pd.Series) -> dict[str, Any]:
    """Each class's other name or number, if `column` holds those. A plain copy is a backup."""
    pairs = pd.DataFrame({"label": labels, "twin": as_text(column)})[labels != ""].drop_duplicates()
    is_twin = pairs["label"].is_unique and pairs["twin"].is_unique and (pairs["twin"] != "").all()
    if not is_twin or 2 * len(pairs) > len(labels) or pairs["label"].equals(pairs["twin"]):
        return {}
    return dict(zip(pairs["label"], column[pairs.index].tolist(), strict=True))


def _spread_over_columns(edits: Edits, columns: list[str]) -> None:
    cells = edits.cells.pop(edits.label).items()
    labels = {line: list(map(str, v if is_list(v) else [v])) for line, v in cells}
    edits.removed.append(edits.label)
    for name in dict.fromkeys(chain(columns, *labels.values())):
        lines = labels if name in columns else edits.lines
        edits.cells[name] = {line: int(name in labels.get(line, ())) for line in lines}


def spelled_like(cells: Iterable[Any], labels: Iterable[Any]) -> dict[str, Any]:
    """A typed file's own value for each label, such as "1", 1 or ["1"], also for new `labels`."""
    own = {cell_text(label_cell(cell)).strip(): cell for cell in cells if cell is not None}
    are_lists = own and all(isinstance(cell, list) and len(cell) < 2 for cell in own.values())
    return ({cell_text(k): [k] for k in labels if np.isscalar(k)} if are_lists else {}) | own


def with_spaces(sheet: Sheet, typed: Sheet) -> Sheet:
    """Reading skips the spaces after a separator. Unless all cells have them, they are text."""
    frame = sheet.frame.copy(deep=False)
    for name in (name for name in typed.frame if name in frame and len(typed.frame) == len(frame)):
        cells = as_text(typed.frame[name])
        if not cells.str.startswith(" ").all():
            frame[name] = cells.where(cells.str.lstrip(" ") == as_text(frame[name]), frame[name])
    return sheet.with_frame(frame)


def write_delimited(sheet: Sheet, edits: Edits, source: Path, output: Path) -> None:
    require(
        not sheet.embedded,
        f"{source} holds its images itself, which a text file cannot. Give --output FILE.parquet.",
    )
    # A text file's cells are copied as typed. Other formats' text could newly become formulas.
    copied = str if sheet.separator else escape_cell
    columns = {}
    for name in dict.fromkeys([*sheet.frame, *edits.cells]):
        if name in edits.removed:
            continue
        cells = [""] * len(sheet.frame)
        if name == edits.label and name in sheet.frame:
            cells = [escape_cell(unescape_cell(cell)) for cell in sheet.label_texts(name)]
        elif name in sheet.frame:
            cells = list(map(copied, as_text(sheet.frame[name]).tolist()))
        for line, value in edits.cells.get(name, {}).items():
            cells[line] = escape_cell(
                unescape_cell((list_text if is_list(value) else cell_text)(value))
            )
        columns[copied(name) if name in sheet.frame else escape_cell(name)] = cells
    write_cells(
        output,
        columns,
        ([cells[line] for cells in columns.values()] for line in edits.lines),
        # Decimal commas need their semicolons.
        ","
        if sheet.separator == "\t" and source.suffix.lower() != ".csv"
        else sheet.separator or ",",
    )
