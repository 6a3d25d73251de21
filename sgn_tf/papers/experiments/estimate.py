"""What `--dry-run` prints: the runs, and roughly how long they would take."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from statistics import median

from sgn_tf._util.validation import check_choice
from sgn_tf.methods import Method
from sgn_tf.models.pretrained import is_pretrained
from sgn_tf.papers.experiments.declarations import DATASETS
from sgn_tf.papers.experiments.grid import Grid, Run, Shard

# Examples per CPU-second of cross-entropy training, as docs/reproducing.md describes.
_REFERENCE_MACHINE = "one thread of an AMD EPYC processor"
_REFERENCE_SPEEDS = {
    "mlp": 49_000,
    "cnn4": 2400,
    "wrn-28-2": 110,
    "resnet-34": 23,
    "resnet-50": 3.3,
    "inception-resnet-v2": 2.7,
}
_REFERENCE_SECONDS_TO_START = 3
# Forward passes without a gradient, for each network and example, beside a teacher's.
_FURTHER_PREDICTIONS = {"coteaching": 1, "dividemix": 5}


def describe_runs(grid: Grid, shard: Shard) -> str:
    runs = grid.runs(shard)
    done = [len(run.directory.read_history()) for run in runs]
    lines = []
    for run, epochs in zip(runs, done, strict=True):
        state = "begun" if epochs else "new"
        if run.has_ended:
            state = "finished" if run.directory.finished else "diverged"
        condition, variant = run.cell
        name = condition.labels if grid.scale.data else condition.name
        lines.append(
            f"{state:<9}{name:<28}{variant.name:<13}"
            f"{run.recipe.training['epochs']:>4} epochs  {run.directory.path.name}"
        )
    left = [
        (run, run.recipe.training["epochs"] - epochs)
        for run, epochs in zip(runs, done, strict=True)
        if not run.has_ended
    ]
    lines.append(
        f"\n{grid.scale.describe()}. Runs: {len(runs):,}, of which {len(left):,} to train."
    )
    if not all(trial.has_ended for trial in grid.trials(shard)):
        lines.append("The later seeds will take the settings that the search chooses.")
    if left:
        lines.append(_estimate(grid, runs, left))
    return "\n".join(lines)


def _estimate(grid: Grid, runs: Sequence[Run], left: Sequence[tuple[Run, int]]) -> str:
    """Within an experiment, the runs on one dataset share their backbone and their rows."""
    timed = defaultdict(list)
    for run in runs:
        for epoch in run.directory.read_history()[1:]:  # the first includes tracing
            timed[_data_of(run)].append(epoch["seconds"] / _work(run.recipe.method))
    paces = {data: median(seconds) for data, seconds in timed.items()}
    bases, total = {}, 0.0
    for run, epochs in left:
        data = _data_of(run)
        if data not in paces:
            paces[data] = _reference_seconds_per_epoch(grid, run)
        total += _REFERENCE_SECONDS_TO_START + epochs * paces[data] * _work(run.recipe.method)
        here = data in timed
        bases["of the epochs already trained" if here else f"measured on {_REFERENCE_MACHINE}"] = (
            here
        )
    advice = (
        " That is not this machine's speed: train two epochs, stop, and ask again to use its own."
    )
    return (
        f"Estimate: roughly {_duration(total)}, at the speed {' and that '.join(bases)}."
        f"{'' if all(bases.values()) else advice} "
        "Evaluation and a pretrained backbone's features come on top."
    )


def _data_of(run: Run) -> str:
    return run.recipe.data.get("layout") or run.recipe.data["data"]


def _reference_seconds_per_epoch(grid: Grid, run: Run) -> float:
    rows = DATASETS[run.cell.condition.dataset].rows_per_epoch
    if grid.scale.data:
        rows = len(run.recipe.load_dataset().train)
    name = run.recipe.model["backbone"]
    # A pretrained backbone is frozen, and an MLP trains on its features.
    backbone = "mlp" if is_pretrained(name) else name.lower().removesuffix("-scratch")
    check_choice("backbone", backbone, _REFERENCE_SPEEDS)
    return rows / _REFERENCE_SPEEDS[backbone]


def _work(method: Method) -> float:
    """A step's cost relative to cross-entropy's. A backward pass costs two forward passes."""
    predictions = method.has_teacher + _FURTHER_PREDICTIONS.get(method.name, 0)
    return method.num_networks * (method.num_views + predictions / 3)


def _duration(seconds: float) -> str:
    for unit, length in (("years", 31_557_600), ("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{float(f'{seconds / length:.2g}'):g} {unit}"
    return f"{seconds:.0f} seconds"
