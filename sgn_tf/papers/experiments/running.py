"""Trains the runs of a grid that have not ended yet."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from sgn_tf._util.errors import Advised, Diverged, SgnError, require
from sgn_tf._util.files import write_text
from sgn_tf._util.progress import log
from sgn_tf.data.dataset import Dataset
from sgn_tf.papers.experiments.grid import Grid, Run, Shard
from sgn_tf.papers.experiments.probes import probes_for
from sgn_tf.training.tensorflow.distribute import Cluster, default_strategy
from sgn_tf.training.tensorflow.memory import graphs_released


def train_grid(grid: Grid, shard: Shard) -> None:
    require(
        Cluster(default_strategy()).is_alone,
        "An experiment runs in one process, on all of its GPUs. Unset TF_CONFIG, and spread the "
        "runs over machines with --shard.",
    )
    trials = grid.trials(shard)
    _train_all(grid, trials, "Trial")
    # The later seeds are known only now that the search has ended.
    _train_all(grid, grid.runs(shard)[len(trials) :], "Run")


def _train_all(grid: Grid, runs: Sequence[Run], kind: str) -> None:
    options: Mapping[str, Any] | None = None
    for number, run in enumerate(runs, 1):
        if run.recipe.data != options:
            options, dataset = run.recipe.data, _load(grid, run)
        if run.directory.record.exists():
            _require_same_run(run, dataset)
        title = f"{kind} {number}/{len(runs)}: {run.directory.path}"
        if run.has_ended:
            log.info(f"{title} {'is finished' if run.directory.finished else 'diverged before'}")
            continue
        log.info(f"\n{title}")
        with graphs_released():
            _train(grid, run, dataset)


def _load(grid: Grid, run: Run) -> Dataset:
    dataset = run.recipe.load_dataset()
    log.info(f"Data:     {dataset}")
    require(
        dataset.test or not grid.scale.data,
        f"{grid.scale.data_name} has no test split. Give one with --test-data.",
    )
    require(dataset.validation, "The classes are too small to spare rows for validation.")
    return dataset


def _train(grid: Grid, run: Run, dataset: Dataset) -> None:
    probes = probes_for(grid.experiment.paper, run.recipe.method, dataset, run.directory)
    try:
        run.recipe.run(dataset, run.directory.path, callbacks=probes)
    except Diverged as error:
        write_text(run.divergence, error.cause + "\n")
        log.info(f"{error.cause} The results will count this run as diverged.")


def _require_same_run(run: Run, dataset: Dataset) -> None:
    try:
        run.directory.check_same_run(
            run.recipe.request, dataset.read_as(run.directory.reading()).to_json()
        )
    except Advised as error:
        raise SgnError(f"{error.cause} Delete that run, or choose another --output.") from error
