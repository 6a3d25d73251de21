"""Decisions on single tags: the lines of `tags.csv`, which leave a row's other tags open."""

import itertools
import shutil

import numpy as np
import pandas as pd
import pytest

from sgn_tf.cli.main import main
from sgn_tf.review.decisions.decision import Decision, merged, overruled
from sgn_tf.review.decisions.files import read_decisions
from sgn_tf.review.decisions.saved import Entry, SavedFile, saved_entries
from sgn_tf.review.record import AuditRecord
from sgn_tf.runs.directory import RunDirectory
from sgn_tf.targets.tags.target import Tags
from tests.audits import apply

NAMES = ("ash", "elm", "oak")
ROWS = 800


def audit(data, run, *flags):
    embeddings = ["--embeddings", data.parent / "x.npy"]
    assert (
        main(list(map(str, ["audit", "--data", data, *embeddings, "--run-dir", run, *flags]))) == 0
    )


def cells_in_doubt(run):
    table = pd.read_csv(run / "audit" / "tags.csv")
    return set(zip(table.row, table.tag, strict=True))


@pytest.fixture(scope="module")
def first_round(tmp_path_factory):
    """Row 0 is `ash`, and lacks `elm` and `oak`. A tenth of the other cells are flipped."""
    folder, rng = tmp_path_factory.mktemp("tags"), np.random.default_rng(0)
    true = rng.random((ROWS, 3)) < 0.5
    true[0] = True
    given = true ^ (rng.random(true.shape) < 0.1)
    given[0] = True, False, False
    np.save(folder / "x.npy", x := 2.0 * true + rng.normal(0, 0.2, true.shape))
    labels = [";".join(itertools.compress(NAMES, row)) or "(none)" for row in given]
    frame = pd.DataFrame({"x": x[:, 0], "y": x[:, 1], "z": x[:, 2], "label": labels})
    frame.to_csv(folder / "data.csv", index=False)
    audit(folder / "data.csv", folder / "run", "--number-columns", "x,y,z")
    return folder, given, true


@pytest.fixture
def run(first_round, tmp_path):
    return shutil.copytree(first_round[0] / "run", tmp_path / "run")


def decided(run, text):
    (path := run.parent / "lines.csv").write_text(text)
    return read_decisions([path], AuditRecord.read(RunDirectory(run)))


def test_the_table_names_the_flipped_cells(first_round):
    folder, given, true = first_round
    table = pd.read_csv(folder / "run" / "audit" / "tags.csv")
    cells = table.row, table.tag.map(NAMES.index)
    assert table.given.tolist() == given[cells].tolist()
    assert table.probability.is_monotonic_decreasing
    assert (given != true)[cells].sum() > 0.9 * max(len(table), (given != true).sum())


@pytest.mark.parametrize(
    ("lines", "label", "slots"),
    [
        ("row,tag,decision\n0,elm,add", "ash;elm", ["elm"]),
        ("row,Tag,decision\n0, ELM ,Add\n0,ash,remove", "elm", ["ash", "elm"]),
        ("row,tag,decision\n0,oak,keep", "ash", ["oak"]),
        ("row,tag,decision\n0,oak;elm,add", "ash;elm;oak", ["elm", "oak"]),
        ("row,tag,given\n0,elm,TRUE\n0,oak,FALSE", "ash;elm", ["elm"]),
        ("row,tag,given,decision\n0,elm,false,add\n0,oak,false,", "ash;elm", ["elm"]),
        ("row,tag,new_label\n0,elm,elm;ash", "ash;elm", ["elm"]),
    ],
)
def test_a_line_decides_its_tag_alone(run, lines, label, slots):
    assert decided(run, lines) == {0: Decision(label, False, "ash", tuple(slots))}


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("row,tag,decision\n0,fir,add", "fir"),
        ("row,tag,decision\n0,ash,drop", "keep, add or remove"),
        ("row,tag,decision\n0,elm,add\n0,elm,keep", "different decision"),
        ("row,tag,decision\n0,elm,add\n0,,keep", "different decision"),
        ("row,tag,given,decision\n0,elm,true,keep", "contradict"),
        ("row,tag,given\n0,elm,perhaps", "true or false"),
        ("row,tag,new_label\n0,ash,oak", "changes more than 'ash'"),
        ("row,tag,given\n0,elm,false", "holds no decision"),
    ],
)
def test_an_unclear_line_is_named(run, lines, cause, capsys):
    assert apply(run, lines, run.parent / "copy.csv") == 2
    assert cause in " ".join(capsys.readouterr().err.split())


def test_merging_agrees_with_a_cell_by_cell_oracle():
    target = Tags(names=NAMES[:2])
    options = [dict(zip(target.names, v, strict=True)) for v in itertools.product([0, 1], repeat=2)]
    options += [{name: value} for name in target.names for value in (0, 1)]

    def decision(cells, is_whole):
        label = ";".join(name for name in target.names if cells.get(name)) or "(none)"
        return Decision(label, is_whole, "(none)", () if is_whole else tuple(sorted(cells)))

    for one, other in itertools.product(options, repeat=2):
        pair = decision(one, len(one) == 2), decision(other, len(other) == 2)
        joint = decision(one | other, pair[0].by_person or pair[1].by_person)
        assert overruled(*pair, target) == joint
        assert merged(*pair, target) == (joint if one | other == other | one else None)
        bulk = Decision("ash;elm", False, "(none)")
        assert merged(bulk, pair[0], target) == merged(pair[0], bulk, target) == pair[0]


def test_the_review_saves_such_a_decision_as_it_is(run):
    folder, entry = RunDirectory(run), Entry(Decision("elm", False, "ash", ("ash", "elm")))
    saved = SavedFile(folder, record := AuditRecord.read(folder))
    saved.write([saved.line(0, entry)])
    assert saved_entries(folder, record) == {0: entry}


def test_a_checked_tag_stays_settled_and_the_others_open_in_later_rounds(first_round, run):
    folder, decisions = first_round[0], run.parent / "decisions.csv"
    other = next(row for row, _ in sorted(cells_in_doubt(run)) if row)
    assert {(0, "elm"), (0, "oak")} <= cells_in_doubt(run)
    decisions.write_text(f"row,tag,decision\n0,elm,keep\n{other},,keep\n")
    assert main(["audit", "--run-dir", str(run), "--decisions", str(decisions)]) == 0
    assert {cell for cell in cells_in_doubt(run) if cell[0] in (0, other)} == {(0, "oak")}
    row = pd.read_csv(run / "audit" / "labels.csv").set_index("row").loc[0]
    assert (row.suggested_label, row.verdict) == ("ash;oak", "wrong")

    decisions.write_text("row,tag,decision\n0,ash,remove\n")
    assert main(["audit", "--run-dir", str(run), "--decisions", str(decisions)]) == 0
    copy, again = run.parent / "copy.csv", run.parent / "again"
    assert main(["audit", "--run-dir", str(run), "--apply", "--output", str(copy)]) == 0
    assert pd.read_csv(copy).label[0] == "(none)"
    shutil.copy(folder / "x.npy", run.parent)
    audit(copy, again, "--number-columns", "x,y,z")
    assert {cell for cell in cells_in_doubt(again) if cell[0] in (0, other)} == {(0, "oak")}
