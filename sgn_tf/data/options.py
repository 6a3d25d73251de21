"""How a source is to be read: one value, which goes from the flags to the reader."""

from __future__ import annotations

import numbers
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import Field, dataclass, field, fields
from typing import Any, Literal

from sgn_tf._util.errors import require
from sgn_tf._util.validation import check_choice
from sgn_tf.data.inputs import Schema
from sgn_tf.data.noise import parse_noise
from sgn_tf.runs.reading import Reading


def _option(default: Any, metavar: str | None = None, help: str = "") -> Any:
    """An argument of `load_dataset` and a gin name. With a `metavar` it is also a flag."""
    return field(default=default, metadata={"metavar": metavar, "help": help})


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    label_column: str = _option("label", "NAME", "default: label")
    clean_label_column: str | None = _option(None, "NAME", "true labels, which only score an audit")
    id_column: str | None = _option(None, "NAME", "names each row of a table; not a feature")
    ignore_columns: Sequence[str] = _option((), "A,B", "columns that are not features")
    noise: str | None = _option(
        None, "KIND:RATE", "add synthetic noise: symmetric, symmetric-other, asymmetric or pair"
    )
    validation_fraction: float = _option(0.1)
    seed: int = _option(0)
    layout: str | None = _option(None)
    label_file: str | None = _option(None, "FILE", "the published labels, for the CIFAR-N recipes")
    text_columns: Sequence[str] = _option((), "A,B", "read these as free text")
    category_columns: Sequence[str] = _option((), "A,B", "read these as categories")
    number_columns: Sequence[str] = _option((), "A,B", "read these as numbers or dates")
    split_column: str | None = _option(None, "NAME", "says train, validation or test")
    group_column: str | None = _option(None, "NAME", "rows of one group are never split up")
    time_column: str | None = _option(None, "NAME", "the latest rows are held out; not a feature")
    verified_column: str | None = _option(None, "NAME", "true where a person confirmed the label")
    unlabelled: Sequence[str] = _option((), "VALUE", "a label that means none; repeatable")
    class_label: Sequence[str] = _option((), "VALUE", "a label such as NA is a class; repeatable")
    label_spellings: str | None = _option(None, "merge|keep", "whether a and A are one class")
    target: str | None = _option(None, "class|tags|number", "what the label column holds")
    tag_columns: Sequence[str] = _option((), "A,B", "tags, as a column of 0 and 1 each")
    same_unit_columns: Sequence[str] = _option((), "A,B", "their units all mean the same")
    decimal_mark: str | None = _option(None, "point|comma", "of numbers such as 1.234 and 1,234")
    date_order: str | None = _option(None, "dmy|mdy|ymd", "of dates such as 01/02/03")
    first_year: int | None = _option(None, "YEAR", "the earliest that two digits can stand for")
    annotator_column: str | None = _option(None, "NAME", "with a line per vote: who voted")
    vote_columns: Sequence[str] = _option((), "A,B", "with a column per annotator: those columns")
    image_root: str | None = _option(None, "DIR", "where a manifest's images are")
    sheet: str | None = _option(None, "NAME", "the workbook's sheet to read")

    # When testing, the examples are `test or train` of the result. When predicting, they are
    # `train`, with blank labels. Either way, columns that only training needs may be absent.
    purpose: Literal["training", "testing", "predicting"] = "training"
    labels: Any = None  # given apart from the inputs
    test_data: Any = None  # for a layout, which reads its own
    schema: Schema | None = None  # makes any sheet a table of these columns
    skip_totals: bool = False  # when predicting
    needs_id: bool = False  # when predicting, if the user named the column and not the model
    keeps_spaces: bool = False  # after a separator, for a corrected copy
    probes: bool = False  # only the labels are wanted, to find their target
    needs_features: bool = True  # without, a sheet of labels alone gives row numbers as inputs
    reading: Reading = field(default_factory=Reading)  # what a stored run decided
    as_given: bool = False  # scikit-learn's convention: every label a class, every column a feature

    @property
    def asks(self) -> bool:
        """Whether reading may stop at what is ambiguous."""
        return not (self.as_given or self.reading.is_replay or self.layout)

    @property
    def merges_spellings(self) -> bool:
        if self.reading.is_replay:
            return bool(self.reading.merges_spellings)
        return self.asks and self.label_spellings != "keep"

    @property
    def keeps_lists(self) -> bool:
        """All that a reader asks of the target. If false, it must give one plain value a row."""
        return self.probes or self.target not in (None, "class")

    def __post_init__(self) -> None:
        if self.target is None and (self.reading.target or self.tag_columns):
            vars(self).update(target=(self.reading.target or {"name": "tags"})["name"])
        require(
            not self.tag_columns or self.target == "tags",
            f"--tag-columns holds tags, so it cannot go with --target {self.target}.",
        )
        if self.reading.is_judged:  # in every later round too, and for a corrected copy
            vars(self).update(purpose="testing", schema=self.reading.schema)
        for name in ("label_spellings", "target", "decimal_mark", "date_order"):
            if (value := getattr(self, name)) is not None:
                check_choice(name, value, OPTIONS[name].metadata["metavar"].split("|"))
        require(
            self.first_year is None
            or re.fullmatch("1[7-9][0-9]{2}|20[0-9]{2}", f"{self.first_year}"),
            f"first_year must be a year such as 1930, not {self.first_year!r}.",
        )

    @classmethod
    def of(cls, given: Mapping[str, Any], **internal: Any) -> ReadOptions:
        """Checks a user's options, and spells them as they are stored."""
        spelled: dict[str, Any] = {}
        for name, value in given.items():
            check_choice("option", name, OPTIONS)
            if OPTIONS[name].default == ():
                is_one = isinstance(value, str | numbers.Real)
                value = [
                    str(part) for part in ([value] if is_one else () if value is None else value)
                ]
            spelled[name] = os.fspath(value) if isinstance(value, os.PathLike) else value
        fraction, seed = spelled.pop("validation_fraction", 0.1), spelled.pop("seed", 0)
        require(
            isinstance(fraction, numbers.Real) and 0 <= float(fraction) < 1,
            f"validation_fraction must be at least 0 and below 1, not {fraction!r}.",
        )
        require(
            isinstance(seed, numbers.Integral) and int(seed) >= 0,
            f"The seed must be a whole number from 0 up, not {seed!r}.",
        )
        if str(spelled.get("first_year")).isdecimal():
            spelled["first_year"] = int(spelled["first_year"])
        if spelled.get("noise") is not None:
            spelled["noise"] = str(parse_noise(spelled["noise"]))
        return cls(validation_fraction=float(fraction), seed=int(seed), **spelled, **internal)

    def to_json(self) -> dict[str, Any]:
        return {name: [] if getattr(self, name) == () else getattr(self, name) for name in OPTIONS}


# Those that a table for prediction may need too.
LATER_OPTIONS = ("image_root", "sheet", "decimal_mark", "date_order", "first_year")
# Those that a model keeps for later labelled data, and all that such data may need.
LABEL_OPTIONS = (
    "label_column", "clean_label_column", "split_column", "group_column", "verified_column",
    "annotator_column", "vote_columns", "unlabelled", "tag_columns",
)  # fmt: skip
JUDGING_OPTIONS = (*LABEL_OPTIONS, "id_column", "ignore_columns", *LATER_OPTIONS)
OPTIONS: dict[str, Field] = {f.name: f for f in fields(ReadOptions) if f.metadata}
