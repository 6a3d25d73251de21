"""Runs the commands of any checkout of this project."""

import os
import resource
import subprocess
import sys
from pathlib import Path


def run_python(checkout: Path, folder: Path, *arguments: object, **variables: str) -> None:
    """Runs Python in `folder`, with the checkout's code and these environment variables."""
    environment = os.environ | variables | {"PYTHONPATH": str(checkout)}
    words = [sys.executable, *map(str, arguments)]
    subprocess.run(words, cwd=folder, env=environment, check=True, stdout=sys.stderr)


def command_seconds(checkout: Path, folder: Path, command: str, *arguments: object) -> float:
    """The CPU time of a command in a new process, which works and keeps its cache in `folder`."""
    before, cache = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), str(folder / "cache")
    run_python(checkout, folder, "-m", f"sgn_tf.{command}", *arguments, SGN_CACHE_DIR=cache)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
