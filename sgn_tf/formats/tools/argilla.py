"""Argilla's records: nested, as `to_json` saves them, or flattened, as on Hugging Face."""

from __future__ import annotations

from typing import Any

from sgn_tf.formats.tools.base import Ballot, VotesInCells, objects
from sgn_tf.formats.votes import listed

_PARTS = ("", ".users", ".status")


class Argilla(VotesInCells):
    name = "Argilla"
    own = (
        r"status|serverid|(inserted|updated)at|suggestions\..*"
        r"|.*\.(responses\.(users|status)|suggestion.*)"
    )
    answer = r".*\.responses|responses\..*"

    def wrote(self, keys: set[str]) -> bool:
        is_flat = any(f"{name}.users" in self.stored.frame for name in self.answers())
        return is_flat or bool("serverid" in keys and self.answers())

    def questions(self) -> dict[str, list[Ballot]]:
        return {
            name.removeprefix("responses.").removesuffix(".responses"): [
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
        frame, flat = self.stored.frame, f"{self.question}.responses"
        if f"{flat}.users" not in frame:
            first = (objects(frame[name := f"responses.{self.question}"].iloc[line]) or [{}])[0]
            return {name: [{"value": label, "user_id": first.get("user_id")}]}
        cells = ([label], listed(frame[f"{flat}.users"].iloc[line])[:1], ["submitted"])
        return {flat + part: cell for part, cell in zip(_PARTS, cells, strict=True)}

    def _responses(self, name: str) -> list[list[dict[str, Any]]]:
        frame = self.stored.frame
        if f"{name}.users" not in frame:
            return list(map(objects, frame[name]))
        columns = (map(listed, frame.get(name + part, frame[name])) for part in _PARTS)
        return [
            [
                {"value": value, "user_id": user, "status": status}
                for value, user, status in zip(values, users or ["unnamed"], statuses, strict=False)
            ]
            for values, users, statuses in zip(*columns, strict=True)
        ]
