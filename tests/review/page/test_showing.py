"""Each row can be seen whole, and the page holds still."""

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from sgn_tf.data.inputs import MOST_COLUMNS_SHOWN
from sgn_tf.review.page import contents, document
from tests.audits import apply, read_rows, write_images, write_rows
from tests.reviews import download, listed_rows, press, reload, review

STEM = "Household appliances - Kitchen - Small appliances - Coffee "
IS_CUT = "part => part.scrollWidth > part.clientWidth || part.scrollHeight > part.clientHeight + 1"


@pytest.mark.parametrize("width", [390, 1280])
@pytest.mark.parametrize("names", [("a", "b", "c"), ("Art", f"{STEM}grinders", f"{STEM}makers")])
def test_picture_classes_and_buttons_stay_put(page, tmp_path, width, names):
    page.set_viewport_size({"width": width, "height": 800})
    write_images(tmp_path / "data", names, each=2)
    review(page, tmp_path, tmp_path / "data", validation_fraction=0)
    parts = page.locator("#detail .picture, #verdict .names, .actions button:visible")
    boxes = "parts => parts.map(part => part.getBoundingClientRect().toJSON())"
    before = parts.evaluate_all(boxes)
    assert all(box["top"] >= 0 and box["bottom"] <= 800 and box["right"] <= width for box in before)
    for _ in range(5):
        page.click("#keep")
        assert parts.evaluate_all(boxes) == before
    labels = page.locator("#verdict, .given, .item .suggestion")
    assert not any(labels.evaluate_all(f"parts => parts.map({IS_CUT})"))


@pytest.mark.parametrize(
    ("window", "picture", "rows"), [((1366, 650), 380, 400), ((390, 750), 220, 180)]
)
def test_a_small_window_has_room_for_picture_and_list(page, tmp_path, window, picture, rows):
    page.set_viewport_size(dict(zip(("width", "height"), window, strict=True)))
    write_images(tmp_path / "data")
    summary = {"warnings": ["A warning that runs on for several lines. " * 8] * 3}
    review(page, tmp_path, tmp_path / "data", summary=summary, tables={"spot_check": {"row": [9]}})
    shown, listed = (page.locator(part).bounding_box() for part in ("#content .picture", "#rows"))
    assert min(shown["width"], shown["height"]) > picture and listed["height"] > rows
    assert not page.evaluate(IS_CUT, page.query_selector("html"))


def test_a_tables_text_column_comes_first_and_leaves_no_blank_lines(page, tmp_path):
    page.set_viewport_size({"width": 1366, "height": 650})
    header = [*(f"c{column}" for column in range(20)), "note", "label"]
    body = [[*range(r, r + 20), f"Note {r}. " + "Go on. " * 70, "ab"[r % 2]] for r in range(20)]
    review(page, tmp_path, write_rows(tmp_path / "t.csv", [header, *body]))
    expect(page.locator("[data-row='5'] .prose")).to_be_in_viewport(ratio=0.7)
    expect(page.locator("#content dd").first).to_contain_text("Note 0.")


def test_long_cells_and_many_columns_are_shown_whole(page, tmp_path):
    note = " ".join(f"word{number}" for number in range(60))
    header = ["note", *(f"c{column}" for column in range(45)), "label"]
    body = [[f"{note} {r % 2}", *range(r, r + 45), "ab"[r % 2]] for r in range(20)]
    review(page, tmp_path, write_rows(tmp_path / "t.csv", [header, *body]))
    values = page.locator("#content dd")
    assert values.all_text_contents() == list(map(str, body[0][:-1]))
    assert not any(values.evaluate_all(f"parts => parts.map({IS_CUT})"))
    values.last.scroll_into_view_if_needed()
    expect(values.last).to_be_in_viewport()
    expect(page.locator("#keep")).to_be_in_viewport()


def test_a_large_photograph_is_shown_from_its_file_and_never_enlarged(page, tmp_path):
    write_images(tmp_path / "data")
    Image.new("RGB", (1500, 1000)).save(large := tmp_path / "data/cat/0.png")
    review(page, tmp_path, tmp_path / "data")
    picture = page.locator("#detail .picture")
    expect(picture).to_have_js_property("naturalWidth", 1500)
    press(page, "f")
    assert picture.bounding_box()["width"] > 800
    large.unlink()
    reload(page)
    expect(picture).to_have_css("object-fit", "scale-down")


def test_texts_keep_their_form_and_direction_and_are_searched(page, tmp_path):
    texts = [
        'Dear "team",\n\n<b>Crème</b> &amp;  brûlée',
        "مَرْحَبًا، لم يصل طلـبي حتى الآن، أرجو المساعدة!",
    ]
    texts += [f"An ordinary ticket, which has the number {r}" for r in range(2, 24)]
    body = [[text, r % 5, "ab"[r % 2]] for r, text in enumerate(texts)]
    review(page, tmp_path, write_rows(tmp_path / "t.csv", [["text", "size", "label"], *body]))
    text = page.locator("#content dd").first
    assert text.inner_text() == page.locator(".item .value").first.inner_text() == texts[0]
    press(page, "r")
    expect(text).to_have_css("direction", "rtl")
    assert apply(tmp_path / "run", download(page, tmp_path / "d.csv"), tmp_path / "new.csv") == 0
    assert [line[0] for line in read_rows(tmp_path / "new.csv")[1:]] == texts
    searches = {"<B>creme": [0], "طلبي": [1], "مرحبا المساعدة": [1], "23 ticket": [23]}
    for typed, found in searches.items():
        page.fill("#search", typed)
        assert listed_rows(page) == found


def test_a_table_shows_its_cells_as_typed(page, tmp_path):
    header = ["joined", "share", "<i>note", "ratio", "secret", "truth", "label"]
    body = [
        [f"2024-01-{r + 1:02}", "5%", f"</div>&lt;{r}", r / 3, "hidden", "a", "ab"[r % 2]]
        for r in range(24)
    ]
    source = write_rows(tmp_path / "t.csv", [header, *body])
    review(page, tmp_path, source, ignore_columns=["secret"], clean_label_column="truth")
    assert page.locator("th").all_text_contents()[5:] == header[:4]
    cells = page.locator("[data-row='1'] td").all_text_contents()
    assert cells[5:] == ["2024-01-02", "5%", "</div>&lt;1", "0.3333333"]


def test_a_large_audit_says_what_it_leaves_out(page, tmp_path, monkeypatch):
    monkeypatch.setattr(contents, "MOST_ROWS", 10)
    monkeypatch.setattr(document, "MOST_PREVIEW_BYTES", 2000)
    monkeypatch.setattr(document, "_PREVIEWS_PER_BLOCK", 2)
    write_images(tmp_path / "data", ("cat", "d#g é"))
    review(page, tmp_path, tmp_path / "data")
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
    review(page, tmp_path, x, np.arange(20) % 2)
    shades = [image.evaluate(READ_PIXEL) for image in page.locator("#rows img").all()]
    np.testing.assert_allclose(shades, 12 * np.arange(20), atol=2)


def test_each_row_shows_its_own_values(page, tmp_path):
    x = np.arange(20)[:, None] + np.full(MOST_COLUMNS_SHOWN + 5, 0.1, "float32")
    review(page, tmp_path, x, np.arange(20) % 2)
    assert page.locator("td:last-child").all_text_contents() == [f"{r}.1" for r in range(20)]
    expect(page.locator("#left-out")).to_contain_text("5 more columns")
