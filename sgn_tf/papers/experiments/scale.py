"""Where the data is, and how a paper's recipe changes at a reduced scale."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sgn_tf.formats.sources import read_cells
from sgn_tf.papers.experiments.declarations import DATASETS, LABEL_SETS, Condition

if TYPE_CHECKING:
    from sgn_tf.recipe import Recipe

# A reduced run leaves to the method's defaults what follows the length, and these, which
# would cost more than a small backbone does. SGN's two likelihoods are equal.
_COSTLY = {"sgn": ("likelihood",), "het": ("samples",)}
# Each is the share of something that one epoch keeps.
_PER_EPOCH = {"sgn": "alpha", "elr": "momentum", "nal": "momentum"}


@dataclass(frozen=True, kw_only=True)
class Scale:
    """With only `sources` and `mixed_precision` set, this is the papers' own scale."""

    sources: Mapping[str, str] = field(default_factory=dict)  # paths, by the name of the dataset
    mixed_precision: bool = False
    data: str | None = None  # stands in for every dataset
    test_data: str | None = None
    label_column: str = "label"  # the true labels
    ignore_columns: Sequence[str] = ()
    backbone: str | None = None
    image_size: int | None = None
    epochs: int | None = None

    @property
    def is_reduced(self) -> bool:
        return any((self.data, self.backbone, self.image_size, self.epochs))

    @property
    def data_name(self) -> str:
        return Path(self.data or "").name

    def title_of(self, condition: Condition) -> str:
        return self.data_name or DATASETS[condition.dataset].title

    def describe(self) -> str:
        """One line, which every output carries."""
        changes = [
            self.data and f"data {self.data_name}",
            self.backbone and f"backbone {Path(self.backbone).name}",
            self.image_size and f"{self.image_size} pixels",
            self.epochs and f"{self.epochs} epoch{'s' * (self.epochs > 1)}",
            self.mixed_precision and "mixed precision",
        ]
        listed = ", ".join(change for change in changes if isinstance(change, str))
        name = "Reduced scale" if self.is_reduced else "Full scale"
        return f"{name}: {listed}" if listed else name

    def explain(self, methods: Sequence[str]) -> list[str]:
        """What a reader must know of the settings of these methods, at a reduced scale."""
        from sgn_tf.methods.base import METHODS

        following = {name: tuple(METHODS[name].follows_length) for name in methods}
        bound, costly = (
            ", ".join(f"{method}.{name}" for method in methods for name in names.get(method, ()))
            for names in (following, _COSTLY)
        )
        notes = [
            bound
            and f"The paper's values of {bound} suit its own length, so the methods' scheduled "
            "defaults replace them. Where the experiment itself varies one that applies per epoch, "
            "such as α, value^epochs is carried over, and the paper's value names the run.",
            costly and f"To save time, the defaults also replace {costly}.",
        ]
        return [note for note in notes if note and self.is_reduced]

    def missing_columns(self, condition: Condition, scores_true_labels: bool) -> list[str]:
        """The columns that the local data would need for this condition."""
        needed = [condition.label_set] if condition.label_set else []
        if self._columns is not None and (scores_true_labels or not condition.label_set):
            needed.append(self.label_column)
        return [name for name in needed if name not in (self._columns or ())]

    def apply(self, paper: Recipe, condition: Condition) -> Recipe:
        training = dict(paper.training)
        if self.mixed_precision:
            training["mixed_precision"] = True
        recipe = replace(paper, data=self._data(paper, condition), training=training)
        if not self.is_reduced:
            return recipe
        model = dict(paper.model)
        if self.backbone:
            model = {"backbone": self.backbone}
            if training.get("augmentation") != "none":
                # The default crops and flips colour images for a convolutional network only.
                training.pop("augmentation", None)
        if self.image_size:
            model["image_size"] = self.image_size
        if self.epochs:
            share, training["epochs"] = self.epochs / training["epochs"], self.epochs
            if "warmup_epochs" in training:
                training["warmup_epochs"] *= share
            if "drop_epochs" in training:
                training["drop_epochs"] = [epoch * share for epoch in training["drop_epochs"]]
        name, defaults = paper.method.name, type(paper.method)()
        dropped = (*defaults.follows_length, *_COSTLY.get(name, ()))
        method = replace(paper.method, **{key: getattr(defaults, key) for key in dropped})
        return replace(recipe, method=method, model=model, training=training)

    def carried_over(self, paper: Recipe, settings: Mapping[str, Any]) -> dict[str, Any]:
        """`settings` for the paper's length, as the values that leave as much after this run's."""
        name = _PER_EPOCH.get(paper.method.name, "")
        if not self.epochs or name not in settings:
            return dict(settings)
        return {**settings, name: settings[name] ** (paper.training["epochs"] / self.epochs)}

    def _data(self, paper: Recipe, condition: Condition) -> dict[str, Any]:
        if not self.data:
            argument = DATASETS[condition.dataset].source
            given = {argument: self.sources.get(condition.dataset)} if argument else {}
            return {**paper.data, **given}
        trained_on, columns = condition.label_set or self.label_column, self._columns or ()
        # No other column of labels may become a feature.
        others = [name for name in columns if name != trained_on]
        return {
            "data": self.data,
            "test_data": self.test_data,
            "noise": condition.noise,
            "label_column": trained_on,
            "clean_label_column": self.label_column if self.label_column in others else None,
            "ignore_columns": sorted({*others, *self.ignore_columns} - {self.label_column}),
        }

    @cached_property
    def _columns(self) -> list[str] | None:
        """The columns of labels in the local data, or None if it is no manifest or table."""
        path = Path(self.data or "")
        if not path.is_file() or path.suffix.lower() == ".npz":
            return None
        sheet, names = read_cells(path), (self.label_column, "label", "clean", *LABEL_SETS)
        return [name for name in dict.fromkeys(names) if sheet.find(name)]
