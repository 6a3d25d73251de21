import shutil
from pathlib import Path

import pytest


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """A working directory with the files that the first release wrote."""
    folder = tmp_path / "project"
    shutil.copytree(Path(__file__).with_name("v1"), folder)
    for path in folder.rglob("*"):
        if path.suffix in (".json", ".gin", ".html"):
            path.write_text(path.read_text("utf-8").replace("@ROOT@", folder.as_posix()), "utf-8")
    monkeypatch.chdir(folder)
    return folder
