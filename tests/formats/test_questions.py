"""Where a file does not settle what it means, reading stops and names the flag for each meaning."""

import gzip
import json
import logging
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow
import pytest
from pyarrow import parquet

from sgn_tf import SgnError, load_dataset
from sgn_tf.data.dataset import Source
from sgn_tf.formats import limits, loading
from sgn_tf.formats.loading import read_dataset
from sgn_tf.formats.memory import array_examples
from sgn_tf.runs.reading import Reading
from tests.formats.samples import write


@pytest.fixture
def load(tmp_path):
    def load(labels, **options):
        frame = pd.DataFrame({"x": np.random.default_rng(0).random(len(labels)), "label": labels})
        frame.to_csv(tmp_path / "t.csv", index=False)
        data = read_dataset(tmp_path / "t.csv", validation_fraction=0, **options)
        assert data._reread(reading=data.reading).to_json() == data.to_json()
        return data

    return load


@pytest.mark.parametrize(
    ("labels", "names", "positions"),
    [
        (["Cat", "cat", "CAT.", "cat", "dog ", "dog"], ("cat", "dog"), [0, 0, 0, 0, 1, 1]),
        (["sea lion", "Sea_Lion", "sea-lion", "sea lion", "x"], ("sea lion", "x"), [0, 0, 0, 0, 1]),
        (["1", "1.0", "01", "1", "-1", "+1"], (-1, 1), [1, 1, 1, 1, 0, 1]),
        (["B", "B+", "B-", "C", "C#"], ("B", "B+", "B-", "C", "C#"), [0, 1, 2, 3, 4]),
    ],
)  # fmt: skip
def test_spellings_of_one_label_are_one_class(load, labels, names, positions):
    data = load(labels)
    assert (data.class_names, data.train.labels.tolist()) == (names, positions)


@pytest.mark.parametrize("labels", [["a", "A", "b"], ["CO", "Co", "Ni"], ["1.1", "1.10", "2.1"]])
def test_spellings_that_may_differ_are_asked_about(load, labels):
    with pytest.raises(SgnError, match=r"--label-spellings merge.*--label-spellings keep"):
        load(labels * 4)
    assert load(labels * 4, label_spellings="merge").num_classes == 2
    assert load(labels * 4, label_spellings="keep").num_classes == 3


def test_an_earlier_run_keeps_its_classes(load):
    names = ["Cat", "cat", "cat;NA", "NA"]
    assert load(names * 2, reading=Reading(class_names=names)).class_names == tuple(names)


def test_votes_are_counted_whatever_their_spelling():
    frame = pd.DataFrame({"a": ["fox", "cat"], "b": ["Fox", "cat"], "c": ["cat", "fox"], "x": 0.5})
    data = load_dataset(frame, vote_columns=list("abc"))
    assert (data.class_names, data.train.labels.tolist()) == (("cat", "fox"), [1, 0])


def test_declared_classes_stay_apart(tmp_path):
    feature = {"_type": "ClassLabel", "names": ["crane", "none", "crane", "Heron", "heron"]}
    table = pyarrow.table({"x": np.arange(20) / 7, "label": np.arange(20) % 5})
    notes = {"huggingface": json.dumps({"info": {"features": {"label": feature}}})}
    parquet.write_table(table.replace_schema_metadata(notes), tmp_path / "t.parquet")
    data = load_dataset(tmp_path / "t.parquet")
    assert data.class_names == ("crane (0)", "crane (2)", "Heron", "heron", "none")
    assert data._reread(reading=data.reading).to_json() == data.to_json()


@pytest.mark.parametrize(
    "mark", ["NA", "#N/A", "?", "-1", "Skip", "not labelled", "unclear", "999"]
)
def test_a_mark_for_no_label_is_asked_about(load, mark):
    labels = ["0", "1", mark] * 8
    with pytest.raises(SgnError, match=r"--unlabelled=.*--class-label="):
        load(labels)
    assert load(labels, class_label=mark).num_classes == 3
    data = load(labels, unlabelled=[mark])
    assert (data.class_names, data.unlabelled.rows.tolist()) == ((0, 1), list(range(2, 24, 3)))


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        *((["rust", "scab", f"scab{joint}rust"] * 8, "several labels") for joint in " #_-"),
        (["['a', 'b']", "['b', 'c']"] * 2 + ["['a']", "['c']"] * 10, "several labels"),
        (["1,1,2", "0,0,0", "2,2,2"] * 8, "several labels"),
        (np.random.default_rng(0).integers(300, 9000, 200), "measurements"),
        (np.arange(600) % 60 + 18, "measurements"),
        ([f"name {'x' * row}" for row in range(30)], "ids or texts"),
    ],
)
def test_tags_votes_and_numbers_are_no_classes_unless_stated(load, labels, cause):
    with pytest.raises(SgnError, match=f"{cause}.*--target class"):
        load(labels)
    assert load(labels, target="class").num_classes == len(set(labels))


@pytest.mark.parametrize("joint", "_-")
def test_labels_that_a_sign_joins_can_be_tags(load, joint):
    data = load(["rust", "scab", f"rust{joint}scab"] * 8, target="tags")
    assert (data.class_names, data.train.labels[2].tolist()) == (("rust", "scab"), [True, True])


@pytest.mark.parametrize(
    "names",
    [
        (-1, 1), (-2, -1, 0, 1), ("1", "1,5", "5"), ("dog", "hot dog"), ("R&B", "rock"),
        ("none", "toxic"), ("won", "lost", "not played"), ("Salem, OR", "Bend, OR", "Reno, NV"),
        range(100), range(10, 3000, 70),
    ],
)  # fmt: skip
def test_ordinary_classes_raise_no_question(load, names):
    data = load(list(names) * 6)
    assert (data.num_classes, data.warnings) == (len(names), ())


def test_a_huge_label_is_not_printed(load):
    with pytest.raises(SgnError, match="200,000 characters") as error:
        load(["a", "b", "x" * 200_000] * 2)
    assert len(str(error.value)) < 300


def test_scikit_learns_data_is_taken_as_given():
    frame = pd.DataFrame(
        {"id": range(60), "part": ["train", "test"] * 30, "w": ["5 g", "1 kg", "3/4/55"] * 20}
    ).assign(price=[f"{'$€'[row % 2]}{row}" for row in range(60)])
    data = read_dataset(frame, np.arange(60) // 2 * 7, as_given=True, validation_fraction=0)
    assert (list(data.train.inputs.frame), len(data.train)) == (list(frame), 60)


def test_row_numbers_that_start_again_in_each_split_are_no_feature():
    frame = pd.DataFrame({"x": np.arange(90) / 7, "n": [*range(60), *range(30)]})
    for table in (frame, frame.rename(columns={"n": "idx"}).sample(frac=1, random_state=0)):
        assert list(load_dataset(table, np.arange(90) % 2).train.inputs.frame) == ["x"]


def test_a_published_dataset_is_split_without_regard_to_copies(monkeypatch):
    values, labels = np.random.default_rng(0).normal(size=(200, 2)), np.arange(200) % 2
    expected = load_dataset(values, labels).validation.rows.tolist()
    doubled = np.tile(values[:100], (2, 1))
    assert load_dataset(doubled, labels).validation.rows.tolist() != expected
    source = Source(array_examples(doubled, labels), class_names=(0, 1))
    monkeypatch.setattr(loading, "read_source", lambda *given: source)
    assert load_dataset("tfds:mnist").validation.rows.tolist() == expected


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (['"so it began', 'and ended"', "plain"], None),
        (['"never closed', "plain", '"Hi" she said'], None),
        (['"say ""hi"""', '"two\nlines"', "plain"], ['say "hi"', "two\nlines", "plain"]),
    ],
)
def test_tabs_need_no_quotes(tmp_path, written, read):
    rows = "".join(f"{text}\t{row % 2}\n" for row, text in enumerate(written))
    (tmp_path / "t.tsv").write_text(f"A title\nv\tlabel\n{rows}")
    data = load_dataset(tmp_path / "t.tsv", category_columns="v")
    assert data.train.inputs.frame["v"].tolist() == (read or written)
    assert data._reread(reading=data.reading).to_json() == data.to_json()


def test_notes_beside_a_workbooks_table_are_passed_over(tmp_path):
    book = openpyxl.Workbook()
    for row in [["x", "label"], *([row / 2, row % 2] for row in range(8))]:
        book.active.append(row)
    book.active["C3"] = book.active["F7"] = book.active["XFD12"] = "ask about this"
    book.save(tmp_path / "t.xlsx")
    data = load_dataset(tmp_path / "t.xlsx")
    assert data.train.inputs.frame.to_dict("list") == {"x": [row / 2 for row in range(8)]}
    assert not data.skipped
    book.active["C1"] = "y"
    for row in range(2, 10):
        book.active[f"C{row}"] = book.active[f"D{row}"] = row
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(SgnError, match=r"Column D .* has no name"):
        load_dataset(tmp_path / "t.xlsx")


def test_empty_columns_are_left_out(tmp_path):
    frame = pd.DataFrame({"x": [0.5, 1.5, 2.5], "label": ["a", "b", "a"], "e": np.nan})
    frame.to_parquet(tmp_path / "t.parquet")
    (tmp_path / "t.csv").write_text("x,label,e\n0.5,a\n1.5,b\n2.5,a\n")
    for name in ("t.parquet", "t.csv"):
        data = load_dataset(tmp_path / name)
        assert data.train.inputs.frame.to_dict("list") == {"x": [0.5, 1.5, 2.5]}
        assert ("e", "left out", "empty") in data.columns


def test_posts_that_end_in_links_are_texts():
    posts = [
        f"look at this {'very ' * row}nice one https://example.org/{row}.jpg" for row in range(8)
    ]
    for source in (posts, pd.DataFrame({"text": posts})):
        assert "text" in load_dataset(source, [0, 1] * 4).train.inputs.describe()


def test_small_files_that_unpack_past_the_limit_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_BYTES", 500_000)
    long, labels = "x" * 10_000, [0, 1] * 50
    for name, cells in {"text": [long] * 100, "nested": [{"a": [long]}] * 100}.items():
        pd.DataFrame({"v": cells, "label": labels}).to_parquet(tmp_path / f"{name}.parquet")
    pd.DataFrame({"label": labels * 1000}).to_parquet(tmp_path / "cells.parquet")
    plain = {"use_dictionary": False, "column_encoding": {"v": "DELTA_BYTE_ARRAY"}}
    parquet.write_table(pyarrow.table({"v": [long] * 100}), tmp_path / "delta.parquet", **plain)
    fixed = pyarrow.array([long.encode()] * 100, pyarrow.binary(len(long)))
    parquet.write_table(pyarrow.table({"v": fixed}), tmp_path / "fixed.parquet")
    np.savez_compressed(tmp_path / "t.npz", x=np.zeros((100, 1000)), y=labels)
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(long.encode() * 100))
    (tmp_path / "t.csv").write_text(f"label,{','.join(map(hex, range(999)))}\n" + "a,1\n" * 100)
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", long * 100)
    for path in tmp_path.iterdir():
        assert path.stat().st_size < 50_000
        with pytest.raises(SgnError, match="more than the limit"):
            load_dataset(path)


@pytest.mark.parametrize(
    ("name", "rows"),
    [("t.csv", 200_000), ("t.csv", 40_000), ("t.csv.gz", 200_000), ("a/t.tsv", 200_000)],
)
def test_a_file_past_a_limit_is_neither_parsed_nor_hashed(tmp_path, monkeypatch, name, rows):
    monkeypatch.setattr(limits, "MOST_BYTES", 500_000)
    monkeypatch.setattr(loading, "source_digest", None)
    text = b"x,label\n" + b"1,a\n" * rows
    write(tmp_path / name, gzip.compress(text) if name.endswith(".gz") else text)
    with pytest.raises(SgnError, match="more than the limit"):
        load_dataset(tmp_path / name.partition("/")[0])


@pytest.mark.parametrize("parts", [1, 3])
def test_the_start_of_a_packed_file_shows_that_it_is_too_large(tmp_path, monkeypatch, parts):
    for name, value in {
        "MOST_BYTES": 900_000,
        "_BLOCK_BYTES": 1000,
        "_BYTES_TO_JUDGE_BY": 1,
    }.items():
        monkeypatch.setattr(limits, name, value)
    text = np.random.default_rng(0).choice(list(b"abc\n"), 800_000 if parts > 1 else 10**6)
    packed = gzip.compress(text.astype("u1").tobytes(), 1)
    found = limits.extent(write(tmp_path / "t.csv.gz", packed * parts))
    assert found.size > limits.MOST_BYTES and found.lines < 100_000


def test_warnings_are_kept_without_folders_even_if_the_log_is_quiet(tmp_path, caplog):
    caplog.set_level(logging.ERROR, "sgn_tf")
    (tmp_path / "t.csv").write_text("x,label\npending,a\n" + "1.5,a\n2,b\n" * 10)
    (warning,) = load_dataset(tmp_path / "t.csv").warnings
    assert warning.startswith("Column 'x' of t.csv should hold numbers")
    assert not caplog.text


def pets(*others, rows=("cat", "dog") * 20):
    given = [*rows, *others]
    return pd.DataFrame({"size": np.random.default_rng(0).random(len(given)), "label": given})


@pytest.mark.parametrize("spelling", ["cat\u200b", "'cat'", "['cat']", "b'cat'", "cat,"])
def test_what_a_program_left_around_a_label_is_no_class(spelling):
    assert load_dataset(pets(spelling)).class_names == ("cat", "dog")


@pytest.mark.parametrize(
    ("usual", "other"), [("cat", "cats"), ("cafe", "café"), ("cat", "cat?"), ("yes", "Y")]
)
def test_spellings_that_may_matter_are_asked_about(usual, other):
    frame = pets(other, rows=[usual, "no"] * 20)
    with pytest.raises(SgnError, match="--label-spellings merge"):
        load_dataset(frame)
    data = load_dataset(frame, label_spellings="merge", validation_fraction=0)
    assert (data.num_classes, data.class_names[data.train.labels[-1]]) == (2, usual)
    assert load_dataset(frame, label_spellings="keep").num_classes == 3


def test_letters_are_no_truth_values_among_other_classes():
    assert load_dataset(pets(rows=list("ATYFN1") * 5)).num_classes == 6


@pytest.mark.parametrize(
    ("others", "cause"),
    [
        (["[]"], "may mean 'no label'"),
        (["cat or dog"], "several labels"),
        (['{"ann": "cat", "bob": "dog"}'], "several labels"),
    ],
)
def test_more_labels_that_are_no_class(others, cause):
    with pytest.raises(SgnError, match=cause):
        load_dataset(pets(*others))


@pytest.mark.parametrize("form", ["${}", "{} %"])
def test_amounts_with_a_sign_are_no_classes(form):
    dataset = load_dataset(pets(rows=[form.format(row % 30) for row in range(300)]))
    assert dataset.options["target"] == "number"
    assert set(dataset.train.labels) == set(range(30))


def test_test_labels_that_are_mostly_strangers_stop_reading():
    test = pets(rows=["cat", "owl", "eel"])
    with pytest.raises(SgnError, match=r"Most test labels.*--target class"):
        load_dataset(pets(), test_data=test)
    assert load_dataset(pets(), test_data=test, target="class").test.labels.tolist() == [0, -1, -1]


@pytest.mark.parametrize("units", [",-,", "-,kg,-", ",m/s2,"])
@pytest.mark.parametrize("cells", [["a", "b"], ["a;b", "b"], ["1.5", "2.25"]])
def test_a_row_of_units_belongs_to_the_header(tmp_path, units, cells):
    rows = "".join(f"{'uv'[row % 3 > 0]},{row % 7 / 2},{cells[row % 2]}\n" for row in range(12))
    data = load_dataset(write(tmp_path / "t.csv", f"kind,x,label\n{units}\n{rows}"))
    plain = load_dataset(write(tmp_path / "plain.csv", f"kind,x,label\n{rows}"))
    assert data.to_json()["fingerprints"] == plain.to_json()["fingerprints"]
    assert not (data.warnings or data.skipped)


@pytest.mark.parametrize(
    ("first", "reading"), [("NA,", None), ("low,a", None), ("kg,", Reading(class_names=["a", "b"]))]
)
def test_any_other_first_row_keeps_its_number(tmp_path, first, reading):
    path = write(tmp_path / "t.csv", f"x,label\n{first}\n" + "1.5,a\n2,b\n" * 10)
    assert read_dataset(path, reading=reading, validation_fraction=0).train.rows[-1] == 20


def test_totals_under_columns_of_tags_are_skipped(tmp_path):
    path = write(tmp_path / "t.csv", "n,x,a,b\n" + "u,1.5,1,\nv,2,,1\nw,3,,\n" * 3 + "Total,,3,3")
    data = load_dataset(path, tag_columns=["a", "b"], validation_fraction=0)
    assert (len(data.train), data.skipped) == (9, (("Total", "totals in row 9"),))


def test_the_votes_on_an_item_may_spell_its_features_differently():
    cells = {"city": ["Zürich", "ZU\u0308RICH", "Oslo", "Oslo"], "x": ["n/a", "2", "3.0", "3"]}
    frame = pd.DataFrame({"id": list("aabb"), "who": list("uvuv"), "label": list("ccdd"), **cells})
    data = load_dataset(frame, id_column="id", annotator_column="who")
    assert data.train.inputs.frame.to_dict("list") == {"city": ["Zürich", "Oslo"], "x": [2, 3]}
