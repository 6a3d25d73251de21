"""The encoder for tables: bounded numbers, marks for missing cells, and one-hot categories."""

from __future__ import annotations

import keyword
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count
from typing import Any, Self

import pandas as pd
import tensorflow as tf

from sgn_tf.data.cell_text import select_columns
from sgn_tf.data.dataset import Dataset
from sgn_tf.data.inputs import Inputs, schema_of
from sgn_tf.kinds.encoder import Encoder, Reader
from sgn_tf.kinds.tables import coding
from sgn_tf.kinds.tables.categories import served_codes
from sgn_tf.kinds.tables.column_values import CATEGORY, NUMBER, kinds_of, parse_columns
from sgn_tf.kinds.tables.inputs import Table, frame_of
from sgn_tf.kinds.tables.numbers import number_inputs
from sgn_tf.kinds.tables.unfamiliar import warn_of_unfamiliar_cells
from sgn_tf.runs.settings import ModelOptions

_INPUT_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_./-]*")


@dataclass(frozen=True, kw_only=True)
class TableEncoder(Encoder):
    """The network reads the numbers, the marks for missing ones, the dates' cycles, the categories.

    `columns` are those of `fit_columns`, each with the name of its serving `input`. A missing
    number reads as the centre, and a value outside the vocabulary as all zeros.
    """

    kind = "table"
    columns: Sequence[Mapping[str, Any]]

    @classmethod
    def fit(cls, table: Table, options: ModelOptions | None = None) -> Self:
        columns = coding.fit_columns(table)
        names = input_names([column["name"] for column in columns])
        return cls(columns=[c | {"input": name} for c, name in zip(columns, names, strict=True)])

    def adapted(self, options: ModelOptions, dataset: Dataset) -> Self:
        frame, groups = frame_of(dataset.train.inputs, self.columns), dataset.train.groups
        return replace(self, columns=coding.with_common_values(self.columns, frame, groups))

    def served(self) -> dict[str, Any]:
        return {"kind": "table", "columns": list(self.columns)}

    def warn_of_unfamiliar(self, inputs: Inputs) -> None:
        warn_of_unfamiliar_cells(frame_of(inputs, self.columns), self.columns)

    @property
    def shape(self) -> tuple[int, ...]:
        return (coding.row_width(self.columns),)

    def matrix(self, inputs: Inputs) -> Any:
        return coding.matrix(self._frame(inputs), self.columns)

    def reader(self, inputs: Inputs) -> Reader:
        with tf.device("CPU"):
            numbers, codes = map(tf.constant, coding.coded(self._frame(inputs), self.columns))

        def read(positions: tf.Tensor) -> tf.Tensor:
            chosen = tf.unstack(tf.gather(codes, positions), codes.shape[1], axis=1)
            return self._row([tf.gather(numbers, positions)], chosen)

        return read

    def signature(self) -> dict[str, tf.TensorSpec]:
        usual = {NUMBER: "float32", CATEGORY: "string"}
        return {
            c["input"]: tf.TensorSpec([None], c.get("dtype", usual[c["kind"]]), c["input"])
            for c in self.columns
        }

    def serve(self, request: Mapping[str, tf.Tensor]) -> tf.Tensor:
        parts = []
        if numbers := coding.of_kind(self.columns, NUMBER):
            values = tf.stack([tf.cast(request[c["input"]], tf.float64) for c in numbers], axis=1)
            parts = number_inputs(values, numbers, tf.experimental.numpy)
        codes = [
            served_codes(request[column["input"]], column["vocabulary"])
            for column in coding.of_kind(self.columns, CATEGORY)
        ]
        return self._row([tf.cast(part, tf.float32) for part in parts], codes)

    def _row(self, numbers: list[tf.Tensor], codes: list[tf.Tensor]) -> tf.Tensor:
        one_hot = map(tf.one_hot, codes, coding.vocabulary_sizes(self.columns))
        return tf.ensure_shape(tf.concat([*numbers, *one_hot], axis=1), [None, *self.shape])

    def _frame(self, inputs: Inputs) -> pd.DataFrame:
        kinds = schema_of(self.served()) or {}
        frame = select_columns(frame_of(inputs, self.columns), list(kinds), "the table")
        if list(kinds_of(frame).values()) != [column["kind"] for column in self.columns]:
            frame = parse_columns(frame, "the table", kinds)[0]
        return frame


def input_names(names: Sequence[str]) -> list[str]:
    """Distinct names for the signature: each column's own, wherever SavedModel allows it."""
    taken = {"self", *(word.lower() for word in keyword.kwlist)}

    def claim(name: str) -> bool:
        # TensorFlow also makes a Python parameter of each name, and those must differ too.
        parameter = re.sub(r"\W", "_", name.lower())
        parameter = parameter if parameter[:1].isalpha() else f"tensor_{parameter}"
        is_free = bool(_INPUT_NAME.fullmatch(name)) and parameter not in taken
        if is_free:
            taken.add(parameter)
        return is_free

    def substitute(name: str) -> str:
        letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
        stem = re.sub(r"[^A-Za-z0-9]+", "_", letters).strip("_") or "column"
        return next(filter(claim, chain([stem], (f"{stem}_{number}" for number in count(2)))))

    own = set(filter(claim, names))
    return [name if name in own else substitute(name) for name in names]
