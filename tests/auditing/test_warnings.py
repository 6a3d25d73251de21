"""Whatever is logged as a warning on the way to an audit is in its summary and on its page."""

import json
import logging
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from sgn_tf import audit_labels
from sgn_tf._util.progress import log
from sgn_tf.auditing import concluding
from sgn_tf.cli.main import main
from tests.support import clusters

X, CLASSES = clusters(120)
TABLE = pd.DataFrame({"x": X[:, 0], "day": np.arange(120) / 2, "who": np.arange(120) % 15})


def reported(run):
    summary = json.loads(Path(run, "audit/summary.json").read_text())["warnings"]
    page = Path(run, "audit/review.html").read_text("utf-8")
    assert f'"warnings":{json.dumps(summary, separators=(",", ":"))}' in page
    assert len(set(summary)) == len(summary)
    return summary


def test_warnings_of_a_command_outlast_the_first_round(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    tags = np.array(["a;b", "b", ""])[CLASSES]
    table = TABLE.assign(label=tags, size=["groß", *X[1:, 1]])
    table.to_csv("t.csv", index=False, encoding="cp1252")
    np.save("x.npy", X)
    ask = concluding.first_round
    monkeypatch.setattr(concluding, "first_round", lambda e: log.warning("Any other.") or ask(e))
    assert main(["audit", "--data", "t.csv", "--embeddings", "x.npy", "--run-dir", "run"]) == 0
    lines = capsys.readouterr().err.replace(f"{Path.cwd()}/", "").splitlines()
    printed = {line.removeprefix("warning: ") for line in lines if line.startswith("warning: ")}
    assert len(printed) == 4 and printed <= set(first := reported("run"))
    assert main(["audit", "--run-dir", "run"]) == 0
    assert reported("run") == first


def test_so_do_those_of_a_split_and_a_model_while_the_log_is_quiet(tmp_path, caplog):
    class Warns(LogisticRegression):
        def fit(self, x, y):
            log.warning("Of the model.")
            return super().fit(x, y)

    caplog.set_level(logging.ERROR, "sgn_tf")
    TABLE.assign(label=CLASSES).to_csv(path := tmp_path / "t.csv", index=False)
    columns = {"time_column": "day", "group_column": "who", "validation_fraction": 0.2}
    audit_labels(path, Warns(), run_dir=tmp_path / "run", **columns)
    first = reported(tmp_path / "run")
    assert "continue 15 earlier groups" in first[0] and first[1] == "Of the model."
    assert not caplog.text
    assert main(["audit", "--run-dir", str(tmp_path / "run")]) == 0
    assert reported(tmp_path / "run") == first


@pytest.mark.parametrize(("is_telling", "status"), [(True, 0), (False, 2)])
def test_unjudged_labels_pass_no_gate(tmp_path, monkeypatch, is_telling, status):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"label": CLASSES}).to_csv("t.csv", index=False)
    np.save("x.npy", X if is_telling else X[:, 3:])
    assert (
        main(["audit", "--data", "t.csv", "--embeddings", "x.npy", "--fail-above", "5%"]) == status
    )
