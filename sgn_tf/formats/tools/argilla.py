"""Argilla's records: nested, as `to_json` saves them, or flattened, as on Hugging Face."""

from __future__ import annotations

import re
from typing import Any

from sgn_tf.formats.tools.base import Ballot, VotesInCells, objects
from sgn_tf.formats.votes import listed


class Argilla(VotesInCells):
    name = "Argilla"
    own = (
        r"status|serverid|(inserted|updated)at|suggestions\..*"
        r"|.*\.(responses\.(users|status)|suggestion.*)"
    )
    answer = r".*\.responses|responses\..*"

    def wrote(self, keys: set[str]) -> bool:
        is_flat = any(self.stored.find(f"{name}.users") for name in self.answers())
        return is_flat or bool("serverid" in keys and self.answers())

    def questions(self) -> dict[str, list[Ballot]]:
        return {
            _question(name): [
                {
                    str(response.get("user_id")): response.get("value")
                    for response in responses
                    if response.get("status") not in ("discarded", "draft")
                }
                for responses in self._responses(name)
            ]
            for name in self.answers()
        }

    def relabelled(self, line: int, name: str, label: Any) -> dict[str, Any]:
        name = next(name for name in self.answers() if _question(name) == self.question)
        user = (self._responses(name, line)[0] or [{}])[0].get("user_id")
        if not (names := self._flat(name))[1]:
            return {name: [{"value": label, "user_id": user}]}
        cells = zip(names, (label, user, "submitted"), strict=True)
        return {name: [cell] for name, cell in cells if name}

    def _flat(self, name: str) -> list[str | None]:
        return [self.stored.find(name + part) for part in ("", ".users", ".status")]

    def _responses(self, name: str, line: int | None = None) -> list[list[dict[str, Any]]]:
        frame = self.stored.frame if line is None else self.stored.frame.iloc[[line]]
        if not (names := self._flat(name))[1]:
            return list(map(objects, frame[name]))
        columns = (map(listed, frame[own or name]) for own in names)
        return [
            [
                {"value": value, "user_id": user, "status": status}
                for value, user, status in zip(values, users or ["unnamed"], statuses, strict=False)
            ]
            for values, users, statuses in zip(*columns, strict=True)
        ]


def _question(column: str) -> str:
    return re.sub(r"(?i)^responses\.|\.responses$", "", column)
