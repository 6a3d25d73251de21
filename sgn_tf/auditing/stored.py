"""Keeps what the judges said, so that a run can be audited again without its model."""

from __future__ import annotations

import hashlib
import json
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sgn_tf._util.errors import SgnError
from sgn_tf._util.files import atomic_path, to_json
from sgn_tf.auditing.hearing import Hearing
from sgn_tf.auditing.rounds import Known
from sgn_tf.auditing.spot_check import SpotCheck
from sgn_tf.estimates.opinions import Opinions

_OPINIONS = ("prior", "posterior", "network")


class Stored(NamedTuple):
    """The first round of an audit."""

    key: str  # see `key_of`
    heard: Hearing
    remoteness: np.ndarray | None
    request: dict[str, Any]  # what a command needs to read the data and features again
    spot_check: SpotCheck | None = None

    def save(self, path: Path) -> None:
        heard = self.heard._asdict()
        arrays = {"remoteness": self.remoteness, "unlabelled": heard.pop("unlabelled")}
        for name in _OPINIONS:
            parts = opinions._asdict() if (opinions := heard.pop(name)) else {}
            arrays |= {f"{name}/{part}": _compact(values) for part, values in parts.items()}
        check = self.spot_check and vars(self.spot_check)
        facts = to_json(
            {"spot_check": check, "key": self.key, "request": self.request, "heard": heard}
        )
        present = {name: values for name, values in arrays.items() if values is not None}
        with atomic_path(path) as partial:
            np.savez(partial, allow_pickle=False, facts=np.array(facts), **present)

    @classmethod
    def load(cls, path: Path) -> Stored | None:
        if not path.exists():
            return None
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
                facts = json.loads(str(arrays["facts"]))
                opinions: Any = (
                    Opinions(*(arrays[f"{name}/{part}"] for part in Opinions._fields))
                    if f"{name}/labels" in arrays
                    else None
                    for name in _OPINIONS
                )
                heard = Hearing(*opinions, **facts["heard"], unlabelled=arrays.get("unlabelled"))  # type: ignore[misc]
                if check := facts.get("spot_check"):
                    samples = [np.array(rows, int) for rows in check["samples"]]
                    check = SpotCheck(samples, np.array(check["sizes"]))
                return cls(facts["key"], heard, arrays.get("remoteness"), facts["request"], check)
        except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise SgnError(f"Cannot read {path} ({error}). Delete it, and audit again.") from error


def key_of(audit_id: str, known: Known) -> str:
    """Changes with the data, and with what earlier rounds had established."""
    digest = hashlib.sha256(audit_id.encode())
    digest.update(np.array([known.first, known.truth], "<i8").tobytes())
    return digest.hexdigest()


def _compact(values: np.ndarray) -> np.ndarray:
    return values.astype(np.int32) if values.dtype.kind == "i" else values
