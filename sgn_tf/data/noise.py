"""Synthetic label noise, as the papers define it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sgn_tf._util.errors import SgnError, require, unknown_name

KINDS = ("symmetric", "symmetric-other", "asymmetric", "pair")

_CIFAR10_CLASSES = (
    "airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck",
)  # fmt: skip
_CIFAR10_FLIPS = {9: 1, 2: 0, 3: 5, 5: 3, 4: 7}
_DIGIT_FLIPS = {2: 7, 3: 8, 5: 6, 6: 5, 7: 1}


@dataclass(frozen=True)
class Noise:
    """With probability `rate`, a label is replaced by:

    - `symmetric`: any class, its own included;
    - `symmetric-other`: any other class, as Eq. 10 of the refurbishment paper assumes;
    - `asymmetric`: a class that looks like it (see `flip_targets`);
    - `pair`: the next class.
    """

    kind: str
    rate: float

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise unknown_name("kind of noise", self.kind, KINDS)
        hint = f" For {self.rate:g}%, write {self.rate / 100:g}." if 1 < self.rate <= 100 else ""
        require(
            0 <= self.rate <= 1, f"The noise rate must be from 0 to 1, not {self.rate:g}.{hint}"
        )

    def __str__(self) -> str:
        return f"{self.kind}:{self.rate}"


def parse_noise(text: str) -> Noise:
    """Reads "KIND:RATE", such as "symmetric:0.4"."""
    kind, _, rate = str(text).partition(":")
    try:
        number = float(rate)
    except ValueError:
        raise SgnError(
            f"Write noise as KIND:RATE, such as symmetric:0.4, not {text!r}. "
            f"The kinds are {', '.join(KINDS)}."
        ) from None
    return Noise(kind.strip().lower().replace("_", "-"), number)


def flip_targets(
    noise: Noise, class_names: Sequence[object], example_shape: Sequence[int] = ()
) -> np.ndarray | None:
    """The class into which each class flips, or None for the symmetric kinds.

    `example_shape` tells CIFAR-10 with numbered classes from digits.
    """
    if noise.kind.startswith("symmetric"):
        return None
    names = [str(name).lower().removesuffix(".0") for name in class_names]
    digits = tuple("0123456789")
    if noise.kind == "asymmetric":
        like_cifar = tuple(example_shape) in ((32, 32, 3), (3, 32, 32))
        for order, flips in (
            (_CIFAR10_CLASSES, _CIFAR10_FLIPS),
            (digits, _CIFAR10_FLIPS if like_cifar else _DIGIT_FLIPS),
        ):
            if sorted(names) == sorted(order):
                numbers = map(order.index, names)
                return np.array([names.index(order[flips.get(n, n)]) for n in numbers])
    return np.roll(np.arange(len(names)), -1)


def corrupt(
    labels: np.ndarray,
    noise: Noise,
    class_names: Sequence[object],
    *,
    seed: int,
    example_shape: Sequence[int] = (),
) -> np.ndarray:
    """Redraws each of `labels`, positions in `class_names`, with the noise's probability."""
    # A stream of its own, so that no other use of the seed is correlated with the noise.
    random = np.random.default_rng([seed, *b"noise"])
    count = len(class_names)
    chosen = random.random(len(labels)) < noise.rate
    targets = flip_targets(noise, class_names, example_shape)
    if targets is not None:
        redrawn = targets[labels]
    else:
        smallest_step = 0 if noise.kind == "symmetric" else 1
        redrawn = (labels + random.integers(smallest_step, count, len(labels))) % count
    return np.where(chosen, redrawn, labels)
