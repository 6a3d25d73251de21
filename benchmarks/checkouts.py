"""Runs the commands of any checkout of this project."""

import os
import resource
import subprocess
import sys
from pathlib import Path


def command_seconds(checkout: Path, folder: Path, command: str, *arguments: object) -> float:
    """The CPU time of a command in a new process, which works and keeps its cache in `folder`."""
    environment = os.environ | {"SGN_CACHE_DIR": str(folder / "cache"), "PYTHONPATH": str(checkout)}
    words = [sys.executable, "-m", f"sgn_tf.{command}", *map(str, arguments)]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(words, cwd=folder, env=environment, check=True, stdout=sys.stderr)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
