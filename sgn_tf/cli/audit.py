"""`sgn audit`."""

from __future__ import annotations

import argparse
import os
from typing import TYPE_CHECKING

from sgn_tf._util.errors import require
from sgn_tf._util.progress import log
from sgn_tf._util.validation import check_number
from sgn_tf.cli import apply
from sgn_tf.cli.flags import add_training_flags, read_job, start
from sgn_tf.data.dataset import Dataset
from sgn_tf.data.options import READING
from sgn_tf.runs.directory import RunDirectory

if TYPE_CHECKING:
    from sgn_tf.auditing.result import LabelAudit


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_training_flags(parser)
    add = parser.add_argument_group("audit").add_argument
    add("--folds", metavar="N", type=int, help="judge by cross-validation: N more trainings")
    apply.add_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    if arguments.apply is not None:
        apply.run(arguments)
        return
    require(arguments.output is None, "--output goes with --apply. An audit writes to --run-dir.")
    check_number("--folds", arguments.folds, 2, whole=True)
    run = arguments.run_dir and RunDirectory(arguments.run_dir)
    is_alone = not apply.other_flags(arguments, "run_dir", "folds", "plugin")
    if run and run.finished and is_alone and "TF_CONFIG" not in os.environ:
        dataset, audit, is_chief = *_audit_finished(run, arguments), True
    else:
        recipe, dataset = read_job(arguments)
        from sgn_tf.label_audit import audit_with
        from sgn_tf.training.tensorflow.distribute import Cluster, default_strategy

        run = run or RunDirectory(recipe.default_run_dir(dataset))
        fitted = recipe.run(dataset, run.path, overwrite=arguments.overwrite)
        audit = audit_with(fitted, dataset, arguments.folds, run)
        is_chief = Cluster(default_strategy()).is_chief
    if is_chief:
        print(f"\n{audit}\n")
        if dataset.skipped:
            print(f"{f'Skipped ({len(dataset.skipped):,}), with reasons:':<29} {run.skipped}")
        print(f"All rows, most suspect first: {run.audit / 'labels.csv'}")
        print(f"Review them in a browser:     {run.audit / 'review.html'}")


def _audit_finished(run: RunDirectory, arguments: argparse.Namespace) -> tuple[Dataset, LabelAudit]:
    """From the evidence of an earlier audit if there is one, which needs no TensorFlow."""
    from sgn_tf.auditing.evidence import Evidence
    from sgn_tf.auditing.result import conclude
    from sgn_tf.formats.loading import read_dataset
    from sgn_tf.label_audit import audit_with

    options = run.read_record()["data"]["options"]
    require(
        "data" in options,
        f"The run in {run.path} was trained on data in memory. Audit it from Python: "
        "sgn_tf.audit_labels(data, sgn_tf.Classifier.load(run_dir), run_dir=run_dir).",
    )
    dataset = read_dataset(**options, reading=run.reading() or READING)
    log.info(f"Data:     {dataset}")
    run.check_same_run(None, dataset.to_json())
    log.info(f"The run in {run.path} is finished; using it. --overwrite trains it again.")
    if (run.audit / "evidence.npz").exists() and not (arguments.folds or arguments.plugin):
        return dataset, conclude(Evidence(dataset), run)
    start(arguments)
    from sgn_tf.training.fitting import Fitted

    return dataset, audit_with(Fitted.load(run), dataset, arguments.folds, run)
