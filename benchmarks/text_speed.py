"""How fast texts are encoded, and how time and memory grow with the rows.

python -m benchmarks.text_speed encoding FILE... --peer-python PYTHON
python -m benchmarks.text_speed growth FILE

Each FILE is a CSV file with a column `text`, and for `growth` one named `noisy`. PYTHON has
sentence-transformers. Times are CPU seconds, so set OMP_NUM_THREADS and TF_NUM_INTRAOP_THREADS
alike: idle threads spin.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.memory import peak_megabytes
from benchmarks.results import markdown
from benchmarks.texts import MODEL
from sgn_tf._util.startup import start_tensorflow

PEER = """
import json, sys, time
from sentence_transformers import SentenceTransformer
model = SentenceTransformer(sys.argv[1], device="cpu")
for line in sys.stdin:
    texts, start = json.loads(line), time.process_time()
    vectors = model.encode(texts)
    print(json.dumps([time.process_time() - start, vectors.tolist()]), flush=True)
"""


def encoding(arguments):
    """The two take turns on the same texts, so that both meet the same load on the machine."""
    start_tensorflow()
    from sgn_tf.kinds.text.sentences import SentenceModel

    model, rows = SentenceModel.find(arguments.backbone), []
    command = [arguments.peer_python, "-c", PEER, str(model.files.folder)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as peer, tempfile.TemporaryDirectory() as cache:
        os.environ["SGN_CACHE_DIR"] = cache

        def both(texts):
            print(json.dumps(texts.tolist()), file=peer.stdin, flush=True)
            theirs, expected = json.loads(peer.stdout.readline())
            start = time.process_time()
            vectors = model.vectors(texts)
            return time.process_time() - start, theirs, np.abs(vectors - expected).max()

        both(np.array(["This loads the models."], object))
        for path in arguments.files:
            texts = pd.read_csv(path).text.drop_duplicates().to_numpy(object)[: arguments.texts]
            ours, theirs, gaps = zip(*map(both, np.array_split(texts, 2)), strict=True)
            speeds = (f"{len(texts) / sum(seconds):.0f}" for seconds in (ours, theirs))
            rows.append([path.stem, *speeds, f"{max(gaps):.0e}"])
    header = ["Texts per CPU second", "sgn_tf", "sentence-transformers", "Largest difference"]
    print(markdown(header, rows))


def growth(arguments):
    """Each size is audited in a process of its own."""
    rows = []
    for size in arguments.rows:
        command = [sys.executable, "-m", __spec__.name, "audit", arguments.file, str(size)]
        rows.append([f"{size:,}", *subprocess.check_output(command, text=True).split()[-2:]])
    print(markdown(["Rows", "CPU seconds", "Peak memory in MB"], rows))


def audit(arguments):
    """Joins halves of two texts with the same label, so that the rows differ."""
    from sgn_tf import audit_labels

    source, rng = pd.read_csv(arguments.file), np.random.default_rng(0)
    frame = source.sample(arguments.size, replace=True, random_state=rng, ignore_index=True)
    partners = frame.groupby("noisy").text.transform(lambda texts: rng.permutation(texts))
    pairs = zip(frame.text.str.split(), partners.str.split(), strict=True)
    texts = [" ".join(first[: len(first) // 2] + last[len(last) // 2 :]) for first, last in pairs]
    audit_labels(texts, labels=frame.noisy.tolist())
    print(f"{time.process_time():.0f} {peak_megabytes():.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)

    def command(function):
        own = commands.add_parser(function.__name__)
        own.set_defaults(run=function)
        return own.add_argument

    add = command(encoding)
    add("files", type=Path, nargs="+")
    add("--peer-python", required=True)
    add("--backbone", default=MODEL)
    add("--texts", type=int, default=1000, help="from each file")
    add = command(growth)
    add("file")
    add("--rows", type=int, nargs="+", default=[20_000, 200_000])
    add = command(audit)
    add("file")
    add("size", type=int)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
