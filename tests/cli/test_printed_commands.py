"""What the commands print runs as printed."""

import re
import shlex
import subprocess
from itertools import takewhile
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest

from sgn_tf._util.commands import command_line
from sgn_tf.cli.main import main
from sgn_tf.methods.base import METHODS
from tests.support import blobs

PLUGIN = """
from dataclasses import dataclass
from sgn_tf.methods import GCE

@dataclass(frozen=True, kw_only=True)
class Own(GCE):
    name = "own"
"""


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        (["train"], ["audit", "predict", "export"]),
        (["tune", "--values=q=0.5"], ["train", "export"]),
    ],
)
def test_the_next_steps_run_with_awkward_paths_and_a_plugin(
    start, expected, tmp_path, monkeypatch, capsys
):
    def run(words):
        with patch.dict(METHODS):  # a new process would not know the plugin
            assert main(words) == 0, words
        return re.findall(r": +sgn (.*)", capsys.readouterr().out)

    monkeypatch.chdir(tmp_path)
    Path("own method.py").write_text(PLUGIN)
    inputs, labels = blobs(45)
    pd.DataFrame(inputs).add_prefix("x").assign(label=labels).to_csv("Jo's rows.csv", index=False)
    flags = ["--data", "Jo's rows.csv", "--run-dir=-my $run", "--plugin", "own method.py"]
    printed = list(map(shlex.split, run([*start, *flags, "--method=own", "--epochs=1"])))
    assert [words[0] for words in printed] == expected
    for words in printed:
        steps = list(map(shlex.split, run(words)))
        # An audit is worth repeating only after a review.
        assert words not in takewhile(lambda step: step[0] != "review", steps)


def test_a_command_runs_where_the_environment_is_not_active(monkeypatch):
    assert command_line("--version") == "sgn --version"
    monkeypatch.setenv("PATH", "")
    assert subprocess.check_output(command_line("--version"), shell=True).startswith(b"sgn ")
