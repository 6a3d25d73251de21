"""The settings of a training run, and the rules that fill in those left open."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sgn_tf._util.errors import require
from sgn_tf._util.validation import check_choice, check_kinds, check_names, check_number

AUGMENTATIONS = ("none", "crop", "crop-flip")
AIMS = ("accuracy", "balanced-accuracy", "f1")


def as_stored(owner: Any, stored: Mapping[str, Any]) -> Any:
    """An instance of the dataclass `owner`, from a record that may predate some of its fields."""
    check_names("setting (is the run from a later release?)", stored, owner)
    return owner(**stored)


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """The keyword arguments of `Classifier`."""

    backbone: str | None = None
    image_size: int | None = None
    crop_margin: int = 0  # images are resized this much larger, then cropped
    fine_tune: bool = False
    last_blocks: int | None = None  # fine-tuning leaves the others as they are
    second_look: bool = False  # by a frozen backbone, at doubtful images

    def __post_init__(self) -> None:
        check_kinds(self)
        check_number("last_blocks", self.last_blocks, 1, whole=True)
        require(self.fine_tune or not self.last_blocks, "--last-blocks needs --fine-tune.")
        check_number("image_size", self.image_size, 1, 2048, whole=True)
        check_number("crop_margin", self.crop_margin, 0, 2048, whole=True)


@dataclass(frozen=True, kw_only=True)
class Training:
    """The keyword arguments of `Classifier.fit`. None asks for a value that suits the data."""

    epochs: int | None = None
    batch_size: int | None = None  # across all replicas
    seed: int = 0
    optimizer: str | None = None
    learning_rate: float | None = None
    backbone_rate: float | None = None  # a pretrained backbone's share of the learning rate
    momentum: float = 0.9
    nesterov: bool = True
    warmup_epochs: float = 0  # the rate rises linearly from zero
    drop_epochs: Sequence[float] = ()  # the rate falls tenfold at each
    cosine: bool | None = None  # the rate rises briefly, then falls to zero along a cosine
    # Adds (weight_decay / 2)·‖θ‖² to the loss. AdamW shrinks the weights directly instead.
    weight_decay: float = 5e-4
    decay_normalization: bool = True  # whether that covers batch normalisation
    dti: float = 0.0  # adds (dti² / 2)·‖θ − θ₀‖² to the loss
    augmentation: str | None = None
    crop_padding: int = 2  # black border for random crops, where images have no margin
    examples_per_class: int | None = None  # each epoch draws at most this many of a class
    calibrate: bool = True  # scales the final logits, by the noisy validation labels
    learners: bool | None = None  # whether trees, linear models and kernels join the network
    optimize: str | None = None  # what the predicted label aims at
    mixed_precision: bool = False
    jit_compile: bool = False

    def __post_init__(self) -> None:
        check_kinds(self)
        check_number("epochs", self.epochs, 1, 1e6, whole=True)
        check_number("batch_size", self.batch_size, 2, whole=True)
        check_number("seed", self.seed, 0, 2**31, below=True, whole=True)
        check_choice("optimizer", self.optimizer, ("sgd", "adam", "adamw"))
        require(self.cosine in (None, True, False), "cosine must be True or False.")
        check_number("backbone_rate", self.backbone_rate, 0, 1, above=True)
        check_number("learning_rate", self.learning_rate, 0, above=True)
        check_number("momentum", self.momentum, 0, 1, below=True)
        for name in ("warmup_epochs", "weight_decay", "dti"):
            check_number(name, getattr(self, name), 0)
        require(isinstance(self.drop_epochs, list | tuple), "drop_epochs must be a list.")
        for epoch in self.drop_epochs:
            check_number("Each of drop_epochs", epoch, 0)
        check_choice("augmentation", self.augmentation, AUGMENTATIONS)
        check_choice("value of optimize", self.optimize, AIMS)
        check_number("crop_padding", self.crop_padding, 0, whole=True)
        check_number("examples_per_class", self.examples_per_class, 1, whole=True)

    def decays(self, weight_name: str) -> bool:
        is_normalization = weight_name in ("gamma", "beta")
        return bool(self.weight_decay) and (self.decay_normalization or not is_normalization)

    def completed(self, task: Task) -> Training:
        """A copy in which nothing that training needs is left open."""
        batch_size = self.batch_size or _batch_size(task)
        # A rate that was given without an optimiser is meant for SGD.
        suits_adamw = task.from_frozen and self.learning_rate is None
        optimizer = self.optimizer or ("adamw" if suits_adamw else "sgd")
        is_gentle = task.from_frozen and optimizer != "sgd"
        return replace(
            self,
            optimizer=optimizer,
            cosine=is_gentle and not self.drop_epochs if self.cosine is None else self.cosine,
            backbone_rate=self.backbone_rate or (_backbone_rate(task) if is_gentle else None),
            batch_size=batch_size,
            epochs=self.epochs or _epochs(task, batch_size, bool(self.learners)),
            learning_rate=self.learning_rate or _learning_rate(task, optimizer, batch_size),
            augmentation=self.augmentation or _augmentation(task),
        )


@dataclass(frozen=True, kw_only=True)
class Task:
    """All that the rules for default settings may know."""

    rows: int
    num_classes: int
    input_shape: tuple[int, ...]
    input_deviation: Sequence[float] = (1.0,)
    spacing: float = 0.0  # between neighbouring rows; measured for dense networks only
    convolutional: bool = False  # whether the backbone reads images
    slow: bool = False  # whether it learns, and memorises, slowly
    teachable: bool = False  # whether the learners see all that the network sees
    fine_tuning: bool = False
    from_frozen: bool = False  # whether fine-tuning starts from a finished run on frozen features
    weight_spread: float = 0.0  # the usual deviation of the pretrained weights in that case
    balanced: bool = False  # whether each epoch draws at most so many rows of a class


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """The length of a run, to which methods scale their warm-ups and decays."""

    epochs: int
    steps_per_epoch: int
    batch_size: int
    task: Task

    @property
    def total_steps(self) -> int:
        return self.epochs * self.steps_per_epoch


def _batch_size(task: Task) -> int:
    """A power of two that gives an epoch some twenty steps, as far as memory allows."""
    largest = 32 if math.prod(task.input_shape) > 3 * 96 * 96 else 128
    return min(max(2 ** round(math.log2(task.rows / 20)), 16), largest)


def _epochs(task: Task, batch_size: int, has_learners: bool) -> int:
    if task.fine_tuning:
        return 10
    epochs = (20_000 if task.slow else 4_000) * batch_size / task.rows
    if has_learners and not task.slow:  # which do most of the work on small data
        epochs = min(epochs, max(epochs / 4, 40))
    return min(max(round(epochs), 10), 100)


def _learning_rate(task: Task, optimizer: str, batch_size: int) -> float:
    rate = 0.01 if optimizer == "sgd" else 0.001
    if task.from_frozen and optimizer != "sgd":
        return 0.002
    if task.fine_tuning:
        return rate / 100  # larger steps wipe out what a pretrained network knows
    # The SGN paper's scaling. Small batches at the full rate can lose a whole class.
    return rate * min(batch_size / 128, 1) if optimizer == "sgd" else rate


def _backbone_rate(task: Task) -> float:
    """Adam moves large and small weights alike, and published networks differ fifteenfold."""
    return min(max(1.5 * task.weight_spread, 0.001), 0.5)


def _augmentation(task: Task) -> str:
    if not task.convolutional or min(task.input_shape[:2]) < 16:
        return "none"
    # Grey images are often writing, which a mirror changes.
    return "crop-flip" if task.input_shape[2:] == (3,) else "crop"
