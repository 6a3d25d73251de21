"""Commands that are printed for the user to run."""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path


def command_line(*words: object, plugins: Iterable[str] = ()) -> str:
    """`sgn` and these words, as this system's shell reads them."""
    flags = [word for plugin in plugins for word in ("--plugin", plugin)]
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    return join([_program(), *map(_spelled, words), *flags])


def _program() -> str:
    """By its whole path, where the environment is not active."""
    own = shutil.which("sgn", path=sysconfig.get_path("scripts"))
    usual = shutil.which("sgn")
    return "sgn" if not own or (usual and Path(usual).samefile(own)) else own


def _spelled(word: object) -> str:
    """A path that starts with a dash would be taken for a flag."""
    is_dashed = isinstance(word, Path) and str(word).startswith("-")
    return f".{os.sep}{word}" if is_dashed else str(word)
