"""How an audit grows with its rows: from given probabilities, with training, and in its page.

    python -m benchmarks.audit_scale [probabilities] [command] [page]

All data is generated.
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
from scipy.special import softmax

from benchmarks.results import markdown
from sgn_tf import audit_labels, load_dataset

CLASSES, NUMBER_COLUMNS, NOISE_RATE = 10, 18, 0.2
EPOCHS, BATCH_SIZE = 5, 128
OPENINGS = 5
PARTS = ("probabilities", "command", "page")

_BROWSER_FLAGS = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND"]
_UNTIL_PAINTED = """async () => {
  await Promise.all([...document.images].map((image) => image.decode()));
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return document.querySelectorAll(".item").length;
}"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {PARTS} (default: all)")
    parser.add_argument("--rows", nargs="+", type=int, default=[2_000, 20_000, 200_000])
    parser.add_argument("--given-rows", nargs="+", type=int, default=[3_000, 100_000, 1_000_000])
    parser.add_argument("--page-rows", type=int, default=50_000)
    arguments = parser.parse_args()
    parts = arguments.parts or PARTS
    if not set(parts) <= set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["SGN_CACHE_DIR"] = str(folder / "cache")
        # First, because a child's peak memory starts from its parent's.
        header = ["Rows", "Seconds", "CPU seconds", "Peak memory, MB"]
        if "probabilities" in parts:
            lines = [
                x for rows in arguments.given_rows for x in measure_probabilities(folder, rows)
            ]
            print(markdown(["From", *header], lines), end="\n\n", flush=True)
        if "command" in parts:
            lines = [measure_command(folder, rows) for rows in arguments.rows]
            print(markdown(header, lines), end="\n\n", flush=True)
        if "page" in parts:
            header = ["Page", "Size, MB", "Seconds to open", "CPU seconds"]
            print(markdown(header, measure_pages(folder, arguments.page_rows)))


def measure_command(folder: Path, rows: int) -> list[str]:
    table = write_table(folder / f"table-{rows}.csv", rows)
    flags = f"--id-column id --epochs {EPOCHS} --batch-size {BATCH_SIZE} --run-dir run-{rows}"
    return timed(rows, folder, "-m", "sgn_tf.audit", "--data", str(table), *flags.split())


def measure_probabilities(folder: Path, rows: int) -> list[list[str]]:
    """From Python, to the DataFrame. From the command, with all its files."""
    random = np.random.default_rng(0)
    clean = random.integers(CLASSES, size=rows)
    chances = random.standard_normal((rows, CLASSES), np.float32)
    chances[np.arange(rows), clean] += 3
    chances = (1 - NOISE_RATE) * softmax(3 * chances, axis=1) + NOISE_RATE / CLASSES
    labels = np.where(random.random(rows) < NOISE_RATE, random.integers(CLASSES, size=rows), clean)
    np.save(folder / "p.npy", chances)
    np.save(folder / "y.npy", labels)
    pd.DataFrame({"label": labels}).to_csv(folder / "y.csv", index_label="id")
    program = (
        "import numpy as np, sgn_tf\n"
        "sgn_tf.audit_labels(labels=np.load('y.npy'), probabilities=np.load('p.npy')).to_frame()"
    )
    flags = f"--data y.csv --id-column id --probabilities p.npy --run-dir given-{rows}"
    return [
        ["Python", *timed(rows, folder, "-c", program)],
        ["Command", *timed(rows, folder, "-m", "sgn_tf.audit", *flags.split())],
    ]


def timed(rows: int, folder: Path, *arguments: str) -> list[str]:
    """The rows, then the seconds, CPU seconds and peak memory of a new Python process."""
    started = time.perf_counter()
    command = [sys.executable, *arguments]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if status:
        raise SystemExit(f"The audit of {rows:,} rows failed.")
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return [f"{rows:,}", f"{seconds:,.1f}", f"{cpu_seconds:,.1f}", f"{megabytes:,.0f}"]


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
    dataset = load_dataset(source, validation_fraction=0, **options)
    random, labels = np.random.default_rng(0), dataset.train.labels
    believed = np.where(random.random(len(labels)) < NOISE_RATE, labels + 1, labels) % CLASSES
    logits = 5 * np.eye(CLASSES)[believed] + random.normal(size=(len(labels), CLASSES))
    audit = audit_labels(dataset, probabilities=softmax(logits, axis=1))
    audit.to_html(page := source.with_suffix(".html"))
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
