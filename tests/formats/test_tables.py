import csv
import datetime
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from sgn_tf._util.errors import SgnError
from sgn_tf.data.cell_text import as_text, find_column
from sgn_tf.data.options import ReadOptions
from sgn_tf.formats import limits
from sgn_tf.formats.loading import load_dataset
from sgn_tf.formats.sources import read_cells, read_unlabelled

ROWS = [
    ["weight", "city", "member", "joined", "label"],
    ["1.5", "Zürich", "true", "1970-01-02", "007"],
    ["", "York, UK", "false", "1970-01-31", "NA"],
    ["-1234.25", "", "", "", "007"],
    ["3", "Zürich", "true", "1971-01-01", "NA"],
]
FEATURES = {
    "weight": [1.5, np.nan, -1234.25, 3],
    "city": ["Zürich", "York, UK", "", "Zürich"],
    "member": [1, 0, np.nan, 1],
    "joined": [1, 30, np.nan, 365],
}


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


CLEAN = as_csv(ROWS)
SEMICOLONS = as_csv(ROWS, delimiter=";").replace(".", ",")


@pytest.fixture
def load(tmp_path):
    def load(contents, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return load_dataset(path, **{"validation_fraction": 0, **options})

    return load


def assert_is_the_table(data):
    assert data.class_names == ("007", "NA")
    assert data.train.labels.tolist() == [0, 1, 0, 1]
    assert data.train.rows.tolist() == [0, 1, 2, 3]
    np.testing.assert_equal(data.train.inputs.frame.to_dict("list"), FEATURES)


SPELLINGS = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "thousands": SEMICOLONS.replace("1234", "1.234"),
    "separator line": "sep=;\n" + SEMICOLONS,
    "tabs": as_csv(ROWS, delimiter="\t"),
    "quotes": as_csv(ROWS, quoting=csv.QUOTE_ALL),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "title": "Members, by city\nExported:;today\n\n" + SEMICOLONS,
    "padded title": "Members,,,,\n,,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n"),
    "header case": CLEAN.replace("label", " Label "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "repeated header": as_csv([*ROWS[:3], ROWS[0], *ROWS[3:]]),
    "row numbers": as_csv(
        [number, *row] for number, row in zip(["", 0, 1, 2, 3], ROWS, strict=True)
    ),
    "split accents": CLEAN.replace("ü", "u\u0308"),
    "markdown": as_csv([ROWS[0], ["---"] * 5, *ROWS[1:]], delimiter="|"),
    "no final newline": CLEAN.rstrip(),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_table(load, spelling):
    assert_is_the_table(load(SPELLINGS[spelling]))


def test_typed_sources_give_the_same_table(tmp_path):
    frame = pd.DataFrame({**FEATURES, "label": ["007", "NA"] * 2})
    frame["member"] = frame["member"].astype("boolean")
    frame["joined"] = pd.to_datetime(frame["joined"], unit="D")
    frame.to_parquet(tmp_path / "table.parquet")
    frame.to_excel(tmp_path / "table.XLSX", index=False, startrow=2, startcol=1, engine="openpyxl")
    for source in (frame, tmp_path / "table.parquet", tmp_path / "table.XLSX"):
        assert_is_the_table(load_dataset(source, validation_fraction=0))
    assert_is_the_table(load_dataset(frame, frame["label"], validation_fraction=0))
    for name in ("table.parquet", "table.XLSX"):
        assert read_cells(tmp_path / name).frame.apply(as_text).iloc[3].tolist() == [
            "3",
            "Zürich",
            "True",
            *ROWS[4][3:],
        ]


def test_a_workbook_is_read_as_it_shows(tmp_path, caplog):
    caplog.set_level("INFO", "sgn_tf")
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Data")
    for row in (["when", "label"], [datetime.date(1970, 1, 3), 7], [datetime.date(1970, 1, 4), 12]):
        sheet.append(row)
    sheet["B2"].number_format = sheet["B3"].number_format = "000"
    book.save(tmp_path / "book.xlsx")
    data = load_dataset(tmp_path / "book.xlsx")
    assert data.class_names == ("007", "012")
    assert data.train.inputs.frame["when"].tolist() == [2, 3]
    assert "Reading only 'Data'" in caplog.text


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        (["1,234.5", "2,000"], [1234.5, 2000]),
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["1 234,5", "1'000"], [1234.5, 1000]),
        (["1.234", "2"], [1.234, 2]),
        (["1,234", "2"], [1234, 2]),
        (["0,234", "2,000"], [0.234, 2]),
        (["$5", "($ 2)"], [5, -2]),
        (["50%", "−1e2%"], [0.5, -1]),
        (["+3", ".5"], [3, 0.5]),
        (["n/a", "2"], [np.nan, 2]),
        (["inf", "2"], [np.nan, 2]),
        (["Yes", "no"], [1, 0]),
        (["13/01/1970", "01/02/1970"], [12, 31]),
        (["01/13/1970", "01/02/1970"], [12, 1]),
        (["02.01.1970", "01.02.1970"], [1, 31]),
        (["2 Jan 1970", "February 1, 1970"], [1, 31]),
        (["1970-01-02T12:00:00Z", "1970-01-02 12:00+06:00"], [1.5, 1.25]),
        (["½±§", "👩\u200d🎨"], ["½±§", "👩\u200d🎨"]),
        (["M", "F"], ["M", "F"]),
        (["1", "many"], ["1", "many"]),
        (["NA", " EU "], ["NA", "EU"]),
    ],
)
def test_cells_are_read_as_people_write_them(load, typed, expected):
    data = load(as_csv([["x", "label"], *zip(typed, "ab", strict=True)]))
    np.testing.assert_equal(data.train.inputs.frame["x"].tolist(), expected)


def test_other_columns_settle_an_ambiguous_one(load):
    frame = load("x;y;label\n1.234;0,5;a\n2;1,5;b\n").train.inputs.frame
    assert frame["x"].tolist() == [1234, 2]


@pytest.mark.parametrize(
    ("contents", "point", "comma"),
    [
        ("x;label\n1,234;a\n2;b\n", 1234, 1.234),
        ("x;label\n5.286;a\n799;b\n", 5.286, 5286),
        ("x,label\n" + "".join(f"{k}.286,a\n79{k},b\n" for k in range(1, 7)), 1.286, 1286),
        ('x,rooms,label\n1.489,"1,4",a\n1.702,"2,3",b\n', 1.489, 1489),
    ],
)
def test_an_unclear_decimal_mark_is_asked_about(load, contents, point, comma):
    with pytest.raises(SgnError, match=r"fraction or thousands.*--decimal-mark"):
        load(contents)
    for mark, expected in {"point": point, "comma": comma}.items():
        assert load(contents, decimal_mark=mark).train.inputs.frame["x"][0] == expected


def test_a_stray_word_among_numbers_is_missing_and_named(load, caplog):
    data = load("x,label\npending,a\n" + "1.5,a\n2,b\n" * 10)
    np.testing.assert_equal(data.train.inputs.frame["x"].tolist()[:3], [np.nan, 1.5, 2])
    assert "'pending' in row 0" in caplog.text


def test_notes_as_wide_as_the_table_are_not_its_header(load):
    assert load("Source,survey\nx,label\n1,a\n2,b\n").class_names == ("a", "b")
    assert load("x,kind\n1,label\n2,box\n", label_column="kind").class_names == ("box", "label")


def test_rows_swallowed_by_a_stray_quote_are_refused(load):
    assert len(load('x,label\n"Hi, you\nthere",a\n"Hi, you",b\n', category_columns="x").train) == 2
    with pytest.raises(SgnError, match=r"line 4 .* is left open"):
        load('x,label\n"two\nlines",a\n"5 disk,a\n3,b\n"4",a\n5,b\n')


def test_blank_labels_leave_gaps_that_match_the_cells(load):
    data = load("Title\nx,name,label\n1,p,7\n\n2,q, \n3,r,10\n", id_column="Name")
    assert data.class_names == (7, 10)
    assert data.skipped == (("q", "blank label in row 1"),)
    assert data.train.ids.tolist() == ["p", "r"]
    assert read_cells(data.origin).frame["name"].iloc[data.train.rows].tolist() == ["p", "r"]


@pytest.mark.parametrize("label", ["", "6"])
def test_a_last_row_of_totals_is_skipped(load, label):
    table = "name,x,label\np,1,1\nq,2,2\nr,3,1\ns,4,2\nTotal,10,"
    data = load(table + label, id_column="name")
    assert (data.class_names, data.skipped) == ((1, 2), (("Total", "totals in row 4"),))
    assert len(load(table + "2", id_column="name").train) == 5


def test_a_skipped_row_without_an_id_goes_by_its_number(load):
    data = load("name,x,label\n,3,\n" + "p,1,a\nq,2,b\n" * 6, id_column="name")
    assert data.skipped == (("0", "blank label in row 0"),)


@pytest.mark.parametrize(
    ("training", "test"), [("{}", "{}.0"), ("{}.0", "{}"), ("{}", "{},00"), ("{},0", "{}.0")]
)
def test_test_labels_match_after_a_spreadsheet_respelled_them(load, tmp_path, training, test):
    def table(spelling, labels):
        return as_csv([["x", "label"], *([0.5, spelling.format(label)] for label in labels)])

    (tmp_path / "test.csv").write_text(table(test, [10, 1]))
    data = load(table(training, [1, 10]), test_data=tmp_path / "test.csv")
    assert data.test.labels.tolist() == [1, 0]


def test_ids_are_left_out():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "customer_id": random.choice(10**6, 40, replace=False),
            "n": random.permutation(40),
            "email": [f"user{row}@example.com" for row in range(40)],
            "income": random.choice(10**6, 40, replace=False),
            "shop_id": random.integers(3, size=40),
            "label": np.arange(40) % 2,
        }
    )
    assert list(load_dataset(frame).train.inputs.frame) == ["income", "shop_id"]


def test_clean_labels_change_nothing_that_training_sees(load):
    def with_clean(names):
        rows = [[row % 7, "ab"[row % 2], names[row % 3], row % 4] for row in range(60)]
        return load(
            as_csv([["x", "label", "truth", "note"], *rows]),
            clean_label_column="Truth",
            ignore_columns=["NOTE"],
            noise="symmetric:0.3",
            validation_fraction=0.2,
        )

    first, second = with_clean("aab"), with_clean("bza")
    assert first.class_names == second.class_names == ("a", "b")
    assert list(first.train.inputs.frame) == ["x"]
    assert first.train.fingerprint() == second.train.fingerprint()
    assert first.validation.fingerprint() == second.validation.fingerprint()
    assert (second.train.clean_labels == np.array([1, -1, 0])[second.train.rows % 3]).all()


def test_a_short_later_table_may_hold_stray_text_among_its_numbers(tmp_path, caplog):
    def read(*column):
        (tmp_path / "new.csv").write_text(as_csv([["id", "x"], *enumerate(column)]))
        found = read_unlabelled(tmp_path / "new.csv", ReadOptions(schema={"x": "number"}))
        return found.inputs.frame["x"].tolist()

    np.testing.assert_equal(read("pending", "2.5", "tbd"), [np.nan, 2.5, np.nan])
    assert "'pending' in row 0" in caplog.text
    for column in (["pending", ""], ["1", *["red"] * 6]):
        with pytest.raises(SgnError, match="Leave unknown values empty"):
            read(*column)


def test_later_tables_are_parsed_like_the_training_table(load, tmp_path):
    later = tmp_path / "later.csv"
    later.write_text("Label;extra;Room No;x\nb;?;12;\na;?;007;2,5\n")
    data = load("x,room_no,label\n1,12,a\n2,12,b\n3,7a,b\n", test_data=later)
    expected = {"x": [np.nan, 2.5], "room_no": ["12", "007"]}
    np.testing.assert_equal(data.test.inputs.frame.to_dict("list"), expected)
    assert data.test.labels.tolist() == [1, 0]
    new = read_unlabelled(later, ReadOptions(schema={"x": "number", "room_no": "category"}))
    np.testing.assert_equal(new.inputs.frame.to_dict("list"), expected)
    with pytest.raises(SgnError, match=r"missing from .*later\.csv: 'age'"):
        read_unlabelled(later, ReadOptions(schema={"x": "number", "age": "number"}))
    with pytest.raises(SgnError, match=r"'Label' .* should hold numbers.*'b' in row 0"):
        read_unlabelled(later, ReadOptions(schema={"Label": "number"}))


@pytest.mark.parametrize(
    ("contents", "options", "message"),
    [
        ("", {}, "is empty"),
        ("x,label\n", {}, "no rows"),
        ("x,lable\n1,a\n", {}, "Did you mean 'lable'"),
        ("label\na\nb\n", {}, "no feature columns"),
        ("x,label,label\n1,a,b\n", {}, "several columns named 'label'"),
        ("x,label\n1,a\n2,b\n3,a,b\n4,a\n5,b\n6,a\n7,a\n8,a\n9,a\n", {}, "Row 2 .* has 3 cells"),
        ('x,label\n1,a\n2,"b\n3,a\n', {}, "line 3 .* never closed"),
        ("x,label\n01/02/2024,a\n03/04/2024,b\n", {}, "01/02/2024 start with the day or the month"),
        ("x,label\n" + "".join(f"{n % 7},{n * 13}\n" for n in range(30)), {}, "measurements"),
        (CLEAN, {"ignore_columns": ["town"]}, "'town'"),
        (CLEAN, {"name": "table.xlsx"}, "as an xlsx workbook"),
        (CLEAN, {"name": "table.parquet"}, "as a Parquet file"),
        (CLEAN, {"name": "table.xls"}, r"\.xls file"),
        (bytes(range(256)) * 9, {}, "not a text file"),
    ],
    ids=range(14),
)
def test_bad_tables_are_refused_by_name(load, contents, options, message):
    with pytest.raises(SgnError, match=message):
        load(contents, **options)


def test_a_file_past_the_limit_is_refused(load, monkeypatch):
    monkeypatch.setattr(limits, "MOST_BYTES", 10)
    with pytest.raises(SgnError, match="limit of 10 bytes"):
        load(CLEAN)


def test_an_exact_column_name_wins_and_a_tie_is_refused():
    assert find_column(["Label", "label"], "label") == "label"
    assert find_column(["True Label"], "true_label") == "True Label"
    assert find_column(["x"], "label") is None
    with pytest.raises(SgnError, match="'Label', 'LABEL'"):
        find_column(["Label", "LABEL"], "label")


def test_a_later_table_inherits_unclear_spellings(load, tmp_path):
    (test := tmp_path / "test.csv").write_text('size,day,label\n"1,250",05/03/1970,a\n')
    data = load('size,day,label\n"1,1",25/01/1970,a\n"2,2",01/02/1970,b\n', test_data=test)
    assert data.test.inputs.frame.to_dict("list") == {"size": [1.25], "day": [31 + 28 + 4]}


def test_row_numbers_with_gaps_are_no_feature(load):
    numbers = np.random.default_rng(0).permutation(60)[:45]
    data = load(as_csv([["sample", "x", "label"], *([n, n % 7, n // 30] for n in numbers)]))
    assert list(data.train.inputs.frame) == ["x"]


def test_test_data_is_scored_by_its_clean_labels(load, tmp_path):
    text = "x,label,truth\n1,a,b\n2,b,a\n"
    data = load(text, clean_label_column="truth", test_data=tmp_path / "table.csv")
    assert (data.train.labels.tolist(), data.test.labels.tolist()) == ([0, 1], [1, 0])
