"""No work is lost: to a colleague's file, another audit, another tab or a new version."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.audits import apply, read_rows, write_images, write_rows, write_table
from tests.reviews import (
    choose,
    decided,
    download,
    load,
    made_up_review,
    press,
    reload,
    review,
    visit,
)

THEIRS = "row,decision,new_label\n0,drop,\n1,relabel,cat\n2,keep,\n9,drop,\n"


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("Cancel", {0: "keep", 1: "keep", 2: "keep"}),
        ("Keep all mine", {0: "keep", 1: "keep", 2: "keep", 9: "drop"}),
        ("Take all the file's", {0: "drop", 1: "cat", 2: "keep", 9: "drop"}),
        ("Load as chosen", {0: "keep", 1: "cat", 2: "keep", 9: "drop"}),
    ],
)
def test_conflicts_with_a_colleague_are_shown_with_a_choice(page, tmp_path, answer, expected):
    review(page, tmp_path, write_table(tmp_path / "t.csv"))
    press(page, "k k k")
    (tmp_path / "theirs.csv").write_text(THEIRS)
    page.set_input_files("#file", tmp_path / "theirs.csv")
    expect(page.locator(".conflict b")).to_have_text(["kept", "dropped", "kept", "now cat"])
    page.get_by_label("now cat").check()
    page.get_by_role("button", name=answer).click()
    expect(page.locator("#message")).to_contain_text("theirs.csv")
    reload(page)
    assert decided(page, tmp_path) == expected
    press(page, "u")
    assert set(decided(page, tmp_path).values()) == {"keep"}


def test_decisions_outlive_a_moved_photograph(page, tmp_path):
    data = tmp_path / "data"
    write_images(data)
    review(page, tmp_path, data)
    press(page, "r d k d k")
    saved = download(page, tmp_path / "saved.csv")
    (data / "cat/0.png").rename(data / "dog/moved.png")  # as the reviewer decided
    (data / "cat/1.png").rename(data / "cat/renamed.png")
    (data / "cat/3.png").write_bytes((data / "cat/3.png").read_bytes() + b"saved again")
    (data / "cat/4.png").rename(data / "dog/against.png")
    review(page, tmp_path, data)
    expected = {"cat/2.png": "keep", "cat/3.png": "drop", "cat/renamed.png": "drop"}
    expected["dog/moved.png"] = "keep"

    def by_id():
        return {line[1]: line[3] for line in read_rows(download(page, tmp_path / "d.csv"))[1:]}

    assert by_id() == expected
    expect(page.locator("#left-out")).to_contain_text("its label has changed: 1 decision.")
    page.evaluate("localStorage.clear()")
    reload(page)
    assert "Loaded 4 decisions" in load(page, saved)
    assert by_id() == expected
    assert apply(tmp_path / "run", saved, tmp_path / "new.csv") == 0
    remaining = [path for path, _ in read_rows(tmp_path / "new.csv")[1:]]
    assert [path for path in remaining if "cat/" in path] == ["data/cat/2.png", "data/cat/5.png"]


def test_decisions_follow_the_data_and_not_the_page(page, tmp_path):
    source = write_table(tmp_path / "t.csv")
    review(page, tmp_path, source)
    press(page, "d")
    decisions = download(page, tmp_path / "decisions.csv")

    other = [["x", "label"], *([r + 0.25, ["cat", "dog", "owl"][r % 3]] for r in range(33))]
    review(page, tmp_path, write_rows(tmp_path / "other.csv", other))
    expect(page.locator("#tally")).to_contain_text("0 dropped")
    assert "belongs to another audit" in load(page, decisions)

    review(page, tmp_path, source.rename(tmp_path / "moved.csv"))
    other_tab = page.context.new_page()
    visit(other_tab, tmp_path / "run")
    press(other_tab, "k")
    expect(page.locator("#tally")).to_have_text("1 kept · 0 relabelled · 1 dropped")


def test_undo_outlives_a_reload_and_spares_another_tab(page, tmp_path):
    review(page, tmp_path, write_table(tmp_path / "t.csv"))
    page.click("#accept")
    other_tab = page.context.new_page()
    visit(other_tab, tmp_path / "run")
    other_tab.click("[data-row='2']")
    press(other_tab, "d")
    expect(page.locator("#tally")).to_contain_text("1 dropped")
    reload(page)
    press(page, "u u")
    assert decided(page, tmp_path) == {2: "drop"}
    expect(page.locator("#undo")).to_be_disabled()
    expect(other_tab.locator("#tally")).to_have_text("0 kept · 0 relabelled · 1 dropped")


def test_a_full_storage_is_reported_and_loses_nothing(page, tmp_path):
    review(page, tmp_path, write_table(tmp_path / "t.csv"))
    expect(page.locator("#storage-warning")).to_be_hidden()
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full'); }; }")
    press(page, "d k k u")
    expect(page.locator("#storage-warning")).to_be_visible()
    assert decided(page, tmp_path) == {0: "drop", 1: "keep"}


def test_what_version_1_left_in_the_browser_loads(page, tmp_path):
    source = write_table(tmp_path / "t.csv")
    record = review(page, tmp_path, source)
    stored = [[0, 1], [1, 0], [8, "keep"], [9, "drop"]]
    key = f"sgn_tf.review.v1.{record.audit_id}"
    page.evaluate("([key, text]) => localStorage.setItem(key, text)", [key, json.dumps(stored)])
    reload(page)
    page.click("[data-row='8']")
    choose(page, "cat")
    expected = {0: "dog in bulk", 1: "cat", 8: "cat", 9: "drop"}
    reload(page)
    assert decided(page, tmp_path) == expected
    made_up_review(tmp_path / "run", source, seed=1)
    reload(page)
    assert decided(page, tmp_path) == expected


def test_what_version_2_left_in_the_browser_loads(page, tmp_path):
    record = review(page, tmp_path, write_table(tmp_path / "t.csv"))
    steps = [
        [[0, "0", "", "cat", 0, "dog"], [1, "1", "", "dog", 0, "owl"]],
        [[5, "5", "", "owl", 1, None]],
        [[1, "1", "", "dog", 1]],  # cleared
    ]
    for time, step in enumerate(steps, 1):
        key = f"sgn_tf.review.v2 {time:015} {record.audit_id} 0a1b2c3d4e5f abcd"
        page.evaluate("([key, text]) => localStorage.setItem(key, text)", [key, json.dumps(step)])
    reload(page)
    assert decided(page, tmp_path) == {0: "dog in bulk", 5: "drop"}


def test_a_file_of_version_1_loads(page, tmp_path):
    released = Path(__file__).parents[2] / "release" / "v1"
    review(
        page, tmp_path, released / "table.csv", id_column="id", class_label="NA", first_year=1976
    )
    assert "Loaded 3 decisions" in load(page, released / "decisions.csv")
    assert decided(page, tmp_path) == {0: "cat", 1: "drop", 5: "keep"}


def test_decisions_belong_to_their_column(page, tmp_path):
    lines = [[row + 0.5, row % 2, row // 2 % 2] for row in range(30)]
    source = write_rows(tmp_path / "t.csv", [["size", "spam", "rude"], *lines])
    review(page, tmp_path, source, label_column="spam", ignore_columns="rude")
    press(page, "k d")
    saved = download(page, tmp_path / "saved.csv")
    review(page, tmp_path, source, label_column="rude", ignore_columns="spam")
    assert decided(page, tmp_path) == {}
    assert "decides the column 'spam'" in load(page, saved)
    assert apply(tmp_path / "run", saved, tmp_path / "new.csv") == 2
    write_rows(source, [["size", "spam", "rude"], *lines[:-1]])
    review(page, tmp_path, source, label_column="spam", ignore_columns="rude")
    assert decided(page, tmp_path) == {0: "keep", 1: "drop"}
