"""How an audit grows with its rows: the whole command, and the opening of its review page.

    python -m benchmarks.audit_scale [command] [page]

All data is generated. The page's verdicts are random, since they have no bearing on its speed.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.results import markdown
from sgn_tf._util.startup import start_tensorflow

CLASSES, NUMBER_COLUMNS, NOISE_RATE = 10, 18, 0.2
EPOCHS, BATCH_SIZE = 5, 128
OPENINGS = 5
PARTS = ("command", "page")

_BROWSER_FLAGS = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND"]
_UNTIL_PAINTED = """async () => {
  await Promise.all([...document.images].map((image) => image.decode()));
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return document.querySelectorAll(".item").length;
}"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help="command or page (default: both)")
    parser.add_argument("--rows", nargs="+", type=int, default=[2_000, 20_000, 200_000])
    parser.add_argument("--page-rows", type=int, default=50_000)
    arguments = parser.parse_args()
    parts = arguments.parts or PARTS
    if not set(parts) <= set(PARTS):
        parser.error(f"the parts are {' and '.join(PARTS)}")

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["SGN_CACHE_DIR"] = str(folder / "cache")
        # First, because a child's peak memory starts from its parent's.
        if "command" in parts:
            header = ["Rows", "Seconds", "CPU seconds", "Peak memory, MB"]
            lines = [measure_command(folder, rows) for rows in arguments.rows]
            print(markdown(header, lines), end="\n\n", flush=True)
        if "page" in parts:
            header = ["Page", "Size, MB", "Seconds to open", "CPU seconds"]
            print(markdown(header, measure_pages(folder, arguments.page_rows)))


def measure_command(folder: Path, rows: int) -> list[str]:
    table = write_table(folder / f"table-{rows}.csv", rows)
    flags = f"--id-column id --epochs {EPOCHS} --batch-size {BATCH_SIZE} --run-dir run-{rows}"
    command = [sys.executable, "-m", "sgn_tf.audit", "--data", str(table), *flags.split()]
    started = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if status:
        raise SystemExit(f"The audit of {rows:,} rows failed.")
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    figures = (rows, seconds, usage.ru_utime + usage.ru_stime, megabytes)
    return [f"{figure:,.0f}" for figure in figures]


def measure_pages(folder: Path, rows: int) -> list[list[str]]:
    from playwright.sync_api import sync_playwright

    if (chromium := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        raise SystemExit("Chromium is missing. Run: apt-get install chromium")
    pages = {
        f"{rows:,} images": write_page(write_images(folder / "images", rows)),
        f"{rows:,} table rows": write_page(write_table(folder / "page.csv", rows), id_column="id"),
    }
    lines = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=_BROWSER_FLAGS)
        for name, path in pages.items():
            timings = zip(*(open_page(browser, path) for _ in range(OPENINGS)), strict=True)
            medians = (f"{statistics.median(seconds):.2f}" for seconds in timings)
            lines.append([name, f"{path.stat().st_size / 1e6:.0f}", *medians])
    return lines


def open_page(browser: Any, path: Path) -> tuple[float, float]:
    """Seconds until a new tab has painted the first rows, on the clock and in all its processes."""
    session = browser.new_browser_cdp_session()

    def cpu_seconds() -> dict[int, float]:
        processes = session.send("SystemInfo.getProcessInfo")["processInfo"]
        return {process["id"]: process["cpuTime"] for process in processes}

    with browser.new_context(offline=True) as context:
        page = context.new_page()
        before, started = cpu_seconds(), time.perf_counter()
        page.goto(path.as_uri(), timeout=0)
        if not page.evaluate(_UNTIL_PAINTED):
            raise SystemExit(f"{path.name} shows no rows.")
        seconds = time.perf_counter() - started
        return seconds, sum(used - before.get(pid, 0) for pid, used in cpu_seconds().items())


def write_page(source: Path, **options: Any) -> Path:
    start_tensorflow()
    from sgn_tf import LabelAudit, load_dataset
    from sgn_tf.auditing.combining import Verdicts

    dataset = load_dataset(source, validation_fraction=0, **options)
    labels = dataset.train.labels
    scores = np.random.default_rng(0).random(len(labels))
    flagged = scores > 1 - NOISE_RATE
    verdicts = Verdicts(
        scores=scores,
        suggested=(labels + flagged) % CLASSES,
        flagged=flagged,
        too_small=np.zeros(CLASSES, bool),
        noise_rate=NOISE_RATE,
        basis="chance",
    )
    LabelAudit(dataset, verdicts).to_html(page := source.with_suffix(".html"))
    return page


def write_table(path: Path, rows: int) -> Path:
    random = np.random.default_rng(0)
    centres, clean = random.normal(size=(CLASSES, NUMBER_COLUMNS)), np.arange(rows) % CLASSES
    numbers = centres[clean] + random.normal(size=(rows, NUMBER_COLUMNS))
    frame = pd.DataFrame(numbers.round(4)).add_prefix("x")
    for name, count in (("region", 5), ("shop", 30)):
        frame[name] = [f"{name} {value}" for value in random.integers(count, size=rows)]
    redrawn = random.random(rows) < NOISE_RATE
    frame["label"] = np.where(redrawn, random.integers(CLASSES, size=rows), clean)
    frame.to_csv(path, index_label="id")
    return path


def write_images(root: Path, rows: int) -> Path:
    """Class folders of 32 × 32 pictures, with enough detail to fill the page to its size limit."""
    random = np.random.default_rng(0)
    for row in range(rows):
        path = root / f"class-{row % CLASSES}" / f"image-{row:06}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        patches = Image.fromarray(random.integers(256, size=(12, 12, 3), dtype=np.uint8))
        patches.resize((32, 32)).save(path)
    return root


if __name__ == "__main__":
    main()
