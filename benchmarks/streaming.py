"""Peak memory against the number of image files, and the time to start on a million of them.

    python -m benchmarks.streaming

Each figure comes from a new process that runs `sgn train` on a generated tree. The files are
hard links to a few JPEGs, so they take no room.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.memory import peak_megabytes
from benchmarks.results import markdown

CLASSES, SIDE = 10, 32
MOST_GROWTH, MOST_SECONDS = 0.2, 30
_LINKS_PER_FILE = 10_000  # file systems limit them
_FLAGS = f"--method sgn --backbone mlp --image-size {SIDE} --batch-size 128 --epochs 1 --no-compare"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--files", type=int, nargs=2, default=[10_000, 100_000], metavar="N")
    parser.add_argument("--lines", type=int, default=1_000_000, help="length of the file list")
    parser.add_argument("--measure", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        measure(arguments.measure[0] == "start", arguments.measure[1:])
        return

    with tempfile.TemporaryDirectory() as temporary:
        root, rows = Path(temporary), []
        for count in arguments.files:
            flags = ["--data", class_folders(root / f"folders-{count}", count)]
            rows.append((f"{count:,} files, one epoch", in_new_process("epoch", flags)))
        tree = clothing1m(root / "list", arguments.lines)
        flags = ["--data", tree, "--gin", "load_dataset.layout=clothing1m"]
        rows.append((f"{arguments.lines:,} lines, to the start", in_new_process("start", flags)))

    shown = [
        [name, f"{r['megabytes']:,.0f}", f"{r['cpu']:.1f}", f"{r['wall']:.1f}"] for name, r in rows
    ]
    print(markdown(["Run", "Peak memory (MB)", "CPU seconds", "Wall seconds"], shown))
    few, many, listed = (row for _, row in rows)
    growth = many["megabytes"] / few["megabytes"] - 1
    print(f"\nPeak memory grows by {growth:.1%} (target: at most {MOST_GROWTH:.0%}).")
    print(f"The list is ready in {listed['wall']:.1f} s (target: under {MOST_SECONDS} s).")


def link_images(root: Path, paths: list[str]) -> None:
    """Image number n shows class n modulo CLASSES."""
    rng = np.random.default_rng(0)
    for folder in {path.rpartition("/")[0] for path in paths}:
        (root / folder).mkdir(parents=True, exist_ok=True)
    for number, path in enumerate(paths):
        original = number - number % (CLASSES * _LINKS_PER_FILE) + number % CLASSES
        if original == number:
            pixels = 20 * (number % CLASSES) + rng.integers(0, 60, (SIDE, SIDE, 3))
            Image.fromarray(pixels.astype(np.uint8)).save(root / path)
        else:
            os.link(f"{root}/{paths[original]}", f"{root}/{path}")


def class_folders(root: Path, count: int) -> Path:
    link_images(root, [f"class-{number % CLASSES}/{number:08d}.jpg" for number in range(count)])
    return root


def clothing1m(root: Path, lines: int) -> Path:
    """Clothing1M's layout, with paths as long as its own. Every line names another file."""
    paths = [f"images/{n % 10}/{n // 10 % 100:02d}/{n:010d},{n:010d}.jpg" for n in range(lines)]
    link_images(root, paths)
    labelled = [f"{path} {number % CLASSES}" for number, path in enumerate(paths)]
    lists = {
        "noisy_train_key_list": paths,
        "noisy_label_kv": labelled,
        "clean_val_key_list": paths[:14_313],
        "clean_test_key_list": paths[:10_526],
        "clean_label_kv": labelled[:14_313],
        "category_names_eng": [f"class {number}" for number in range(CLASSES)],
    }
    for name, entries in lists.items():
        (root / f"{name}.txt").write_text("\n".join(entries))
    return root


def in_new_process(until: str, flags: list[str | Path]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "benchmarks.streaming", "--measure", until, "train"]
        command += [*_FLAGS.split(), *map(str, flags), "--run-dir", f"{folder}/run"]
        started = time.perf_counter()
        environment = os.environ | {"SGN_CACHE_DIR": f"{folder}/cache"}
        output = subprocess.check_output(command, env=environment, text=True)
        return {**json.loads(output.splitlines()[-1]), "wall": time.perf_counter() - started}


def measure(stop_at_the_start: bool, command: list[str]) -> None:
    """Runs the command to its end, or until its first steps are taken, and prints its costs."""
    from sgn_tf._util.startup import start_tensorflow
    from sgn_tf.cli.main import main as sgn

    def report(*_: object) -> None:
        usage = resource.getrusage(resource.RUSAGE_SELF)
        print(
            json.dumps({"megabytes": peak_megabytes(), "cpu": usage.ru_utime + usage.ru_stime}),
            flush=True,
        )
        os._exit(0)

    if stop_at_the_start:
        start_tensorflow()
        from sgn_tf.training.callbacks import ProgressCallback

        ProgressCallback.advance = report
    if status := sgn(command):
        sys.exit(status)
    report()


if __name__ == "__main__":
    main()
