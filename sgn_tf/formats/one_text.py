"""One text file, for a model of one text column to predict on."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from sgn_tf.data.cell_text import column_key
from sgn_tf.data.dataset import Source
from sgn_tf.data.options import ReadOptions
from sgn_tf.formats.base import Format
from sgn_tf.kinds.images.lists import Listed
from sgn_tf.kinds.text.files import SUFFIX, read_text_files


class OneText(Format):
    def accepts(self, source: Any, options: ReadOptions) -> bool:
        """A file that begins with the name of the model's column is a table."""
        is_file = isinstance(source, Path) and source.suffix.lower() == SUFFIX and source.is_file()
        reads_one_text = list((options.schema or {}).values()) == ["text"]
        if not (is_file and options.purpose == "predicting" and reads_one_text):
            return False
        with source.open(encoding="utf-8-sig", errors="replace") as file:
            first = file.readline(10_000).replace("\t", ",").replace(";", ",").replace('"', "")
        return column_key(*options.schema or ()) not in map(column_key, first.split(","))

    def read(self, source: Path, options: ReadOptions) -> Source:
        return Listed(*read_text_files(source.parent, [source.name], str(source))).labelled()
