"""The page answers a decisions file as `--apply` does."""

import csv
import io
import random

from sgn_tf import SgnError
from sgn_tf.review.decisions import read_decisions
from tests.audits import read_rows, write_rows, write_table
from tests.reviews import load, review

NAMES = ["cat", "007", "7", "=1+1", "Égal", "1000"]
# Loads each file into an empty review, as the button does, and returns what would be downloaded.
LOAD_EACH = """async (files) => {
  const [{ load }, { byRow, undo }, { decisionsToCsv }] = await Promise.all(
    ["transfer", "decisions", "writing"].map((name) => import(`page/${name}.js`)));
  const answers = [];
  for (const [name, bytes] of files) {
    await load(new File([new Uint8Array(bytes)], name));
    answers.push(byRow.size ? decisionsToCsv(byRow.values()) : null);
    if (byRow.size) await undo();
  }
  return answers;
}"""


def answer_of_apply(path, record):
    try:
        found = read_decisions([path], record)
    except SgnError:
        return None
    return {row: (decision.label, decision.by_person) for row, decision in found.items()}


def assert_same_answers(page, paths, record):
    """Returns how many of the files were accepted."""
    texts = page.evaluate(LOAD_EACH, [[path.name, list(path.read_bytes())] for path in paths])
    for path, text in zip(paths, texts, strict=True):
        downloaded = path.with_name("downloaded.csv")
        downloaded.write_bytes((text or "").encode())
        answer = answer_of_apply(path, record)
        assert (text is None) == (answer is None), path.read_bytes()
        assert answer_of_apply(downloaded, record) == answer, path.read_bytes()
    return sum(text is not None for text in texts)


def random_lines(draw, record):
    """A file with any choice of columns, whose cells are mostly right."""
    names = ["row", "id", "label", "decision", "new_label", "audit"]
    header = [name for name in names if draw.random() < 0.7]
    extra = ["origin", "content", "new_class", "flagged", "suggested_label"]
    header += [name for name in extra if draw.random() < 0.3]
    audit = draw.choice([record.audit_id, record.audit_id.upper(), "audit-0"])
    lines = [header]
    for position in draw.choices(range(6), k=draw.randint(1, 3)):
        row, label = record.rows[position], record.class_names[record.labels[position]]
        decision, new = draw.choice([("keep", ""), ("Drop", ""), ("relabel", "cat"), ("", "'7")])
        usual = [row, record.ids[position], label, decision, new, audit]
        usual += [draw.choice(["person", "bulk"]), record.contents[position], "TRUE", "true", "cat"]
        odd = [
            ["", f"{row}.0", "99", "-1", "x"],
            ["", record.ids[9], record.ids[position].upper(), "nobody", row],
            ["", "CAT", "07", "1,000", "'=1+1", "fox"],
            ["", "keep", "relabel", "remove", "ｄｒｏｐ"],
            ["", "égal ", "1e3", "007", "7.0", "fox", "=1+1"],
            ["", "audit-0"],
            ["", "model"],
            ["", record.contents[9], "c0"],
            [""],
            [""],
            [""],
        ]
        cells = {
            name: draw.choice(others) if draw.random() < 0.2 else cell
            for name, cell, others in zip(names + extra, usual, odd, strict=True)
        }
        lines.append([cells[name] for name in header])
    return lines


def test_files_with_any_columns_and_cells(page, tmp_path):
    record = review(page, tmp_path, write_table(tmp_path / "t.csv", NAMES), id_column="name")
    draw = random.Random(0)
    paths = [write_rows(tmp_path / f"{n}.csv", random_lines(draw, record)) for n in range(250)]
    assert 60 < assert_same_answers(page, paths, record) < 190


def test_files_as_programs_save_them(page, tmp_path):
    record = review(page, tmp_path, write_table(tmp_path / "t.csv", NAMES), id_column="name")
    lines = [["ID", "Action", "Corrected label", "note"], ["r0", "relabel", "Égal", 'a,\n"b"']]
    lines += [["r3", "", "1000", ""], ["r4", "drop", "", ""]]

    def text(rows, **dialect):
        csv.writer(written := io.StringIO(), **dialect).writerows(rows)
        return written.getvalue()

    good = [text(lines, delimiter=mark).encode() for mark in ";\t|"]
    good += [text(lines).encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")]
    good += [text([["Review"], [], *lines, [], *lines], lineterminator="\r").encode()]
    good += [b"| row | decision |\n|---|---|\n| 3 | drop |\n", b"sep=;\nrow;label\n0;1000"]
    good += [b'row, decision\n0, "drop"\n1\n']
    bad = [b"", b"row,decision\n", b'row,decision\n0,"drop\n1,keep\n', b"row,decision\n0,drop,x\n"]
    bad += [b"Row,ROW,decision\n0,1,drop\n"]
    paths = [tmp_path / f"{number}.csv" for number in range(len(good + bad))]
    for path, content in zip(paths, good + bad, strict=True):
        path.write_bytes(content)
    edited = read_rows(tmp_path / "t.csv")
    edited[0][0], edited[1][2] = "id", "1000"
    paths.append(write_rows(tmp_path / "e.csv", edited))
    assert assert_same_answers(page, paths, record) == len(good) + 1
    for name in ("d.XLSX", "d.json", "d.csv.gz", "d.parquet"):
        assert "loads only CSV" in load(page, write_rows(tmp_path / name, lines))
