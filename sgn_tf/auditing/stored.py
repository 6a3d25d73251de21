"""Keeps what the judges said, so that a run can be audited again without its model."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sgn_tf._util.files import to_json
from sgn_tf._util.publishing import atomic_path
from sgn_tf.estimates.opinions import Logits, Opinions
from sgn_tf.noise.stacking import Scores
from sgn_tf.review.outset import opened_arrays
from sgn_tf.review.rounds import Known
from sgn_tf.review.spot_check import SpotCheck
from sgn_tf.runs.migrations.evidence import upgraded_evidence

_ARRAYS = ("rows", "groups", "twins", "remoteness", "unlabelled")


class Stored(NamedTuple):
    """The first round of an audit. Arrays cover the training rows, then the validation rows."""

    scores: Mapping[str, Scores]  # held out, by the judge's name
    labels_from: str
    warnings: Sequence[str] = ()
    rows: np.ndarray | None = None  # in the source
    groups: np.ndarray | None = None
    twins: np.ndarray | None = None
    remoteness: np.ndarray | None = None
    unlabelled: np.ndarray | None = None  # probabilities [U, K]
    key: str = ""  # see `key_of`
    request: Mapping[str, Any] = {}  # what a command needs to read the data and features again
    spot_check: SpotCheck | None = None

    def save(self, path: Path) -> None:
        facts = self._asdict()
        arrays = {name: values for name in _ARRAYS if (values := facts.pop(name)) is not None}
        for place, scores in enumerate(self.scores.values()):
            parts = scores.opinions._asdict() if isinstance(scores, Logits) else {"all": scores}
            arrays |= {f"scores/{place}/{name}": values for name, values in parts.items()}
        facts["scores"] = [[name, scores.shape[1]] for name, scores in self.scores.items()]
        facts["spot_check"] = self.spot_check and vars(self.spot_check)
        with atomic_path(path) as partial:
            np.savez(partial, allow_pickle=False, facts=np.array(to_json(facts)), **arrays)

    @classmethod
    def load(cls, path: Path) -> Stored | None:
        if not path.exists():
            return None
        with opened_arrays(path) as stored:
            facts, arrays = upgraded_evidence(json.loads(str(stored["facts"])), dict(stored))
            facts["scores"] = {
                name: _scores(arrays, f"scores/{place}/", classes)
                for place, (name, classes) in enumerate(facts["scores"])
            }
            if check := facts["spot_check"]:
                samples = [np.array(rows, int) for rows in check["samples"]]
                facts["spot_check"] = SpotCheck(samples, np.array(check["sizes"]))
            facts.update({name: arrays.get(name) for name in _ARRAYS})
            return cls(**facts)


def stored_facts(path: Path) -> dict[str, Any]:
    """The `key` and the `request`, without reading any array. Empty if there is no file."""
    if not path.exists():
        return {}
    with opened_arrays(path) as stored:
        facts = json.loads(str(stored["facts"]))
        return {name: facts[name] for name in ("key", "request")}


def _scores(arrays: Mapping[str, np.ndarray], prefix: str, classes: int) -> Scores:
    if f"{prefix}all" in arrays:
        return arrays[f"{prefix}all"]
    return Logits(Opinions(*(arrays[prefix + name] for name in Opinions._fields)), classes)


def key_of(audit_id: str, known: Known) -> str:
    """Changes with the data, and with what earlier rounds had established."""
    digest = hashlib.sha256(audit_id.encode())
    digest.update(np.array([known.first, known.truth], "<i8").tobytes())
    return digest.hexdigest()
