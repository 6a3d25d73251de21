"""Outputs appear whole, and what a killed writer left goes with the next write."""

import subprocess
import sys

from sgn_tf._util.files import atomic_path, partial_in, write_text

KILLED = """
import os, pathlib
from sgn_tf._util.files import atomic_path, partial_in
with atomic_path(pathlib.Path("big.csv")) as file, partial_in(pathlib.Path()) as folder:
    file.write_text("half")
    (folder / "variables").mkdir(parents=True)
    os._exit(9)
"""


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_leftovers_of_a_killed_process_are_cleared(tmp_path):
    assert subprocess.run([sys.executable, "-c", KILLED], cwd=tmp_path).returncode == 9
    assert len(names(tmp_path)) == 4
    (tmp_path / ".partial-0123abcd-earlier.csv").touch()
    (tmp_path / ".partial-notes").touch()
    write_text(tmp_path / "other.txt", "whole")
    assert names(tmp_path) == [".partial-notes", "other.txt"]


def test_work_in_progress_is_left_alone(tmp_path):
    with atomic_path(tmp_path / "slow.txt") as file, partial_in(tmp_path) as folder:
        file.write_text("slow")
        folder.mkdir()
        write_text(tmp_path / "quick.txt", "quick")
        assert folder.is_dir()
    assert names(tmp_path) == ["quick.txt", "slow.txt"]
    assert (tmp_path / "slow.txt").read_text() == "slow"
