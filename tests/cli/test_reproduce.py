"""Every experiment at a tiny scale. They share one output folder, and so most of their runs."""

import csv
import json
import shlex
import subprocess
import sys
from dataclasses import replace

import keras
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from sgn_tf import Classifier, load_dataset
from sgn_tf._util.errors import Diverged
from sgn_tf.cli.main import main
from sgn_tf.methods import SGN
from sgn_tf.papers.experiments import probes, running
from sgn_tf.papers.experiments.catalogue import EXPERIMENTS
from sgn_tf.recipe import Recipe
from sgn_tf.runs.directory import RunDirectory
from tests import miniature
from tests.support import blobs, overriding

SYMMETRIC = "--conditions symmetric:0.4"
WEBVISION = "--backbone mlp --image-size 4 --source webvision=web"
TINY = {
    "sgn-table1": f"{SYMMETRIC} --methods ce,sgn --seeds 2",
    "sgn-table2": "--methods sgn",
    "sgn-table3": f"{WEBVISION} --methods sgn --source clothing1m=clothing",
    "sgn-table4": SYMMETRIC,
    "sgn-table7": "--methods lr+lc,lr+lc+ep",
    "sgn-table8": f"{WEBVISION} --methods sgn,sgn+mixup",
    "sgn-figure2": f"{SYMMETRIC} --methods sgn,alpha:0.995,alpha:1",
    "sgn-figure3": f"{SYMMETRIC} --seeds 2",
    "sgn-figure4": f"{SYMMETRIC} --seeds 2",
    "sgn-figure5": f"{SYMMETRIC} --methods sgn,alpha:0.995,alpha:1",
    "refurbishment-figure2": "--methods ce,ls:-0.7",
    "refurbishment-figure3": "--conditions symmetric-other:0.2 --methods ce,ls:-0.7",
    "refurbishment-figure4": "--methods ce+dti",
    "refurbishment-figure5": "--methods ce+dti,l2+els",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reproduce")
    for name, rows, seed in (("train", 600, 0), ("test", 200, 1)):
        inputs, labels = blobs(rows, seed=seed, spread=2)
        wrong = (np.arange(rows) % 5 == 0) * (name == "train")
        frame = (
            pd.DataFrame(inputs).add_prefix("x").assign(label=labels, worst=(labels + wrong) % 3)
        )
        frame.to_csv(folder / f"{name}.csv", index=False)
    miniature.webvision(folder / "web", imagenet=True)
    miniature.clothing1m(folder / "clothing")
    return folder


@pytest.fixture(autouse=True)
def inside(folder, monkeypatch):
    monkeypatch.chdir(folder)


def reproduce(name, flags=None):
    flags = TINY[name] if flags is None else flags
    data = "" if "--source" in flags else "--data train.csv --test-data test.csv"
    return main(
        [
            "reproduce",
            name,
            *overriding(f"--epochs 3 --seeds 1 --output out {data}", shlex.split(flags)),
        ]
    )


def read_rows(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def only_run(output, pattern="*"):
    (path,) = (output / "runs").glob(pattern)
    return RunDirectory(path)


def dataset_of(run):
    return load_dataset(**run.read_record()["data"]["options"])


def test_no_experiment_is_left_out():
    assert {*TINY, "refurbishment-figure1"} == set(EXPERIMENTS)


@pytest.mark.parametrize("name", TINY)
def test_an_experiment_runs_to_its_outputs(name, folder, capsys):
    assert reproduce(name) == 0
    out = folder / "out"
    page, rows = (out / f"{name}-reduced.md").read_text(), read_rows(out / f"{name}-reduced.csv")
    assert "**Reduced scale: " in page and page in capsys.readouterr().out
    assert all(row["scale"].startswith("Reduced scale") for row in rows)
    assert all(f"{float(row['mean']):.2f}" in page for row in rows)
    if "table" in name:
        assert "| paper's |" in page and any(row["paper_mean"] for row in rows)
    else:
        assert np.asarray(Image.open(out / f"{name}-reduced.png")).std() > 0
        points = read_rows(out / f"{name}-reduced-points.csv")
        assert all(np.isfinite(float(point["mean"])) for point in points) and points


def test_figure_1_needs_no_flags(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["reproduce", "refurbishment-figure1"]) == 0
    written = sorted(path.suffix for path in (tmp_path / "runs/reproduce").glob("[!.]*"))
    assert written == [".csv", ".md", ".png"]


def test_finished_runs_are_reused(monkeypatch, capsys):
    reproduce("sgn-table1")
    monkeypatch.setattr(Recipe, "run", None)
    assert reproduce("sgn-figure3") == 0
    assert reproduce("sgn-table1", f"{SYMMETRIC} --methods ce,sgn,gce --seeds 3 --dry-run") == 0
    assert "Runs: 9, of which 5 to train." in capsys.readouterr().out


def test_the_students_row_equals_a_run_without_ema_prediction(folder, monkeypatch):
    # With the paper's EMA decay, the teacher lags far behind.
    monkeypatch.delitem(SGN.follows_length, "ema_decay")
    monkeypatch.setattr(probes, "_MOST_POINTS", 2)
    flags = f"{SYMMETRIC} --methods lr+lc,lr+lc+ep --epochs 4 --output lagging"
    assert reproduce("sgn-table4", flags) == 0
    student, teacher = (
        float(r["mean"]) for r in read_rows(folder / "lagging/sgn-table4-reduced.csv")
    )
    run = only_run(folder / "lagging")
    trained, dataset = Classifier.load(run.path), dataset_of(run)
    alone = Classifier(replace(trained.method, ema_prediction=False), backbone="mlp")
    alone.fit(dataset, **run.read_record()["settings"]["fit"])
    assert student == pytest.approx(100 * alone.metrics["test_accuracy"])
    assert teacher == pytest.approx(100 * trained.metrics["test_accuracy"])
    assert student != teacher

    history, frame = run.read_history(), pd.read_csv("train.csv")
    correct = trained.predict(frame) == frame["label"].to_numpy()
    assert history[-1]["clean_train_accuracy"] == correct[dataset.train.rows].mean()
    assert history[-1]["clean_validation_accuracy"] == correct[dataset.validation.rows].mean()
    assert [epoch["epoch"] for epoch in history if "clean_train_accuracy" in epoch] == [1, 3, 4]


def test_an_interrupted_grid_resumes_with_the_same_measurements(folder, monkeypatch, capsys):
    class Interrupt(keras.callbacks.Callback):
        def on_epoch_begin(self, epoch, logs=None):
            if epoch == 0:
                initial.extend(weight.numpy() for weight in self.model.learned_weights)
            else:
                raise KeyboardInterrupt

    initial, flags, probes_for = [], "--methods ce --output resumed", running.probes_for
    with monkeypatch.context() as patch:
        patch.setattr(running, "probes_for", lambda *given: [*probes_for(*given), Interrupt()])
        assert reproduce("refurbishment-figure2", flags) == 130
    assert reproduce("refurbishment-figure2", flags) == 0
    assert "Resuming in epoch 2" in capsys.readouterr().err

    run = only_run(folder / "resumed")
    trained, last = Classifier.load(run.path), run.read_history()[-1]
    final = [weight.numpy() for weight in trained._fitted.model.trainable_variables]
    moved = sum(np.square(a - b).sum() for a, b in zip(final, initial, strict=True))
    assert last["weight_movement"] == pytest.approx(np.sqrt(moved), rel=1e-4)
    assert last["weight_norm"] ** 2 == pytest.approx(sum((w**2).sum() for w in final), rel=1e-4)

    frame = pd.read_csv("test.csv")
    probabilities = trained.predict_proba(frame)
    wrong = probabilities.argmax(axis=1) != frame["label"].to_numpy()
    assert last["confidence_when_wrong"] == pytest.approx(probabilities[wrong].max(1).mean(), 1e-4)
    shares = json.loads((run.path / "confidence.json").read_text())
    assert [sum(shares["wrong"]), sum(shares["correct"])] == pytest.approx(
        [wrong.mean(), 1 - wrong.mean()]
    )


def test_the_last_shard_writes_the_results_and_divergence_is_one(folder, monkeypatch, capsys):
    def diverge(recipe, *_, **__):
        tried.append(recipe.method.name)
        raise Diverged("The loss became NaN or infinite in epoch 1.", "Try a lower learning rate.")

    tried, page = [], folder / "shards/refurbishment-figure5-reduced.md"
    monkeypatch.setattr(Recipe, "run", diverge)
    flags = "--methods ce,l2 --output shards"
    assert reproduce("refurbishment-figure5", f"{flags} --shard 2/2") == 0
    assert "left to other shards: 1" in capsys.readouterr().out and not page.exists()
    assert reproduce("refurbishment-figure5", f"{flags} --shard 1/2") == 0
    assert "| CE | diverged |" in page.read_text()
    assert reproduce("refurbishment-figure5", flags) == 0
    assert tried == ["ce", "l2"]


def test_a_search_trains_the_winners_other_seeds(folder, monkeypatch):
    table = replace(EXPERIMENTS["sgn-table2"], searches={"gce": {"q": (0.1, 1.0)}})
    monkeypatch.setitem(EXPERIMENTS, "sgn-table2", table)
    assert reproduce("sgn-table2", "--methods gce --search --seeds 2 --output search") == 0
    trials = [RunDirectory(path) for path in (folder / "search/runs").glob("*seed0*")]
    trials.sort(key=lambda run: run.read_record()["settings"]["method"]["q"])
    best = max(trials, key=lambda run: run.read_metrics()["validation_accuracy"])
    again = only_run(folder / "search", "*seed1*")
    assert again.read_record()["settings"]["method"] == best.read_record()["settings"]["method"]
    (row,) = read_rows(folder / "search/sgn-table2-reduced.csv")
    mean = 50 * sum(run.read_metrics()["test_accuracy"] for run in (best, again))
    assert len(trials) == 2 and float(row["mean"]) == pytest.approx(mean)


def test_changed_data_is_not_mixed_with_finished_runs(folder, capsys):
    reproduce("sgn-table2")
    original = (folder / "test.csv").read_text()
    try:
        (folder / "test.csv").write_text("\n".join(original.splitlines()[:-1]))
        assert reproduce("sgn-table2") == 2
    finally:
        (folder / "test.csv").write_text(original)
    assert "the test data changed. Delete that run, or choose another --output." in (
        capsys.readouterr().err
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "Name an experiment"),
        ("sgn-tabel1", "Did you mean 'sgn-table1'?"),
        ("sgn-table2", "--source cifar10n=LABEL_FILE and --source cifar100n=LABEL_FILE"),
        ("sgn-table8", "--source webvision=ROOT"),
        ("sgn-table8 --source web", "write NAME=PATH"),
        ("sgn-table8 --source webvision=nowhere", "no file or folder named nowhere"),
        ("sgn-table1 --data digits --shard 0/4", "I from 1 to N"),
        ("sgn-table1 --data digits --seeds 0", "--seeds must be"),
        ("sgn-table1 --data digits --epochs 0", "--epochs must be"),
        ("sgn-table1 --data digits --methods sng", "Did you mean 'sgn'?"),
        ("sgn-table1 --data digits --conditions worst", "Unknown --conditions value 'worst'"),
        ("sgn-table1 --data train.csv", "Give one with --test-data"),
        ("sgn-table1 --data train.csv --label-column truth", "lacks: truth"),
        ("sgn-table1 --backbone cnn5 --methods ce --dry-run", "Did you mean 'cnn4'?"),
        ("sgn-table4 --test-data test.csv", "--test-data needs --data"),
        ("sgn-table4 --data digits --search", "--search is for sgn-table1 and sgn-table2"),
        ("refurbishment-figure1 --epochs 3", "trains nothing"),
    ],
)
def test_a_mistake_is_named(flags, message, capsys):
    assert main(["reproduce", *flags.split()]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("flags", ["--help", "--list", "sgn-table4 --list"])
def test_help_and_lists_import_no_tensorflow(flags):
    command = [sys.executable, "-X", "importtime", "-m", "sgn_tf.reproduce", *flags.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "sgn-table" in done.stdout and "numpy" in done.stderr
    assert "tensorflow" not in done.stderr
