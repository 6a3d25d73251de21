"""Review pages of made-up audits, which need no model, and a reviewer's gestures."""

from sgn_tf import Dataset, load_dataset
from sgn_tf._util.files import write_json
from sgn_tf.review.page import write_page
from sgn_tf.review.record import AuditRecord
from sgn_tf.runs.directory import RunDirectory
from tests.audits import read_rows

_UNTIL_IDLE = """async () => {
  for (let tries = 0; document.body.ariaBusy !== "false"; tries += 1) {
    if (tries > 4000) throw new Error("The page stays busy.");
    await new Promise((resolve) => setTimeout(resolve, 5));
  }
}"""


def made_up_review(run_dir, data, labels=None, *, tables=None, summary=None, **options):
    """Earlier rows are more suspect. Five are wrong and two disputed, for the next class."""
    dataset = data if isinstance(data, Dataset) else load_dataset(data, labels, **options)
    record, run = AuditRecord.of(dataset), RunDirectory(run_dir)
    rows, given = zip(*sorted(zip(record.rows, record.labels, strict=True)), strict=True)
    names = record.class_names
    ranking = {
        "row": rows,
        "suggested_label": [names[(k + (at < 7)) % len(names)] for at, k in enumerate(given)],
        "score": [4.5 - at for at in range(len(rows))],
        "probability": [0.9 / (1 + at / 5) for at in range(len(rows))],
        "verdict": (["wrong"] * 5 + ["disputed"] * 2 + ["right"] * len(rows))[: len(rows)],
    }
    classes = [
        {"label": name, "rows": given.count(k), "flagged": given[:5].count(k), "too_small": False}
        for k, name in enumerate(names)
    ]
    figures = {"rows": len(rows), "flagged": 5, "noise_rate": 0.125, "basis": "a test"}
    figures |= {"classes": classes, **(summary or {})}
    record.write(run)
    write_json(run.audit / "summary.json", figures)
    tables = {"labels": ranking, **(tables or {})}
    write_page(run.audit / "review.html", dataset, record, figures, tables, run)
    return record


def visit(page, run):
    page.goto("about:blank")
    page.goto((run / "audit" / "review.html").as_uri())
    settle(page)


def settle(page):
    """Waits until the page has started, or has saved its last step."""
    page.evaluate(_UNTIL_IDLE)


def reload(page):
    page.reload()
    settle(page)


def review(page, folder, data, labels=None, **options):
    """Opens a made-up audit in `folder`/run."""
    record = made_up_review(folder / "run", data, labels, **options)
    visit(page, folder / "run")
    return record


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)
        settle(page)


def choose(page, typed):
    press(page, "c")
    page.keyboard.insert_text(typed)
    press(page, "Enter")


def download(page, path):
    with page.expect_download() as started:
        page.click("#download")
    started.value.save_as(path)
    return path


def load(page, path):
    """The page's answer to the file."""
    page.evaluate("document.getElementById('message').replaceChildren()")
    page.set_input_files("#file", path)
    page.wait_for_selector("#message:not(:empty)")
    return page.text_content("#message")


def decided(page, folder):
    """Each downloaded row's decision, new label and origin, as one text."""
    if page.is_disabled("#download"):
        return {}
    header, *lines = read_rows(download(page, folder / "decisions.csv"))
    lines = [dict(zip(header, line, strict=True)) for line in lines]
    return {
        int(x["row"]): (x["new_label"] or x["decision"]) + " in bulk" * (x["origin"] == "bulk")
        for x in lines
    }


def listed_rows(page, within=""):
    script = "items => items.map(item => +item.dataset.row)"
    return page.eval_on_selector_all(f"{within} .item", script)


def current_row(page):
    return int(page.get_attribute(".item.current", "data-row"))
