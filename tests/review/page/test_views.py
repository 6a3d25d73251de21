"""The tabs beside the list of labels."""

from PIL import Image
from playwright.sync_api import expect

from tests.audits import apply, labels_in, read_rows, write_images, write_rows, write_table
from tests.reviews import (
    choose,
    current_row,
    decided,
    download,
    listed_rows,
    load,
    press,
    reload,
    review,
)


def issues(*lines):
    return {
        "issues": dict(zip(("row", "issue", "other_row"), zip(*lines, strict=True), strict=True))
    }


def test_only_tabs_with_something_to_show_appear(page, tmp_path):
    found = issues((9, "outlier", None), (3, "outlier", None), (8, "blank", None))
    review(page, tmp_path, write_table(tmp_path / "t.csv"), tables=found)
    expect(page.get_by_role("tab")).to_have_text(["Labels30", "Confusions", "Outliers2", "Blanks1"])
    page.click("#tab-outliers")
    press(page, "d")
    reload(page)
    assert listed_rows(page) == [9, 3]
    page.click("#tab-blanks")
    press(page, "d")
    assert decided(page, tmp_path) == {8: "drop", 9: "drop"}


def test_the_spot_check_hides_the_models_opinion_and_asks_a_person(page, tmp_path):
    sample = [0, 3, 6, 9, 12, 15, 18, 21]
    review(page, tmp_path, write_table(tmp_path / "t.csv"), tables={"spot_check": {"row": sample}})
    page.click("#accept")
    page.get_by_text("Start with the spot check").click()
    order = listed_rows(page)
    assert order != sorted(order) == sample
    for row in order:
        assert current_row(page) == row
        seen = page.inner_html(".item.current") + page.inner_text("#verdict")
        seen += page.inner_text("#detail") + page.get_attribute(".item.current", "class")
        assert not any(word in seen for word in ("dog", "wrong", "disputed", "bulk", "%", "Score"))
        expect(page.locator("#tab-spot-check")).to_contain_text(f"{order.index(row)}/8")
        press(page, "r" if row == 0 else "k")
        if row == 0:
            expect(page.locator("#choices .current")).to_have_text("cat")
            page.get_by_role("button", name="owl").click()
    expect(page.locator("#message")).to_contain_text("The spot check is complete")
    found = decided(page, tmp_path)
    assert [found[row] for row in sample] == ["owl"] + ["keep"] * 7
    expect(page.locator("#message code")).to_contain_text("--decisions decisions.csv")


def test_the_confusions_count_the_reports_wrong_rows_until_they_are_decided(page, tmp_path):
    review(page, tmp_path, write_table(tmp_path / "t.csv"))
    page.click("#tab-confusions")
    cells = page.locator(".matrix td")
    expect(cells).to_have_text(["", "2", "", "", "", "2", "1", "", ""])
    press(page, "d")
    page.get_by_title("cat → dog").click()
    assert listed_rows(page) == [0, 3]
    assert decided(page, tmp_path) == {}
    press(page, "k")
    reload(page)
    assert listed_rows(page) == [3]
    page.click("#tab-confusions")
    expect(cells).to_have_text(["", "1", "", "", "", "2", "1", "", ""])


def test_duplicates_lie_side_by_side_and_one_of_each_group_is_kept(page, tmp_path):
    write_images(tmp_path / "data")
    Image.new("RGB", (80, 60)).save(tmp_path / "data/cat/1.png")
    found = issues((1, "duplicate", 0), (2, "duplicate", 1), (9, "conflicting_duplicate", 4))
    review(page, tmp_path, tmp_path / "data", tables=found)
    page.click("#tab-duplicates")
    assert listed_rows(page, ".conflicting") == [4, 9]
    assert listed_rows(page, ".group:not(.conflicting)") == [0, 1, 2]
    left, right = (item.bounding_box() for item in page.locator(".conflicting .item").all())
    assert left["y"] == right["y"] and left["x"] < right["x"]
    expect(page.locator("[data-row='0']")).to_contain_text("40 × 30, 1 kB")
    expect(page.locator("[data-row='1']")).to_contain_text("80 × 60")
    page.click("#sweep")
    assert decided(page, tmp_path) == {0: "drop", 2: "drop"}
    page.click("[data-row='9']")
    press(page, "o d")
    assert decided(page, tmp_path) == {0: "drop", 2: "drop", 4: "drop"}
    expect(page.locator("#tab-duplicates")).to_contain_text("done")


def test_a_decision_on_a_label_settles_no_fault_and_the_reverse(page, tmp_path):
    found = issues((0, "blank", None), (1, "blank", None), (2, "blank", None), (9, "blank", None))
    review(page, tmp_path, write_table(tmp_path / "t.csv"), tables=found)
    press(page, "r k")
    page.click("#accept")
    page.click("#tab-blanks")
    expect(page.locator("#sweep")).to_have_text("Drop all 4")
    press(page, "k")
    page.click("[data-row='9']")
    press(page, "k")
    saved = download(page, tmp_path / "saved.csv")
    page.evaluate("localStorage.clear()")
    reload(page)
    load(page, saved)
    reload(page)
    page.click("#sweep")
    assert apply(tmp_path / "run", download(page, saved), tmp_path / "new.csv") == 0
    assert labels_in(tmp_path / "new.csv")[:3] == ["dog", "dog", "owl"]
    assert [decided(page, tmp_path)[row] for row in (0, 1, 2, 9)] == ["dog", "drop", "drop", ""]


def test_a_leak_is_shown_beside_its_test_row_which_takes_no_decision(page, tmp_path):
    source = write_table(tmp_path / "t.csv")
    header, *body = read_rows(source)
    test = write_rows(tmp_path / "test.csv", [header, ["t0", *body[8][1:]], ["t1", "9", "cat"]])
    found = issues((8, "test_leak", 0), (3, "test_leak", 1))
    review(page, tmp_path, source, tables=found, test_data=test, id_column="name")
    page.click("#tab-test-leaks")
    assert page.locator(".item td:first-child").all_text_contents() == ["r8", "t0", "r3", "t1"]
    assert page.locator(".given").all_text_contents() == ["owl", "owl", "cat", "cat"]
    assert page.locator(".differs").all_text_contents() == ["9"]
    press(page, "d d ArrowDown d")
    assert decided(page, tmp_path) == {3: "drop", 8: "drop"}


def test_unlabelled_rows_are_labelled_and_a_class_is_added(page, tmp_path):
    source = write_table(tmp_path / "t.csv")
    write_rows(source, [*read_rows(source), *([f"u{r}", "1.5", ""] for r in range(3))])
    found = {"row": [30, 31, 32], "suggested_label": ["dog"] * 3, "confidence": [0.8, 0.7, 0.6]}
    review(page, tmp_path, source, tables={"unlabelled": found}, id_column="name")
    page.click("#tab-unlabelled")
    expect(page.locator("#row-facts")).to_contain_text("Confidence80%")
    press(page, "k r")
    choose(page, "=fox")
    assert page.is_visible("#chooser")
    press(page, "ArrowDown Enter")
    reload(page)
    choose(page, "fo")
    assert apply(tmp_path / "run", download(page, tmp_path / "d.csv"), tmp_path / "new.csv") == 0
    assert labels_in(tmp_path / "new.csv")[29:] == ["owl", "dog", "=fox", "=fox"]


def test_an_unlabelled_blank_can_be_dropped_or_stay_without_a_label(page, tmp_path):
    source = write_table(tmp_path / "t.csv")
    write_rows(source, [*read_rows(source), *([f"u{r}", "1.5", ""] for r in range(2))])
    found = issues((30, "blank", None), (31, "blank", None))
    review(page, tmp_path, source, tables=found, id_column="name")
    page.click("#tab-blanks")
    press(page, "k d")
    assert apply(tmp_path / "run", download(page, tmp_path / "d.csv"), tmp_path / "new.csv") == 0
    assert read_rows(tmp_path / "new.csv")[31:] == [["u0", "1.5", ""]]


def test_annotators_are_listed_from_the_least_accurate(page, tmp_path):
    found = {"annotator": ["<b>w1", 7], "votes": [1200, 3], "accuracy": [0.9, 0.25]}
    review(page, tmp_path, write_table(tmp_path / "t.csv"), tables={"annotators": found})
    page.click("#tab-annotators")
    expect(page.locator("#rows td")).to_have_text(["7", "3", "25%", "<b>w1", "1,200", "90%"])


def test_a_row_shows_who_voted_what_and_its_copy_has_one_line(page, tmp_path):
    votes = [
        [f"i{r}", f"w{w + r // 18}", *range(r, r + 60), "ab"[(r + (w == 2 and r < 3)) % 2]]
        for r in range(20)
        for w in range(3)
    ]
    header = ["item", "who", *(f"c{column}" for column in range(60)), "label"]
    source = write_rows(tmp_path / "t.csv", [header, *votes])
    review(page, tmp_path, source, id_column="item", annotator_column="who")
    expect(page.locator("#votes p")).to_have_text(["2 for a: w0, w1", "1 for b: w2"])
    expect(page.locator("#votes")).to_be_in_viewport(ratio=1)
    page.select_option("#voter", label="w3")
    assert page.locator(".item td:first-child").all_text_contents() == ["i18", "i19"]
    page.select_option("#voter", "")
    page.select_option("#show", "split")
    assert page.locator(".item td:first-child").all_text_contents() == ["i0", "i1", "i2"]
    press(page, "r d")
    assert apply(tmp_path / "run", download(page, tmp_path / "d.csv"), tmp_path / "new.csv") == 0
    assert labels_in(tmp_path / "new.csv", id_column="item") == ["b", *"ab" * 9]
