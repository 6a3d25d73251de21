"""The review page, in a real browser."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from sgn_tf.auditing.page import writing as report
from tests.audits import (
    AWKWARD,
    apply,
    labels_in,
    made_up_audit,
    read_rows,
    write_images,
    write_rows,
    write_table,
)

OFFLINE_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("The review page's tests need chromium on PATH: apt-get install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE_FLAGS)


@pytest.fixture
def page(browser):
    """A tab with empty storage, which must raise no error and ask for nothing outside."""
    with browser.new_context(offline=True) as context:
        page, faults, addresses = context.new_page(), [], []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: addresses.append(request.url))
        yield page
    assert not faults
    assert {address.partition(":")[0] for address in addresses} <= {"file", "data", "blob"}


def visit(page, run):
    page.goto((run / "audit" / "review.html").as_uri())


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def download(page, path):
    with page.expect_download() as started:
        page.click("#download")
    started.value.save_as(path)
    return path


def listed_rows(page):
    return page.eval_on_selector_all(".item", "items => items.map(item => +item.dataset.row)")


def test_from_review_through_download_to_apply(page, tmp_path):
    source = write_table(tmp_path / "<b>t.csv", AWKWARD, rows=80)
    header, *body = read_rows(source)
    body[0][0], body[1][0] = "=HYPERLINK(1)", "</script><img src=x>"
    write_rows(source, [header, *body])
    made_up_audit(tmp_path / "run", source, id_column="name")
    visit(page, tmp_path / "run")
    assert listed_rows(page) == list(range(60))
    assert page.locator(".given").all_text_contents()[:8] == AWKWARD
    assert page.locator("#rows img, h1 b").count() == 0
    suggested = page.locator("#verdict b").last.text_content()

    press(page, "r d k d u")
    chosen = ["=1+1", "007", "7", "</script>", 'é, "b"']
    for name in chosen:
        press(page, "c")
        page.keyboard.insert_text(name)
        press(page, "Enter")
    press(page, "d ArrowUp x")
    page.reload()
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
    page.reload()
    expect(page.locator("#download")).to_be_disabled()
    respelled = [[f"{row},0", *cells] for row, *cells in lines[1:]]
    resaved = write_rows(tmp_path / "d.csv", [["Title"], [], lines[0], *respelled], delimiter=";")
    page.set_input_files("#file", resaved)
    expect(page.locator("#message")).to_contain_text("Loaded 8 decisions")
    assert read_rows(download(page, tmp_path / "again.csv")) == lines


def test_decisions_follow_the_audit_and_not_the_file(page, tmp_path):
    run, source = tmp_path / "run", write_table(tmp_path / "t.csv")
    made_up_audit(run, source)
    visit(page, run)
    press(page, "d")
    decisions = download(page, tmp_path / "decisions.csv")

    made_up_audit(run, write_table(tmp_path / "other.csv", rows=33))
    page.reload()
    expect(page.locator("#tally")).to_contain_text("0 dropped")
    page.set_input_files("#file", decisions)
    expect(page.locator("#message")).to_contain_text("belongs to another audit")

    made_up_audit(run, source)
    page.reload()
    other_tab = page.context.new_page()
    visit(other_tab, run)
    press(other_tab, "k")
    expect(page.locator("#tally")).to_have_text("1 kept · 0 relabelled · 1 dropped")


def test_filters_and_pages(page, tmp_path):
    made_up_audit(tmp_path / "run", write_table(tmp_path / "t.csv", rows=90), id_column="name")
    visit(page, tmp_path / "run")
    press(page, "PageDown")
    assert listed_rows(page) == list(range(60, 90))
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


def test_suggestions_are_accepted_within_the_filters_in_one_step(page, tmp_path):
    made_up_audit(tmp_path / "run", write_table(tmp_path / "t.csv"))
    visit(page, tmp_path / "run")
    press(page, "k")
    page.select_option("#given", "0")
    expect(page.locator("#accept")).to_have_text("Accept 1 suggestion")
    page.select_option("#given", "1")
    page.click("#accept")
    lines = read_rows(download(page, tmp_path / "decisions.csv"))
    assert [line[:5] for line in lines[2:]] == [[r, r, "dog", "relabel", "owl"] for r in "14"]
    page.select_option("#given", "")
    page.click("#accept")
    expect(page.locator("#tally")).to_contain_text("1 kept · 4 relabelled")
    press(page, "u")
    expect(page.locator("#tally")).to_contain_text("1 kept · 2 relabelled")


def test_a_table_shows_its_cells_as_typed(page, tmp_path):
    header = ["joined", "share", "<i>note", "ratio", "secret", "truth", "label"]
    body = [
        [f"2024-01-{r + 1:02}", "5%", f"</div>&lt;{r}", r / 3, "hidden", "a", "ab"[r % 2]]
        for r in range(24)
    ]
    source = write_rows(tmp_path / "t.csv", [header, *body])
    made_up_audit(tmp_path / "run", source, ignore_columns=["secret"], clean_label_column="truth")
    visit(page, tmp_path / "run")
    assert page.locator("th").all_text_contents()[5:] == header[:4]
    cells = page.locator("[data-row='1'] td").all_text_contents()
    assert cells[5:] == ["2024-01-02", "5%", "</div>&lt;1", "0.3333333"]


def test_a_full_storage_is_reported_and_loses_nothing(page, tmp_path):
    made_up_audit(tmp_path / "run", write_table(tmp_path / "t.csv"))
    visit(page, tmp_path / "run")
    expect(page.locator("#storage-warning")).to_be_hidden()
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full'); }; }")
    press(page, "d k")
    expect(page.locator("#storage-warning")).to_be_visible()
    lines = read_rows(download(page, tmp_path / "decisions.csv"))
    assert [line[3] for line in lines[1:]] == ["drop", "keep"]


def test_a_large_audit_says_what_it_leaves_out(page, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "MOST_ROWS", 10)
    monkeypatch.setattr(report, "MOST_PREVIEW_BYTES", 2000)
    monkeypatch.setattr(report, "_PREVIEWS_PER_BLOCK", 2)
    write_images(tmp_path / "data", ("cat", "d#g é"))
    made_up_audit(tmp_path / "run", tmp_path / "data")
    visit(page, tmp_path / "run")
    images = page.locator("#rows img")
    expect(images).to_have_count(10)
    for image in images.all():
        expect(image).to_have_js_property("naturalWidth", 40)
    kinds = [image.get_attribute("src")[:4] for image in images.all()]
    assert kinds == sorted(kinds) and set(kinds) == {"data", "file"}
    expect(page.locator("#detail a")).to_have_attribute(
        "href", (tmp_path / "data/cat/0.png").as_uri()
    )
    expect(page.locator("#left-out")).to_contain_text("the 10 most suspect of 12 rows")
    expect(page.locator("#left-out")).to_contain_text(f"first {kinds.count('data')} rows only")


READ_PIXEL = """async (image) => {
  await image.decode();
  const canvas = new OffscreenCanvas(image.naturalWidth, image.naturalHeight).getContext("2d");
  canvas.drawImage(image, 0, 0);
  return canvas.getImageData(0, 0, 1, 1).data[0];
}"""


@pytest.mark.parametrize(("shape", "dtype"), [((8, 8), "float32"), ((16, 16, 3), "uint8")])
def test_each_row_shows_its_own_picture(page, tmp_path, shape, dtype):
    x = np.zeros((20, *shape), dtype)
    for row in range(20):
        x[row], x[row, -1, -1], x[row, -1, -2] = 12 * row, 255, 0
    made_up_audit(tmp_path / "run", x, np.arange(20) % 2)
    visit(page, tmp_path / "run")
    shades = [image.evaluate(READ_PIXEL) for image in page.locator("#rows img").all()]
    np.testing.assert_allclose(shades, 12 * np.arange(20), atol=2)


def test_each_row_shows_its_own_values(page, tmp_path):
    x = np.arange(20)[:, None] + np.full(45, 0.1, "float32")
    made_up_audit(tmp_path / "run", x, np.arange(20) % 2)
    visit(page, tmp_path / "run")
    assert page.locator("td:last-child").all_text_contents() == [f"{r}.1" for r in range(20)]
    expect(page.locator("#left-out")).to_contain_text("5 more columns")
