"""Keeps the training data out of an export."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import nnls

from sgn_tf._util.errors import require, some
from sgn_tf._util.progress import log
from sgn_tf.kinds.tables.identifiers import FEWEST_ROWS, fingerprint, is_identifier
from sgn_tf.training.blending import Blend
from sgn_tf.training.fitted import Fitted

_ROWS_TO_REWEIGH_BY = 2_000


def shareable(fitted: Fitted, private: bool = False) -> tuple[Fitted, list[str]]:
    """The model without any parts that hold training data, and the names of those parts."""
    left_out, architecture = [], fitted.plan.architecture
    encoder: Any = architecture.encoder
    require(
        private or getattr(encoder, "fewest_rows", FEWEST_ROWS) >= FEWEST_ROWS,
        "The n-grams of this run may give away parts of its texts, such as an address that two "
        "rows share, and cannot be left out. Train again for an export that can be shared. For one "
        "that stays with you, give --private (in Python, private=True).",
    )
    if fitted.blend and (names := [n for n, a in fitted.blend.learners.items() if "centres" in a]):
        left_out += [f"the learner {name!r}" for name in names]
        fitted = replace(fitted, blend=_without(fitted.blend, names))
    columns = list(getattr(encoder, "columns", ()))
    for place, column in enumerate(columns):
        if any(map(is_identifier, vocabulary := column.get("vocabulary", ()))):
            left_out.append(f"the identifiers in the column {column['name']!r}")
            # No request matches a value that starts with a space, and the others keep their places.
            masked = [f" {at}" if is_identifier(v) else v for at, v in enumerate(vocabulary)]
            columns[place] = {**column, "vocabulary": masked}
            architecture = replace(architecture, encoder=replace(encoder, columns=columns))
            fitted = replace(fitted, plan=replace(fitted.plan, architecture=architecture))
    if left_out:
        log.warning(
            f"This run holds training data, so its export leaves out {some(left_out, 10)}. It "
            "answers a little differently than the run. Train again for an export that is whole."
        )
    return fitted, left_out


def published(inputs: Mapping[str, Any]) -> dict[str, Any]:
    """What an export says of its inputs. Any category that is not `common` may be a name."""

    def column_of(column: Mapping[str, Any]) -> Mapping[str, Any]:
        if "vocabulary" not in column:
            return column
        rest = dict(column)
        common = rest.pop("common", [])
        others = sorted(map(fingerprint, set(column["vocabulary"]) - set(common)))
        return rest | {"vocabulary": common, "fingerprints": others}

    columns = {"columns": [*map(column_of, inputs["columns"])]} if "columns" in inputs else {}
    return {**inputs, **columns}


def _without(blend: Blend, names: list[str]) -> Blend | None:
    """The other learners are weighed again, to come nearest to the held-out logits of all."""
    if not (kept := {name: own for name, own in blend.learners.items() if name not in names}):
        return None
    held_out = next(iter(blend.held_out.values()))
    parts = np.array([held_out[name] for name in blend.learners], float)
    parts = parts[:, :: parts.shape[1] // _ROWS_TO_REWEIGH_BY + 1]
    parts -= parts.mean(axis=2, keepdims=True)
    means, is_kept = parts.mean(axis=1), [name in kept for name in blend.learners]
    flat, before = (parts - means[:, None]).reshape(len(parts), -1), blend.mixing["weights"]
    weights = nnls(flat[is_kept].T, before @ flat)[0]
    bias = blend.mixing["bias"] + before @ means - weights @ means[is_kept]
    return Blend(kept, {**blend.mixing, "weights": weights, "bias": bias}, {})
