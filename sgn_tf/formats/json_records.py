"""JSON Lines and JSON arrays, with an object for each row."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from sgn_tf._util.errors import SgnError, require, some
from sgn_tf._util.files import to_json
from sgn_tf._util.publishing import atomic_path
from sgn_tf.data.cell_text import cell_text, column_key
from sgn_tf.data.options import ReadOptions
from sgn_tf.formats.cells import MOST_COLUMNS, fields_of, typed_column
from sgn_tf.formats.copies import Edits, spelled_like
from sgn_tf.formats.limits import require_few_gaps
from sgn_tf.formats.pieces import rows_per_piece
from sgn_tf.formats.sheet import FILE, Sheet
from sgn_tf.formats.sheets import TEXT_COPIES, SheetFormat
from sgn_tf.formats.split_names import split_of
from sgn_tf.formats.text_files import decoded, opened_text

Record = dict[str, Any]

# What may stand between values: JSON's own spaces, comments, and what joining or pasting leaves.
_GAP = re.compile(r"(?:[\s,\ufeff\x1a]|```\w*|(?://|#).*)*")
_OF_ONE_RECORD = {"annotations", "completions", "predictions", "drafts", "options"}


class JsonArray(SheetFormat):
    """Either form is read under either suffix, since tools mix them up."""

    suffixes: ClassVar[tuple[str, ...]] = (".json", ".json.gz")
    copies = (".json", ".jsonl", *TEXT_COPIES)

    def cells(self, path: Path, options: ReadOptions) -> Sheet:
        return Sheet(frame_of(records_in(path), path, options.reading.is_replay), path)

    def save(self, sheet: Sheet, edits: Edits, source: Path, output: Path) -> None:
        records = [record for path in sheet.parts or [source] for record in records_in(path)]
        for name in (name for name in sheet.added if name != FILE):
            for record, cell in zip(records, sheet.frame[name], strict=True):
                record[name] = cell
        given = sheet.frame[edits.label].dropna().tolist() if edits.label in sheet.frame else []
        own = spelled_like(given, edits.cells.get(edits.label, {}).values())
        names = {column_key(name): name for name in sheet.frame}
        for line in edits.lines:
            places = {
                name if name in sheet.frame else names[column_key(name)]: (holder, key)
                for name, holder, key in fields_of(records[line])
            }
            for name, cells in edits.cells.items():
                if line in cells:
                    holder, key = places.get(name) or _new_place(records[line], name)
                    value = cells[line]
                    holder[key] = own.get(cell_text(value), value) if name == edits.label else value
            for holder, key in (places[name] for name in edits.removed if name in places):
                del holder[key]
        write_records(output, (records[line] for line in edits.lines))


class JsonLines(JsonArray):
    suffixes = (".jsonl", ".ndjson", ".jsonl.gz", ".ndjson.gz", ".manifest")
    copies = (".jsonl", ".json", *TEXT_COPIES)

    def cells_in_pieces(self, path: Path, options: ReadOptions) -> Iterator[Sheet]:
        with opened_text(path) as file:
            if not re.fullmatch(r"\s*\{.*\}\s*", file.readline()):  # not a record to a line
                yield self.sheet(path, options)
                return
            file.seek(0)
            done, wanted = 0, list(options.schema or ())
            while lines := list(islice(file, rows_per_piece(4 * len(wanted)))):
                if records := _objects(list(_values("".join(lines), path, done)), path):
                    frame = frame_of(records, path)
                    # A key may be absent from every record of a later piece.
                    keys = set(map(column_key, frame))
                    absent = [name for name in wanted if done and column_key(name) not in keys]
                    yield Sheet(frame.assign(**dict.fromkeys(absent, "")), path)
                done += len(lines)


def _new_place(record: Record, name: str) -> tuple[Record, str]:
    outer, _, inner = name.partition(".")
    return (
        _new_place(record[outer], inner)
        if isinstance(record.get(outer), dict) and inner
        else (record, name)
    )


def records_in(path: Path) -> list[Record]:
    values = list(_values(decoded(path), path))
    if len(values) == 1 and isinstance(values[0], dict):
        values = _unwrapped(values[0], path)
    elif all(isinstance(value, list) for value in values):
        values = [record for array in values for record in array]
    require(values, f"{path} has no rows.")
    return _objects(values, path)


def frame_of(records: list[Record], path: Path, is_replay: bool = False) -> pd.DataFrame:
    """Nested objects give columns such as "meta.size". Keys may differ in case between records."""
    names = Counter(name for record in records for name, _, _ in fields_of(record))
    require(len(names) <= MOST_COLUMNS, f"{path} has more than the limit of {MOST_COLUMNS:,} keys.")
    if not is_replay:
        require_few_gaps(len(records), len(names), names.total(), path)
    columns: dict[str, list[Any]] = {name: [None] * len(records) for name in names}
    spellings: dict[str, list[Any]] = {}
    for row, record in enumerate(records):
        for name, holder, key in fields_of(record):
            columns[name][row] = holder[key]
    for name, cells in list(columns.items()):
        first = spellings.setdefault(column_key(name), cells)
        pairs = list(zip(first, cells, strict=True)) if first is not cells else []
        if pairs and all(one is None or other is None for one, other in pairs):
            first[:] = (other if one is None else one for one, other in pairs)
            del columns[name]
    require(columns, f"The records of {path} have no keys.")
    try:
        return pd.DataFrame({name: typed_column(cells) for name, cells in columns.items()})
    except UnicodeError as error:
        raise SgnError(f"{path} holds an escape that is half of a character: {error}.") from None


def write_records(path: Path, records: Iterable[Record]) -> None:
    is_array = path.suffix.lower() == ".json"
    with (
        atomic_path(path) as partial,
        partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        file.write("[\n" if is_array else "")
        for row, record in enumerate(records):
            file.write(((",\n" if is_array else "\n") if row else "") + to_json(record))
        file.write("\n]\n" if is_array else "\n")


def _values(text: str, path: Path, lines_before: int = 0) -> Iterator[Any]:
    decoder, end = json.JSONDecoder(), 0
    while (start := _GAP.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            place = f"line {lines_before + error.lineno:,}, column {error.colno:,}"
            is_trailing = re.search(r",\s*[]}]\Z", text[max(error.pos - 99, 0) : error.pos + 1])
            cause = "Remove the last comma" if is_trailing else error.msg.removesuffix(" at")
            raise SgnError(f"Cannot read {path} as JSON in {place}: {cause}.") from None
        except (RecursionError, ValueError) as error:
            raise SgnError(f"Cannot read {path} as JSON: {error}.") from None
        yield value


def _objects(values: list[Any], path: Path) -> list[Record]:
    for row, value in enumerate(values):
        if not isinstance(value, dict):
            raise SgnError(
                f'Each row of {path} must be an object such as {{"text": "...", "label": "a"}}, '
                f"but row {row:,} is {to_json(value)[:60]}."
            )
    return values


def _pair(row: Any, path: Path) -> Record:
    require(isinstance(row, list) and len(row) == 2, f"{path} has a row that is no [text, label].")
    return dict(zip(("text", "label"), row, strict=True))


def _unwrapped(whole: Record, path: Path) -> list[Any]:
    """The rows in a file's only object: a list, one for each split, or a library's layout."""
    lists = [
        key
        for key, value in whole.items()
        if value and isinstance(value, list) and isinstance(value[0], dict)
    ]
    if whole.keys() & {"id", "text", "data"} and lists and _OF_ONE_RECORD.issuperset(lists):
        return [whole]
    splits = {key: rows for key, rows in whole.items() if isinstance(rows, list) and split_of(key)}
    if (
        len(splits) > 1
        and splits.keys() >= {*lists}
        and all(isinstance(row, dict | list) for rows in splits.values() for row in rows[:1])
    ):
        return [
            (row if isinstance(row, dict) else _pair(row, path)) | {"split": split_of(key)}
            for key, rows in splits.items()
            for row in rows
        ]
    if isinstance(whole.get("labels"), dict) and "classes" in whole:  # FiftyOne's
        classes = dict(enumerate(whole["classes"] or ()))
        targets = (
            (n, t.get("label") if isinstance(t, dict) else t) for n, t in whole["labels"].items()
        )
        return [
            {"image": n, "label": classes.get(t, t) if isinstance(t, int) else t}
            for n, t in targets
        ]
    require(
        len(lists) < 2,
        f"{path} holds several lists of records: {some(map(repr, lists))}. Save the one that is "
        "meant as a file of its own.",
    )
    if lists:
        return whole[lists[0]]
    parts = list(whole.values())
    if isinstance(whole.get("columns"), list) and isinstance(whole.get("data"), list):
        return pd.DataFrame(whole["data"], columns=whole["columns"], dtype=object).to_dict(
            "records"
        )
    if len(parts) > 1 and all(
        isinstance(part, list) and len(part) == len(parts[0]) for part in parts
    ):
        return [dict(zip(whole, row, strict=True)) for row in zip(*parts, strict=True)]
    if parts and all(isinstance(part, dict) for part in parts):
        if all(key.isdecimal() for key in parts[0]):
            return [{name: part.get(row) for name, part in whole.items()} for row in parts[0]]
        return [{"id": key, **part} for key, part in whole.items()]
    return [whole]
