"""`sgn train`."""

from __future__ import annotations

import argparse
import textwrap
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sgn_tf._util.commands import command_line
from sgn_tf._util.errors import require
from sgn_tf._util.files import write_json
from sgn_tf.cli.flags import Switch, add_training_flags, read_job
from sgn_tf.cli.pipeline import add_json_flag
from sgn_tf.data.warnings import warnings_so_far
from sgn_tf.runs.directory import RunDirectory

if TYPE_CHECKING:
    from sgn_tf.data.dataset import Dataset
    from sgn_tf.training.fitting import Fitted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_training_flags(parser)
    parser.add_argument(
        "--compare",
        action=Switch,
        help="also train plain cross-entropy, and say whether the method helped",
    )
    parser.add_argument("--more-epochs", metavar="N", type=int, help="lengthen a finished run")
    add_json_flag(parser)


def run(arguments: argparse.Namespace) -> dict[str, Any]:
    more = arguments.more_epochs
    require(not (more and arguments.overwrite), "Choose --more-epochs or --overwrite, not both.")
    recipe, dataset = read_job(arguments)
    from sgn_tf.methods import CE
    from sgn_tf.targets import target_of
    from sgn_tf.training.tensorflow.distribute import Cluster, default_strategy

    if arguments.compare is not None:
        recipe = replace(recipe, compare=arguments.compare)
    target_of(dataset).require_defined({"--compare": recipe.compare})
    run_dir = arguments.run_dir or recipe.default_run_dir(dataset)
    fitted = recipe.run(dataset, run_dir, overwrite=arguments.overwrite, more_epochs=more)
    baseline = None
    if recipe.compare and recipe.method != CE():
        plain, folder = replace(recipe, method=CE(), compare=False), RunDirectory(run_dir).baseline
        baseline = plain.run(dataset, folder, overwrite=arguments.overwrite, more_epochs=more)
    if Cluster(default_strategy()).is_chief:
        _report(dataset.read_as(fitted.reading), fitted, baseline, run_dir)
        for title, words in _next_steps(dataset.options, run_dir).items():
            print(f"{title + ':':<18} {command_line(*words, plugins=recipe.plugins)}")
    compared = {"baseline": baseline.metrics} if baseline else {}
    result = {"run_dir": str(run_dir), **fitted.metrics, **compared}
    said = [*dataset.warnings, *warnings_so_far()]
    return result | ({"warnings": said} if said else {})


def _report(dataset: Dataset, fitted: Fitted, baseline: Fitted | None, run_dir: Path) -> None:
    from sgn_tf._util.plots import plot_curves
    from sgn_tf.cli import advice
    from sgn_tf.cli.assessment import estimated_noise, held_out_evaluation, lead_over

    run, name = RunDirectory(run_dir), fitted.plan.method.name
    models = {name: fitted} | ({"ce": baseline} if baseline else {})
    paragraphs, figures = [fitted.plan.target.describe_rule(fitted.metrics)], []
    pictures = f"Learning curves:   {run.curves}"
    if evaluation := held_out_evaluation(dataset, fitted):
        figures = [evaluation.describe("test rows" if dataset.test else "validation rows")]
        if not run.evaluation.exists():
            evaluation.plot(run.evaluation)
        pictures += f"\nOther pictures:    {run.evaluation}"
    if baseline:
        plot_curves({name: model.history for name, model in models.items()}, run.curves)
    if baseline and dataset.validation:
        lead = lead_over(fitted, baseline, dataset.validation)
        write_json(run.comparison, asdict(lead))
        paragraphs.append(advice.describe_lead(name, lead, len(dataset.validation)))
    paragraphs.append(advice.describe_noise(estimated_noise(dataset, fitted)))
    parts = [part.inputs for part in (dataset.train, dataset.validation) if part]
    paragraphs += fitted.plan.architecture.encoder.remarks(parts)
    print(
        "\n"
        + advice.accuracy_table(
            {name: model.metrics for name, model in models.items()}, fitted.plan.target
        ),
        *figures,
        *(textwrap.fill(text, 90, break_on_hyphens=False) for text in paragraphs if text),
        pictures,
        sep="\n\n",
    )


def _next_steps(options: Mapping[str, Any], run_dir: Path) -> dict[str, list[object]]:
    steps: dict[str, list[object]] = {"List wrong labels": ["audit", "--run-dir", run_dir]}
    if not options.get("layout"):  # `predict` reads no published dataset's layout
        flags = [
            f"--{name.replace('_', '-')}={options[name]}"
            for name in ("image_root", "sheet")
            if options.get(name)
        ]
        steps["Label any data"] = ["predict", run_dir, options["data"], *flags]
    return steps | {"Serve the model": ["export", run_dir]}
