"""How often a spot check's interval holds a model's accuracy on true labels.

    python -m benchmarks.accuracy.true_accuracy FOLDER [--part sealed] [--cache FOLDER]

Each case's audited rows stand in for test rows with wrong labels, and the suite's held-out scores,
stacked, for a model that never saw them. The true labels answer the spot checks.
"""

import argparse
import functools
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.accuracy.cases import PARTS, cases
from sgn_tf.auditing.stored import Stored
from sgn_tf.noise.posterior import UNDECIDED, infer_classes, true_class_stack
from sgn_tf.review.rounds import Known
from sgn_tf.review.spot_check import SpotCheck
from sgn_tf.targets.classes.metrics import share_interval
from sgn_tf.targets.classes.true_accuracy import true_accuracy

_DRAWS = 20


def simulated(case, stored):
    names, labels = np.unique(case.labels[stored.rows], return_inverse=True)
    true = pd.Index(names).get_indexer(case.true[stored.rows])
    scores, rows = [*stored.scores.values()], len(labels)
    stack = true_class_stack(scores, infer_classes(scores, labels, stored.labels_from))
    found = np.concatenate([probabilities for _, probabilities in stack.batches(scores)])
    wrong = 1 - infer_classes([np.log(found + 1e-6)], labels, stored.labels_from).chance_of(labels)
    known = Known(labels, labels, np.full(rows, UNDECIDED), np.zeros(rows, bool))
    predicted = found.argmax(axis=1)
    accuracy, given = np.mean(predicted == true), share_interval(np.sum(predicted == labels), rows)
    for seed in range(_DRAWS):
        check = SpotCheck.draw(wrong, known, seed)
        decided = np.isin(np.arange(rows), check.positions)
        count = functools.partial(check.measure, decided)
        value, low, high = true_accuracy(predicted, labels, np.where(decided, true, labels), count)
        yield {
            "covered": low <= accuracy <= high,
            "width": high - low,
            "error": abs(value - accuracy),
            "covered by given labels": given[0] <= accuracy <= given[1],
            "error of given labels": abs(np.mean(predicted == labels) - accuracy),
        }


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--part", choices=PARTS, default="open")
    parser.add_argument("--cache", type=Path, default=Path("runs/benchmarks/scores"))
    arguments, results = parser.parse_args(argv), []
    for dataset, noise, load in cases(arguments.folder, arguments.part):
        stored = Stored.load(arguments.cache / f"{dataset}-{noise}.npz")
        if stored and noise != "votes":
            results += [{"dataset": dataset, "noise": noise} | r for r in simulated(load(), stored)]
    if not results:
        raise SystemExit(f"{arguments.cache} holds no scores. Run the suite first.")
    each = pd.DataFrame(results).groupby(["noise", "dataset"]).mean()
    table = each.groupby("noise").mean()
    table.loc["all"] = each.mean()
    print(table.round(3).to_string())
    print(f"{len(each)} cases; the lowest coverage of one is {each['covered'].min():.0%}.")


if __name__ == "__main__":
    main()
