"""Carries a recipe's schedule over to a run of another length."""

from __future__ import annotations

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from sgn_tf._util.progress import log
from sgn_tf.cli.config import read_gin
from sgn_tf.data.dataset import Dataset
from sgn_tf.methods.scaling import FIT_FOLLOWS_LENGTH, Stretch
from sgn_tf.recipe import Length, Recipe
from sgn_tf.training.plan import Plan
from sgn_tf.training.tensorflow.pipeline import epoch_size

# A few missing images, or another validation split, still leave it the paper's dataset.
_SAME_DATA = 1.25


def rescaled(recipe: Recipe, dataset: Dataset, stored_config: Path | None = None) -> Recipe:
    """The recipe with each value of its `lengths` at the same share of this run, which it says.

    A stored run that began with the values as they are goes on with them.
    """
    rules = {f"fit.{name}": rule for name, rule in FIT_FOLLOWS_LENGTH.items()}
    owner, before = type(recipe.method).__name__, _values(recipe)
    rules |= {f"{owner}.{name}": rule for name, rule in recipe.method.follows_length.items()}
    names = [name for name in recipe.lengths if name in rules and before[name]]
    if not names:
        return recipe
    training = recipe.request.fit
    if training.epochs is None:
        training = Plan.choose(recipe.request, dataset).training
    assert training.epochs
    rows = epoch_size(dataset.train.labels, training.examples_per_class)
    length = Length(training.epochs, training.batch_size, rows)
    after = {
        name: rules[name](before[name], _stretch(recipe.lengths[name], length)) for name in names
    }
    after = {name: value for name, value in after.items() if value != before[name]}
    if not after:
        return recipe
    if stored_config and stored_config.exists():
        begun = _values(read_gin(stored_config, [], {}))
        if all(begun.get(name) == before[name] for name in after):
            log.info(f"Recipe:   the stored run keeps {', '.join(after)} as it began, not scaled")
            return recipe
    changes = (f"{name} from {_shown(before[name])} to {_shown(after[name])}" for name in after)
    log.info(f"Recipe:   scaled to the length of this run: {', '.join(changes)}")

    def of(prefix: str) -> dict[str, Any]:
        return {n.removeprefix(prefix): v for n, v in after.items() if n.startswith(prefix)}

    return replace(
        recipe,
        method=replace(recipe.method, **of(f"{owner}.")),
        training={**recipe.training, **of("fit.")},
        lengths={},
    )


def _stretch(meant: Length, run: Length) -> Stretch:
    epochs = steps = run.epochs / meant.epochs
    if meant.batch_size and run.batch_size:
        steps *= meant.batch_size / run.batch_size
    if meant.rows and run.rows and abs(math.log(run.rows / meant.rows)) > math.log(_SAME_DATA):
        steps *= run.rows / meant.rows
    return Stretch(epochs, steps)


def _values(recipe: Recipe) -> dict[str, Any]:
    groups = {type(recipe.method).__name__: vars(recipe.method), "fit": recipe.training}
    return {f"{owner}.{name}": v for owner, own in groups.items() for name, v in own.items()}


def _shown(value: Any) -> str:
    return f"[{', '.join(map(_shown, value))}]" if isinstance(value, list | tuple) else f"{value:g}"
