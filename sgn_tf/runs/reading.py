"""What reading decided about a source, so that later rules find the same examples in it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

_PLACES = ("data", "test_data", "label_file", "image_root")
_ANSWERS = (
    "class_label", "label_spellings", "target", "same_unit_columns", "decimal_mark", "date_order",
    "first_year",
)  # fmt: skip
LATER_RULES = ("allows_bare_quotes", "omits_side_notes", "omits_units", "parts_groups")


@dataclass(frozen=True, kw_only=True)
class Reading:
    """A reader follows these, and guesses only what is None. Fields are plain JSON values.

    A new rule records what it did in a new field. In a replay it acts on that field alone.
    """

    options: dict[str, Any] | None = None  # under which it holds; see `deciding`
    source_digest: str | None = None  # of the file or folder for which it holds
    formats: list[str] | None = None  # of `FORMATS`, which are asked first
    # Whether merged cells, lists, records and the codes of classes stay as the source has them.
    verbatim: bool | None = None
    tools: list[str] | None = None  # of `TOOLS`, the only ones that are asked
    # Whether votes, annotations and a folder's files count as they come, with no regard to what
    # they say of one another.
    literal: bool | None = None
    sheet: str | None = None
    omits_side_notes: bool | None = None  # to the right of a workbook's table
    omits_units: bool | None = None  # in a row under the header
    # Name, role and reason. The names also tell the separator and the header's row.
    columns: list[list[str]] | None = None
    schema: dict[str, str] | None = None  # the features, each with its `Spelling`
    class_names: list[Any] | None = None
    target: dict[str, Any] | None = None  # `Target.to_json`; None where the labels are classes
    merges_spellings: bool | None = None  # of one label, such as Cat and cat
    declares_classes: bool | None = None  # the source does, so even two of one name stay apart
    allows_bare_quotes: bool | None = None  # in a file with tabs that quotes no cells
    rows: int | None = None  # how many there were to split
    validation_rows: str | None = None  # their numbers, between spaces
    keeps_groups: bool | None = None  # in a split that has to be drawn again
    parts_groups: bool | None = None  # skips training rows whose group a split column holds out
    audit_ids: list[str] | None = None  # that these rows already have, the usual one first
    model_classes: list[Any] | None = None  # of a trained model that is to judge the rows
    is_unasked: bool | None = None  # stored before reading asked questions
    warnings: list[str] | None = field(default=None, compare=False)  # a replay may not repeat them
    is_models: bool = field(default=False, compare=False)  # its `of_cells` hold for any source

    @property
    def is_replay(self) -> bool:
        """Whether the source was accepted before, and so must meet no refusal or question."""
        return self.class_names is not None

    @property
    def is_judged(self) -> bool:
        """Whether the rows are for a trained model, which fixes the target."""
        return self.model_classes is not None

    @property
    def of_cells(self) -> Reading:
        """What a model needs of any source, to get the numbers that it learned."""
        return Reading(schema=self.schema, verbatim=self.verbatim)

    def follows(self, rule: str) -> bool:
        """Whether a rule holds that came after the first releases, and is one of these fields."""
        return bool(getattr(self, rule)) or not self.is_replay

    def to_json(self) -> dict[str, Any]:
        return {n: v for n, v in vars(self).items() if v is not None and n != "is_models"}

    def under(self, options: Mapping[str, Any], digest: str | None) -> Reading:
        """What still holds. Other options and other data get today's rules."""
        given = deciding(options)
        if self.target and "target" in (self.options or ()):  # reading may have chosen it
            given.setdefault("target", self.target["name"])
        if self.is_unasked:  # today's answers let the source load, and the run has its own
            given = {n: v for n, v in given.items() if n not in _ANSWERS or v == "merge"}
        if self.options in (None, given) and self.source_digest in (None, digest):
            return self
        return self.of_cells if self.is_models else Reading()

    def following(self, stored: Reading) -> Reading:
        return replace(self, **stored.to_json())

    def column(self, role: str) -> str | None:
        return next((name for name, own, _ in self.columns or () if own == role), None)


def deciding(options: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of `load_dataset` that are set, but for paths, since data may move."""
    return {name: value for name, value in options.items() if value and name not in _PLACES}
