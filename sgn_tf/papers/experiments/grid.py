"""The runs behind an experiment's cells."""

from __future__ import annotations

import functools
import hashlib
import itertools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from sgn_tf.papers.experiments.declarations import Cell, Condition, Experiment
from sgn_tf.papers.experiments.results import Result
from sgn_tf.papers.experiments.scale import Scale
from sgn_tf.recipe import Recipe
from sgn_tf.runs.directory import RunDirectory
from sgn_tf.tuning.space import with_settings

Item = TypeVar("Item")
Settings = Mapping[str, Any]


class Shard(NamedTuple):
    number: int = 1  # from 1
    total: int = 1

    def of(self, items: Sequence[Item]) -> Sequence[Item]:
        return items[self.number - 1 :: self.total]


@dataclass(frozen=True)
class Run:
    cell: Cell  # the first that asked for it
    recipe: Recipe
    directory: RunDirectory

    @property
    def divergence(self) -> Path:
        """Marks a run that diverged, which the same seed would do again."""
        return self.directory.path / "diverged.txt"

    @property
    def has_ended(self) -> bool:
        return self.directory.finished or self.divergence.exists()


class Grid:
    """A run's directory is named for its settings, so experiments share the runs they agree on."""

    def __init__(
        self,
        experiment: Experiment,
        cells: Sequence[Cell],
        scale: Scale,
        *,
        read_recipe: Callable[[Condition, str], Recipe],
        output: Path,
        seeds: int,
        search: bool,
    ) -> None:
        self.experiment, self.cells, self.scale = experiment, cells, scale
        self.seeds, self.search = seeds, search
        self._read_recipe, self._output = functools.cache(read_recipe), output

    def trials(self, shard: Shard) -> list[Run]:
        """The runs of the search. A cell's search and its later seeds stay in one shard."""
        cells = shard.of(self.cells)
        return _distinct(self._run(c, 0, settings) for c in cells for settings in self._space(c))

    def runs(self, shard: Shard) -> list[Run]:
        """The trials, then the other runs. Until a search ends, Tables 5 and 6 stand in for it."""
        chosen = {c: self._chosen(c) for c in (shard.of(self.cells) if self.search else self.cells)}
        others = _distinct(
            self._run(cell, seed, settings)
            for seed in range(self.seeds)
            for cell, settings in chosen.items()
            if seed or not self._space(cell)
        )
        return [*self.trials(shard), *others] if self.search else list(shard.of(others))

    def results(self) -> list[Result]:
        """Call this once every run has ended."""
        results = []
        for cell in self.cells:
            settings = self._chosen(cell)
            runs = [self._run(cell, seed, settings).directory for seed in range(self.seeds)]
            finished = [run for run in runs if run.finished]
            title = self.scale.title_of(cell.condition)
            results.append(Result(*cell, title, finished, diverged=len(runs) - len(finished)))
        return results

    def _space(self, cell: Cell) -> list[Settings]:
        space = self.experiment.searches.get(cell.variant.method) if self.search else None
        if not space:
            return []
        return [dict(zip(space, row, strict=True)) for row in itertools.product(*space.values())]

    def _chosen(self, cell: Cell) -> Settings:
        """The trial with the best accuracy on the noisy validation labels, after the last epoch."""
        trials = [(settings, self._run(cell, 0, settings)) for settings in self._space(cell)]
        if not trials or not all(run.has_ended for _, run in trials):
            return {}

        def score(trial: tuple[Settings, Run]) -> float:
            run = trial[1].directory
            return run.read_metrics()["validation_accuracy"] if run.finished else -1

        return max(trials, key=score)[0]

    def _run(self, cell: Cell, seed: int, searched: Settings) -> Run:
        condition, variant = cell
        paper = self._read_recipe(condition, variant.method)
        settings = self.scale.carried_over(paper, {**variant.settings, **searched})
        recipe = with_settings(self.scale.apply(paper, condition), {**settings, "seed": seed})
        recipe = replace(recipe, data={**recipe.data, "seed": seed})
        source = Path(recipe.data.get("layout") or recipe.data["data"]).stem.removeprefix("tfds:")
        digest = hashlib.sha256(recipe.to_gin().encode(errors="replace")).hexdigest()[:8]
        name = f"{source[:40]} {condition.labels} {variant.method} seed{seed} {digest}"
        return Run(
            cell, recipe, RunDirectory(self._output / "runs" / re.sub(r"[^\w+.]+", "-", name))
        )


def _distinct(runs: Iterable[Run]) -> list[Run]:
    by_path: dict[Path, Run] = {}
    for run in runs:
        by_path.setdefault(run.directory.path, run)
    return list(by_path.values())
