"""`--apply` with several files, an output that exists, and what follows from the copy."""

import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

from sgn_tf import SgnError, audit_labels, load_dataset
from sgn_tf.cli.main import main
from sgn_tf.review.decisions import Decision, read_decisions, with_earlier
from sgn_tf.review.record import AuditRecord
from sgn_tf.runs.directory import RunDirectory
from tests.audits import labels_in, read_rows, write_images, write_rows, write_table
from tests.reviews import made_up_review

HEADER = "row,decision,new_label,origin\n"
TASKS = ("spam", "rude")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def apply(*texts, output="new.csv", more=""):
    for number, text in enumerate(texts):
        Path(f"d{number}.csv").write_text(HEADER + text)
    files = " ".join(f"--apply d{number}.csv" for number in range(len(texts)))
    return main(f"audit --run-dir run {files} --output {output} {more}".split())


def test_several_files_are_merged_and_a_person_beats_a_bulk_acceptance():
    made_up_review("run", write_table(Path("t.csv")))
    first, second = "0,relabel,dog,bulk\n1,keep,,\n3,drop,,\n", "0,keep,,\n1,relabel,owl,bulk\n"
    assert apply(first, second + "2,relabel,cat,\n3,drop,,\n") == 0
    assert labels_in("new.csv")[:4] == ["cat", "dog", "cat", "dog"]


def test_files_that_contradict_each_other_are_refused(capsys):
    made_up_review("run", write_table(Path("t.csv")))
    assert apply("0,keep,,\n1,drop,,\n", "1,keep,,\n") == 2
    assert "d0.csv decide differently on row 1" in capsys.readouterr().err
    assert not Path("new.csv").exists()


def test_only_an_unchanged_copy_is_replaced_unasked(capsys):
    made_up_review("run", write_table(Path("t.csv")))
    Path("new.csv").write_text("a year's work")
    assert apply("0,drop,,\n") == 2
    assert Path("new.csv").read_text() == "a year's work"
    assert "--overwrite" in capsys.readouterr().err
    assert apply("0,drop,,\n", more="--overwrite") == 0
    assert apply("0,drop,,\n1,drop,,\n") == 0
    lines = read_rows(Path("new.csv"))
    assert len(lines) == 29
    write_rows(Path("new.csv"), [*lines, ["added by hand", "1", "cat"]])
    assert apply("0,drop,,\n") == 2
    assert apply("0,drop,,\n", output="t.csv", more="--overwrite") == 2


def test_rows_that_moved_while_the_audit_ran_are_noticed(capsys):
    source = write_table(Path("t.csv"))
    dataset, lines = load_dataset(source), read_rows(source)
    lines[1], lines[4] = lines[4], lines[1]  # of the same class
    write_rows(source, lines)
    made_up_review("run", dataset)
    assert apply("0,drop,,\n") == 2
    assert "has changed since the audit" in capsys.readouterr().err


def twins():
    """A table without ids, in which rows 0, 3 and 6 are the same."""
    body = [[0.5 if r in (0, 3, 6) else r + 0.25, ["cat", "dog", "owl"][r % 3]] for r in range(30)]
    return write_rows(Path("t.csv"), [["size", "label"], *body])


def test_a_copy_remembers_who_changed_what_over_two_rounds():
    made_up_review("run", twins())
    assert apply("0,drop,,\n1,relabel,owl,bulk\n2,relabel,cat,bulk\n6,keep,,\n7,keep,,\n") == 0
    assert with_earlier({}, made_up_review("run", "new.csv")) == {
        0: Decision("owl", False, "dog"),
        1: Decision("cat", False, "owl"),
        5: Decision("cat", True, "cat"),
        6: Decision("dog", True, "dog"),
    }
    assert apply("0,keep,,\n2,drop,,\n", output="newer.csv") == 0
    lines = read_rows(Path("newer.csv"))
    lines[6][1] = "owl"
    assert with_earlier({}, made_up_review("run", write_rows(Path("newer.csv"), lines))) == {
        0: Decision("owl", True, "dog"),
        1: Decision("cat", False, "owl"),
        4: Decision("cat", True, "cat"),
    }


def test_a_folders_copy_remembers_too():
    write_images(Path("data"))
    made_up_review("run", "data")
    assert apply("0,drop,,\n1,relabel,dog,bulk\n") == 0
    assert with_earlier({}, made_up_review("run", "new.csv")) == {0: Decision("dog", False, "cat")}


def downloaded(record, decisions):
    """A file as the page writes it, for a mapping from rows to keep or drop."""
    labels, contents = record.labels_by_row(), dict(zip(record.rows, record.contents, strict=True))
    ids = dict(zip(record.rows, record.ids, strict=True))
    lines = [[r, ids[r], labels[r], d, record.audit_id, contents[r]] for r, d in decisions.items()]
    header = ["row", "id", "label", "decision", "audit", "content"]
    return write_rows(Path("saved.csv"), [header, *lines])


def test_dropping_a_twin_never_carries_over_to_the_one_that_stayed():
    saved = downloaded(made_up_review("run", twins()), {3: "drop", 6: "drop", 8: "keep"})
    assert apply("3,drop,,\n6,drop,,\n") == 0
    found = read_decisions([saved], made_up_review("run", "new.csv"))
    assert found == {6: Decision("owl", True, "owl")}


def test_decisions_follow_rows_that_were_sorted_and_ids_whose_rows_were_edited():
    header, *body = read_rows(write_table(Path("t.csv")))
    body = [[name, f"{at}.5", label] for at, (name, _, label) in enumerate(body)]
    record = made_up_review("run", write_rows(Path("t.csv"), [header, *body]), id_column="name")
    saved = downloaded(record, {0: "drop", 1: "keep"})
    body[0][0], body[1][1] = "renamed", "99"
    source = write_rows(Path("t.csv"), [header, *body[::-1]])
    found = read_decisions([saved], made_up_review("run", source, id_column="name"))
    assert {row: decision.label for row, decision in found.items()} == {29: None, 28: "dog"}


def test_labels_alone_have_no_content_by_which_a_decision_could_move(capsys):
    def audited(labels):
        write_rows(Path("t.csv"), [["label"], *([label] for label in labels)])
        guesses = np.random.default_rng(0).dirichlet([1, 1], len(labels))
        audit_labels("t.csv", probabilities=guesses, run_dir="run", overwrite=True)
        return AuditRecord.read(RunDirectory("run"))

    first = audited("ab" * 20)
    assert not first.contents
    assert apply("0,drop,,\n") == 0
    assert "sgn train" not in capsys.readouterr().out
    Path("d.csv").write_text(f"row,id,label,decision,audit\n4,4,a,drop,{first.audit_id}\n")
    with pytest.raises(SgnError, match="belongs to another audit"):
        read_decisions([Path("d.csv")], audited("ab" * 19))


@pytest.mark.parametrize(
    ("text", "by_person"),
    [
        ("row,new_label\n0,dog\n", True),
        ("row,label,new_label,score,flagged\n0,cat,dog,2,True\n", False),
        ("row,label,suggested_label,score,flagged,new_label\n0,cat,dog,2,True,dog\n", True),
        ("row,new_label,flagged,origin\n0,dog,True,Person\n", True),
    ],
)
def test_renamed_suggestions_are_no_persons_decision(text, by_person):
    record = AuditRecord.of(load_dataset(write_table(Path("t.csv"))))
    Path("d.csv").write_text(text)
    assert read_decisions([Path("d.csv")], record) == {0: Decision("dog", by_person, "cat")}


def test_the_printed_command_repeats_the_settings_of_a_released_run(capsys):
    released = Path(__file__).parents[1] / "release" / "v1" / "table-run"
    made_up_review("run", write_table(Path("t.csv")), id_column="name", unlabelled=["-x"], seed=3)
    shutil.copy(released / "run.json", "run")
    record = json.loads(Path("run/run.json").read_text())
    record["request"]["fit"] |= {"seed": 3, "drop_epochs": [2, 4]}
    record["request"]["model"]["backbone"] = "my models/a"
    Path("run/run.json").write_text(json.dumps(record))
    Path("run/config.gin").write_text("fit.epochs = 10\n\nSGN.alpha = 0.9\n")
    assert apply("0,drop,,\n") == 0
    assert shlex.split(capsys.readouterr().out.partition("Train on it with: ")[2]) == [
        *("sgn", "train", "--data", str(Path("new.csv").absolute()), "--id-column", "name"),
        *("--unlabelled=-x", "--seed", "3", "--gin", "SGN.alpha=0.9", "--backbone", "my models/a"),
        *("--epochs", "10", "--gin", "fit.drop_epochs=[2, 4]"),
    ]


def test_a_copy_and_its_decisions_appear_together(monkeypatch):
    def full_disk(*_):
        raise SgnError("No space left on device.")

    made_up_review("run", write_table(Path("t.csv")))
    with monkeypatch.context() as patch:
        patch.setattr("sgn_tf.review.decisions.beside.write_cells", full_disk)
        assert apply("0,relabel,dog,bulk\n") == 2
    assert not list(Path().glob("*new.csv*"))
    assert apply("0,relabel,dog,bulk\n") == 0
    beside = Path("new.csv.decisions.csv")
    beside.write_text(edited := beside.read_text().replace("bulk", "persn"))
    assert apply("1,drop,,\n") == 2 and beside.read_text() == edited
    with pytest.raises(SgnError, match="delete it to forget the review"):
        with_earlier({}, made_up_review("run", "new.csv"))


@pytest.mark.parametrize("source", ["folder", "manifest"])
def test_a_replaced_picture_does_not_get_the_old_decision(source, capsys):
    paths = write_images(Path("data"))
    lines = [[f"n{at}", f"data/{path}", path[:3]] for at, path in enumerate(paths)]
    write_rows(Path("t.csv"), [["name", "path", "label"], *lines])
    if source == "folder":
        made_up_review("run", "data")
    else:
        made_up_review("run", "t.csv", id_column="name")
    shutil.copy("data/cat/5.png", "data/cat/1.png")
    assert apply("0,relabel,dog,\n1,relabel,dog,\n") == 0
    assert [line[-1] for line in read_rows(Path("new.csv"))[1:3]] == ["dog", "cat"]
    assert "changed since the audit: 1 of the decisions" in capsys.readouterr().err


def test_a_replaced_text_does_not_get_the_old_decision():
    for name in (f"data/{label}/{number}.txt" for label in "ab" for number in range(6)):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"The text of {name}\n")
    made_up_review("run", "data")
    shutil.copy("data/a/5.txt", "data/a/1.txt")
    assert apply("0,relabel,b,\n1,relabel,b,\n") == 0
    assert [line[-1] for line in read_rows(Path("new.csv"))[1:3]] == ["b", "a"]


def test_a_copys_decisions_belong_to_their_column():
    lines = [[row + 0.5, row % 2, row // 2 % 2] for row in range(30)]
    write_rows(Path("t.csv"), [["size", "spam", "rude"], *lines])
    spam, rude = ({"label_column": a, "ignore_columns": b} for a, b in (TASKS, TASKS[::-1]))
    made_up_review("run", "t.csv", **spam)
    assert apply("0,keep,,\n3,keep,,\n") == 0
    assert set(with_earlier({}, made_up_review("run", "new.csv", **spam))) == {0, 3}
    assert not with_earlier({}, made_up_review("run", "new.csv", **rude))


def test_an_unchanged_line_of_an_edited_list_is_no_decision():
    record = made_up_review("run", write_table(Path("t.csv")))
    Path("d.csv").write_text("row,label,suggested_label\n0,cat,dog\n1,owl,owl\n2,OWL,owl\n")
    assert read_decisions([Path("d.csv")], record) == {1: Decision("owl", True, "dog")}


def test_apply_ignores_no_flag(capsys):
    made_up_review("run", write_table(Path("t.csv")))
    assert apply("0,drop,,\n", more="--decisions d0.csv") == 2
    assert "--decisions cannot apply" in capsys.readouterr().err
