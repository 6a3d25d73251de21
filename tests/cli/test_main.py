import io
import os
import subprocess
import sys

import numpy as np
import pytest

from sgn_tf.classifier import Classifier
from sgn_tf.cli.main import COMMANDS, main
from sgn_tf.methods.base import METHODS
from tests.audits import write_table
from tests.support import blobs


def run_module(line, folder):
    """The result of `python -m sgn_tf.LINE`, and the packages that it imported."""
    command, *arguments = line.split()
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", f"sgn_tf.{command}", *arguments],
        capture_output=True,
        text=True,
        cwd=folder,
    )
    lines = (line for line in result.stderr.splitlines() if line.startswith("import time:"))
    packages = {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}
    assert "sgn_tf" in packages
    return result, packages


HEAVY = {"tensorflow", "keras", "pandas", "sklearn", "scipy", "matplotlib"}


@pytest.mark.parametrize("command", COMMANDS)
def test_help_imports_nothing_heavy(command, tmp_path):
    result, packages = run_module(f"{command} --help", tmp_path)
    assert result.returncode == 0 and f"usage: sgn {command}" in result.stdout
    assert not packages & HEAVY


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train --data fotos", "Did you mean photos?"),
        ("train --config configs/webvision.gin", "train_filelist_google.txt"),
        ("train --config missing.gin", "No such recipe: missing.gin"),
        ("audit --data photos --test-data missing.csv", "missing.csv"),
        ("tune --gin load_dataset.data=missing.npz", "missing.npz"),
    ],
)
def test_a_mistyped_path_imports_nothing_heavy(line, cause, tmp_path):
    (tmp_path / "photos").mkdir()
    result, packages = run_module(line, tmp_path)
    assert result.returncode == 2 and cause in result.stderr
    assert not packages & HEAVY
    assert [path.name for path in tmp_path.iterdir()] == ["photos"]


def test_help_names_every_built_in_method(capsys):
    with pytest.raises(SystemExit):
        main(["train", "--help"])
    words = capsys.readouterr().out.replace(",", " ").split()
    built_in = {name for name, kind in METHODS.items() if kind.__module__.startswith("sgn_tf.")}
    assert built_in <= set(words)


@pytest.mark.parametrize("line", ["", "trian", "train --epoch 3", "train --epochs many"])
def test_a_faulty_command_line_exits_2(line):
    with pytest.raises(SystemExit) as stop:
        main(line.split())
    assert stop.value.code == 2


@pytest.mark.parametrize("names", [[-7, 10, 2**62 + 1], ["007", "None", "猫"]], ids=str)
def test_labels_come_back_as_given(names, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    inputs, positions = blobs()
    labels = np.array(names)[positions]
    np.savez("data.npz", x_train=inputs, y_train=labels)
    command = "train --data data.npz --method ce --epochs 10 --no-compare --class-label None"
    for _ in ("trains", "finds the same run"):
        assert main(command.split()) == 0
    (run,) = (tmp_path / "runs").iterdir()
    model = Classifier.load(run)
    assert sorted(model.class_names) == sorted(names)
    assert model.predict(inputs).tolist() == labels.tolist()


def test_a_class_name_that_the_console_cannot_show_is_escaped(tmp_path, monkeypatch):
    console = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", console)
    table = write_table(tmp_path / "table.csv", ("кот", "café"))
    assert main(["inspect", "--data", str(table)]) == 0
    shown = console.buffer.getvalue().decode("cp1252")
    assert "café" in shown and r"\u043a\u043e\u0442" in shown


@pytest.mark.parametrize(
    "line",
    [
        "train --data a.csv --data b.csv",
        "audit --probabilities a.npy --probabilities=b.npy",
        "predict run a.csv --output a.csv --output b.csv",
    ],
)
def test_an_option_that_takes_one_value_is_refused_a_second(line, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(line.split())
    assert "is given twice, as a." in capsys.readouterr().err


@pytest.mark.parametrize(("command", "flag"), [("train", "compare"), ("audit", "second-look")])
def test_a_switch_is_refused_beside_its_opposite(command, flag, capsys):
    with pytest.raises(SystemExit, match="2"):
        main([command, f"--no-{flag}", f"--{flag}"])
    assert f"--{flag} and --no-{flag} are both given" in capsys.readouterr().err


@pytest.mark.parametrize("line", ["--help", "inspect --data digits"])
def test_a_closed_pipe_ends_a_command_quietly(line):
    reader, writer = os.pipe()
    os.close(reader)
    ended = subprocess.run(["sgn", *line.split()], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (ended.returncode, ended.stderr) in [(141, b""), (0, b"")]
