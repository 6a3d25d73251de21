"""`sgn audit`."""

from __future__ import annotations

import argparse
import hashlib
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sgn_tf._util.commands import command_line
from sgn_tf._util.errors import SgnError, require, some
from sgn_tf._util.files import to_json
from sgn_tf._util.paths import existing_path
from sgn_tf._util.progress import log
from sgn_tf._util.validation import check_number
from sgn_tf.cli import apply
from sgn_tf.cli.flags import add_training_flags, read_job, split_names, start
from sgn_tf.cli.pipeline import FLAGS, add_gate_flags
from sgn_tf.data.dataset import Dataset
from sgn_tf.data.options import LATER_OPTIONS, OPTIONS
from sgn_tf.formats.description import describe_dataset
from sgn_tf.noise.prior import LABELS_FROM
from sgn_tf.runs.directory import RunDirectory
from sgn_tf.runs.reading import Reading

if TYPE_CHECKING:
    from sgn_tf.auditing.result import LabelAudit
    from sgn_tf.training.fitted import Fitted

_DATA_FLAGS = ("data", "test_data", *OPTIONS)
_ASSUMED = ("labels_from", "probability_columns", "held_out", "overwrite")
_FILES = {
    "labels.csv": "All rows, most suspect first:",
    "issues.csv": "Other faults:",
    "unlabelled.csv": "Suggestions for the unlabelled:",
    "tags.csv": "Each tag in doubt:",
    "annotators.csv": "Each annotator's accuracy:",
    "review.html": "A review page to share:",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_training_flags(parser)
    add = parser.add_argument_group("audit").add_argument
    add_review_flags(add)
    add("--folds", metavar="N", type=int, help="cross-validate the network: N more trainings")
    add(
        "--probabilities",
        metavar="FILE",
        help="held-out probabilities from your own model: a table with a column per class, or .npy",
    )
    add("--probability-columns", metavar="A,B", type=split_names, help="the class of each column")
    add("--held-out", action="store_true", help="confirms that the probabilities are held out")
    add("--embeddings", metavar="FILE.npy", help="your own features, row by row with --data")
    add_gate_flags(parser)
    apply.add_arguments(parser)


def add_review_flags(add: Any) -> None:
    add(
        "--labels-from",
        choices=LABELS_FROM,
        type=str.lower,
        help="whether someone chose the labels by looking at the inputs, or they record what "
        "happened (default: judgement for pictures and texts, else outcome)",
    )
    add(
        "--decisions",
        metavar="FILE",
        action="append",
        default=[],
        help="audit again, with a review's decisions as verified labels; repeatable",
    )


def run(arguments: argparse.Namespace) -> dict[str, Any] | None:
    if arguments.apply is not None:
        return apply.run(arguments)
    require(arguments.output is None, "--output goes with --apply. An audit writes to --run-dir.")
    check_number("--folds", arguments.folds, 2, whole=True)
    require(
        arguments.probabilities or not (arguments.probability_columns or arguments.held_out),
        "--probability-columns and --held-out go with --probabilities.",
    )
    files = list(map(existing_path, arguments.decisions))
    run = arguments.run_dir and RunDirectory(arguments.run_dir)
    is_alone = not apply.other_flags(
        arguments, "run_dir", "folds", "labels_from", "plugin", "decisions", "verbose", *FLAGS
    )
    has_audit = run and (run.finished or run.evidence.exists())
    is_longer = run and run.outdated.exists()
    audit: LabelAudit | None
    fitted = None
    if arguments.probabilities or arguments.embeddings:
        audit, run = _by_own_model(arguments, run, files)
    elif has_audit and is_alone and "TF_CONFIG" not in os.environ:
        with run.reserved():
            audit = _again(arguments, run, files)
    else:
        audit, run, fitted = _by_training(arguments, run, files)
    if not audit:
        return None
    if run.finished and (is_longer or not run.test_audit.audited_rows.exists()):
        _audit_test_rows(arguments, run, fitted)
    return report(audit, run)


def _audit_test_rows(
    arguments: argparse.Namespace, run: RunDirectory, fitted: Fitted | None
) -> None:
    """In a folder of their own, so that no decision on them can reach training."""
    data = run.read_record()["data"]
    options, source = (
        data["options"],
        data["options"].get("test_data") or data["options"].get("data"),
    )
    if not (data["fingerprints"].get("test") and source) or options.get("layout"):
        return
    start(arguments)
    from sgn_tf.label_check import check_labels
    from sgn_tf.serving import Servable

    given = {name: options.get(name) for name in LATER_OPTIONS}
    given |= {"labels_from": arguments.labels_from, "same_units": True, "overwrite": True}
    try:
        model = Servable.of(fitted) if fitted else run.path
        check_labels(model, source, output=run.test_audit.path, **given)
    except SgnError as error:
        log.warning(f"The test rows were not audited. {error}")


def _by_training(
    arguments: argparse.Namespace, run: RunDirectory | None, files: list[Path]
) -> tuple[LabelAudit | None, RunDirectory, Fitted | None]:
    """Only a cluster's chief gets the audit."""
    recipe, dataset = read_job(arguments)
    from sgn_tf.auditing.concluding import conclude
    from sgn_tf.auditing.evidence import Evidence
    from sgn_tf.label_audit import audit_labels, holding, is_chief
    from sgn_tf.review.decisions.given import decisions_in

    run = run or RunDirectory(recipe.default_run_dir(dataset))
    dataset = dataset if arguments.overwrite else dataset.read_as(run.reading())
    if not dataset.train.inputs.has_features:
        given: dict[str, Any] = {"decisions": files or None, "overwrite": arguments.overwrite}
        return audit_labels(dataset, run_dir=run.path, **given), run, None
    decided = decisions_in(files, dataset, None if arguments.overwrite else run)
    with holding(run):
        fitted = recipe.run(dataset, run.path, overwrite=arguments.overwrite)
        evidence = Evidence(dataset, fitted, arguments.folds, labels_from=arguments.labels_from)
        saves = is_chief(evidence)
        audit = conclude(evidence, decided=decided, run=run, saves=saves)
    return audit if saves else None, run, fitted


def _by_own_model(
    arguments: argparse.Namespace, run: RunDirectory | None, files: list[Path]
) -> tuple[LabelAudit, RunDirectory]:
    from sgn_tf.label_audit import audit_labels

    own = {name: getattr(arguments, name) for name in ("probabilities", "embeddings")}
    assumed = {name: getattr(arguments, name) for name in _ASSUMED}
    usable = ("run_dir", "decisions", "verbose", *own, *assumed, *_DATA_FLAGS, *FLAGS)
    unused = apply.other_flags(arguments, *usable)
    require(not unused, f"No network is trained, so {some(unused)} cannot apply.")
    require(arguments.data, "--probabilities and --embeddings need --data, which has the labels.")
    from sgn_tf.formats.loading import read_dataset

    given = {n: v for n in _DATA_FLAGS if (v := getattr(arguments, n, None)) is not None}
    dataset = read_dataset(**given, validation_fraction=0, needs_features=False)
    log.info(describe_dataset(dataset))
    if run is None:
        paths = [path and str(existing_path(path)) for path in own.values()]
        digest = hashlib.sha256(to_json([dataset.options, paths]).encode(errors="replace"))
        name = f"{Path(dataset.options['data']).stem} audit {digest.hexdigest()[:6]}"
        run = RunDirectory(Path("runs", re.sub(r"[^\w+]+", "-", name)))
    return audit_labels(dataset, run_dir=run.path, decisions=files or None, **own, **assumed), run


def _again(arguments: argparse.Namespace, run: RunDirectory, files: list[Path]) -> LabelAudit:
    """From the evidence of an earlier audit where that is enough, which needs no TensorFlow."""
    from sgn_tf.auditing.concluding import conclude
    from sgn_tf.auditing.earlier import stored_round
    from sgn_tf.auditing.evidence import Evidence
    from sgn_tf.auditing.stored import stored_facts
    from sgn_tf.noise.consensus import with_consensus
    from sgn_tf.own_model import own_evidence
    from sgn_tf.review.decisions.given import decisions_in
    from sgn_tf.review.rounds import with_verified

    own = {} if arguments.folds and run.finished else stored_facts(run.evidence).get("request", {})
    dataset = _read_again(run, own or run.read_record()["data"], is_own=bool(own))
    decided = decisions_in(files, dataset, run)
    is_stale = arguments.folds or arguments.plugin or (run.outdated.exists() and not own)
    stored = None if is_stale else stored_round(run, dataset)
    asks_again = decided or arguments.labels_from
    if own:
        require(
            stored,
            f"The audit in {run.path} came from your own model, and cannot be repeated with other "
            "data or flags. Give --data, with --probabilities or --embeddings.",
        )
        evidence = own_evidence(dataset, embeddings=own["embeddings"] if asks_again else None)
        evidence.labels_from = arguments.labels_from
        return conclude(evidence, decided=decided, stored=stored, run=run)
    run.check_same_run(None, with_consensus(with_verified(dataset), quietly=True).to_json())
    log.info(f"The run in {run.path} is finished; using it. --overwrite trains it again.")
    if stored and not asks_again:
        return conclude(Evidence(dataset), stored=stored, run=run)
    start(arguments)
    from sgn_tf.training.fitted import Fitted

    evidence = Evidence(
        dataset, Fitted.load(run), arguments.folds, labels_from=arguments.labels_from
    )
    return conclude(evidence, decided=decided, stored=stored, run=run)


def _read_again(run: RunDirectory, data: dict[str, Any], is_own: bool) -> Dataset:
    from sgn_tf.formats.loading import read_dataset
    from sgn_tf.review.record import AuditRecord

    advice = "with the same arguments" if is_own else "with sgn_tf.Classifier.load(run_dir)"
    require(
        "data" in data["options"],
        f"The run in {run.path} was made from data in memory. Audit it from Python: call "
        f"sgn_tf.audit_labels {advice}, and with run_dir and any decisions.",
    )
    reading = Reading(**AuditRecord.read(run).reading) if is_own else run.reading()
    dataset = read_dataset(**data["options"], reading=reading, needs_features=not is_own)
    if not reading.is_judged:
        log.info(describe_dataset(dataset))
    return dataset


def report(audit: LabelAudit, run: RunDirectory) -> dict[str, Any]:
    """Prints it, and gives the result for `--json`."""
    from sgn_tf.review.retraining import plugins_of

    summary, width = audit.summary, max(map(len, _FILES.values()))
    print(f"\n{audit}\n")
    if skipped := summary["skipped"]:
        print(f"{f'Skipped ({skipped:,}), with reasons:':<{width}} {run.skipped}")
    for name, title in _FILES.items():
        if (run.audit / name).exists() and (name != "issues.csv" or summary["issues"]):
            print(f"{title:<{width}} {run.audit / name}")
    print(f"{'Review them in a browser:':<{width}} {command_line('review', run.path)}")
    if (test := run.test_audit).audited_rows.exists():
        print(f"{'Review the test rows:':<{width}} {command_line('review', test.path)}")
    if not summary["spot_check_done"] and (rows := len(audit.to_frame("spot_check"))):
        again = command_line("audit", "--run-dir", run.path, plugins=plugins_of(run))
        print(
            f"\nThe {rows} rows of the review's spot check measure the noise rate. For a report on "
            f"your\ndecisions, then run: {again}"
        )
    return {**summary, "run_dir": str(run.path)}
