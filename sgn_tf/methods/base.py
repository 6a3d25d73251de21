"""The interface between a method and the trainer.

A method holds settings and mathematics. The trainer owns every variable, so checkpoints and
distribution are written once.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from sgn_tf._util.errors import require, some, unknown_name
from sgn_tf._util.lazy import each, resolved
from sgn_tf._util.validation import check_kinds
from sgn_tf.estimates.opinions import Opinions
from sgn_tf.methods.scaling import Rule
from sgn_tf.models.heads import linear_heads
from sgn_tf.ops import Tensor
from sgn_tf.runs.request import changed_settings
from sgn_tf.runs.settings import Schedule
from sgn_tf.targets import CLASS, TARGETS
from sgn_tf.targets.base import Target

Outputs = Mapping[str, Tensor]

METHODS: dict[str, type[Method]] = {}


@dataclass(frozen=True)
class Batch:
    """One replica's share of a batch. It may be empty, so means go through `Context.total`."""

    inputs: Tensor  # what the network is trained on
    targets: Tensor  # [B, K]; the given labels before `prepare`, classes as one-hot
    views: Sequence[Tensor] = ()  # `num_views` augmentations, of which `inputs` is the first
    extras: Mapping[str, Tensor] = field(default_factory=dict)  # from `prepare` to `loss`
    verified: Tensor | None = None  # [B]; 1 where a person has confirmed the label


@dataclass(frozen=True)
class State:
    """What one network's method remembers between steps."""

    rows: Mapping[str, np.ndarray] = field(default_factory=dict)  # [N, ...]
    shared: Mapping[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class Step:
    # The trainer sums these over all replicas and divides by the number of examples.
    losses: Tensor
    rows: Mapping[str, Tensor] = field(default_factory=dict)  # new values for the batch's rows
    metrics: Mapping[str, Tensor] = field(default_factory=dict)  # [B], averaged like `losses`

    def __post_init__(self) -> None:
        shape = self.losses.shape
        require(len(shape) == 1, f"A Step needs one loss for each example; got shape {shape}.")


class Context(Protocol):
    """What one network's method may read during a step."""

    epoch: Tensor  # fractional, from 0
    network: int  # which of the method's networks is being trained
    batch_size: Tensor  # examples on all replicas together
    rows: Mapping[str, Tensor]  # `State.rows` of this replica's examples
    shared: Mapping[str, Tensor]
    input_deviation: np.ndarray  # what the network divides its inputs by, along their last axis

    def predict(
        self, inputs: Tensor, *, network: int, teacher: bool = False, training: bool = True
    ) -> Outputs:
        """Outputs without gradients. Training mode moves that network's batch statistics."""

    def normal(self, shape: Sequence[Tensor]) -> Tensor:
        """Fresh standard normal draws, the same on every replica and after a resume."""

    def beta(self, shape: Sequence[Tensor], concentration: float) -> Tensor:
        """Likewise, draws from Beta(concentration, concentration)."""

    def gather(self, values: Tensor) -> Tensor:
        """The rows of all replicas, in order."""

    def local(self, values: Tensor) -> Tensor:
        """This replica's rows of values that cover the whole batch."""

    def total(self, values: Tensor) -> Tensor:
        """The sum over the first axis and all replicas. Gradients pass through it."""

    def partners(self, values: Tensor) -> Tensor:
        """For each row, the row that mixup pairs it with: the whole batch reversed."""


@dataclass(frozen=True)
class EpochContext:
    """What one network's method may read before an epoch."""

    epoch: int
    network: int
    labels: np.ndarray  # [N] given classes, or whatever else `Target.encode` gives
    # Logits [N, K] of the numbered network for all training rows, without augmentation.
    predict: Callable[[int], np.ndarray]
    # What the model that will be served thinks of the training labels, and of the validation
    # labels if they are a sample of those. The run keeps the first answer, for audits.
    opinions: Callable[[], tuple[Opinions, Opinions | None]]
    # The learners' probabilities [N, K] of each row's true class: without its label, and with it.
    # For another target, what its `teach` gives.
    held_out: Any = None


@dataclass(frozen=True, kw_only=True)
class Method(ABC):
    """A way to train on noisy labels. Subclasses are frozen dataclasses that define `loss`.

    Setting `name` makes a subclass available to `--method`, and its fields to gin. Fields hold
    JSON values; one that is None is filled in by `scheduled`.
    """

    name: ClassVar[str]
    target: ClassVar[str] = CLASS  # the name of the `Target` for which it is defined
    num_networks: ClassVar[int] = 1
    num_views: ClassVar[int] = 1
    has_teacher: ClassVar[bool] = False  # whether each network has an EMA copy
    # Whether it reads `Batch.verified`. If not, the trainer gives those rows cross-entropy.
    heeds_verified: ClassVar[bool] = False
    # How a recipe's value of each such field changes in a run of another length.
    follows_length: ClassVar[Mapping[str, Rule]] = {}

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "name" in vars(cls) and (
            cls.target == CLASS or not cls.__module__.startswith("sgn_tf.")
        ):
            METHODS[cls.name] = cls

    def __post_init__(self) -> None:
        check_kinds(self)
        self.check()

    def check(self) -> None:  # noqa: B027
        """Raises `SgnError` for settings out of range."""

    def scheduled(self, schedule: Schedule) -> Self:
        """A copy whose open settings suit the run's length."""
        return self

    def search_space(self, schedule: Schedule) -> Mapping[str, Sequence[Any]]:
        """The values of each field that `tune` tries."""
        return {}

    def head(self, features: Tensor, num_classes: int) -> Outputs:
        return linear_heads(features, logits=num_classes)

    def logits(self, outputs: Outputs) -> Tensor:
        """[B, K]. This also runs on symbolic tensors, to build the model that is served."""
        return outputs["logits"]

    def init_state(self, labels: np.ndarray, num_classes: int, rng: np.random.Generator) -> State:
        return State()

    def row_learning_rates(self) -> Mapping[str, float]:
        """Rows that the trainer moves by plain SGD on the batch's mean loss."""
        return {}

    def refresh(self, ctx: EpochContext) -> State:
        """The entries of the state to replace before an epoch."""
        return State()

    def prepare(self, batch: Batch, ctx: Context) -> Batch:
        """Changes the batch before the network sees it. No gradient reaches this."""
        return batch

    @abstractmethod
    def loss(self, outputs: Outputs, batch: Batch, ctx: Context) -> Step: ...

    def teacher_decay(self, step: Tensor) -> Tensor:
        """The share of itself that a teacher keeps after `step` steps, counted from 1."""
        raise NotImplementedError(f"{self.name} has a teacher, so it must define teacher_decay")

    @property
    def predicts_with_teacher(self) -> bool:
        return False

    @property
    def serves_learners(self) -> bool:
        """Whether they join its network by default."""
        return False

    @property
    def reads_held_out(self) -> bool:
        """Whether the learners are fitted first, for `EpochContext.held_out`."""
        return False


def known(setting: float | None) -> float:
    """A setting that `scheduled` has filled in."""
    if setting is None:
        raise RuntimeError("Call scheduled() on the method before using it")
    return setting


def method_class(name: object) -> type[Method]:
    if (found := all_methods().get(str(name).lower())) is None:
        raise unknown_name("method", name, sorted(METHODS))
    return found


def all_methods() -> dict[str, type[Method]]:
    """With the targets' own, which users reach by a general name such as "sgn"."""
    return {m.name: m for target in each(TARGETS) for m in each(target.methods)} | METHODS


def suited(method: Method, target: Target) -> Method:
    """The target's own form of `method`, with the settings that the user changed."""
    if method.target == target.name:
        return method
    require(
        method.name in target.methods,
        f"The method {method.name} is defined only for --target {method.target}, and this data has "
        f"--target {target.name}. Use --method {' or '.join(target.methods) or 'sgn'}.",
    )
    own, changed = resolved(target.methods[method.name]), changed_settings(method)
    unknown = [f"{type(method).__name__}.{n}" for n in changed if n not in own.__dataclass_fields__]
    require(not unknown, f"{some(unknown)} is not defined for --target {target.name}.")
    return own(**changed)


def method_json(method: Method) -> dict[str, Any]:
    return {"name": method.name, **asdict(method)}


def method_from_json(stored: Mapping[str, Any]) -> Method:
    fields = dict(stored)
    return method_class(fields.pop("name"))(**fields)
