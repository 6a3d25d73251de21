"""A key or a click changes the row that the reviewer sees, and no other."""

import pytest
from playwright.sync_api import expect

from tests.audits import write_table
from tests.reviews import choose, current_row, decided, press, review


def test_keys_pass_over_decided_rows_and_stop_at_the_end(page, tmp_path):
    review(page, tmp_path, write_table(tmp_path / "t.csv"))
    page.select_option("#show", "flagged")
    page.click("[data-row='1']")
    press(page, "k k")
    page.click("[data-row='0']")
    press(page, "d r r d d")
    assert decided(page, tmp_path) == {0: "drop", 1: "keep", 2: "keep", 3: "dog", 4: "owl"}
    page.select_option("#show", "decided")
    press(page, "k ArrowDown d d")
    assert decided(page, tmp_path) == {0: "drop", 1: "drop", 2: "keep", 3: "dog", 4: "owl"}


@pytest.mark.parametrize(("names", "expected"), [("abc", {0: "c", 1: "keep"}), ("012", {})])
def test_a_digit_chooses_among_few_classes_that_are_no_numbers(page, tmp_path, names, expected):
    review(page, tmp_path, write_table(tmp_path / "t.csv", names))
    press(page, "3 2 4")
    assert decided(page, tmp_path) == expected


def test_a_double_click_decides_one_row(page, tmp_path):
    review(page, tmp_path, write_table(tmp_path / "t.csv"))
    page.dblclick("#drop")
    assert decided(page, tmp_path) == {0: "drop"}


def hold(page, key):
    for _ in range(12):
        page.keyboard.down(key)
    page.keyboard.up(key)


def test_a_held_key_decides_one_row(page, tmp_path):
    review(page, tmp_path, write_table(tmp_path / "t.csv"))
    hold(page, "d")
    page.focus("#keep")
    hold(page, "Enter")
    hold(page, "c")
    expect(page.locator("#class-search")).to_have_value("")
    hold(page, "Enter")
    press(page, "k k")
    hold(page, "u")
    assert decided(page, tmp_path) == {0: "drop", 1: "keep", 2: "cat", 3: "keep"}


def test_the_chooser_takes_the_class_that_is_visible(page, tmp_path):
    names = [f"class {number:02}" for number in range(40)]
    review(page, tmp_path, write_table(tmp_path / "t.csv", names, rows=120))
    press(page, "d c")
    expect(page.locator("#choices button").nth(12)).to_be_in_viewport()
    page.locator("#choices button").last.scroll_into_view_if_needed()
    press(page, "Enter")
    expect(page.locator("#choices .current")).to_be_in_viewport()
    page.locator("#choices button").last.scroll_into_view_if_needed()
    press(page, "Escape c")
    expect(page.locator("#choices .current")).to_be_in_viewport()
    press(page, "ArrowDown ArrowDown ArrowDown Enter")
    assert decided(page, tmp_path) == {0: "drop", 1: "class 03"}


def test_the_chooser_ignores_accents_and_case(page, tmp_path):
    review(page, tmp_path, write_table(tmp_path / "t.csv", ["Auto", "Straße", "Électroménager"]))
    choose(page, "electro")
    choose(page, "aut")
    choose(page, "STRASSE")
    assert decided(page, tmp_path) == {0: "Électroménager", 1: "Auto", 2: "Straße"}


def test_among_many_classes_the_likely_and_the_recent_come_first(page, tmp_path):
    names = [f"Shop - {number:02}" for number in range(98)] + ["Filters - Coffee", "قَهْوَة"]
    review(page, tmp_path, write_table(tmp_path / "t.csv", names, rows=300))
    choose(page, "coffee filters")
    choose(page, "قهوة")
    suggested = page.locator("#verdict b").last.text_content()
    press(page, "c")
    firsts = page.locator("#choices button").all_text_contents()[:3]
    assert firsts == [suggested, "قَهْوَة", "Filters - Coffee"]
    press(page, "Escape")
    assert decided(page, tmp_path) == {0: "Filters - Coffee", 1: "قَهْوَة"}


def key_down(page, **event):
    script = """event => document.activeElement.dispatchEvent(
        new KeyboardEvent("keydown", {bubbles: true, cancelable: true, ...event}))"""
    page.evaluate(script, event)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ([("в", "KeyD"), ("л", "KeyK"), ("к", "KeyR"), ("г", "KeyU")], {0: "drop", 1: "keep"}),
        ([("Process", "KeyD")], {0: "drop"}),
        ([("e", "KeyD"), ("k", "KeyV")], {0: "keep"}),  # Dvorak
    ],
)
def test_keys_work_in_other_layouts(page, tmp_path, keys, expected):
    review(page, tmp_path, write_table(tmp_path / "t.csv"))
    for key, code in keys:
        key_down(page, key=key, code=code)
    assert decided(page, tmp_path) == expected


def test_the_enter_that_ends_a_composition_chooses_nothing(page, tmp_path):
    review(page, tmp_path, write_table(tmp_path / "t.csv", ["ねこ", "いぬ", "とり"]))
    press(page, "c")
    composing = {"text": "と", "selectionStart": 1, "selectionEnd": 1}
    page.context.new_cdp_session(page).send("Input.imeSetComposition", composing)
    key_down(page, key="Enter", code="Enter", isComposing=True)
    assert page.is_visible("#chooser") and current_row(page) == 0
    page.keyboard.insert_text("とり")
    press(page, "Enter")
    assert decided(page, tmp_path) == {0: "とり"}
