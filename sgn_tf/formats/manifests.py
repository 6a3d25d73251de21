"""Sheets that list images."""

from collections.abc import Sequence

import numpy as np

from sgn_tf._util.progress import log
from sgn_tf.data.cell_text import column_key
from sgn_tf.data.options import ReadOptions
from sgn_tf.formats.sheet import Sheet
from sgn_tf.kinds.images.lists import Listed, check_files


def read_manifest(
    sheet: Sheet, options: ReadOptions, excluded: Sequence[str | None], ids: np.ndarray | None
) -> tuple[str, Listed] | None:
    """The column that lists images, and the usable ones; None if `sheet` is a table."""
    if (name := sheet.path_column(excluded)) is None:
        return None
    if column_key(name) != "path" and options.purpose != "predicting":
        log.info("Reading the images that column %r of %s lists.", name, sheet.name)
    return name, check_files(sheet.root, sheet.texts(name), sheet.name, ids)
