"""`sgn review` answers only its own page, and loses no decision."""

import http.client
import json
import shutil
import threading
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest

from sgn_tf import SgnError, audit_labels
from sgn_tf.cli.main import main
from sgn_tf.review.decisions import saved
from sgn_tf.review.server.hosting import MOST_REQUEST_BYTES
from tests.audits import AS_WRITTEN, AWKWARD, labels_in, read_rows, write_images, write_table
from tests.servers import ask, audited, decide, decisions_at, served, started


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    audited(folder := tmp_path_factory.mktemp("audited"))
    return folder / "run"


@pytest.fixture
def run(original, tmp_path):
    return shutil.copytree(original, tmp_path / "run")


def sgn_audit(run, *words):
    return main(["audit", "--run-dir", *map(str, (run, *words))])


def verified_in(run):
    return json.loads((run / "audit/summary.json").read_text())["verdicts"]["verified"]


def test_it_listens_on_loopback_and_refuses_all_but_its_own_page(run):
    with served(run) as review:
        host, address = urlsplit(review.address).netloc, review.address
        assert review.server.socket.getsockname()[0] == "127.0.0.1"
        change = {"since": 1, "changes": [[0, None, True, []]]}
        others = [
            {"Host": "example.org"},
            {"Host": host.replace("127.0.0.1", "example.org")},
            {"Origin": "http://example.org"},
            {"Origin": "http://127.0.0.1"},
            {"Origin": "null"},
            {"Sec_Fetch_Site": "same-site", "Sec_Fetch_Dest": "script"},
        ]
        for path, body in (("", None), ("lessons", None), ("decisions", change), ("copy", {})):
            for start in (f"http://{host}/", address[:-2] + "/", f"http://{host}/%C3%A9/"):
                assert ask(start + path, body)[0] == 403
            assert {ask(address + path, body, **headers)[0] for headers in others} == {403}
        assert ask(f"{address}decisions", change, Content_Type="text/plain")[0] == 415
        assert not decisions_at(address)
        assert ask(f"{address}decisions", change, Origin=f"http://{host}")[0] == 200
        assert ask(address, Host=host.replace("127.0.0.1", "localhost"))[0] == 200
        assert [ask(review.ticket)[0] for _ in range(2)] == [302, 403]


def test_a_request_that_is_too_large_or_malformed_changes_nothing(run):
    with served(run) as review:
        address = f"{review.address}decisions"
        assert ask(address, {}, Content_Length=str(MOST_REQUEST_BYTES + 1))[0] == 413
        good = [1, None, True, []]
        wrong = [[10**6, None, True, []], [0, 3, True, []], [0, "CAT", True, []], [0, "", True, []]]
        for body in ([], {"since": 1}, *({"since": 1, "changes": [good, x]} for x in [*wrong, 7])):
            assert ask(address, body)[0] == 400
        assert not decisions_at(review.address) and not (run / "review/decisions.csv").exists()


def test_it_serves_the_audits_pictures_and_no_other_file(tmp_path):
    paths = write_images(tmp_path / "my data", ("cat", "d#g é"))
    chances = np.random.default_rng(0).dirichlet([1, 1], len(paths))
    audit_labels(tmp_path / "my data", probabilities=chances, run_dir=tmp_path / "run")
    with served(tmp_path / "run") as review:
        pictures = [ask(f"{review.address}pictures/{place}")[1] for place in range(len(paths))]
        assert set(pictures) == {(tmp_path / "my data" / path).read_bytes() for path in paths}
        for path in ("pictures/12", "pictures/../rows.json", "rows.json", "static/x", "../run"):
            assert ask(review.address + path)[0] == 404


def test_a_kill_loses_no_confirmed_decision_and_tensorflow_is_not_needed(run):
    confirmed = {}
    with started(run) as (process, address):
        assert decide(address, {0: None}) == 200
        assert ask(f"{address}copy", {})[0] == ask(f"{address}nearest/1")[0] == 200
        with pytest.raises(SgnError, match="Another sgn review"), served(run):
            pass
        with suppress(OSError, http.client.HTTPException):
            for row in range(240):
                assert decide(address, {row: "fox"}) == 200
                confirmed[row] = "fox"
                if row == 5:
                    threading.Timer(0.02, process.kill).start()
    with served(run) as review:
        assert 5 < len(confirmed) < 240
        assert decisions_at(review.address).items() >= confirmed.items()


def test_a_decision_that_cannot_be_written_is_not_made(run, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    with served(run) as review:
        decide(review.address, {1: None})
        with monkeypatch.context() as patch:
            patch.setattr(saved.Path, "write_bytes", full)
            assert decide(review.address, {2: None}) == 400
        decide(review.address, {3: None})
        assert decisions_at(review.address) == {1: None, 3: None}
    assert [line[0] for line in read_rows(run / "review/decisions.csv")[1:]] == ["1", "3"]


def test_a_tab_or_an_editor_is_not_overwritten_by_one_that_has_not_seen_its_decision(run):
    with served(run) as review:
        address, file = review.address, run / "review/decisions.csv"
        seen = ask(f"{address}decisions")[1]["version"]
        assert decide(address, {1: "owl"}, seen) == decide(address, {2: None}, seen) == 200
        assert decide(address, {3: None, 1: "cat"}, seen) == 409
        with file.open("a") as edited:
            edited.write("8,,,drop,,,,,,,\n")
        assert decide(address, {1: "cat"}) == 200
    with served(run) as review:
        assert decisions_at(review.address) == {1: "cat", 2: None, 8: None}
        decide(review.address, {4: None})
    (kept,) = file.parent.glob("*.kept-*")
    assert kept.read_text("utf-8").endswith("8,,,drop,,,,,,,\n")


def test_audits_and_apply_find_the_saved_decisions(run, tmp_path, capsys):
    output, theirs = tmp_path / "new.csv", tmp_path / "theirs.csv"
    assert sgn_audit(run, "--apply", "--output", output) == 2
    theirs.write_text("row,decision\n4,drop\n")
    with served(run) as review:
        decide(review.address, {0: "cat", 1: None, 2: "owl"})
        assert sgn_audit(run, "--decisions", theirs) == 0 and verified_in(run) == 4
        decide(review.address, {1: False})
    assert sgn_audit(run) == 0 and verified_in(run) == 3
    with served(run / "audit") as review:
        assert decisions_at(review.address) == {0: "cat", 2: "owl", 4: None}
    assert sgn_audit(run, "--apply", "--output", output) == 0
    assert labels_in(output, id_column="id")[:5] == ["cat", "dog", "owl", "cat", "owl"]
    theirs.write_text("row,decision\n0,drop\n")
    assert sgn_audit(run, "--apply", theirs, "--output", output) == 2
    assert "decide differently on row 0" in capsys.readouterr().err
    assert sgn_audit(run, "--apply", "--output", run / "review/decisions.csv", "--overwrite") == 2


def test_saved_decisions_outlast_an_audit_of_changed_data(tmp_path):
    audited(tmp_path)
    file = tmp_path / "run/review/decisions.csv"
    with served(tmp_path / "run") as review:
        decide(review.address, {0: None, 7: "dog", 8: None})
        ask(f"{review.address}decisions", {"since": 1, "changes": [[9, False, True, ["blank"]]]})
    before = file.read_bytes()
    audited(tmp_path, first=5, flags=["--overwrite"])
    assert file.read_bytes() == before
    with served(tmp_path / "run") as review:
        assert decisions_at(review.address) == {2: "dog", 3: None}
        assert [4, False, True, ["blank"]] in ask(f"{review.address}decisions")[1]["changes"]
        decide(review.address, {0: None})
    assert file.with_name("decisions.kept-1.csv").read_bytes() == before


def test_a_review_of_the_corrected_copy_starts_from_the_decisions_that_made_it(run, tmp_path):
    with served(run) as review:
        decide(review.address, {0: "cat", 1: "dog"})
        copy = ask(f"{review.address}copy", {})[1]["output"]
    chances = np.random.default_rng(0).dirichlet(np.ones(3), 240)
    audit_labels(copy, id_column="id", probabilities=chances, run_dir=tmp_path / "second")
    with served(tmp_path / "second") as review:
        assert decisions_at(review.address) == {0: "cat", 1: "dog"}
        assert decide(review.address, {0: False}) == 400
        assert decide(review.address, {1: "owl"}) == 200
        written = ask(f"{review.address}copy", {})[1]
    assert written["counts"] == "1 relabelled, 0 dropped, 0 kept."
    assert labels_in(written["output"], id_column="id")[:2] == ["cat", "owl"]


def test_any_class_comes_back_from_the_file_in_a_folder_of_an_audits_files(tmp_path):
    source = write_table(tmp_path / "t.csv", AWKWARD, rows=80)
    chances = np.random.default_rng(0).dirichlet(np.ones(len(AWKWARD)), 80)
    audit_labels(source, probabilities=chances, run_dir=tmp_path / "run", **AS_WRITTEN)
    folder = (tmp_path / "run/audit").rename(tmp_path / "checked")
    labels = dict(enumerate([*AWKWARD[::-1], "=new; class"]))
    with served(folder) as review:
        assert decide(review.address, labels) == 200
    with served(folder, output=tmp_path / "new.csv") as review:
        assert decisions_at(review.address) == labels
        assert ask(f"{review.address}copy", {})[0] == 200
    assert labels_in(tmp_path / "new.csv")[:9] == list(labels.values())


def test_what_cannot_be_served_is_named(run, tmp_path, capsys):
    released = Path(__file__).parents[1] / "release/v1/table-run"
    with served(run) as review:
        other = shutil.copytree(run, tmp_path / "other")
        for words, cause in [
            ([tmp_path], "holds no audit"),
            ([other, "--port", urlsplit(review.address).port], "Choose another --port"),
            ([shutil.copytree(released, tmp_path / "old")], "run: sgn audit --run-dir"),
        ]:
            assert main(["review", *map(str, words)]) == 2
            assert cause in capsys.readouterr().err
