"""From the page, through its download, to a corrected copy."""

from playwright.sync_api import expect

from tests.audits import AS_WRITTEN, AWKWARD, apply, labels_in, read_rows, write_rows, write_table
from tests.reviews import choose, decided, download, listed_rows, load, press, reload, review


def test_from_review_through_download_to_apply(page, tmp_path):
    source = write_table(tmp_path / "<b>t.csv", AWKWARD, rows=80)
    header, *body = read_rows(source)
    body[0][0], body[1][0] = "=HYPERLINK(1)", "</script><img src=x>"
    write_rows(source, [header, *body])
    review(page, tmp_path, source, id_column="name", **AS_WRITTEN)
    assert listed_rows(page) == list(range(60))
    assert page.locator(".given").all_text_contents()[:8] == AWKWARD
    assert page.locator("#rows img, h1 b").count() == 0
    suggested = page.locator("#verdict b").last.text_content()

    press(page, "r d k d u")
    chosen = ["=1+1", "007", "7", "</script>", 'é, "b"']
    for name in chosen:
        choose(page, name)
    press(page, "d ArrowUp x")
    reload(page)
    expect(page.locator("#tally")).to_have_text("1 kept · 6 relabelled · 1 dropped")
    expect(page.locator(".item.current")).to_have_attribute("data-row", "8")

    decisions = download(page, tmp_path / "decisions.csv")
    expect(page.locator("#message code")).to_contain_text(f"{tmp_path / 'run'} --apply")
    lines = read_rows(decisions)
    assert lines[1][:4] == ["0", "'=HYPERLINK(1)", "<script>", "relabel"]
    assert [line[4] for line in lines[4:7]] == ["'=1+1", "'007", "'7"]
    assert apply(tmp_path / "run", decisions, tmp_path / "new.csv") == 0
    assert labels_in(tmp_path / "new.csv") == [suggested, "=1+1", *chosen, *AWKWARD * 9]

    page.evaluate("localStorage.clear()")
    reload(page)
    expect(page.locator("#download")).to_be_disabled()
    respelled = [[f"{row},0", *cells] for row, *cells in lines[1:]]
    resaved = write_rows(tmp_path / "d.csv", [["Title"], [], lines[0], *respelled], delimiter=";")
    assert "Loaded 8 decisions" in load(page, resaved)
    assert read_rows(download(page, tmp_path / "again.csv")) == lines


def test_filters_and_pages(page, tmp_path):
    review(page, tmp_path, write_table(tmp_path / "t.csv", rows=90), id_column="name")
    press(page, "PageDown")
    assert listed_rows(page) == list(range(60, 90))
    page.select_option("#show", "disputed")
    assert listed_rows(page) == [5, 6]
    page.select_option("#show", "all")
    page.select_option("#given", "1")
    assert listed_rows(page) == list(range(1, 90, 3))
    page.select_option("#suggested", "2")
    assert listed_rows(page) == [1, 4]
    page.click("[data-row='4']")
    press(page, "d")
    page.select_option("#show", "decided")
    assert listed_rows(page) == [4]
    page.locator("#search").press_sequentially("rd")
    press(page, "Escape k")
    expect(page.locator("#rows")).to_contain_text("No row matches")
    expect(page.locator("#tally")).to_have_text("0 kept · 0 relabelled · 1 dropped")


def test_only_wrong_rows_within_the_filters_are_accepted_in_one_step(page, tmp_path):
    review(page, tmp_path, write_table(tmp_path / "t.csv"))
    press(page, "k")
    page.select_option("#given", "0")
    expect(page.locator("#accept")).to_have_text("Accept 1 suggestion")
    page.select_option("#given", "1")
    page.click("#accept")
    assert decided(page, tmp_path) == {0: "keep", 1: "owl in bulk", 4: "owl in bulk"}
    page.select_option("#given", "")
    page.click("#accept")
    assert list(decided(page, tmp_path)) == [0, 1, 4, 2, 3]
    press(page, "u")
    expect(page.locator("#tally")).to_contain_text("1 kept · 2 relabelled")


def test_a_person_can_confirm_what_was_accepted_in_bulk(page, tmp_path):
    review(page, tmp_path, write_table(tmp_path / "t.csv"))
    page.click("#accept")
    page.select_option("#show", "bulk")
    press(page, "r k")
    assert list(map(decided(page, tmp_path).get, range(3))) == ["dog", "keep", "cat in bulk"]


def test_the_report_and_each_verdict_are_shown(page, tmp_path):
    summary = {"noise_range": [0.02, 0.31], "held_out_accuracy": 0.8, "majority_share": 0.34}
    summary["expected_next_100"] = 6.2
    summary["warnings"] = ["The model knows <b>little</b>."]
    review(page, tmp_path, write_table(tmp_path / "t.csv"), summary=summary)
    expect(page.locator("#facts")).to_have_text(
        "5 wrong and 2 disputed of 30 labels · noise rate 2.0% to 31.0%, not yet measured · "
        "6 expected in the first 100 suspects · held-out accuracy 80% (largest class 34%)"
    )
    expect(page.locator("#first-warning")).to_have_text("The model knows <b>little</b>.")
    page.click("[data-row='5']")
    expect(page.locator("#row-facts")).to_contain_text("may be the one at faultChance wrong45%")
