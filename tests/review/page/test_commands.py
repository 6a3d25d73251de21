"""The commands that the page and `--apply` print run as printed."""

import json
import shlex
from unittest.mock import patch

from sgn_tf.cli.main import main
from sgn_tf.methods.base import METHODS
from tests.audits import write_images
from tests.reviews import download, press, visit

PLUGIN = """
from dataclasses import dataclass

from sgn_tf.methods import CE


@dataclass(frozen=True, kw_only=True)
class Mine(CE):
    name = "mine"
    strength: float = 1.0
"""


def test_from_another_folder_with_the_runs_backbone_method_and_plugin(
    page, tmp_path, monkeypatch, capsys
):
    write_images(tmp_path / "my photos", each=10)
    (tmp_path / "mine.py").write_text(PLUGIN)
    (elsewhere := tmp_path / "downloads").mkdir()
    settings = "--plugin mine.py --method mine --gin Mine.strength=2 --backbone mlp --image-size 8"
    monkeypatch.chdir(tmp_path)
    with patch.dict(METHODS):
        audit = f"audit --data 'my photos' {settings} --epochs 1 --seed 2 --run-dir 'a run'"
        assert main(shlex.split(audit)) == 0
    assert tmp_path.name not in (tmp_path / "a run/audit/review.html").read_text("utf-8")
    visit(page, tmp_path / "a run")
    press(page, "d")
    download(page, elsewhere / "decisions.csv")

    monkeypatch.chdir(elsewhere)
    assert main(shlex.split(page.text_content("#message code"))[1:]) == 0
    with patch.dict(METHODS):
        assert main(shlex.split(capsys.readouterr().out.partition("with: sgn ")[2])) == 0
    first, second = (
        json.loads(path.read_text())
        for path in (tmp_path / "a run/run.json", *elsewhere.glob("runs/*/run.json"))
    )
    assert second["request"] == first["request"]
    assert second["request"]["method"]["strength"] == 2
    assert second["data"]["options"]["data"] == str(elsewhere / "corrected.csv")
