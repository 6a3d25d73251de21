"""Numeric targets, beside LightGBM and cleanlab. Each result is added to a CSV file.

    python -m benchmarks.accuracy.numbers FOLDER --output results.csv [--part sealed]

Cases that the file holds are not run again.
"""

import argparse
import logging
import time
import warnings
import zlib
from dataclasses import dataclass
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from cleanlab.regression.learn import CleanLearning
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge
from sklearn.metrics import average_precision_score
from sklearn.model_selection import KFold, cross_val_score

from benchmarks.accuracy.cases import DATASETS, Case, part_of, read, sampled_rows
from benchmarks.accuracy.peer import _TREES, _features
from sgn_tf._util.files import write_text
from sgn_tf._util.startup import start_tensorflow

KEYS = ["part", "dataset", "kind", "noise", "contender"]


def swapped(true, rng):
    """A tenth of the rows take each other's labels."""
    labels, rows = true.copy(), rng.permutation(len(true))[: len(true) // 10]
    labels[rows] = true[np.roll(rows, 1)]
    return labels


def slipped(true, rng):
    """A twentieth get a moved decimal point, or their first two digits in the other order."""

    def transposed(value):
        text = f"{abs(value):e}"
        return np.sign(value) * float(f"{text[2]}.{text[0]}{text[3:]}")

    slips = [lambda v: v * 10, lambda v: v * 100, lambda v: v / 10, transposed]
    labels = true.copy()
    for place, row in enumerate(rng.permutation(len(true))[: len(true) // 20]):
        labels[row] = slips[place % len(slips)](true[row])
    return labels


def cases(folder, part):
    """Yields each dataset's name and kind, a noise, the case, and which of its labels are wrong."""
    for name in DATASETS.query("kind == 'numbers'")["name"]:
        if part_of(name, "numbers") != part:
            continue
        table, inputs = read(folder, name)
        (train, test), kind = sampled_rows(table), "text" if "text" in table else "table"
        clean, x = table["clean"].to_numpy(float), inputs.iloc[train].reset_index(drop=True)
        true, rng = clean[train], np.random.default_rng(zlib.crc32(name.encode()))
        noises = {"clean": true, "swap10": swapped(true, rng)}
        if kind == "table":
            noises["slips5"] = slipped(true, rng)
        if "noisy" in table:
            noises["real"] = table["noisy"].to_numpy(float)[train]
        for noise, labels in noises.items():
            # A real label is never exact, so it is wrong if it is off by a standard deviation.
            wrong = np.abs(labels - true) > true.std() * (1 if noise == "real" else 1e-6)
            yield name, kind, noise, Case(x, labels, true, inputs.iloc[test], clean[test]), wrong


def product(case):
    start_tensorflow()
    from sgn_tf import Regressor, audit_labels
    from sgn_tf.training.tensorflow.memory import graphs_released

    with graphs_released():
        model = Regressor()
        rows = audit_labels(case.inputs.assign(label=case.labels), model).to_frame()
        predicted, interval = (
            model.predict(case.test_inputs),
            model.predict_interval(case.test_inputs),
        )
    # A row that could not be read keeps its label, and ranks last.
    rows = rows.set_index(rows["row"].astype(int)).reindex(case.inputs.index)
    return {
        "score": rows["score"].fillna(rows["score"].min()),
        "corrected": np.where(rows["flagged"].eq(True), rows["suggested_label"], case.labels),
        "predicted": predicted,
        "interval": interval,
    }


def plain_lightgbm(case):
    x, rows = _features(case), len(case.labels)
    return {"predicted": _trees(x[:rows], case.labels).fit(x[:rows], case.labels).predict(x[rows:])}


def cleanlab(case):
    """On LightGBM for a table, and on ridge regression for texts."""
    x, rows = _features(case), len(case.labels)
    if "text" in case.inputs:
        # cleanlab takes no sparse rows, so it is handed their positions.
        ridges = [_RidgeOfRows(alpha, lambda: x) for alpha in (0.3, 1, 3, 10)]
        inputs = np.arange(x.shape[0])[:, None]
        model = max(ridges, key=lambda m: cross_val_score(m, inputs[:rows], case.labels).mean())
    else:
        model, inputs = _trees(x[:rows], case.labels), x
    model = CleanLearning(model, seed=0).fit(inputs[:rows], case.labels)
    issues = model.get_label_issues()
    return {
        "score": -issues["label_quality"],
        "corrected": np.where(issues["is_label_issue"], issues["predicted_label"], case.labels),
        "predicted": model.predict(inputs[rows:]),
    }


@dataclass
class _RidgeOfRows(RegressorMixin, BaseEstimator):
    alpha: float
    matrix: object  # a function, which cloning does not copy

    def fit(self, rows, labels):
        self.model_ = Ridge(self.alpha).fit(self.matrix()[rows[:, 0]], labels)
        return self

    def predict(self, rows):
        return self.model_.predict(self.matrix()[rows[:, 0]])


def _trees(x, labels):
    """With as many rounds as cross-validation on the given labels chooses."""
    folds = [*KFold(5, shuffle=True, random_state=0).split(labels)]
    stop = lightgbm.early_stopping(10, verbose=False)
    losses = lightgbm.cv(
        _TREES | {"objective": "l2"}, lightgbm.Dataset(x, labels), 500, folds, callbacks=[stop]
    )
    return lightgbm.LGBMRegressor(n_estimators=len(losses["valid l2-mean"]), **_TREES)


CONTENDERS = {"sgn_tf": product, "lightgbm": plain_lightgbm, "cleanlab": cleanlab}


def figures(case, wrong, answers):
    """Errors are in standard deviations of the true labels."""
    unit, misses = case.true.std(), answers["predicted"] - case.test_true
    found = {"mae": np.abs(misses).mean() / unit, "rmse": np.sqrt(np.mean(misses**2)) / unit}
    if "interval" in answers:
        low, high = answers["interval"].T
        found["coverage"] = np.mean((low <= case.test_true) & (case.test_true <= high))
    if "corrected" in answers:
        corrected = answers["corrected"].astype(float)
        found["flagged"] = np.mean(corrected != case.labels)
        found["label_error"] = np.abs(case.labels - case.true).mean() / unit
        found["left"] = np.abs(corrected - case.true).mean() / unit
        if wrong.any():
            found["ap"] = average_precision_score(wrong, answers["score"])
    return {name: round(float(value), 5) for name, value in found.items()}


def summary(results):
    """Means over the datasets. Test errors are divided by LightGBM's on the same labels."""
    results = results.set_index(KEYS)
    errors = results[["mae", "rmse"]]
    results[["mae", "rmse"]] = errors / errors.xs("lightgbm", level="contender")
    return results.groupby(["part", "kind", "noise", "contender"]).mean().round(3)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--part", choices=("open", "sealed"), default="open")
    parser.add_argument("--only", nargs="+", default=(), help="cases, as table-clean or text-real")
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=[*CONTENDERS])
    arguments = parser.parse_args(argv)
    results = pd.read_csv(arguments.output).to_dict("records") if arguments.output.exists() else []
    done = {tuple(result[key] for key in KEYS) for result in results}
    for *names, case, wrong in cases(arguments.folder, arguments.part):
        if arguments.only and "-".join(names[1:]) not in arguments.only:
            continue
        for contender in arguments.contenders:
            if (key := (arguments.part, *names, contender)) in done:
                continue
            start = time.process_time()
            with warnings.catch_warnings(action="ignore"):
                found = figures(case, wrong, CONTENDERS[contender](case))
            found["seconds"] = round(time.process_time() - start, 1)
            results.append(dict(zip(KEYS, key, strict=True)) | found)
            write_text(arguments.output, pd.DataFrame(results).to_csv(index=False))
            print(*key[1:], found, flush=True)
    print(summary(pd.DataFrame(results)).to_string())


if __name__ == "__main__":
    logging.getLogger("sgn_tf").setLevel(logging.ERROR)
    main()
