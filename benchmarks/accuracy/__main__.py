"""Runs one part of the suite, and adds each result to a CSV file as it finishes.

    python -m benchmarks.accuracy FOLDER --output results.csv [--part sealed] [--contenders ...]

Cases that the file holds are not run again.
"""

import argparse
import importlib
import logging
import time
from pathlib import Path

import pandas as pd

from benchmarks.accuracy.cases import PARTS, cases
from benchmarks.accuracy.figures import figures
from sgn_tf._util.files import write_text

# Each is a function of a case and of the file with its held-out scores, which the first writes.
CONTENDERS = {
    "sgn_tf": "product.audited",
    "noise_model": "cached.noise_model",
    "plain": "cached.plain",
    "cleanlab": "peer.cleanlab",
    "sgn_alone": "product.sgn_alone",
    "ce_alone": "product.ce_alone",
    "tuned": "peer.tuned",
    "logistic": "peer.logistic",
}
KEYS = ["part", "dataset", "noise", "contender"]


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--part", choices=PARTS, default="open")
    parser.add_argument("--datasets", nargs="+", default=())
    parser.add_argument("--noises", nargs="+", default=())
    usual = ["sgn_tf", "plain", "cleanlab"]
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=usual)
    parser.add_argument("--cache", type=Path, default=Path("runs/benchmarks/scores"))
    arguments = parser.parse_args(argv)
    arguments.cache.mkdir(parents=True, exist_ok=True)
    results = pd.read_csv(arguments.output).to_dict("records") if arguments.output.exists() else []
    done = {tuple(result[key] for key in KEYS) for result in results}
    chosen = cases(arguments.folder, arguments.part, arguments.datasets, arguments.noises)
    for dataset, noise, load in chosen:
        keys = [(arguments.part, dataset, noise, name) for name in arguments.contenders]
        case = None
        for key in [key for key in keys if key not in done]:
            case = case or load()
            module, function = CONTENDERS[key[-1]].split(".")
            contender = getattr(importlib.import_module(f"{__package__}.{module}"), function)
            start = time.process_time()
            answers = contender(case, arguments.cache / f"{dataset}-{noise}.npz")
            found = figures(case, answers) | {"seconds": round(time.process_time() - start, 1)}
            results.append(dict(zip(KEYS, key, strict=True)) | found)
            write_text(arguments.output, pd.DataFrame(results).to_csv(index=False))
            print(*key[1:], found, flush=True)


if __name__ == "__main__":
    logging.getLogger("sgn_tf").setLevel(logging.ERROR)
    main()
