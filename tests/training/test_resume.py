"""Runs that are killed, stopped or starved of disk end as if nothing had happened."""

import functools
import shutil
import signal

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray

from sgn_tf.cli.main import main
from sgn_tf.training import loop
from tests.training.processes import (
    CHECKPOINT,
    EPOCH,
    RESULTS,
    STEP,
    Command,
    FullDisk,
    Signal,
    assert_same_run,
    history,
)

EPOCHS, STEPS = 8, 5
METHODS = {
    # A convolutional network returns to Python after every step, so it can stop within an epoch.
    "sgn": "--backbone cnn4 --gin SGN.mixup=0.8",
    "sop": "--backbone mlp --gin SOP.initial_scale=0.1",
    "nal": "--backbone mlp",
    "dividemix": "--backbone mlp --gin DivideMix.warmup_epochs=1",
}


@pytest.fixture(scope="module")
def command(pictures):
    def arguments(method, run):
        flags = f"--method {method} {METHODS[method]} --epochs {EPOCHS} --batch-size 16"
        flags += " --noise symmetric:0.3 --gin fit.augmentation=crop-flip --gin fit.dti=0.02"
        flags += " --gin fit.warmup_epochs=2 --gin fit.drop_epochs=[5] --no-compare"
        return ["train", "--data", str(pictures), *flags.split(), "--run-dir", str(run)]

    return arguments


@pytest.fixture(scope="module")
def undisturbed(command, tmp_path_factory):
    @functools.cache
    def run_of(method):
        run = tmp_path_factory.mktemp(method)
        assert main(command(method, run)) == 0
        assert [record["epoch"] for record in history(run)] == list(range(1, EPOCHS + 1))
        return run

    return run_of


@pytest.mark.parametrize("method", METHODS)
def test_a_run_survives_kills(method, command, undisturbed, tmp_path):
    rng, arguments = np.random.default_rng(list(method.encode())), command(method, tmp_path)

    def kill(fault):
        status, screen = Command(*arguments, fault=fault).wait()
        assert status == -signal.SIGKILL, screen
        assert not (tmp_path / "metrics.json").exists()
        return screen

    kill(Signal(CHECKPOINT, 3, delay=rng.integers(200, 2000)))
    assert len(list(tmp_path.glob("checkpoints/.partial-*.npz"))) == 1
    assert len(history(tmp_path)) == 2
    assert "Resuming in epoch 3" in kill(Signal(EPOCH, 2, delay=rng.integers(40_000)))
    assert Command(*arguments).wait()[0] == 0
    assert_same_run(tmp_path, undisturbed(method))


def test_a_kill_between_the_last_checkpoint_and_its_history_loses_nothing(
    command, undisturbed, tmp_path
):
    run = shutil.copytree(undisturbed("nal"), tmp_path / "run")
    for name in ("metrics.json", "model.weights.h5", "history.jsonl"):
        (run / name).unlink()
    assert main(["train", "--run-dir", str(run)]) == 0
    assert_same_run(run, undisturbed("nal"))


def test_signals_stop_within_an_epoch_and_say_how_to_go_on(command, undisturbed, tmp_path):
    arguments = command("sgn", tmp_path)
    fault = Signal(STEP, STEPS + 2, signal.SIGINT)
    status, screen = Command(*arguments, "--overwrite", fault=fault).wait()
    assert status == 130
    assert f"Stopped in epoch 2 (step {STEPS + 2})" in screen
    assert "same command again" in screen and "Leave out --overwrite" in screen
    assert "Traceback" not in screen

    status, screen = Command(*arguments, fault=Signal(STEP, 2, signal.SIGTERM)).wait()
    assert status == 143
    assert f"Stopped in epoch 2 (step {STEPS + 4})" in screen
    assert main(["train", "--run-dir", str(tmp_path)]) == 0
    assert_same_run(tmp_path, undisturbed("sgn"))


def test_a_signal_in_the_last_epoch_stops_the_command_too(command, tmp_path):
    arguments = [word.replace("--no-compare", "--compare") for word in command("nal", tmp_path)]
    assert Command(*arguments, fault=Signal(EPOCH, EPOCHS, signal.SIGTERM)).wait()[0] == 143
    assert len(history(tmp_path)) == EPOCHS
    assert not (tmp_path / "baseline").exists()


@pytest.mark.parametrize(
    ("seconds", "saved"), [(0, [2, 4, 5, 7, 9, 10]), (3600, [STEPS, EPOCHS * STEPS])]
)
def test_long_epochs_are_saved_as_they_go_and_short_ones_not_each(
    seconds, saved, command, undisturbed, tmp_path, monkeypatch
):
    steps, save = [], loop.save_checkpoint

    def noting(path, values, progress):
        steps.append(progress.step)
        save(path, values, progress)

    monkeypatch.setattr(loop, "save_checkpoint", noting)
    monkeypatch.setattr(loop, "_STEPS_BETWEEN_CHECKS", 2)
    monkeypatch.setattr(loop, "_SECONDS_BETWEEN_CHECKPOINTS", seconds)
    monkeypatch.setattr(loop, "_LEAST_SECONDS_BETWEEN_CHECKPOINTS", seconds)
    assert main(command("sgn", tmp_path)) == 0
    monkeypatch.undo()
    assert steps[:6] == saved
    assert_same_run(tmp_path, undisturbed("sgn"))


def test_a_full_disk_leaves_the_run_usable(command, undisturbed, tmp_path):
    arguments = command("sop", tmp_path)
    faults = [
        (FullDisk(CHECKPOINT, 3, room=50_000), "latest.npz", 2),
        (FullDisk(EPOCH, 2, room=0), "latest.npz", 3),
        (FullDisk(RESULTS, 1, room=50_000), "model.weights.h5", EPOCHS),
    ]
    for fault, unwritten, epochs in faults:
        status, screen = Command(*arguments, fault=fault).wait()
        assert status == 2, screen
        assert f"{unwritten}: File too large" in screen and "Traceback" not in screen
        assert len(history(tmp_path)) == epochs
        assert not list(tmp_path.rglob(".partial-*"))
    assert main(arguments) == 0
    assert_same_run(tmp_path, undisturbed("sop"))


def test_tensorboard_shows_the_history(undisturbed):
    run = undisturbed("nal")
    events = EventAccumulator(str(run / "tensorboard"), size_guidance={"tensors": 0}).Reload()
    for name in ("loss", "validation_accuracy", "test_top5_accuracy", "attention"):
        shown = {event.step: make_ndarray(event.tensor_proto) for event in events.Tensors(name)}
        assert shown == pytest.approx({record["epoch"]: record[name] for record in history(run)})
