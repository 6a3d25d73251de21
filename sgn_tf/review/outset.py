"""All that a review starts from, which an audit stores so that no model or data is needed."""

from __future__ import annotations

import json
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sgn_tf._util.errors import SgnError
from sgn_tf._util.files import to_json
from sgn_tf._util.publishing import atomic_path
from sgn_tf.data.dataset import Label
from sgn_tf.learners.problem import Matrix
from sgn_tf.noise.posterior import Posterior
from sgn_tf.noise.stacking import Stack
from sgn_tf.review.categories import Categories
from sgn_tf.review.measured import Carried, Measured
from sgn_tf.review.rounds import Known
from sgn_tf.review.spot_check import SpotCheck


class Outset(NamedTuple):
    """Arrays cover the training rows, followed by the validation rows."""

    rows: np.ndarray  # in the source
    class_names: Sequence[Label]
    known: Known  # before this audit's decisions
    posterior: Posterior  # before any decision's lesson
    surprise: np.ndarray  # see `Traits`
    by_votes: bool
    is_stray: np.ndarray  # a blank or an outlier
    is_spare: np.ndarray  # a copy, a test leak or a blank: a reason to drop a right label
    spot_check: SpotCheck
    vectors: Sequence[Matrix]  # see `Traits`
    categories: Categories
    carried: Carried | None = None  # from the review that made this data

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {}
        facts = np.array(to_json(_packed(self, arrays)))
        with atomic_path(path) as partial:
            np.savez(partial, allow_pickle=False, facts=facts, **arrays)

    @classmethod
    def load(cls, path: Path) -> Outset:
        with opened_arrays(path) as arrays:
            return _unpacked(json.loads(str(arrays["facts"])), arrays)


@contextmanager
def opened_arrays(path: Path) -> Iterator[Any]:
    """An audit's `.npz` file. Whatever shows it to be damaged becomes a message."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            yield arrays
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise SgnError(f"Cannot read {path} ({error}). Delete it, and audit again.") from error


_KINDS = Outset, Known, Posterior, Stack, SpotCheck, Categories, Carried, Measured
_PARTS = {kind.__name__: kind for kind in _KINDS}


def _packed(value: Any, arrays: dict[str, Any]) -> Any:
    """`value` as JSON, with its arrays moved to `arrays`."""
    if isinstance(value, np.ndarray):
        arrays[name := str(len(arrays))] = value
        return {"array": name}
    if sparse.issparse(value):
        return {"sparse": _packed([value.data, value.indices, value.indptr, value.shape], arrays)}
    if (kind := type(value).__name__) in _PARTS:
        fields = value._asdict() if hasattr(value, "_asdict") else vars(value)
        return {kind: {name: _packed(field, arrays) for name, field in fields.items()}}
    if isinstance(value, list | tuple):
        return [_packed(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _unpacked(value: Any, arrays: Any) -> Any:
    if not isinstance(value, dict):
        return [_unpacked(item, arrays) for item in value] if isinstance(value, list) else value
    ((kind, content),) = value.items()
    if kind == "array":
        return arrays[content]
    if kind == "sparse":
        *parts, shape = _unpacked(content, arrays)
        return sparse.csr_array(tuple(parts), tuple(shape))
    return _PARTS[kind](**{name: _unpacked(field, arrays) for name, field in content.items()})
