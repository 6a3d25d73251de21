"""Tables in which some columns are free text."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from sgn_tf._util.errors import SgnError, some
from sgn_tf._util.lazy import resolved
from sgn_tf.data.cell_text import as_text, select_columns
from sgn_tf.data.inputs import Answer, Ask, Inputs, Schema
from sgn_tf.kinds.tables.column_values import FREE_TEXT
from sgn_tf.kinds.tables.inputs import Table
from sgn_tf.runs.settings import ModelOptions

_NAMELESS = "text"  # the column of a list or folder
_ROWS_PER_BLOCK = 1024
_ROWS_PER_REQUEST = 32


@dataclass(frozen=True, eq=False)
class Texts(Table):
    """The frame holds the texts as they were given, with "" for missing ones."""

    encoders: ClassVar = {
        "text": "sgn_tf.kinds.text.encoder:TextEncoder",
        "tuned text": "sgn_tf.kinds.text.tuned:TunedTextEncoder",
    }
    are_files: ClassVar = True
    text_columns: tuple[str, ...] = (_NAMELESS,)

    @classmethod
    def of(cls, strings: Sequence[Any]) -> Self:
        """One column of texts, from a list or from files."""
        column = as_text(pd.Series(list(strings), dtype=object))
        return cls(pd.DataFrame({_NAMELESS: column}))

    @classmethod
    def of_columns(cls, texts: pd.DataFrame, others: Table) -> Self:
        frame = pd.concat([texts, others.frame], axis=1)
        return cls(**_as_table(others) | {"frame": frame}, text_columns=tuple(texts))

    @property
    def schema(self) -> Schema:
        return {**super().schema, **dict.fromkeys(self.text_columns, FREE_TEXT)}

    @property
    def default_backbone(self) -> str:
        return "mlp"

    @property
    def show_their_class(self) -> bool:
        return len(self.text_columns) == self.frame.shape[1]

    def describe(self) -> str:
        return "texts" if self.show_their_class else "texts and a table"

    def texts(self) -> list[str]:
        return ["\n".join(row) for row in self.frame[list(self.text_columns)].to_numpy(object)]

    def measures(self, served: Mapping[str, Any]) -> dict[str, np.ndarray]:
        texts = self.texts()
        others = [1 - len(text.encode("ascii", "ignore")) / len(text or " ") for text in texts]
        return {
            "the texts' length": np.log1p(list(map(len, texts))),
            "the share of characters outside ASCII": np.where(list(map(len, texts)), others, 0),
            **super().measures(served),
        }

    def other_columns(self) -> Table | None:
        frame = self.frame.drop(columns=list(self.text_columns))
        return Table(**_as_table(self) | {"frame": frame}) if frame.shape[1] else None

    def fit_encoder(self, options: ModelOptions) -> Any:
        from sgn_tf.models.own import is_own

        is_tuned = options.fine_tune and not is_own(options.backbone)
        encoder = resolved(self.encoders["tuned text" if is_tuned else "text"])
        return encoder.fit(self, options)

    @staticmethod
    def answers(served: Mapping[str, Any], inputs: Inputs, ask: Ask) -> Iterator[Answer]:
        texts = [column for column in served["columns"] if column["kind"] == FREE_TEXT]
        others = [column for column in served["columns"] if column["kind"] != FREE_TEXT]
        strings = strings_of(inputs, served["columns"])
        done = 0

        def ask_with_texts(request: Mapping[str, np.ndarray], rows: int) -> list[Answer]:
            nonlocal done
            block, done = strings[done : done + rows], done + rows
            whole = {**request, **{c["input"]: block[:, at] for at, c in enumerate(texts)}}
            return _by_length(ask, whole, sizes(block))

        if others:
            return Table.answers(
                {"columns": others},
                inputs,
                lambda request: ask_with_texts(request, len(request[others[0]["input"]])),
            )
        starts = range(0, len(strings), _ROWS_PER_BLOCK)
        return (answer for _ in starts for answer in ask_with_texts({}, _ROWS_PER_BLOCK))


def strings_of(inputs: Inputs, columns: Sequence[Mapping[str, Any]]) -> np.ndarray:
    """[rows, text columns], for a model that reads `columns`."""
    if not isinstance(inputs, Table):
        listed = some((column["name"] for column in columns), 10)
        raise SgnError(f"This model reads texts: give a table with the columns {listed}.")
    frame = inputs.frame
    # A list or a folder has no name for its column.
    if len(columns) > 1 or list(frame) != [_NAMELESS]:
        frame = select_columns(frame, [column["name"] for column in columns], "the table")
        frame = frame[[column["name"] for column in columns if column["kind"] == FREE_TEXT]]
    return np.stack([as_text(cells).to_numpy(object) for _, cells in frame.items()], axis=1)


def sizes(strings: np.ndarray, most: int | None = None) -> np.ndarray:
    """The characters in each row, of which no text adds more than `most`."""
    return np.vectorize(len, [int])(strings).clip(1, most).sum(axis=1)


def _by_length(ask: Ask, request: Mapping[str, np.ndarray], lengths: np.ndarray) -> list[Answer]:
    """A sentence encoder pads a request to its longest text, so similar ones go together."""
    order, answers = np.argsort(lengths), []
    for start in range(0, len(order), _ROWS_PER_REQUEST):
        rows = order[start : start + _ROWS_PER_REQUEST]
        answers += ask({name: values[rows] for name, values in request.items()})
    return [answers[place] for place in np.argsort(order)]


def _as_table(table: Table) -> dict[str, Any]:
    return {field.name: getattr(table, field.name) for field in fields(Table)}
