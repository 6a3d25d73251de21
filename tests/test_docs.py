"""Runs the manual's `sgn` commands and Python examples, and follows its links."""

import json
import re
import shlex
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from sgn_tf.auditing.judges import JUDGES
from sgn_tf.cli.main import main
from sgn_tf.formats import FORMATS
from sgn_tf.methods.base import METHODS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
RELEASED = json.loads((ROOT / "tests/release/v2/manual.json").read_text("utf-8"))
BLOCK = re.compile(r"(<!-- .*? -->\n)?```(\w+)\n((?s:.*?))```")


def examples(page):
    """Each Python block as text, and each `sgn` command as its arguments."""
    found = []
    for note, language, code in BLOCK.findall(page.read_text("utf-8")):
        if note.startswith("<!-- not run"):
            continue
        if language == "python":
            found.append(code)
        elif language == "sh":
            lines = (shlex.split(line, True) for line in code.replace("\\\n", " ").splitlines())
            found += [words[1:] for words in lines if words[:1] == ["sgn"]]
    return found


@pytest.fixture
def users_folder(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    for folder, shade in (("photos/cat", 60), ("photos/dog", 190), ("new_photos", 60)):
        (tmp_path / folder).mkdir(parents=True)
        for number in range(12):
            pixels = rng.normal(shade, 20, (16, 16, 3)).clip(0, 255).astype("uint8")
            Image.fromarray(pixels).save(tmp_path / folder / f"{number}.jpg")
    kind = np.arange(60) % 2
    table = {
        "id": [f"row-{number}" for number in range(60)],
        "weight": rng.normal(3 * kind).round(2),
        "colour": rng.choice(["black", "white"], 60),
        "label": np.array(["cat", "dog"])[kind],
    }
    pd.DataFrame(table).to_csv(tmp_path / "table.csv", index=False)
    week = pd.DataFrame(table).assign(weight=rng.normal(3 * kind).round(2))
    week.to_csv(tmp_path / "week.csv", index=False)
    week["label"].rename("new_label").to_csv(tmp_path / "week-decisions.csv", index_label="row")
    monkeypatch.chdir(tmp_path)
    with patch.dict(METHODS), patch.dict(FORMATS), patch.dict(JUDGES):  # the examples add to them
        yield


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, users_folder):
    run(examples(page))


@pytest.mark.parametrize("page", RELEASED)
def test_the_released_examples_still_run(page, users_folder):
    """Those after the last that has left the manual are run by the test above."""
    today = [example for path in PAGES if path.name == page for example in examples(path)]
    gone = [at for at, example in enumerate(RELEASED[page], 1) if example not in today]
    if not gone:
        pytest.skip("Today's page has them all.")
    run(RELEASED[page][: gone[-1]])


def run(found):
    namespace = {"__name__": "__main__"}
    for example in found:
        if isinstance(example, str):
            exec(example, namespace)
        else:
            assert main(example) == 0, example


def test_the_links_lead_somewhere_and_to_every_page():
    reached = set()
    for page in PAGES:
        prose = BLOCK.sub("", page.read_text("utf-8"))
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            path = (page.parent / target).resolve() if target else page
            assert path.exists(), (page.name, target)
            assert not anchor or anchor in anchors(path), (page.name, target, anchor)
            reached.add(path)
    assert reached >= set(PAGES[1:])


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
