"""The speed runner on tiny inputs. No test reads a time as good or bad."""

import json
from pathlib import Path

import pandas as pd
import pytest

from benchmarks import speed

# One of each kind of work. They share this process, since starting TensorFlow takes seconds.
TINY = {
    "step-mlp-sgn": 128,
    "step-mlp-keras": 128,
    "classes": 3,
    "audit-table": 60,
    "audit-given-command": 200,
    "audit-texts": 60,
    "review": 200,
    "read-dates": 2,
    "inspect-dates": 2,
    "image-files": 60,
}


@pytest.mark.parametrize(("name", "size"), TINY.items())
def test_the_work_runs(name, size, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = {"text": [f"{n} is {('even', 'odd')[n % 2]}, like {n + 2}" for n in range(40)]}
    pd.DataFrame(texts | {"noisy": ["a", "b"] * 20}).to_csv("texts.csv")
    speed.write_inputs(name, size, "texts.csv")
    speed.main(["work", name, str(size)])
    figures = json.loads(Path("figures.json").read_text())
    assert figures.keys() <= speed.FIGURES.keys()
    assert min(figures.values()) > 0
    assert ("step_milliseconds" in figures) == name.startswith("step")


def test_results_of_two_checkouts_can_be_compared(tmp_path, monkeypatch, capsys):
    own, other = tmp_path / "own.json", tmp_path / "other.json"
    monkeypatch.delenv("PYTHONPATH", raising=False)
    speed.main(["run", "audit-given:200", "--output", str(own)])
    # A checkout whose audit only fills 800 MB.
    (tmp_path / "sgn_tf").mkdir()
    (tmp_path / "sgn_tf/__init__.py").write_text(
        "from unittest.mock import Mock\nheld, audit_labels = b'x' * 800_000_000, Mock()"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    speed.main(["run", "audit-given:200", "--rounds", "2", "--output", str(other)])
    (small,), (large, _) = (
        json.loads(path.read_text())["rounds"]["audit-given:200"] for path in (own, other)
    )
    assert small["peak_megabytes"] < 800 < large["peak_megabytes"] < 1_000
    capsys.readouterr()
    speed.main(["compare", str(own), str(other)])
    (line,) = [line for line in capsys.readouterr().out.splitlines() if "Peak memory" in line]
    share = float(line.split("|")[-2].strip(" %")) / 100
    assert share == pytest.approx(large["peak_megabytes"] / small["peak_megabytes"], rel=0.02)
    with pytest.raises(SystemExit, match="load_dataset"):  # a failure is no result
        speed.main(["run", "read-table:20", "--output", str(other)])
