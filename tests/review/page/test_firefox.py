"""The main flow, in a second browser."""

import shutil

import pytest

from tests.audits import apply, labels_in, write_images
from tests.review.page import firefox
from tests.reviews import made_up_review


@pytest.fixture
def tab(tmp_path):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if program is None:
        pytest.skip("This test needs Firefox on PATH: apt-get install firefox-esr")
    with firefox.started(program, tmp_path) as opened:
        yield opened
    assert not opened.errors


def test_from_review_through_download_to_apply(tab, tmp_path):
    write_images(tmp_path / "data", ("cat", "dog", "Éland"), each=4)
    made_up_review(tmp_path / "run", tmp_path / "data")
    page = tmp_path / "run" / "audit" / "review.html"
    tab.visit(page)
    shown = "document.querySelector('#detail img').src"
    firefox.wait_for(lambda: tab.evaluate(shown)["value"] == (tmp_path / "data/cat/0.png").as_uri())
    tab.type(f"rdkucela{firefox.ENTER}")
    tab.click("#keep")
    tab.click("#accept")
    tab.visit(page)
    assert tab.text("#tally") == "1 kept · 3 relabelled · 1 dropped"
    tab.type("u")

    (tmp_path / "theirs.csv").write_text("row,decision\n1,keep\n11,drop\n")
    tab.give_file("#file", tmp_path / "theirs.csv")
    firefox.wait_for(lambda: "1 row differently" in tab.text("#conflict-title"))
    tab.click("#conflicts [value=mine]")
    firefox.wait_for(lambda: "Loaded 1 decision" in tab.text("#message"))

    tab.click("#download")
    decisions = tmp_path / "decisions.csv"
    firefox.wait_for(lambda: decisions.exists() and decisions.stat().st_size)
    assert apply(tmp_path / "run", decisions, tmp_path / "new.csv") == 0
    assert labels_in(tmp_path / "new.csv") == ["dog", "Éland", "cat", *["dog"] * 4, *["Éland"] * 3]
