"""Tables of features."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from sgn_tf._util.errors import SgnError, some
from sgn_tf.data.inputs import Answer, Ask, Inputs, Previews, Schema, in_batches
from sgn_tf.data.previews import previews_of_frame
from sgn_tf.data.spelling import DATES, NUMBER, Spelling
from sgn_tf.kinds.tables.categories import category_codes
from sgn_tf.kinds.tables.column_values import kinds_of
from sgn_tf.kinds.tables.measures import measures_of
from sgn_tf.kinds.tables.unfamiliar import other_unit, warn_of_unfamiliar_cells

_ROWS_PER_REQUEST = 1024


@dataclass(frozen=True, eq=False)
class Table(Inputs):
    """Feature columns: float64 with NaN for missing numbers, or text with "" for missing."""

    encoders: ClassVar = {"table": "sgn_tf.kinds.tables.encoder:TableEncoder"}
    fitter: ClassVar = "sgn_tf.kinds.tables.encoder:TableEncoder.fit"
    sketcher: ClassVar = "sgn_tf.kinds.tables.sketches:sketch"
    frame: pd.DataFrame
    spellings: Mapping[str, str] = field(default_factory=dict)  # each a `Spelling` as text
    # The first columns as they were given, for people to read: a date is no number of days there.
    shown: pd.DataFrame | None = None
    all_columns: int = 0

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def schema(self) -> Schema:
        return {name: self.spellings.get(name, kind) for name, kind in kinds_of(self.frame).items()}

    @property
    def dates(self) -> list[str]:
        """The columns whose numbers are days since 1970."""
        return [name for name, kind in self.schema.items() if Spelling.of(kind).kind in DATES]

    def take(self, positions: np.ndarray) -> Self:
        def rows(frame: pd.DataFrame) -> pd.DataFrame:
            return frame.iloc[positions].reset_index(drop=True)

        shown = None if self.shown is None else rows(self.shown)
        return replace(self, frame=rows(self.frame), shown=shown)

    def measures(self, served: Mapping[str, Any]) -> dict[str, np.ndarray]:
        return measures_of(self.frame, served["columns"])

    def describe(self) -> str:
        return "a table"

    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr(list(self.frame.columns)).encode())
        digest.update(b"".join(self.content_keys()))
        return digest.hexdigest()

    def content_keys(self) -> list[bytes]:
        return pd.util.hash_pandas_object(self.frame, index=False).to_numpy().view("V8").tolist()

    def previews(self, positions: np.ndarray) -> Previews:
        shown = self.frame if self.shown is None else self.shown
        return previews_of_frame(shown, positions, max(self.all_columns, shown.shape[1]))

    def other_scale(self, served: Mapping[str, Any]) -> str:
        return other_unit(self.frame, served.get("columns", ()))

    @staticmethod
    def answers(served: Mapping[str, Any], inputs: Inputs, ask: Ask) -> Iterator[Answer]:
        columns = served["columns"]
        return in_batches(ask, request_of(frame_of(inputs, columns), columns), _ROWS_PER_REQUEST)


def request_of(frame: pd.DataFrame, columns: Sequence[Mapping[str, Any]]) -> dict[str, np.ndarray]:
    warn_of_unfamiliar_cells(frame, columns)
    return {column["input"]: _cells(frame[column["name"]], column) for column in columns}


def frame_of(inputs: Inputs, columns: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    if not isinstance(inputs, Table):
        names = some((column["name"] for column in columns), 10)
        raise SgnError(f"This model reads tables with the columns {names}.")
    return inputs.frame


def _cells(cells: pd.Series, column: Mapping[str, Any]) -> np.ndarray:
    if column["kind"] == NUMBER or "fingerprints" in column:
        return cells.to_numpy()
    # In the model's own spelling, since an older export's graph tells letter cases apart.
    codes = category_codes(cells, column["vocabulary"])
    return np.where(codes < 0, cells.to_numpy(), np.array(column["vocabulary"], object)[codes])
