"""Parquet files, whose columns keep their types, with what Hugging Face's datasets add to them."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow
from pyarrow import compute, parquet

from sgn_tf._util.errors import SgnError, require
from sgn_tf._util.publishing import atomic_path
from sgn_tf.data.cell_text import TEXT, as_text, cell_text
from sgn_tf.data.labels import is_list
from sgn_tf.data.options import ReadOptions
from sgn_tf.formats import embedded
from sgn_tf.formats.cells import flattened, with_plain_names
from sgn_tf.formats.copies import Edits, spelled_like
from sgn_tf.formats.limits import require_few_cells, require_within_limit
from sgn_tf.formats.pieces import rows_per_piece
from sgn_tf.formats.sheet import Sheet
from sgn_tf.formats.sheets import TEXT_COPIES, SheetFormat

_HUGGING_FACE = b"huggingface"
_IMAGES_PER_BATCH = 64


class Parquet(SheetFormat):
    suffixes = (".parquet", ".pq")
    copies = (".parquet", *TEXT_COPIES)

    def cells(self, path: Path, options: ReadOptions) -> Sheet:
        with _opened(path) as file:
            fields = [] if options.reading.verbatim else list(file.schema_arrow)
            images = [f.name for f in fields if _holds_images(file, f)]
            unread = {*images, *(empty := _empty_columns(file) if fields else [])}
            others = [f.name for f in fields if f.name not in unread] if unread else None
            if not options.reading.is_replay:
                _require_small(file, path, images)
            sheet = _sheet(file.read(others), path, options, file.metadata.num_rows)
            if empty:
                blanks = dict.fromkeys(empty, pd.Series("", sheet.frame.index, TEXT))
                sheet.frame = pd.concat([sheet.frame, pd.DataFrame(blanks)], axis="columns")
            for name in images:
                embedded.add_images(sheet, name, _cells(file, name))
        return sheet

    def cells_in_pieces(self, path: Path, options: ReadOptions) -> Iterator[Sheet]:
        with _opened(path) as file:
            for batch in file.iter_batches(rows_per_piece(len(file.schema_arrow))):
                yield _sheet(pyarrow.Table.from_batches([batch]), path, options, len(batch))

    def table(self, source: Path, sheet: Sheet) -> pyarrow.Table:
        """The rows of `sheet` as they are stored."""
        with _opened(source) as file:
            return file.read()

    def save(self, sheet: Sheet, edits: Edits, source: Path, output: Path) -> None:
        table = self.table(source, sheet)
        if edits.label.partition(".")[0] in set(table.column_names) - {edits.label}:
            table = table.flatten()  # the label lies in a struct
        stored = {name.strip(): name for name in table.column_names}
        # pandas stores an index of consecutive numbers as a note, which dropped rows would void.
        for index in (table.schema.pandas_metadata or {}).get("index_columns", ()):
            if isinstance(index, dict) and index["name"] in set(sheet.frame) - set(stored):
                table = table.append_column(
                    index["name"], pyarrow.array(sheet.frame[index["name"]])
                )
        for name, cells in edits.cells.items():
            table = _with_cells(table, stored.get(name, name), cells, name == edits.label)
        table = table.drop_columns([stored[name] for name in edits.removed if name in stored])
        with atomic_path(output) as partial:
            parquet.write_table(table.take(pyarrow.array(edits.lines, "int64")), partial)


@contextmanager
def _opened(path: Path) -> Iterator[parquet.ParquetFile]:
    try:
        with path.open("rb") as file:
            yield parquet.ParquetFile(file)
    except pyarrow.ArrowException as error:
        raise SgnError(f"Cannot read {path} as a Parquet file: {error}") from error


def _chunks(file: parquet.ParquetFile) -> list[parquet.ColumnChunkMetaData]:
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    return [group.column(at) for group in groups for at in range(group.num_columns)]


def _empty_columns(file: parquet.ParquetFile) -> list[str]:
    """They can share one column in memory."""
    nulls = Counter[str]()
    for chunk in _chunks(file):
        nulls[chunk.path_in_schema] += getattr(chunk.statistics, "null_count", 0) or 0
    names = (name for name in file.schema_arrow.names if name == name.strip())
    return [name for name in names if nulls[name] == file.metadata.num_rows > 0]


def _require_small(file: parquet.ParquetFile, path: Path, images: list[str]) -> None:
    """A value that recurs is stored once, so a small file can unpack to any size."""
    chunks = _chunks(file)
    require_few_cells(sum(chunk.num_values for chunk in chunks), path)
    widths = {column.path: column.length for column in file.schema}  # 0 unless it is fixed
    size = sum(
        max(chunk.total_uncompressed_size, chunk.num_values * widths[chunk.path_in_schema])
        for chunk in chunks
    )
    require_within_limit(size, path)
    texts = [c for c in chunks if c.physical_type == "BYTE_ARRAY"]
    # These store what a text shares with the one before it, so they are unpacked bit by bit.
    deltas = {c.path_in_schema for c in texts if "DELTA_BYTE_ARRAY" in c.encodings}
    for name in sorted(deltas | {c.path_in_schema for c in texts if c.has_dictionary_page}):
        if name.partition(".")[0] in images:
            continue
        with parquet.ParquetFile(path, read_dictionary=list({name} - deltas)) as coded:
            for batch in coded.iter_batches(256 if name in deltas else 65_536, columns=[name]):
                size += batch.nbytes if name in deltas else sum(map(_repeated_bytes, batch.columns))
                require_within_limit(size, path)


def _repeated_bytes(cells: pyarrow.Array) -> int:
    if pyarrow.types.is_dictionary(cells.type) and len(cells.dictionary):
        lengths = compute.binary_length(cells.dictionary)
        repeated = compute.sum(lengths.take(cells.indices)).as_py() or 0
        return max(repeated - cells.dictionary.nbytes, 0)
    if pyarrow.types.is_struct(cells.type):
        return sum(map(_repeated_bytes, cells.flatten()))
    return _repeated_bytes(cells.values) if hasattr(cells, "values") else 0


def _sheet(table: pyarrow.Table, path: Path, options: ReadOptions, rows: int) -> Sheet:
    frame = table.to_pandas(integer_object_nulls=True)
    sheet = Sheet(with_plain_names(frame).reindex(range(rows)), path)
    if not options.reading.verbatim:
        sheet.frame = flattened(sheet.frame)
        for name, classes in _class_names(_description(table.schema)).items():
            if name in sheet.frame and pyarrow.types.is_integer(table.schema.field(name).type):
                is_apart = options.reading.follows("declares_classes")
                sheet.frame[name] = _named(
                    sheet.frame[name], _apart(classes) if is_apart else classes, path
                )
                if is_apart and name == sheet.find(options.label_column):
                    sheet.decided["declares_classes"] = True
        for name, tags in _tag_names(_description(table.schema)).items():
            if name == sheet.find(options.label_column) and options.keeps_lists:
                known = dict(enumerate(tags))
                sheet.frame[name] = [
                    [known.get(code, code) for code in cell] if is_list(cell) else cell
                    for cell in sheet.frame[name]
                ]
    return sheet


def _named(codes: pd.Series, classes: list[str], path: Path) -> pd.Series:
    """Hugging Face writes -1 where a label is withheld."""
    names = {"": "", "-1": ""} | {str(code): str(name) for code, name in enumerate(classes)}
    found = as_text(codes).map(names)
    require(
        found.notna().all(),
        f"Column {codes.name!r} of {path} has a number that is none of its {len(classes)} classes.",
    )
    return found.astype(TEXT)


def _apart(classes: list[str]) -> list[str]:
    """ImageNet has two classes named crane."""
    counts = Counter(classes)
    return [f"{name} ({code})" if counts[name] > 1 else name for code, name in enumerate(classes)]


def _description(schema: pyarrow.Schema) -> Any:
    with suppress(KeyError, TypeError, ValueError):
        return json.loads(schema.metadata[_HUGGING_FACE])
    return {}


def _class_names(description: Any) -> dict[str, list[str]]:
    """The lists that `description` itself holds."""
    with suppress(AttributeError, KeyError, TypeError):
        features = description["info"]["features"].items()
        are_classes = (
            (n, f) for n, f in features if isinstance(f, dict) and f.get("_type") == "ClassLabel"
        )
        return {name: feature["names"] for name, feature in are_classes if feature.get("names")}
    return {}


def _tag_names(description: Any) -> dict[str, list[str]]:
    """Of the columns that hold a list of classes in each row."""
    with suppress(AttributeError, KeyError, TypeError):
        features = description["info"]["features"].items()
        inner = {n: f[0] if isinstance(f, list) else f.get("feature") for n, f in features if f}
        return _class_names({"info": {"features": inner}})
    return {}


def _holds_images(file: parquet.ParquetFile, field: pyarrow.Field) -> bool:
    kinds = (pyarrow.types.is_struct, pyarrow.types.is_binary, pyarrow.types.is_large_binary)
    if not any(is_kind(field.type) for is_kind in kinds):
        return False
    filled = (cell for cell in _cells(file, field.name) if cell is not None)
    return embedded.are_images(cell for cell, _ in zip(filled, range(5), strict=False))


def _cells(file: parquet.ParquetFile, name: str) -> Iterator[Any]:
    for batch in file.iter_batches(_IMAGES_PER_BATCH, columns=[name]):
        yield from batch.column(0).to_pylist()


def _with_cells(
    table: pyarrow.Table, name: str, cells: dict[int, Any], is_label: bool
) -> pyarrow.Table:
    if not cells:
        return table
    is_new = name not in table.column_names
    values = [None] * len(table) if is_new else table[name].to_pylist()
    own, description = (
        spelled_like(values, cells.values()) if is_label else {},
        _description(table.schema),
    )
    if classes := _class_names(description).get(name):
        known = {*classes, *_apart(classes)}
        classes += [
            text for text in dict.fromkeys(map(cell_text, cells.values())) if text not in known
        ]
        own = {
            text: code for names in (classes, _apart(classes)) for code, text in enumerate(names)
        }
        description["info"]["features"][name].pop("num_classes", None)
        table = table.replace_schema_metadata(
            table.schema.metadata | {_HUGGING_FACE: json.dumps(description)}
        )
    if tags := _tag_names(description).get(name):
        own = {cell_text(v): list(map(tags.index, v)) for v in cells.values() if is_list(v)}
    for line, value in cells.items():
        values[line] = own.get(cell_text(value), value)
    try:
        column = pyarrow.array(values, None if is_new else table[name].type)
    except (pyarrow.ArrowException, TypeError):  # as for an added class among numbers
        column = pyarrow.array([None if value is None else cell_text(value) for value in values])
        table = table.replace_schema_metadata(None)
    if is_new:
        return table.append_column(name, column)
    return table.set_column(table.column_names.index(name), name, column)
