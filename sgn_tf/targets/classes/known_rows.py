"""Labelled rows for a trained model to judge, whose classes are the model's."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

import numpy as np

from sgn_tf._util.display import short_name
from sgn_tf._util.errors import require, some
from sgn_tf._util.progress import log
from sgn_tf.data.dataset import Skipped, Source
from sgn_tf.data.labels import label_texts, positions_in
from sgn_tf.data.options import ReadOptions

_UNKNOWN = "unknown class "


def known_rows(source: Source, options: ReadOptions) -> Source:
    """The test rows, if there are any, or else all. Those of other classes are skipped.

    The model would take each of those for a mistake, though the class may just be new.
    """
    rows, names = source.test or source.train, tuple(options.reading.model_classes or ())
    positions = positions_in(names, rows.labels)
    unknown = np.flatnonzero(positions < 0)
    texts = label_texts(rows.labels[unknown]).tolist()
    listed = some((f"{short_name(t)} ({n:,})" for t, n in Counter(texts).most_common()), 10)
    require(
        len(unknown) < len(rows),
        f"No label is one of the model's classes, {some(map(short_name, names), 10)}. The rows "
        f"have {listed}.",
    )
    if texts:
        log.warning(f"The model does not know these classes, so their rows are skipped: {listed}.")
    skipped = (
        Skipped(str(name), f"{_UNKNOWN}{text} in row {row}")
        for name, row, text in zip(rows.ids[unknown], rows.rows[unknown], texts, strict=True)
    )
    rows = replace(rows, labels=np.array(names, object)[positions])
    return replace(
        source,
        train=rows.take(np.flatnonzero(positions >= 0)) if texts else rows,
        validation=None,
        test=None,
        unlabelled=None if source.test else source.unlabelled,
        skipped=(*source.skipped, *skipped),
        class_names=names,
    )


def unknown_classes(skipped: tuple[Skipped, ...]) -> dict[str, int]:
    """Those that `known_rows` skipped, with their numbers of rows."""
    reasons = (reason for _, reason in skipped if reason.startswith(_UNKNOWN))
    return dict(Counter(r[len(_UNKNOWN) :].rpartition(" in row ")[0] for r in reasons))
