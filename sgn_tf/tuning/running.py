"""A search from start to end: begin or continue it, and store the winner."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from sgn_tf._util.errors import SgnError, require
from sgn_tf._util.files import write_text
from sgn_tf._util.progress import log
from sgn_tf._util.publishing import discard, together
from sgn_tf._util.validation import check_choice, check_number
from sgn_tf.classifier import Classifier
from sgn_tf.data.dataset import Dataset
from sgn_tf.formats.loading import read_dataset
from sgn_tf.methods import Method
from sgn_tf.methods.base import method_class, suited
from sgn_tf.recipe import Recipe
from sgn_tf.runs.directory import AUTHOR, Record
from sgn_tf.runs.request import flattened
from sgn_tf.runs.searches import (
    ALGORITHMS,
    COMPLETED,
    FAILED,
    MOST_TRIALS,
    RUNNING,
    SearchDirectory,
    Trial,
    best_of,
)
from sgn_tf.runs.settings import ModelOptions, Training
from sgn_tf.targets import target_of
from sgn_tf.training.tensorflow.distribute import Cluster, default_strategy
from sgn_tf.tuning.proposals import Proposals
from sgn_tf.tuning.report import describe, plot_trials, write_table
from sgn_tf.tuning.space import checked_space, default_space, with_settings
from sgn_tf.tuning.trials import run_trial


@dataclass(frozen=True, kw_only=True)
class SearchResult:
    """The trials in the order in which they ran, the best of them, and its trained classifier."""

    trials: tuple[Trial, ...]
    best: Trial
    classifier: Classifier


def search(
    data: Any,
    labels: Any = None,
    *,
    method: Method | str = "sgn",
    algorithm: str | None = None,
    trials: int | None = None,
    values: Mapping[str, Iterable[Any]] | None = None,
    run_dir: str | Path | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> SearchResult:
    """Trains once for each choice of settings, and picks by accuracy on noisy validation data.

    Args:
        data: A `Dataset`, or anything that `load_dataset` reads.
        labels: The labels, if `data` holds inputs alone.
        method: One of `sgn_tf.methods`, or its name.
        algorithm: "grid" (the default), "random" or "bayesian".
        trials: The most trials to run. The default is the whole grid, or else ten.
        values: Lists of values for fields of the method or settings of `Classifier.fit`, to
            search instead of the method's own space.
        run_dir: Where the trials and results go, and where a search continues from. Without it,
            nothing is kept.
        overwrite: Replaces whatever search `run_dir` holds.
        **settings: Those of `Classifier` (`backbone`, …) and of its `fit` (`epochs`, …).

    Raises:
        SgnError: If `run_dir` holds a different search, or if every trial fails.
    """
    of_model, of_fit = ([f.name for f in fields(owner)] for owner in (ModelOptions, Training))
    for name in settings:
        check_choice("setting", name, [*of_model, *of_fit])
    model = {name: value for name, value in settings.items() if name in of_model}
    if model.get("backbone") is not None:
        model["backbone"] = str(model["backbone"])
    training = {name: value for name, value in settings.items() if name in of_fit}
    method = method if isinstance(method, Method) else method_class(method)()
    if not isinstance(data, Dataset):
        reading = SearchDirectory(run_dir).reading() if run_dir and not overwrite else None
        data = read_dataset(data, labels, seed=Training(**training).seed, reading=reading)
    recipe = Recipe(data=data.options, method=method, model=model, training=training)
    with tempfile.TemporaryDirectory() as scratch:
        return run_search(
            recipe,
            data,
            Path(run_dir or scratch),
            algorithm=algorithm,
            trials=trials,
            values=values,
            overwrite=overwrite,
        )


def run_search(
    recipe: Recipe,
    dataset: Dataset,
    path: Path,
    *,
    algorithm: str | None,
    trials: int | None,
    values: Mapping[str, Iterable[Any]] | None,
    overwrite: bool,
) -> SearchResult:
    """Where `path` holds a search, options that are None keep the values that they had."""
    check_choice("algorithm", algorithm, ALGORITHMS)
    check_number("trials", trials, 1, MOST_TRIALS, whole=True)
    require(
        Cluster(default_strategy()).is_alone,
        "A search runs in one process, on all of its GPUs. Unset TF_CONFIG.",
    )
    require(
        dataset.validation,
        "A search needs validation data, and this dataset has none. It is held out if "
        "validation_fraction is above 0 and a class has five rows or more.",
    )
    recipe = replace(
        recipe.located(dataset), compare=False, method=suited(recipe.method, target_of(dataset))
    )
    options = {
        "algorithm": algorithm,
        "trials": trials and int(trials),
        "values": None if values is None else checked_space(recipe, values),
    }
    directory = SearchDirectory(path)
    with directory.locked():
        dataset = dataset if overwrite else dataset.read_as(directory.reading())
        record, done = _open(directory, recipe, dataset, options, overwrite)
        with together(AUTHOR):
            write_text(directory.config, recipe.to_gin())
        _run_trials(directory, _as_begun(recipe, record["settings"]), dataset, record, done)
        best = best_of(done)
        if best is None:
            raise SgnError(
                f"All {len(done)} trials failed, so there is no winner. The first, with "
                f"{describe(done[0].settings)}: {done[0].message}"
            )
        note = "" if "data" in recipe.data else "# The data was in memory: name it with --data.\n"
        with together(AUTHOR):
            write_text(directory.best_config, note + with_settings(recipe, best.settings).to_gin())
        winner = Classifier.load(directory.run_of(best).path)
    return SearchResult(trials=tuple(done), best=best, classifier=winner)


def _open(
    directory: SearchDirectory, recipe: Recipe, dataset: Dataset, options: Record, overwrite: bool
) -> tuple[Record, list[Trial]]:
    """The record and the trials of the search that the directory holds, or else of a new one."""
    fingerprints = dataset.to_json()["fingerprints"]
    if directory.record.exists() and not overwrite:
        record, done = directory.read()
        if any(trial.status != FAILED for trial in done):
            stored = record["request"]
            # More trials continue a random or Bayesian search, but would move a grid's points.
            if stored["algorithm"] != "grid" and (options["trials"] or 0) >= len(done):
                stored["trials"] = options["trials"]
            directory.check_same_search(record, recipe.request, options, fingerprints)
            return record, done
    options = options | {"algorithm": options["algorithm"] or "grid"}
    record = {
        "request": options | flattened(recipe.request.to_json(only_changed=True)),
        "settings": recipe.request.flat(),
        "fingerprints": fingerprints,
        "space": options["values"] or default_space(recipe, dataset),
    }
    directory.start(record)
    return record, []


def _as_begun(recipe: Recipe, settings: Record) -> Recipe:
    """Trials can be compared only if a default that has since changed keeps its value."""
    kept: Record = {"method": {}, "model": dict(recipe.model), "fit": dict(recipe.training)}
    for name, value in recipe.request.flat().items():
        if settings.get(name, value) != value:
            group, _, own = name.partition(".")
            kept[group][own] = settings[name]
    method = replace(recipe.method, **kept["method"])
    return replace(recipe, method=method, model=kept["model"], training=kept["fit"])


def _run_trials(
    directory: SearchDirectory, recipe: Recipe, dataset: Dataset, record: Record, done: list[Trial]
) -> None:
    """Adds to `done`. A failed trial runs again, as its cause may have passed."""
    space, request = record["space"], record["request"]
    proposals = Proposals(space, request["algorithm"], request["trials"], recipe.request.fit.seed)
    log.info(f"Search:   {request['algorithm']}, {proposals.total} trials, in {directory.path}")
    with proposals.opened():
        for at, proposed in enumerate(iter(proposals.ask, None)):
            if at == len(done):
                done.append(Trial(number=at + 1, settings=proposed))
            title = f"Trial {at + 1}/{proposals.total} ({describe(done[at].settings)})"
            if done[at].status in (RUNNING, FAILED):
                log.info(f"\n{title}")
                with together(AUTHOR):
                    discard(directory.best_config)  # it marks the end of the search
                directory.write(record, done)
                chosen = with_settings(recipe, done[at].settings)
                done[at] = run_trial(done[at], chosen, dataset, directory.run_of(done[at]).path)
                directory.write(record, done)
                write_table(directory.table, space, done)
            else:
                title += " ran before"
            if done[at].status == COMPLETED:
                log.info(f"{title}: score {done[at].score:.4f}")
            else:
                log.info(f"{title}: {done[at].status}. {done[at].message}")
            proposals.tell(done[at].settings, done[at].score)
    write_table(directory.table, space, done)
    plot_trials(directory.picture, space, done)
