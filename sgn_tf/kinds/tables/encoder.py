"""The encoder for tables: bounded numbers, marks for missing cells, and one-hot categories."""

from __future__ import annotations

import keyword
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import Any, Self

import numpy as np
import pandas as pd
import tensorflow as tf

from sgn_tf.data.cell_text import select_columns
from sgn_tf.data.inputs import Inputs, schema_of
from sgn_tf.kinds.encoder import Encoder, Reader
from sgn_tf.kinds.tables.categories import category_codes, category_matches
from sgn_tf.kinds.tables.column_values import (
    CATEGORY,
    NUMBER,
    kinds_of,
    parse_columns,
)
from sgn_tf.kinds.tables.inputs import Table, frame_of
from sgn_tf.kinds.tables.unfamiliar import warn_of_unfamiliar_cells

MOST_CATEGORIES = 200

# Scaled numbers approach this bound smoothly, so no outlier can dominate its row.
_BOUND = 4.0
_NORMAL_QUARTILE_RANGE = 1.349
_INPUT_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_./-]*")
_FLOAT32_MAX = float(np.finfo(np.float32).max)


@dataclass(frozen=True, kw_only=True)
class TableEncoder(Encoder):
    """The network reads the numbers, then the marks for missing ones, then the categories.

    Each of `columns` has a `name`, a `kind` and the name of its serving `input`. A number adds
    `centre`, `scale`, `has_gaps` and perhaps a `spelling`; a category adds its `vocabulary`. A
    missing number reads as the centre, and a value outside the vocabulary as all zeros.
    """

    kind = "table"
    columns: Sequence[Mapping[str, Any]]

    @classmethod
    def fit(cls, table: Table) -> Self:
        kinds, spelled = kinds_of(table.frame), table.schema
        columns = []
        for (name, kind), input_name in zip(kinds.items(), _input_names(list(kinds)), strict=True):
            values = table.frame[name]
            fitted = _fit_number(values.to_numpy()) if kind == NUMBER else _fit_category(values)
            fitted |= {"spelling": spelled[name]} if spelled[name] != kind else {}
            columns.append({"name": name, "kind": kind, "input": input_name, **fitted})
        return cls(columns=columns)

    def served(self) -> dict[str, Any]:
        return {"kind": "table", "columns": list(self.columns)}

    def warn_of_unfamiliar(self, inputs: Inputs) -> None:
        warn_of_unfamiliar_cells(frame_of(inputs, self.columns), self.columns)

    @property
    def shape(self) -> tuple[int, ...]:
        numbers = sum(1 + column["has_gaps"] for column in self._of_kind(NUMBER))
        return (numbers + sum(len(column["vocabulary"]) for column in self._of_kind(CATEGORY)),)

    def reader(self, inputs: Inputs) -> Reader:
        kinds = schema_of(self.served()) or {}
        frame = select_columns(frame_of(inputs, self.columns), list(kinds), "the table")
        if list(kinds_of(frame).values()) != [column["kind"] for column in self.columns]:
            frame = parse_columns(frame, "the table", kinds)[0]
        categories = self._of_kind(CATEGORY)
        codes = np.empty((len(frame), len(categories)), np.int32)
        for place, column in enumerate(categories):
            codes[:, place] = category_codes(frame[column["name"]], column["vocabulary"])
        numbers = frame[[column["name"] for column in self._of_kind(NUMBER)]].to_numpy(np.float64)
        with tf.device("CPU"):
            stored_numbers = tf.constant(_as_float32(numbers))
            stored_codes = tf.constant(codes)

        def read(positions: tf.Tensor) -> tf.Tensor:
            chosen = tf.unstack(tf.gather(stored_codes, positions), len(categories), axis=1)
            one_hot = [
                tf.one_hot(code, len(column["vocabulary"]))
                for code, column in zip(chosen, categories, strict=True)
            ]
            return tf.concat([*self._scaled(tf.gather(stored_numbers, positions)), *one_hot], 1)

        return read

    def signature(self) -> dict[str, tf.TensorSpec]:
        dtypes = {NUMBER: tf.float32, CATEGORY: tf.string}
        return {
            column["input"]: tf.TensorSpec([None], dtypes[column["kind"]], column["input"])
            for column in self.columns
        }

    def serve(self, request: Mapping[str, tf.Tensor]) -> tf.Tensor:
        numbers = [request[column["input"]] for column in self._of_kind(NUMBER)]
        parts = self._scaled(tf.stack(numbers, axis=1)) if numbers else []
        for column in self._of_kind(CATEGORY):
            matches = category_matches(request[column["input"]], column["vocabulary"])
            parts.append(tf.cast(matches, tf.float32))
        return tf.concat(parts, axis=1)

    def _of_kind(self, kind: str) -> list[Mapping[str, Any]]:
        return [column for column in self.columns if column["kind"] == kind]

    def _scaled(self, numbers: tf.Tensor) -> list[tf.Tensor]:
        columns = self._of_kind(NUMBER)
        centre, scale = (
            np.array([column[field] for column in columns], np.float32)
            for field in ("centre", "scale")
        )
        missing = ~tf.math.is_finite(numbers)
        # The clip only keeps the square below from overflowing.
        scores = tf.clip_by_value((tf.where(missing, centre, numbers) - centre) / scale, -1e9, 1e9)
        with_gaps = np.flatnonzero([column["has_gaps"] for column in columns])
        return [
            scores * tf.math.rsqrt(1 + tf.square(scores / _BOUND)),
            tf.gather(tf.cast(missing, tf.float32), with_gaps, axis=1),
        ]


def _as_float32(values: np.ndarray) -> np.ndarray:
    return values.clip(-_FLOAT32_MAX, _FLOAT32_MAX).astype(np.float32)


def _fit_number(values: np.ndarray) -> dict[str, Any]:
    present = _as_float32(values[np.isfinite(values)]).astype(np.float64)
    centre, scale = 0.0, 1.0
    if len(present):
        low, centre, high = np.percentile(present, [25, 50, 75])
        scale = (high - low) / _NORMAL_QUARTILE_RANGE
        if not scale and len(distances := np.abs(present[present != centre] - centre)):
            scale = np.median(distances) / 2  # a mostly constant column: its usual step
    return {
        "centre": float(centre),
        "scale": float(np.clip(scale or 1, 1e-30, _FLOAT32_MAX)),
        "has_gaps": len(present) < len(values),
    }


def _fit_category(values: pd.Series) -> dict[str, Any]:
    counts = sorted(values.value_counts().items(), key=lambda item: (-item[1], item[0]))
    # A value seen once could only help to memorise its row's label, right or wrong.
    common = [value for value, rows in counts[:MOST_CATEGORIES] if rows > 1]
    return {"vocabulary": common or [value for value, _ in counts[:MOST_CATEGORIES]]}


def _input_names(names: Sequence[str]) -> list[str]:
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
