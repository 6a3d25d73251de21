"""Several tags a row: the product, cleanlab and a tuned model for each tag, on the same features.

    python -m benchmarks.accuracy.tags FOLDER --output results.csv [--part sealed]

Cases that the file holds are not run again.
"""

import argparse
import logging
import tempfile
import time
import warnings
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.multilabel_classification import filter as issues
from cleanlab.multilabel_classification.rank import get_label_quality_scores
from sklearn.metrics import average_precision_score, f1_score
from sklearn.model_selection import KFold

from benchmarks.accuracy import peer
from benchmarks.accuracy.__main__ import KEYS
from benchmarks.accuracy.cases import _ROWS, _TEST_ROWS, DATASETS, Case, part_of, read
from sgn_tf._util.files import write_text
from sgn_tf._util.startup import start_tensorflow

NOISES = ("clean", "even", "uneven", "real")


def even(true, rng):
    """A fifth of each tag's rows lose it, and a quarter as many other rows gain it."""
    return _spoiled(true, np.full(true.shape[1], 0.2), np.ones(true.shape), rng)


def uneven(true, rng):
    """Each tag is missed at a rate of its own, and is added where tags that go with it stand."""
    together = true.T.astype(float) @ true / np.maximum(true.sum(axis=0), 1)[:, None]
    return _spoiled(true, rng.uniform(0.05, 0.5, true.shape[1]), true @ together + 0.01, rng)


def _spoiled(true, missed, appeal, rng):
    appeal = appeal * ~true
    added = missed / 4 * true.sum(axis=0) * appeal / np.maximum(appeal.sum(axis=0), 1e-9)
    return true ^ (rng.random(true.shape) < np.where(true, missed, added))


def load(folder, name, noise):
    """Labels are booleans [N, tags]. None if the dataset has no real noise."""
    table, inputs = read(folder, name)
    if noise == "real" and "noisy" not in table:
        return None
    train, test = (
        np.sort(np.random.default_rng(0).permutation(np.flatnonzero(table["split"] == s))[:most])
        for s, most in (("train", _ROWS), ("test", _TEST_ROWS))
    )
    cells = pd.concat([table[column] for column in table.filter(["clean", "noisy"])])
    marks = cells.fillna("").str.get_dummies(";").drop(columns="", errors="ignore")
    clean, *noisy = np.split(marks.to_numpy(bool), [len(table)])
    true, rng = clean[train], np.random.default_rng(zlib.crc32(f"{name} {noise}".encode()))
    labels = {
        "clean": lambda: true,
        "real": lambda: noisy[0][train],
        "even": lambda: even(true, rng),
        "uneven": lambda: uneven(true, rng),
    }[noise]()
    x = inputs.iloc[train].reset_index(drop=True)
    return Case(x, labels, true, inputs.iloc[test], clean[test])


def product(case):
    start_tensorflow()
    from sgn_tf import Classifier, audit_labels
    from sgn_tf.training.tensorflow.memory import graphs_released

    names = np.array([f"t{k}" for k in range(case.labels.shape[1])])

    def marks(lists):
        return np.array([np.isin(names, tags) for tags in lists])

    data = case.inputs.copy().assign(label=[names[row].tolist() for row in case.labels])
    with graphs_released(), tempfile.TemporaryDirectory() as run:
        model = Classifier()
        audit = audit_labels(data, model, run_dir=run, target="tags")
        predicted = marks(model.predict(case.test_inputs))
    rows = audit.to_frame().set_index("row").reindex(case.inputs.index)
    suggested = marks(rows["suggested_label"].fillna("").str.split(";"))
    flagged = rows["flagged"].eq(True).to_numpy()
    answers = {
        "score": rows["score"].fillna(rows["score"].min()).to_numpy(),
        "corrected": np.where(flagged[:, None], suggested, case.labels),
        "probability": rows["probability"].to_numpy(float),
        "predicted": predicted,
        "range": audit.noise_range,
    }
    return {"sgn_tf": answers}


def peers(case):
    """Each tag's model is tuned as for classes, and one threshold for the best held-out F1."""
    x, rows = peer._features(case), len(case.labels)
    folds = [*KFold(5, shuffle=True, random_state=0).split(case.labels)]
    held_out, tested = np.zeros(case.labels.shape), np.zeros(case.test_true.shape)
    with warnings.catch_warnings(action="ignore"):
        for tag, labels in enumerate(case.labels.T.astype(int)):
            if all(labels[seen].any() for seen, _ in folds):
                tune = peer._linear if "text" in case.inputs else peer._trees
                model, found = tune(x[:rows], labels, folds)
                held_out[:, tag] = found[:, 1]
                tested[:, tag] = model.fit(x[:rows], labels).predict_proba(x[rows:])[:, 1]
        lists = [np.flatnonzero(row).tolist() for row in case.labels]
        flips = issues.find_multilabel_issues_per_class(lists, held_out, n_jobs=1)
        score = -get_label_quality_scores(lists, held_out)
    cut = max(np.linspace(0.05, 0.7, 27), key=lambda cut: _f1(case.labels, held_out > cut))
    return {
        "cleanlab": {"score": score, "corrected": case.labels ^ flips},
        "tuned": {"predicted": tested > cut},
        "tuned_at_half": {"predicted": tested > 0.5},
    }


def figures(case, answers):
    """Shares of rows. Wrong tags are counted per row too."""
    found = {"f1": _f1(case.test_true, answers["predicted"])} if "predicted" in answers else {}
    if "corrected" in answers:
        before, after = case.labels != case.true, answers["corrected"] != case.true
        wrong = before.any(axis=1)
        found |= {
            "wrong": wrong.mean(),
            "flagged": (before != after).any(axis=1).mean(),
            "left": after.any(axis=1).mean(),
            "wrong_tags": before.sum(axis=1).mean(),
            "left_tags": after.sum(axis=1).mean(),
        }
        if wrong.any():
            found["ap"] = average_precision_score(wrong, answers["score"])
        if "probability" in answers:
            found["estimated"] = np.nan_to_num(answers["probability"]).mean()
            found["low"], found["high"] = answers["range"]
    return {name: round(float(value), 5) for name, value in found.items()}


def _f1(true, predicted):
    return f1_score(true.ravel(), predicted.ravel())


def main(argv=None):
    runners = {"sgn_tf": product, "cleanlab": peers}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--part", choices=("open", "sealed"), default="open")
    parser.add_argument("--datasets", nargs="+", default=DATASETS.query("kind == 'tags'")["name"])
    parser.add_argument("--noises", nargs="+", choices=NOISES, default=NOISES)
    parser.add_argument("--contenders", nargs="+", choices=runners, default=runners)
    arguments = parser.parse_args(argv)
    results = pd.read_csv(arguments.output).to_dict("records") if arguments.output.exists() else []
    done = {tuple(result[key] for key in KEYS) for result in results}
    names = [name for name in arguments.datasets if part_of(name, "tags") == arguments.part]
    for key in [(arguments.part, name, noise) for name in names for noise in arguments.noises]:
        case = load(arguments.folder, *key[1:])
        for runner in [r for r in arguments.contenders if case and (*key, r) not in done]:
            start = time.process_time()
            for contender, answers in runners[runner](case).items():
                found = figures(case, answers) | {"seconds": round(time.process_time() - start, 1)}
                results.append(dict(zip(KEYS, (*key, contender), strict=True)) | found)
                print(*key[1:], contender, found, flush=True)
            write_text(arguments.output, pd.DataFrame(results).to_csv(index=False))


if __name__ == "__main__":
    logging.getLogger("sgn_tf").setLevel(logging.ERROR)
    main()
