"""The terms in which an experiment is declared."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class PaperDataset(NamedTuple):
    title: str
    rows_per_epoch: int
    source: str | None = None  # the argument of `load_dataset` that the user must supply


DATASETS = {
    "mnist": PaperDataset("MNIST", 54_000),
    "cifar10": PaperDataset("CIFAR-10", 45_000),
    "cifar100": PaperDataset("CIFAR-100", 45_000),
    "cifar10n": PaperDataset("CIFAR-10N", 45_000, "label_file"),
    "cifar100n": PaperDataset("CIFAR-100N", 45_000, "label_file"),
    "clothing1m": PaperDataset("Clothing1M", 265_664, "data"),
    "webvision": PaperDataset("WebVision", 65_944, "data"),
}
LABEL_SETS = ("aggregate", "random1", "random2", "random3", "worst", "noisy")


@dataclass(frozen=True)
class Condition:
    """A dataset with one choice of labels."""

    dataset: str
    labels: str  # "clean", synthetic noise as KIND:RATE, or one of `LABEL_SETS`
    recipe: str  # a file in configs/

    @property
    def name(self) -> str:
        return f"{self.dataset}/{self.labels}"

    @property
    def noise(self) -> str | None:
        return self.labels if ":" in self.labels else None

    @property
    def label_set(self) -> str | None:
        return self.labels if self.labels in LABEL_SETS else None


@dataclass(frozen=True, eq=False)
class Variant:
    """A table's row or a figure's curve. Several may read the same runs."""

    name: str  # for --methods, which also accepts the part before a colon
    title: str
    method: str
    settings: Mapping[str, Any] = field(default_factory=dict)  # of the method, or of `fit`
    family: str = ""  # the curve on which it is a point, or the panel that shows it
    alpha: float = 0.0  # its place on that curve
    reads_student: bool = False  # scores the trained network instead of its teacher
    stops_early: bool = False  # scores the epoch with the best validation accuracy


class Cell(NamedTuple):
    condition: Condition
    variant: Variant


class Measure(NamedTuple):
    key: str  # in a run's history
    title: str

    @property
    def is_accuracy(self) -> bool:
        return self.key.endswith("accuracy")


TEST_ACCURACY = Measure("test_accuracy", "test accuracy")


@dataclass(frozen=True)
class Experiment:
    name: str
    title: str
    cells: Sequence[Cell] = ()
    reduced_cells: Sequence[Cell] = ()  # where a reduced scale has a grid of its own
    measures: Sequence[Measure] = (TEST_ACCURACY,)
    panels: Callable[..., list[Any]] | None = None  # a figure's panels, from the results
    seeds: int = 5
    # For each method, the values that the paper searched.
    searches: Mapping[str, Mapping[str, Sequence[float]]] = field(default_factory=dict)
    note: str = ""

    @property
    def paper(self) -> str:
        return self.name.partition("-")[0]
