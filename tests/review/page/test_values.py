"""Numbers and tags in the page, served and offline."""

from playwright.sync_api import expect

import sgn_tf
from sgn_tf.runs.directory import RunDirectory
from tests.audits import apply, read_rows
from tests.reviews import current_row, decided, download, load, press, settle, visit
from tests.servers import decisions_at, served
from tests.targets.samples import write_sample


def audited(folder, target):
    x, _ = write_sample(folder / "data.csv", target, rows=150)
    sgn_tf.audit_labels(folder / "data.csv", embeddings=x, id_column="id", run_dir=folder / "run")
    return folder / "run"


def test_a_number_is_typed_saved_and_written(tab, tmp_path):
    with served(run := audited(tmp_path, "number")) as review:
        tab.goto(review.ticket)
        settle(tab)
        row = current_row(tab)
        press(tab, "c")
        for doubtful in ("1,200", "12 kg"):
            tab.fill("#value", doubtful)
            press(tab, "Enter")
            expect(tab.locator("#value-hint")).to_contain_text("Type a number")
        tab.fill("#value", "7,25")
        press(tab, "Enter")
        assert decisions_at(tab.url.partition("#")[0]) == {row: "7.25"}
        tab.click("#tab-progress")
        expect(tab.locator(".figure").first).to_contain_text("wrong label")
    assert apply(run, RunDirectory(run).saved, tmp_path / "copy.csv") == 0
    assert read_rows(tmp_path / "copy.csv")[row + 1][-1] == "7.25"


def test_tags_are_switched_downloaded_and_loaded(page, tmp_path):
    visit(page, run := audited(tmp_path, "tags"))
    row = current_row(page)
    expect(page.locator(".item.current .suggestion")).to_contain_text("ash")
    press(page, "c")
    for box in page.locator("#toggles input").all():
        box.uncheck()
    for typed in ("OA", "el"):
        page.fill("#value", typed)
        press(page, "Enter")
    press(page, "Enter")
    assert decided(page, tmp_path) in ({row: "elm;oak"}, {row: "keep"})
    assert apply(run, download(page, tmp_path / "own.csv"), tmp_path / "copy.csv") == 0
    assert read_rows(tmp_path / "copy.csv")[row + 1][-1] == "elm;oak"
    (path := tmp_path / "typed.csv").write_text("row,new_label\n1,oak;fir\n")
    assert "unknown tag" in load(page, path)
