import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgn_tf._util.errors import SgnError
from sgn_tf.review.decisions import label_cells, read_decisions
from sgn_tf.review.record import AuditRecord
from tests.audits import write_rows

DROP = None


def record(class_names=("cat", "007", "=1+1", "true")):
    return AuditRecord(
        audit_id="audit-1",
        class_names=list(class_names),
        rows=[0, 1, 1200, 4, 5],
        ids=["a/x.png", "0042", "12345678901234567", "twin", "twin"],
        labels=[0, 1, 0, 0, 0],
        source=None,
        source_digest=None,
        image_root=None,
        options={},
        has_test_data=False,
        has_other_ids=False,
    )


def read(tmp_path, text, audit=None):
    (tmp_path / "d.csv").write_text(text, encoding="utf-8")
    return by_position(tmp_path / "d.csv", audit or record())


def by_position(path, audit):
    classes = {name: position for position, name in enumerate(audit.class_names)}
    found = read_decisions([path], audit)
    return {audit.rows.index(row): classes.get(x.label, x.label) for row, x in found.items()}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("row,decision\n0,Drop\n1, KEEP \n4,\n", {0: DROP, 1: 1}),
        ("My review\n\nRow;New Label\n0;7\n\n1.200;TRUE\n", {0: 1, 2: 3}),
        ("id,new_label\na\\x.png,'=1+1\n42,Cat\n", {0: 2, 1: 0}),
        ("row,label,decision\n0,007,\n1,007,drop\n4,cat,\n", {0: 1, 1: DROP}),
        ("row,label\n0.0,=1+1\n", {0: 2}),
        ("row,action,label\n0,relabel,007\n1,drop,007\n1,drop,007\n", {0: 1, 1: DROP}),
        ("row,id,label,decision,audit\n1200,1.23457E+16,cat,drop,audit-1\n", {2: DROP}),
        ("row,id,label,suggested_label,decision\n1,42,7,cat,drop\n0,a/x.png,cat,7,\n", {1: DROP}),
    ],
)
def test_files_as_people_and_spreadsheets_write_them(tmp_path, text, expected):
    assert read(tmp_path, text) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,verdict\n0,drop\n", "needs a 'row' or 'id' column"),
        ("row,decision,audit\n0,drop,audit-2\n", "belongs to another audit"),
        ("row,decision\n0,drop\n1,remove\n", "entry 2 .*'remove' is not keep"),
        ("row,decision\n2,drop\n", "no row '2'"),
        ("row,decision\n-1,drop\n", "no row '-1'"),
        ("row,decision\n0,drop\n0,keep\n", "already has a different decision"),
        ("row,decision\n0,relabel\n", "no 'new_label'"),
        ("row,label,decision\n0,cat,relabel\n", "no 'new_label'"),
        ("row,decision,new_label\n0,keep,007\n", "is to be kept"),
        ("row,label,decision,new_label\n0,007,,\n", "labelled 'cat' in the audit"),
        ("row,new_label\n0,cta\n", "'cta' is not one of the classes"),
        ("row,label,decision\n0,007,drop\n", "labelled 'cat' in the audit"),
        ("row,label,decision,audit\n0,007,keep,audit-1\n", "labelled 'cat' in the audit"),
        ("row,id,decision\n0,b/x.png,drop\n", "has the id 'a/x.png'"),
        ("row,id,decision,audit\n0,0042,drop,audit-1\n", "has the id 'a/x.png'"),
        ("id,decision\ntwin,drop\n", "several rows"),
        ("id,decision\nnobody,drop\n", "no audited row"),
        ("row,decision\n0,\n", "holds no decision"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(SgnError, match=cause):
        read(tmp_path, text)


def test_classes_that_a_spreadsheet_would_merge_are_marked_as_text(tmp_path):
    names = ["007", "7", "008", "=1"]
    assert label_cells(names) == ["'007", "'7", "008", "'=1"]
    with pytest.raises(SgnError, match="could mean any of '007', '7'"):
        read(tmp_path, "row,new_label\n0,07\n", record(names))


def test_a_thousand_is_not_taken_for_one(tmp_path):
    with pytest.raises(SgnError, match="'1,000' is not one of the classes"):
        read(tmp_path, 'row,new_label\n0,"1,000"\n', record([0, 1, 1000]))


@given(st.lists(st.text("'=07aA ,", max_size=3).filter(str.strip), min_size=2, unique=True))
def test_every_class_is_read_back_as_itself(tmp_path_factory, names):
    names = list(dict.fromkeys(name.lstrip() for name in [*names, "a", "'a", "a "]))
    path = tmp_path_factory.getbasetemp() / "spellings.csv"
    for position, cell in enumerate(label_cells(names)):
        write_rows(path, [["row", "new_label"], [0, cell]])
        assert by_position(path, record(names)) == {0: position}


def test_a_file_with_typed_columns(tmp_path):
    frame = pd.DataFrame({"row": [0, 1], "new_label": [7, None], "decision": [None, "drop"]})
    frame.to_parquet(tmp_path / "d.parquet")
    assert by_position(tmp_path / "d.parquet", record()) == {0: 1, 1: DROP}
