"""Parquet files, whose columns keep their types."""

from pathlib import Path

from sgn_tf._util.errors import SgnError
from sgn_tf.data.options import ReadOptions
from sgn_tf.formats.cells import (
    with_plain_names,
)
from sgn_tf.formats.sheet import Sheet
from sgn_tf.formats.sheets import SheetFormat


class Parquet(SheetFormat):
    suffixes = (".parquet", ".pq")

    def cells(self, path: Path, options: ReadOptions) -> Sheet:
        import pyarrow.parquet

        try:
            with path.open("rb") as file:
                table = pyarrow.parquet.ParquetFile(file).read()
            frame = with_plain_names(table.to_pandas(integer_object_nulls=True))
        except pyarrow.ArrowException as error:
            raise SgnError(f"Cannot read {path} as a Parquet file: {error}") from error
        return Sheet(frame, path)
