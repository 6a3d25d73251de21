"""doccano's exports. Early versions wrote a list of everyone's annotations in place of a label."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from sgn_tf._util.progress import log
from sgn_tf.data.cell_text import as_text
from sgn_tf.data.labels import is_list
from sgn_tf.formats.tools.base import Tool, objects


class Doccano(Tool):
    name = "doccano"
    own = "comments|annotationapprover"

    def wrote(self, keys: set[str]) -> bool:
        names = set(self.stored.frame)  # in just this mixture of cases
        is_named = names >= {"id", "label", "Comments"} and bool(names & {"text", "filename"})
        return is_named or self._has_votes()

    def prepare(self) -> None:
        if self._has_votes():
            self.sheet.implied["vote_columns"] = ["annotations"]

    def labels(self, name: str) -> Iterable[Any]:
        """A CSV file joins them with #, which may also end a name such as C#."""
        cells = self.sheet.frame[name]
        return (c.split("#") if isinstance(c, str) and all(c.split("#")) else c for c in cells)

    def are_answered(self) -> Iterable[bool]:
        """An export does not say which documents anyone has seen."""
        bare = as_text(self.sheet.frame[self.sheet.implied["label_column"]]).isin(["", "[]"]).sum()
        if bare and self.options.asks and "[]" not in self.options.unlabelled:
            log.warning(
                f"{bare:,} documents count as having no tags. If nobody has labelled them, give "
                "--unlabelled '[]'."
            )
        return [True] * len(self.sheet.frame)

    def relabelled(self, line: int, name: str, label: Any) -> dict[str, Any]:
        if isinstance(label, list) and not any(map(is_list, self.stored.frame.get(name, [[]]))):
            return {name: "#".join(map(str, label))}
        if not self._has_votes():
            return {name: label}
        first = (objects(self.stored.frame["annotations"].iloc[line]) or [{"user": None}])[0]
        return {"annotations": [first | {"label": label}]}

    def _has_votes(self) -> bool:
        first = next(filter(None, map(objects, self.stored.frame.get("annotations", ()))), [{}])[0]
        return {"label", "user"} <= first.keys() and "start_offset" not in first
