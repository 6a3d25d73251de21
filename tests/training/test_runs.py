"""What a run directory accepts and refuses, and how a run fails."""

import json
import shutil

import keras
import numpy as np
import pytest
import tensorflow as tf

from sgn_tf._util.errors import Diverged, SgnError
from sgn_tf._util.files import write_json
from sgn_tf.classifier import Classifier
from sgn_tf.cli.main import main
from sgn_tf.methods import SGN
from sgn_tf.runs.directory import RunDirectory
from sgn_tf.targets.classes.target import Classes
from sgn_tf.training.evaluation import summarize
from tests.support import blobs, overriding
from tests.training.processes import Command, assert_same_run, history

FLAGS = "--method ce --backbone mlp --epochs 2 --batch-size 16 --no-compare"


def train(data, run, flags=""):
    return main(
        ["train", "--data", str(data), "--run-dir", str(run), *overriding(FLAGS, flags.split())]
    )


def contents(run):
    files = (path for path in run.rglob("*") if path.is_file() and path.name != ".lock")
    return {path: path.read_bytes() for path in files}


class AtEpoch(keras.callbacks.Callback):
    def __init__(self, epoch, action):
        super().__init__()
        self.epoch, self.action = epoch, action

    def on_epoch_begin(self, epoch, logs=None):
        if epoch == self.epoch:
            self.action(self.model)


def interrupt(_):
    raise KeyboardInterrupt


@pytest.fixture(scope="module")
def original(pictures, tmp_path_factory):
    run = tmp_path_factory.mktemp("finished")
    assert train(pictures, run) == 0
    return run


@pytest.fixture
def finished(original, tmp_path):
    return shutil.copytree(original, tmp_path / "run")


@pytest.fixture(params=["finished", "unfinished"])
def run(request, finished):
    if request.param == "unfinished":
        (finished / "metrics.json").unlink()
    return finished


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--epochs 3", "fit.epochs was 2 and is now 3"),
        ("--method gce", "method.name was 'ce' and is now 'gce'"),
        ("--backbone cnn4", "model.backbone was 'mlp' and is now 'cnn4'"),
        ("--gin fit.momentum=0.5", "fit.momentum was 0.9 and is now 0.5"),
        ("--noise pair:0.2", "load_dataset.noise was unset and is now 'pair:0.2'"),
    ],
)
def test_changed_settings_are_named(flags, cause, run, pictures, capsys):
    before = contents(run)
    assert train(pictures, run, flags) == 2
    assert cause in capsys.readouterr().err
    assert contents(run) == before


@pytest.mark.parametrize(("array", "part"), [("x_train", "training"), ("y_test", "test")])
def test_changed_data_is_named(array, part, run, pictures, tmp_path, capsys):
    arrays = dict(np.load(pictures))
    arrays[array][:20] = arrays[array][0]
    np.savez(tmp_path / "changed.npz", **arrays)
    assert train(tmp_path / "changed.npz", run) == 2
    assert f"the {part} data changed" in capsys.readouterr().err


def test_a_newer_format_is_refused(run, pictures, capsys):
    record = json.loads((run / "run.json").read_text())
    write_json(run / "run.json", record | {"format_version": 99})
    before = contents(run)
    assert train(pictures, run) == main(["train", "--run-dir", str(run)]) == 2
    assert capsys.readouterr().err.count("has format_version 99") == 2
    with pytest.raises(SgnError, match="Upgrade"):
        Classifier.load(run)
    assert contents(run) == before


def test_a_second_process_is_refused(finished):
    before = contents(finished)
    with RunDirectory(finished).locked():
        status, screen = Command("train", "--run-dir", finished, "--overwrite").wait()
    assert status == 2 and "Another process is using" in screen
    assert contents(finished) == before


def test_a_finished_run_is_reused_until_it_is_overwritten(finished, pictures, tmp_path, capsys):
    before = contents(finished)
    assert train(shutil.copy(pictures, tmp_path / "moved.npz"), finished) == 0
    assert "is finished" in capsys.readouterr().err
    assert contents(finished) == before

    (finished / "notes.txt").write_text("mine")
    assert train(pictures, finished, "--epochs 1 --overwrite") == 0
    assert len(history(finished)) == len(list((finished / "tensorboard").iterdir())) == 1
    assert (finished / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("run.json", "{", "Cannot read"),
        ("run.json", '{"format_version": 1}', "is damaged"),
        ("run.json", "{}", "no format_version"),
        ("history.jsonl", '{"epoch"', "history.jsonl"),
        ("model.weights.h5", "", "Cannot read the model"),
    ],
)
def test_a_damaged_file_is_named(name, text, cause, finished, pictures, capsys):
    (finished / name).write_text(text)
    assert train(pictures, finished) == 2
    assert cause in capsys.readouterr().err


def test_a_damaged_checkpoint_is_named(finished, pictures, capsys):
    (finished / "metrics.json").unlink()
    checkpoint = finished / "checkpoints/latest.npz"
    checkpoint.write_bytes(checkpoint.read_bytes()[:5000])
    assert train(pictures, finished) == 2
    assert f"Cannot resume from {checkpoint}" in capsys.readouterr().err


def test_a_folder_with_other_results_is_left_alone(pictures, tmp_path, capsys):
    (tmp_path / "metrics.json").write_text("mine")
    assert train(pictures, tmp_path, "--overwrite") == 2
    assert "not a run directory" in capsys.readouterr().err
    assert (tmp_path / "metrics.json").read_text() == "mine"


def test_the_command_resumes_a_run_from_python(pictures, tmp_path):
    model = Classifier(SGN(smoothing=0.01), backbone="mlp")
    settings = {"epochs": np.int64(3), "seed": 4, "drop_epochs": (1,)}
    model.fit(pictures, run_dir=tmp_path / "whole", **settings)
    with pytest.raises(KeyboardInterrupt):
        model.fit(pictures, run_dir=tmp_path / "run", callbacks=[AtEpoch(1, interrupt)], **settings)
    with pytest.raises(SgnError, match=r"has not finished.*sgn train --run-dir"):
        Classifier.load(tmp_path / "run")
    for _ in ("resumes", "reuses"):
        assert main(["train", "--run-dir", str(tmp_path / "run"), "--no-compare"]) == 0
    assert_same_run(tmp_path / "run", tmp_path / "whole")


def test_a_nan_loss_stops_with_advice_and_keeps_the_last_good_checkpoint(tmp_path, capsys):
    def spoil(trainer):
        weight = trainer.learned_weights[0]
        weight.assign(weight * np.nan)

    data, model = blobs(), Classifier("ce")
    with pytest.raises(Diverged, match=r"loss became NaN.* epoch 3.*lower learning rate.*is kept"):
        model.fit(*data, epochs=4, run_dir=tmp_path, callbacks=[AtEpoch(2, spoil)])
    assert len(history(tmp_path)) == 2 and not (tmp_path / "metrics.json").exists()
    # The inputs were arrays, which only Python can give again.
    assert main(["train", "--run-dir", str(tmp_path)]) == 2
    assert "data in memory" in capsys.readouterr().err
    assert model.fit(*data, epochs=4, run_dir=tmp_path).evaluate(*data)["accuracy"] > 0.9


def test_a_lack_of_memory_comes_with_advice():
    def exhaust(_):
        raise tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor")

    with pytest.raises(SgnError, match=r"out of memory.*--batch-size"):
        Classifier("ce").fit(*blobs(), epochs=1, callbacks=[AtEpoch(0, exhaust)])


def test_mixed_precision_keeps_heads_weights_and_the_model_in_float32():
    def note(trainer):
        for layer in trainer.networks[0].layers + trainer.teachers[0].layers:
            if layer.weights and not isinstance(layer, keras.layers.Normalization):
                kind = "head" if layer.name in ("mean", "factor") else "body"
                seen.add((kind, layer.compute_dtype, layer.variable_dtype))

    seen, labels = set(), np.arange(96) % 3
    noise = np.random.default_rng(0).integers(0, 60, (96, 8, 8))
    images = (80 * labels[:, None, None] + noise).astype(np.uint8)
    model = Classifier(SGN(likelihood="tfp", alpha=0.99, ema_decay=0.5), backbone="cnn4")
    settings = {"epochs": 8, "batch_size": 16, "mixed_precision": True}
    model.fit(images, labels, callbacks=[AtEpoch(0, note)], **settings)
    assert seen == {("body", "bfloat16", "float32"), ("head", "float32", "float32")}
    assert keras.config.dtype_policy().name == "float32"
    assert model.predict_proba(images).dtype == np.float32
    assert model.evaluate(images, labels)["accuracy"] > 0.9


def test_accuracy_counts_ranks_and_never_rewards_nan():
    scores = np.tile(np.arange(7.0, 0, -1), (5, 1))
    scores[4] = np.nan
    assert Classes().progress(scores, np.array([0, 4, 5, -1, 0])) == {
        "accuracy": 0.2,
        "top5_accuracy": 0.4,
    }


def test_metrics_hold_the_last_and_the_best_validation_epoch():
    columns = ("epoch", "validation_accuracy", "test_accuracy", "seconds", "examples")
    rows = [(1, 0.5, 0.9, 50.0, 10), (2, 0.7, 0.6, 1.0, 10), (3, 0.6, 0.8, 3.0, 10)]
    metrics = summarize([dict(zip(columns, row, strict=True)) for row in rows])
    assert (metrics["test_accuracy"], metrics["examples_per_second"]) == (0.8, 5)
    best = {"epoch": 2, "validation_accuracy": 0.7, "test_accuracy": 0.6}
    assert metrics["best_validation_epoch"] == best


def test_a_name_that_is_not_valid_text_survives_in_json(tmp_path):
    write_json(tmp_path / "names.json", ["caf\udce9", "猫"])
    assert json.loads((tmp_path / "names.json").read_bytes()) == ["caf\udce9", "猫"]
