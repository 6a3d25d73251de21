"""Reviews a fifth of each case's rows, at most 300, in six batches. The true labels decide.

    python -m benchmarks.accuracy.reviews FOLDER --output reviews.csv [--part sealed]

It reads the held-out scores that the suite's contender sgn_tf has left in --cache.
"""

import argparse
import logging
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.accuracy import cached, peer
from benchmarks.accuracy.cases import PARTS, cases
from sgn_tf._util.files import write_text
from sgn_tf._util.startup import start_tensorflow
from sgn_tf.auditing.likeness import kernel_vectors, word_vectors
from sgn_tf.auditing.traits import categories_of
from sgn_tf.noise.lessons import surprise_of
from sgn_tf.noise.posterior import UNDECIDED
from sgn_tf.review.categories import Categories
from sgn_tf.review.decisions import Decision
from sgn_tf.review.outset import Outset
from sgn_tf.review.progress import Progress
from sgn_tf.review.rounds import Known
from sgn_tf.review.spot_check import SpotCheck

BATCHES, MOST_REVIEWS, SPOT_CHECKS = 6, 300, 4
NOISES = ("real", "uniform5", "uniform20", "pair30", "hard15")


def outset_of(case, evidence):
    """As the audit stores it, with the case's classes and each row's position as its number."""
    posterior, rows, labels, stored = cached.posterior_of(case, evidence)
    nobody = np.zeros(len(rows), bool)
    known = Known(labels, labels, np.full(len(rows), UNDECIDED), nobody)
    vectors, categories = _traits(case.inputs.iloc[rows])
    return Outset(
        rows=rows,
        class_names=np.unique(case.labels[rows]).tolist(),
        known=known,
        posterior=posterior,
        surprise=surprise_of([*stored.scores.values()], posterior),
        by_votes=False,
        is_stray=nobody,
        is_spare=nobody,
        spot_check=SpotCheck.draw(1 - posterior.chance_of(labels), known, 0),
        vectors=[vectors],
        categories=categories,
    )


def _traits(inputs):
    if "text" in inputs:
        return word_vectors(inputs["text"].fillna("").tolist()), Categories.of(len(inputs), {})
    start_tensorflow()
    from sgn_tf import load_dataset
    from sgn_tf.runs.settings import ModelOptions
    from sgn_tf.training.spacing import standardized

    dataset = load_dataset(inputs, np.arange(len(inputs)) % 2, validation_fraction=0)
    table = dataset.train.inputs
    encoder = table.fit_encoder(ModelOptions())
    x = encoder.matrix(table)
    return kernel_vectors(standardized(table, encoder) if x is None else x), categories_of(dataset)


def reviewed(case, outset, sample=0):
    """The decisions, and each batch's wrong labels as foretold and found, and the gap by chance.

    Before each batch, the reviewer decides `sample` more rows of the spot check.
    """
    progress, decided, batches = Progress(outset), {}, []
    size, standings = min(len(outset.rows) // 5, MOST_REVIEWS) // BATCHES, []

    def decide(rows):
        decided.update({r: Decision(case.true[r], True, case.labels[r]) for r in rows.tolist()})

    for batch in range(BATCHES):
        decide(progress.spot_check[: sample * (batch + 1)])
        standings.append(standing := progress.after(decided))
        decide(rows := standing.order[:size])
        found = np.sum(case.labels[rows] != case.true[rows])
        chances = standing.verdicts.probabilities[standing.queue[:size]]
        by_chance = np.sqrt(2 / np.pi * np.sum(chances * (1 - chances)))
        batches.append(np.array([chances.sum(), found, by_chance]) / size)
    return list(decided), np.array(batches), standings, progress.after(decided)


def figures(case, outset):
    wrong = case.labels != case.true
    rows, batches, standings, last = reviewed(case, outset)
    most = min(len(rows), wrong[outset.rows].sum())
    flags = outset.rows[last.verdicts.flagged]
    suggested = np.array(outset.class_names)[last.verdicts.suggested[last.verdicts.flagged]]
    return {
        "found": wrong[rows].sum() / most,
        "found_first": wrong[standings[0].order[: len(rows)]].sum() / most,
        # While the judges know nothing, no yield is foretold.
        "yield_error": np.nanmean(np.abs(batches[1:, 0] - batches[1:, 1])),
        "yield_bias": np.nanmean(batches[1:, 0] - batches[1:, 1]),
        "yield_error_by_chance": np.nanmean(batches[1:, 2]),
        # What accepting the flags that are left would then repair, as a share of all rows.
        "repaired": (wrong[flags].sum() - np.sum(suggested != case.true[flags])) / len(wrong),
    }, rows


def coverage(case, outset):
    """Of the interval for what remains, after a third and after all of fresh spot checks."""
    wrong, found = (case.labels != case.true)[outset.rows], []
    chances = 1 - outset.posterior.chance_of(outset.known.labels)
    for seed in range(SPOT_CHECKS):
        check = SpotCheck.draw(chances, outset.known, seed)
        standings = reviewed(case, outset._replace(spot_check=check), sample=17)[2]
        for standing in standings[1], standings[-1]:
            _, low, high = standing.remaining
            found.append((low <= wrong[standing.queue].sum() <= high, (high - low) / len(wrong)))
    (part, part_width), (whole, width) = np.reshape(found, (-1, 2, 2)).mean(axis=0)
    return {"covers_part": part, "width_part": part_width, "covers": whole, "width": width}


def rivals(case, outset, rows):
    """cleanlab's ranking, and a linear model's test accuracy after each way to pick the rows."""
    from cleanlab.rank import get_label_quality_scores
    from sklearn.linear_model import RidgeClassifier
    from sklearn.model_selection import KFold

    wrong, x, count = case.labels != case.true, peer._features(case), len(case.labels)
    labels = np.unique(case.labels, return_inverse=True)[1]
    folds = [*KFold(5, shuffle=True, random_state=0).split(labels)]
    held_out = (peer._linear if "text" in case.inputs else peer._trees)(x[:count], labels, folds)[1]
    by_peer = np.argsort(get_label_quality_scores(labels, held_out), kind="stable")[: len(rows)]
    picks = {
        "none": [],
        "random": np.random.default_rng(0).permutation(count)[: len(rows)],
        "cleanlab": by_peer,
        "first": Progress(outset).after({}).order[: len(rows)],
        "review": rows,
    }
    found = {"found_cleanlab": wrong[by_peer].sum() / min(len(rows), wrong.sum())}
    for name, picked in picks.items():
        given = np.where(np.isin(np.arange(count), picked), case.true, case.labels)
        predicted = RidgeClassifier().fit(x[:count], given).predict(x[count:])
        found[f"accuracy_{name}"] = np.mean(predicted == case.test_true)
    return found


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--part", choices=PARTS[:2], default="open")
    parser.add_argument("--datasets", nargs="+", default=())
    parser.add_argument("--cache", type=Path, default=Path("runs/benchmarks/scores"))
    arguments, results = parser.parse_args(argv), []
    for dataset, noise, load in cases(arguments.folder, arguments.part, arguments.datasets):
        if noise in NOISES:
            case = load()
            outset = outset_of(case, arguments.cache / f"{dataset}-{noise}.npz")
            found, rows = figures(case, outset)
            found |= coverage(case, outset)
            with warnings.catch_warnings(action="ignore"):
                found |= rivals(case, outset, rows) if noise == "real" else {}
            results.append({"part": arguments.part, "dataset": dataset, "noise": noise} | found)
            write_text(arguments.output, pd.DataFrame(results).round(4).to_csv(index=False))
    means = pd.DataFrame(results).groupby("noise").mean(numeric_only=True)
    print((100 * means).round(1).T.to_string())


if __name__ == "__main__":
    logging.getLogger("sgn_tf").setLevel(logging.ERROR)
    main()
