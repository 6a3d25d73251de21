"""The page as `sgn review` serves it."""

from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.audits import read_rows
from tests.reviews import choose, current_row, listed_rows, load, press, reload, settle
from tests.servers import audited, decisions_at, served, started

# A spare copy, one with another label, and an unlabelled copy of a test row.
COPIES = [("copy", 1, "dog"), ("rival", 2, "cat"), ("leak", 9, "")]
UNTIL_LEARNED = """async () => {
  const { version } = await (await fetch("decisions")).json();
  const module = await import("page/lessons.js");
  for (let tries = 0; module.lessons.version < version; tries += 1) {
    if (tries > 1000) throw new Error("The page learns nothing.");
    await new Promise((resolve) => setTimeout(resolve, 20));
  }
}"""


@pytest.fixture
def truth(tmp_path):
    truth = audited(tmp_path, rows=210, extra=COPIES, flags=["--test-data", tmp_path / "test.csv"])
    return truth | {"copy": "dog", "rival": "owl"}


def visit(tab, address):
    tab.goto(address)
    settle(tab)


def click(tab, selector):
    tab.click(selector)
    settle(tab)


def judge(tab, truth):
    """Decides the current row as its true label says, and returns whether it was wrong."""
    name, label = tab.locator(".item.current td").all_text_contents()[:2]
    press(tab, "k") if label == truth[name] else choose(tab, truth[name])
    return label != truth[name]


def test_the_tabs_in_the_manuals_order_give_a_right_copy(tab, tmp_path, truth):
    with served(tmp_path / "run") as review:
        visit(tab, review.ticket)
        found = sum(judge(tab, truth) for _ in range(12))
        click(tab, "#accept")
        tab.evaluate(UNTIL_LEARNED)
        click(tab, "#tab-progress")
        expect(tab.locator(".figure").first).to_have_text(
            f"{found}wrong labels found in 12 reviews"
        )
        assert len(tab.get_attribute(".plot .found", "points").split()) == 13
        by_label = tab.locator(".gathering").first.locator("td:nth-child(4)").all_text_contents()
        assert sum(map(int, by_label)) == found
        click(tab, "#tab-spot-check")
        for _ in range(8):
            judge(tab, truth)
        tab.evaluate(UNTIL_LEARNED)
        expect(tab.locator("#facts")).to_contain_text("by 12 of 100 spot checks")
        found = tab.text_content("#facts").split()[0]

        click(tab, "#write")
        expect(tab.locator("#copy")).to_contain_text("4 rows under Test leaks")
        press(tab, "Escape")
        click(tab, "#tab-duplicates")
        click(tab, "[data-row='2']")
        press(tab, "o")
        click(tab, "#sweep")
        click(tab, "#tab-test-leaks")
        click(tab, "#sweep")
        tab.evaluate(UNTIL_LEARNED)
        assert tab.text_content("#facts").split()[0] == found  # none of them is a wrong label
        click(tab, "#write")
        expect(tab.locator("#copy")).to_be_visible()
        expect(tab.locator("#copy")).not_to_contain_text("Undecided")
    copy = {line[0]: line[-1] for line in read_rows(tmp_path / "run/review/corrected.csv")[1:]}
    assert not {"r3", "r6", "r9", "rival", "leak"} & copy.keys()
    assert len({"r1", "copy"} & copy.keys()) == 1 and len(copy) == 207
    assert sum(label != truth[name] for name, label in copy.items()) <= 5  # of 30


def test_the_queue_learns_between_rows_and_mixes_in_the_spot_check(tab, tmp_path, truth):
    sample = {int(line[0]) for line in read_rows(tmp_path / "run/audit/spot_check.csv")[1:]}
    with served(tmp_path / "run") as review:
        visit(tab, review.address)
        first = listed_rows(tab)
        expect(tab.locator(".near b")).to_have_count(5)
        for turn in range(1, 8):
            row, seen = current_row(tab), (listed_rows(tab), tab.inner_text("#verdict"))
            tab.evaluate(UNTIL_LEARNED)
            assert (listed_rows(tab), tab.inner_text("#verdict")) == seen
            assert (row in sample) == (turn % 3 == 0)
            if row in sample:
                shown = tab.inner_text("aside") + tab.inner_text(".item.current")
                assert "hidden" in shown and "%" not in shown and "Nearest" not in shown
            press(tab, "k")  # the model is wrong about every suspect
        assert listed_rows(tab) != first


def test_two_tabs_see_each_other_and_undo_only_their_own(tab, tmp_path, truth):
    with served(tmp_path / "run") as review:
        other = tab.context.new_page()
        visit(tab, review.address)
        visit(other, review.address)
        first, second = listed_rows(tab)[:2]
        other.route("**/decisions?*", lambda route: route.fulfill(json={}))  # it hears nothing
        press(tab, "d")
        press(other, "k")
        expect(other.locator("#message")).to_contain_text("decided elsewhere")
        expect(other.locator("#tally")).to_have_text("0 kept · 0 relabelled · 1 dropped")
        (tmp_path / "theirs.csv").write_text(f"row,new_label,new_class\n{second},fox,true\n")
        load(other, tmp_path / "theirs.csv")
        expect(tab.locator("#tally")).to_have_text("0 kept · 1 relabelled · 1 dropped")
        assert decisions_at(review.address) == {first: None, second: "fox"}
        reload(tab)
        press(tab, "u u")
        assert decisions_at(review.address) == {second: "fox"}


def test_a_decision_shows_only_once_saved_and_a_lost_connection_shows(tab, tmp_path, truth):
    with started(tmp_path / "run") as (process, address):
        visit(tab, address)
        row, held = current_row(tab), []
        tab.route("**/decisions", lambda route: held.append(route))
        with tab.expect_request("**/decisions"):
            tab.keyboard.type("dd")
        assert current_row(tab) == row and "0 dropped" in tab.text_content("#tally")
        (route,) = held
        route.continue_()
        expect(tab.locator("#tally")).to_contain_text("1 dropped")
        expect(tab.locator("#connection-warning")).to_be_hidden()
        process.kill()
        expect(tab.locator("#connection-warning")).to_be_visible()
        expect(tab.locator("#drop")).to_be_disabled()
    with served(tmp_path / "run", port=urlsplit(address).port) as review:
        assert decisions_at(review.address) == {row: None}
        for _ in range(2):
            assert tab.wait_for_event("response").status == 403
        assert tab.is_visible("#connection-warning")
