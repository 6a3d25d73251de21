"""What the library asks of examples, whatever their kind."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from sgn_tf._util.errors import SgnError
from sgn_tf._util.lazy import resolved
from sgn_tf.runs.settings import ModelOptions

MOST_COLUMNS_SHOWN = 200
_FEWEST_ROWS_TO_SHOW_A_UNIT = 10

# The kind of each column that a model reads, by which later tables are parsed.
Schema = Mapping[str, str]


class Previews(NamedTuple):
    """For each row, an image's data address, or else the values of `columns`."""

    items: Iterable[str | list[str]]
    columns: Sequence[str] | None = None
    columns_left_out: int = 0
    larger: Iterable[str] = ()  # for each picture, where to see more than its thumbnail, or ""
    sizes: Iterable[tuple[int, int, int] | None] = ()  # of each file: width, height and bytes


class Answer(NamedTuple):
    """The probabilities for one input, or why there are none."""

    probabilities: np.ndarray | None
    problem: str = ""


# Sends one request to a serving signature. Raises `SgnError` if the graph cannot read it.
Ask = Callable[[Mapping[str, np.ndarray]], list[Answer]]


class Inputs(ABC):
    """Examples before any preprocessing. Nothing but `fit_encoder` may import TensorFlow."""

    # Where to find the encoder for each `kind` that `run.json` may name.
    encoders: ClassVar[Mapping[str, Any]]
    fitter: ClassVar[str]  # the function that chooses one of them, and fits it
    are_files: ClassVar[bool] = False  # whether a folder can hold such inputs
    sketcher: ClassVar[str | None] = None  # the function that gives a `Sketch`, for near copies
    has_features: ClassVar[bool] = True

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, positions: np.ndarray) -> Self: ...

    @abstractmethod
    def describe(self) -> str:
        """A phrase, which is the same for all inputs that one model could read."""

    @abstractmethod
    def fingerprint(self) -> str:
        """Changes with the content. Runs store it, so the same inputs must always give the same."""

    @abstractmethod
    def content_keys(self) -> list[bytes]:
        """One for each example, equal where examples are."""

    @abstractmethod
    def previews(self, positions: np.ndarray) -> Previews: ...

    def texts(self) -> list[str]:
        """Each example's free text, if examples have any."""
        return []

    def measures(self, served: Mapping[str, Any]) -> dict[str, np.ndarray]:
        """A few named numbers for each example, on a scale of about 1; see `profile_of`."""
        return {}

    def fit_encoder(self, options: ModelOptions) -> Any:
        """The `Encoder` for a model that is trained on these inputs."""
        return resolved(self.fitter)(self, options)

    @staticmethod
    @abstractmethod
    def answers(served: Mapping[str, Any], inputs: Inputs, ask: Ask) -> Iterator[Answer]:
        """Asks a model of this kind, whose encoder describes itself as `served`, about `inputs`."""

    @classmethod
    def of_array(cls, values: np.ndarray) -> Inputs | None:
        """`values` as this kind, if they are of it."""
        return None

    @property
    def default_backbone(self) -> str:
        return "mlp"

    @property
    def example_shape(self) -> tuple[int, ...]:
        return ()

    @property
    def show_their_class(self) -> bool:
        """Whether a person could tell the class from the input alone, as from a picture.

        A row of measurements seldom settles it, so a surprising label is then weaker evidence.
        """
        return len(self.example_shape) > 1 and math.prod(self.example_shape) >= 64

    @property
    def schema(self) -> Schema | None:
        return None

    def full_paths(self) -> Iterator[str]:
        """Of the files in which the examples stay, if they do."""
        return iter(())

    def root_of(self, ids: np.ndarray) -> Path | None:
        """The folder from which `ids` are the paths of these inputs, if they are."""
        return None

    def ask_about_leaks(
        self, classes: np.ndarray, amounts: np.ndarray | None, honest: Sequence[str]
    ) -> None:
        """Stops at a feature that gives the labels away, where features are no named columns."""
        return

    def other_scale(self, served: Mapping[str, Any]) -> str:
        """How these numbers differ from those of a model's training, if as another unit would."""
        return ""

    def require_same_scale(self, served: Mapping[str, Any]) -> None:
        """A few rows may just be outliers."""
        if len(self) >= _FEWEST_ROWS_TO_SHOW_A_UNIT and (finding := self.other_scale(served)):
            raise SgnError(
                f"{finding} If the values are right as they are, give --same-units (in Python, "
                "same_units=True)."
            )

    def require_readable(self) -> None:  # noqa: B027
        """Names any input that has become unreadable."""


def schema_of(served: Mapping[str, Any]) -> Schema | None:
    """From what an encoder serves, if that has columns."""
    return {c["name"]: c.get("spelling", c["kind"]) for c in served.get("columns", ())} or None


def in_batches(ask: Ask, request: Mapping[str, np.ndarray], size: int) -> Iterator[Answer]:
    for start in range(0, len(next(iter(request.values()))), size):
        yield from ask({name: rows[start : start + size] for name, rows in request.items()})
