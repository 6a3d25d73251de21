"""One trial: a training run and its score."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from sgn_tf._util.errors import Diverged, SgnError
from sgn_tf.data.dataset import Dataset
from sgn_tf.recipe import Recipe
from sgn_tf.runs.directory import Record
from sgn_tf.runs.searches import COMPLETED, DIVERGED, FAILED, Trial
from sgn_tf.targets import target_of
from sgn_tf.training.tensorflow.memory import graphs_released

_SCORED_SHARE = 0.1


def score(history: Sequence[Record], goal: tuple[str, bool] = ("accuracy", True)) -> float:
    """On the given validation labels, over the last tenth of the epochs. An error is negated."""
    last = history[-math.ceil(_SCORED_SHARE * len(history)) :]
    return fmean(record[f"validation_{goal[0]}"] for record in last) * (1 if goal[1] else -1)


def run_trial(trial: Trial, recipe: Recipe, dataset: Dataset, run_dir: Path) -> Trial:
    """Trains, resumes or reuses the trial's run. Only an interruption ends the search."""
    with graphs_released():
        try:
            history = recipe.run(dataset, run_dir).history
        except Diverged as error:
            return replace(trial, status=DIVERGED, message=error.cause)
        except Exception as error:  # such as a lack of memory, or a fault in a plugin
            kind = "" if isinstance(error, SgnError) else f"{type(error).__name__}: "
            return replace(trial, status=FAILED, message=kind + " ".join(str(error).split())[:500])
    return replace(
        trial,
        status=COMPLETED,
        score=score(history, target_of(dataset).goal),
        validation_accuracy=history[-1].get("validation_accuracy"),
        test_accuracy=history[-1].get("test_accuracy"),
        message="",
    )
