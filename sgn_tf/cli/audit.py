"""`sgn audit`."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from sgn_tf._util.errors import require, some
from sgn_tf._util.paths import existing_path
from sgn_tf._util.progress import log
from sgn_tf._util.validation import check_number
from sgn_tf.cli.flags import add_training_flags, read_recipe, start
from sgn_tf.runs.directory import RunDirectory

if TYPE_CHECKING:
    from sgn_tf.classifier import Classifier
    from sgn_tf.data.dataset import Dataset


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_training_flags(parser)
    add = parser.add_argument_group("audit").add_argument
    add("--folds", metavar="N", type=int, help="judge by cross-validation: N more trainings")
    add("--apply", metavar="DECISIONS.csv", help="apply the decisions of a review, and stop")
    add("--output", metavar="FILE.csv", type=Path, help="the corrected copy that --apply writes")


def run(arguments: argparse.Namespace) -> None:
    if arguments.apply is not None:
        _apply(arguments)
        return
    require(arguments.output is None, "--output goes with --apply. An audit writes to --run-dir.")
    check_number("--folds", arguments.folds, 2, whole=True)
    dataset, classifier, run_dir = (
        _reuse(arguments) if _is_python_run(arguments) else _fit(arguments)
    )
    from sgn_tf.label_audit import audit_labels
    from sgn_tf.training.tensorflow.distribute import Cluster, default_strategy

    audit = audit_labels(dataset, classifier, folds=arguments.folds, run_dir=run_dir)
    if Cluster(default_strategy()).is_chief:
        files = RunDirectory(run_dir)
        print(f"\n{audit}\n")
        if dataset.skipped:
            print(f"{f'Skipped ({len(dataset.skipped):,}), with reasons:':<29} {files.skipped}")
        print(f"All rows, most suspect first: {files.audit / 'labels.csv'}")
        print(f"Review them in a browser:     {files.audit / 'review.html'}")


def _fit(arguments: argparse.Namespace) -> tuple[Dataset, Classifier, Path]:
    recipe = read_recipe(arguments)
    dataset = recipe.load_dataset()
    log.info(f"Data:     {dataset}")
    run_dir = arguments.run_dir or recipe.default_run_dir(dataset)
    return dataset, recipe.run(dataset, run_dir, overwrite=arguments.overwrite), run_dir


def _is_python_run(arguments: argparse.Namespace) -> bool:
    """Whether all we have is a run that came without a recipe."""
    if not arguments.run_dir or arguments.data or arguments.config:
        return False
    run = RunDirectory(arguments.run_dir)
    return run.record.exists() and not run.config.exists()


def _reuse(arguments: argparse.Namespace) -> tuple[Dataset, Classifier, Path]:
    run = RunDirectory(arguments.run_dir)
    record = run.read_record()
    options = record["data"]["options"]
    extra = _other_flags(arguments, "run_dir", "folds", "plugin")
    require(
        not extra, f"The run in {run.path} was made from Python. To use {some(extra)}, add --data."
    )
    require(
        "data" in options,
        f"The run in {run.path} was trained on data in memory. Audit it from Python: "
        "sgn_tf.audit_labels(data, sgn_tf.Classifier.load(run_dir), run_dir=run_dir).",
    )
    start(arguments)
    from sgn_tf.classifier import Classifier
    from sgn_tf.formats.loading import load_dataset
    from sgn_tf.training.fitting import data_json

    classifier, dataset = Classifier.load(run.path), load_dataset(**options)
    log.info(f"Data:     {dataset}")
    run.check_same_run(classifier._fitted.plan.settings, data_json(dataset))
    return dataset, classifier, run.path


def _apply(arguments: argparse.Namespace) -> None:
    require(arguments.run_dir, "--apply needs --run-dir: the run whose audit was reviewed.")
    require(arguments.output, "--apply needs --output: the corrected copy to write.")
    decisions, output = existing_path(arguments.apply), arguments.output.expanduser()
    if extra := _other_flags(arguments, "run_dir", "apply", "output"):
        log.warning(f"--apply takes its data from the run, and ignores {some(extra)}.")
    from sgn_tf.auditing.corrections import apply_decisions

    applied = apply_decisions(RunDirectory(arguments.run_dir), decisions, output)
    print(
        f"Wrote {output}: {applied.relabelled:,} relabelled, {applied.dropped:,} dropped, "
        f"{applied.kept:,} kept.\n{applied.next_step}"
    )


def _other_flags(arguments: argparse.Namespace, *expected: str) -> list[str]:
    return [
        f"--{name.replace('_', '-')}"
        for name, value in vars(arguments).items()
        if name not in ("run", *expected) and value is not False and value not in (None, [])
    ]
