"""Measures CPU seconds and peak memory, on Linux, with a new process for each measurement.

    python -m benchmarks.speed run [NAME[:SIZE]...] [--rounds N] [--output FILE]
    python -m benchmarks.speed compare FILE FILE

The code that is measured is that on PYTHONPATH, or else this checkout's. So the measurements use
the public interface, and import the package only once they run.
"""

import argparse
import compileall
import contextlib
import functools
import json
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

CLASSES, BATCH_SIZE, NOISE_RATE = 10, 128, 0.2
TIMED_EPOCHS = 9
FIGURES = {
    "cpu_seconds": "CPU seconds",
    "peak_megabytes": "Peak memory, MB",
    "work_seconds": "CPU seconds of the work alone",
    "step_milliseconds": "CPU ms a step",
    "row_milliseconds": "CPU ms a row",
    "save_milliseconds": "Wall ms to save a decision, median",
    "slow_save_milliseconds": "Wall ms to save a decision, 95th percentile",
    "update_seconds": "Wall seconds until the page has an update",
}

# The inputs. Each is written into the current folder, before the measured process starts.


def redrawn(clean, random):
    others = random.integers(CLASSES, size=len(clean))
    return np.where(random.random(len(clean)) < NOISE_RATE, others, clean)


def write_table(rows):
    """Clusters in 18 columns of numbers, and two columns of categories."""
    import pandas as pd

    random, clean = np.random.default_rng(0), np.arange(rows) % CLASSES
    numbers = random.normal(size=(CLASSES, 18))[clean] + random.normal(size=(rows, 18))
    frame = pd.DataFrame(numbers.round(4)).add_prefix("x")
    for name, count in (("region", 5), ("shop", 30)):
        frame[name] = [f"{name} {value}" for value in random.integers(count, size=rows)]
    frame.assign(label=redrawn(clean, random)).to_csv("data.csv", index=False)


def write_tags(rows, tags):
    """A row has two tags on average, each along a direction among 40 numbers. Some are lost."""
    import pandas as pd

    random, names = np.random.default_rng(0), np.array([f"t{k}" for k in range(tags)])
    x = random.normal(size=(rows, 40))
    scores = x @ random.normal(size=(40, tags))
    given = (scores > np.quantile(scores, 1 - 2 / tags)) & (
        random.random(scores.shape) > NOISE_RATE
    )
    frame = pd.DataFrame(x.round(4)).add_prefix("x")
    frame.assign(label=[";".join(names[row]) for row in given]).to_csv("data.csv", index=False)


def write_prices(rows):
    """That table's features, with skewed prices of which a tenth are swapped."""
    import pandas as pd

    write_table(rows)
    table, random = pd.read_csv("data.csv"), np.random.default_rng(1)
    logs = 6 + table.x0 / 2 + np.tanh(table.x1 * table.x2) / 2 + random.normal(0, 0.1, rows)
    logs = np.where(random.random(rows) < 0.1, random.permutation(logs), logs)
    table.assign(label=np.exp(logs).round(2)).to_csv("data.csv", index=False)


def write_model(rows):
    """A default run on 3,000 rows of that table, and so many new rows."""
    import pandas as pd

    write_table(3_000 + rows)
    table = pd.read_csv("data.csv")
    table[:3_000].to_csv("old.csv", index=False)
    table[3_000:].to_csv("data.csv", index=False)
    words = [sys.executable, "-m", "sgn_tf.train", "--data", "old.csv", "--run-dir", "run"]
    subprocess.run(words, check=True, capture_output=True)


def write_dates(columns):
    """Dates such as 3/1/2024, whose order of day and month only the last column settles."""
    import pandas as pd

    random, rows = np.random.default_rng(0), 3_000

    def dates(last_day):
        fields = random.integers([1, 1, 2000], [13, last_day + 1, 2025], (rows, 3))
        return ["/".join(map(str, date)) for date in fields]

    cells = {f"d{at}": dates(12 if at < columns - 1 else 28) for at in range(columns)}
    pd.DataFrame(cells | {"label": random.integers(3, size=rows)}).to_csv("data.csv", index=False)


def write_probabilities(rows):
    import pandas as pd
    from scipy.special import softmax

    random = np.random.default_rng(0)
    clean = random.integers(CLASSES, size=rows)
    logits = random.standard_normal((rows, CLASSES), np.float32)
    logits[np.arange(rows), clean] += 3
    np.save("p.npy", (1 - NOISE_RATE) * softmax(3 * logits, axis=1) + NOISE_RATE / CLASSES)
    np.save("y.npy", labels := redrawn(clean, random))
    pd.DataFrame({"label": labels}).to_csv("data.csv", index_label="id")


def write_audit(rows):
    write_table(rows)
    np.save("e.npy", np.loadtxt("data.csv", delimiter=",", skiprows=1, usecols=range(18)))
    command("audit --data data.csv --embeddings e.npy --run-dir run", rows)


def write_texts(rows, source):
    """Joins halves of two texts with the same label, so that the rows differ."""
    import pandas as pd

    random = np.random.default_rng(0)
    frame = pd.read_csv(source).sample(rows, replace=True, random_state=random, ignore_index=True)
    partners = frame.groupby("noisy").text.transform(random.permutation)
    pairs = zip(frame.text.str.split(), partners.str.split(), strict=True)
    texts = [" ".join(first[: len(first) // 2] + last[len(last) // 2 :]) for first, last in pairs]
    Path("texts.json").write_text(json.dumps([texts, frame.noisy.tolist()]))


def write_images(files):
    """Class folders of hard links to a few JPEG files, which take no room."""
    from PIL import Image

    random = np.random.default_rng(0)
    paths = [Path(f"images/class-{n % CLASSES}/{n:08d}.jpg") for n in range(files)]
    for number, path in enumerate(paths):
        # File systems limit the links to one file.
        original = number - number % (CLASSES * 10_000) + number % CLASSES
        if original == number:
            path.parent.mkdir(parents=True, exist_ok=True)
            pixels = 20 * (number % CLASSES) + random.integers(60, size=(32, 32, 3))
            Image.fromarray(pixels.astype(np.uint8)).save(path)
        else:
            path.hardlink_to(paths[original])


# The work. Each function takes the size, and may return figures of its own.


def command(words, size):
    from sgn_tf.cli.main import main

    if status := main(words.split()):
        sys.exit(status)


def audit_given(rows):
    from sgn_tf import audit_labels

    audit_labels(labels=np.load("y.npy"), probabilities=np.load("p.npy")).to_frame()


def audit_texts(rows):
    from sgn_tf import audit_labels

    texts, labels = json.loads(Path("texts.json").read_text())
    audit_labels(texts, labels=labels)


def timed(function, *arguments, **options):
    started = time.process_time()
    function(*arguments, **options)
    return {"work_seconds": time.process_time() - started}


def read(size):
    from sgn_tf import load_dataset

    Path("small.csv").write_text("x,label\n" + "".join(f"{n % 7 / 2},{n % 2}\n" for n in range(20)))
    load_dataset("small.csv")  # imports the readers
    return timed(load_dataset, "data.csv")


def predict_rows(rows):
    import pandas as pd

    from sgn_tf import Classifier

    model, records = Classifier.load("run"), pd.read_csv("data.csv").to_dict("records")
    seconds = [timed(model.predict, record)["work_seconds"] for record in records]
    return {"row_milliseconds": 1000 * np.median(seconds[1:])}


def review(rows):
    """Decides a fiftieth of the rows, and then times more decisions while the server learns."""
    import pandas as pd

    def ask(path, body=None):
        data, headers = body and json.dumps(body).encode(), {"Content-Type": "application/json"}
        with opener.open(urllib.request.Request(address + path, data, headers)) as answer:
            return json.load(answer)

    def decide(some, since):
        changes = [[row, str(row % CLASSES), True, []] for row in some]
        started = time.perf_counter()
        version = ask("decisions", {"since": since, "changes": changes})["version"]
        return version, time.perf_counter() - started

    def wait_for(version):
        started = time.perf_counter()
        while ask(f"decisions?since={version}")["learned"] < version:
            time.sleep(0.02)
        ask("lessons")
        return time.perf_counter() - started

    order, count = pd.read_csv("run/audit/labels.csv").row.tolist(), rows // 50
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    program = "from sgn_tf.cli.main import main; main()"
    words = [sys.executable, "-P", "-c", program, "review", "run", "--no-browser"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as server:
        try:
            address, saves = server.stdout.readline().split()[-1], []
            version, _ = decide(order[: 10 * count : 10], 1)
            wait_for(version)
            for row in order[1 : 10 * min(count, 100) : 10]:
                version, seconds = decide([row], version)
                saves.append(1000 * seconds)
                time.sleep(0.05)
            wait_for(version)
            update = wait_for(decide([order[2]], version)[0])
        finally:
            server.kill()
    median, slow = np.percentile(saves, [50, 95])
    return {"save_milliseconds": median, "slow_save_milliseconds": slow, "update_seconds": update}


def train_classes(classes):
    from sgn_tf import Classifier, load_dataset

    random, y = np.random.default_rng(0), np.arange(9_000) % classes
    x = 2 * random.standard_normal((classes, 32), np.float32)[y]
    x += random.standard_normal(x.shape, np.float32)
    test = x[8_000:], y[8_000:]
    data = load_dataset(x[:8_000], y[:8_000], test_data=test, noise="symmetric:0.4")
    return timed(Classifier().fit, data, epochs=3)


def step(trainer, backbone, shape, rows, **settings):
    """The median over the epochs after the first, which traces the step."""
    from sgn_tf import Classifier, load_dataset  # first, to start TensorFlow with oneDNN

    # isort: split
    import keras

    seconds, random = [], np.random.default_rng(0)
    x, y = random.standard_normal((rows, *shape), np.float32), np.arange(rows) % CLASSES
    clock = keras.callbacks.LambdaCallback(
        on_epoch_begin=lambda *_: seconds.append(-time.process_time()),
        on_epoch_end=lambda *_: seconds.append(seconds.pop() + time.process_time()),
    )
    settings |= {"epochs": 1 + TIMED_EPOCHS, "callbacks": [clock]}
    if trainer == "keras":
        fit_stock_keras(backbone, x, y, **settings)
    else:
        data = load_dataset(x, y, validation_fraction=0)
        settings |= {"batch_size": BATCH_SIZE, "augmentation": "none"}
        Classifier(trainer, backbone=backbone).fit(data, **settings)
    return {"step_milliseconds": 1000 * np.median(seconds[1:]) * BATCH_SIZE / rows}


def fit_stock_keras(backbone, x, y, **settings):
    import keras
    import tensorflow as tf

    from sgn_tf.models.backbones import BACKBONES

    inputs = keras.Input(x.shape[1:])
    model = keras.Model(inputs, keras.layers.Dense(CLASSES)(BACKBONES[backbone].build(inputs)))
    optimizer = keras.optimizers.SGD(0.01, 0.9, nesterov=True, weight_decay=5e-4)
    model.compile(optimizer, keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    # Given arrays, Keras restarts its iterator each epoch, which such short ones would magnify.
    batches = tf.data.Dataset.from_tensor_slices((x, y)).batch(BATCH_SIZE).cache().repeat()
    options = tf.data.Options()
    options.autotune.enabled = False
    settings |= {"steps_per_epoch": len(x) // BATCH_SIZE, "shuffle": False, "verbose": 0}
    model.fit(batches.with_options(options), **settings)


class Measurement(NamedTuple):
    work: Callable
    sizes: tuple[int, ...]
    write: Callable | None = None


def sgn(words):
    return functools.partial(command, words)


STEPS = {"mlp": ((384,), 25_600), "cnn4": ((32, 32, 3), 1_536), "wrn-28-2": ((32, 32, 3), 256)}
TRAINERS = {"sgn": {}, "ce": {}, "keras": {}, "sgn-bfloat16": {"mixed_precision": True}}
MEASUREMENTS = {
    **{
        f"step-{backbone}-{name}": Measurement(
            functools.partial(step, name.partition("-")[0], backbone, shape, **settings), (rows,)
        )
        for backbone, (shape, rows) in STEPS.items()
        for name, settings in TRAINERS.items()
    },
    **{
        f"rows-{name}": Measurement(functools.partial(step, name, "mlp", (32,)), (50_000, 10**6))
        for name in ("sgn", "elr")
    },
    "classes": Measurement(train_classes, (400, 4_000)),
    "audit-table": Measurement(
        sgn("audit --data data.csv --run-dir run"), (3_000, 30_000), write_table
    ),
    "audit-tag-rows": Measurement(
        sgn("audit --data data.csv --target tags --run-dir run"),
        (5_000, 50_000),
        functools.partial(write_tags, tags=30),
    ),
    "audit-tags": Measurement(
        sgn("audit --data data.csv --target tags --run-dir run"),
        (30, 300),
        functools.partial(write_tags, 5_000),
    ),
    "audit-tags-and-rows": Measurement(
        sgn("audit --data data.csv --target tags --run-dir run"),
        (300,),
        functools.partial(write_tags, 50_000),
    ),
    "audit-numbers": Measurement(
        sgn("audit --data data.csv --run-dir run"), (5_000, 50_000), write_prices
    ),
    "audit-given": Measurement(audit_given, (3_000, 10**6), write_probabilities),
    "audit-given-command": Measurement(
        sgn("audit --data data.csv --id-column id --probabilities p.npy --run-dir run"),
        (3_000, 10**6),
        write_probabilities,
    ),
    "audit-texts": Measurement(audit_texts, (20_000, 200_000), write_texts),
    "predict-row": Measurement(predict_rows, (200,), write_model),
    "predict-table": Measurement(sgn("predict run data.csv"), (3_000, 30_000), write_model),
    "check-table": Measurement(sgn("check run data.csv"), (3_000, 30_000), write_model),
    "review": Measurement(review, (100_000,), write_audit),
    "read-table": Measurement(read, (30_000, 300_000), write_table),
    "read-dates": Measurement(read, (10, 30, 100), write_dates),
    "inspect-dates": Measurement(sgn("inspect --data data.csv"), (10,), write_dates),
    "image-files": Measurement(
        sgn(
            "train --data images --backbone mlp --image-size 32 --batch-size 128 --epochs 1 "
            "--no-compare --run-dir run"
        ),
        (10_000, 100_000),
        write_images,
    ),
}


def work(arguments):
    """The measured process."""
    figures = MEASUREMENTS[arguments.name].work(arguments.size) or {}
    # `ru_maxrss` would include the parent's peak.
    kilobytes = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    figures["peak_megabytes"] = int(kilobytes) * 1024 / 1e6
    Path("figures.json").write_text(json.dumps(figures))


def write_inputs(name, size, texts):
    write = MEASUREMENTS[name].write
    if write is write_texts:
        write(size, texts)
    elif write:
        write(size)


def measure(name, size, texts, package):
    """One round, with a folder and a cache of its own."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_inputs(name, size, texts)
        variables = {"PYTHONPATH": str(package.parent), "SGN_CACHE_DIR": f"{folder}/cache"}
        words = [sys.executable, "-P", __file__, "work", name, str(size)]
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        ended = subprocess.run(words, env=os.environ | variables, capture_output=True, text=True)
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        if ended.returncode:
            sys.exit(f"{name}:{size} ended with status {ended.returncode}.\n{ended.stderr}")
        return {"cpu_seconds": seconds, **json.loads(Path("figures.json").read_text())}


def chosen(word):
    name, _, size = word.partition(":")
    if name not in MEASUREMENTS:
        raise argparse.ArgumentTypeError(f"the measurements are {', '.join(MEASUREMENTS)}")
    return [(name, own) for own in ([int(size)] if size else MEASUREMENTS[name].sizes)]


def run(arguments):
    from benchmarks.results import markdown
    from sgn_tf._util.files import write_json

    texts = arguments.texts and arguments.texts.resolve()
    every = [chosen(name) for name in MEASUREMENTS if texts or name != "audit-texts"]
    pairs = [pair for group in arguments.names or every for pair in group]
    if not texts and "audit-texts" in dict(pairs):
        sys.exit("audit-texts needs --texts.")
    places = [*filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))]
    packages = [Path(place, "sgn_tf").resolve() for place in places or [Path(__file__).parents[1]]]
    if not (package := next(filter(Path.is_dir, packages), None)):
        sys.exit("No folder on PYTHONPATH holds sgn_tf.")
    compileall.compile_dir(package, quiet=2)  # as an install does
    print(f"Measuring {package}", flush=True)
    threads = {name: value for name, value in os.environ.items() if name.endswith("_THREADS")}
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[:1]
    results = {"processor": "".join(processor), "threads": threads, "rounds": {}}
    # The measurements take turns, so that all meet the same load on the machine.
    for name, size in pairs * arguments.rounds:
        figures = measure(name, size, texts, package)
        results["rounds"].setdefault(f"{name}:{size}", []).append(figures)
        write_json(arguments.output, results)
        print(f"{name}:{size} took {figures['cpu_seconds']:.1f} CPU seconds", flush=True)
    rows = [[*key, f"{value:,.2f}"] for key, value in medians(results).items()]
    print(markdown(["Measurement", "Figure", "Median"], rows))


def medians(results):
    return {
        (name, title): np.median([figures[figure] for figures in rounds])
        for name, rounds in results["rounds"].items()
        for figure, title in FIGURES.items()
        if figure in rounds[0]
    }


def compare(arguments):
    from benchmarks.results import markdown

    results = [json.loads(path.read_text()) for path in arguments.files]
    for name in ("processor", "threads"):
        if results[0][name] != results[1][name]:
            print(f"These differ in their {name}: {results[0][name]} and {results[1][name]}.\n")
    first, second = map(medians, results)
    rows = [
        [*key, f"{value:,.2f}", f"{second[key]:,.2f}", f"{second[key] / value:.0%}"]
        for key, value in first.items()
        if key in second
    ]
    names = [path.stem for path in arguments.files]
    print(markdown(["Measurement", "Figure", *names, "Share of the first"], rows))


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(required=True)

    def subcommand(function):
        own = commands.add_parser(function.__name__)
        own.set_defaults(function=function)
        return own.add_argument

    add = subcommand(run)
    add("names", nargs="*", type=chosen, help=f"of {', '.join(MEASUREMENTS)}; the default is all")
    add("--rounds", type=int, default=1)
    add("--texts", type=Path, help="a CSV file with the columns text and noisy, for audit-texts")
    add("--output", type=Path, default=Path("runs/benchmarks/speed.json"))
    subcommand(compare)("files", nargs=2, type=Path)
    add = subcommand(work)
    add("name")
    add("size", type=int)
    arguments = parser.parse_args(argv)
    arguments.function(arguments)


if __name__ == "__main__":
    main()
