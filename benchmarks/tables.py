"""The default audit and classifier on real tables, beside cleanlab on tuned LightGBM.

    python -m benchmarks.tables FOLDER

FOLDER holds CSV files with the columns split (train or test), clean, uniform20 and pair30 beside
their features. Each result is stored when it finishes, so a second call trains what is missing.
"""

import argparse
import functools
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.audits import (
    FIGURES,
    Audited,
    cleanlab_detection,
    coverage_table,
    percent,
    reliability_table,
)
from benchmarks.results import markdown, stored
from sgn_tf import load_dataset

LABEL_SETS = ("clean", "uniform20", "pair30")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--output", type=Path, default=Path("runs/benchmarks/tables"))
    arguments = parser.parse_args()
    ours, peers = {}, {}
    for path in sorted(arguments.folder.glob("*.csv")):
        table = pd.read_csv(path)
        train, test = (table[table["split"] == name] for name in ("train", "test"))
        features = [name for name in table if name not in ("split", *LABEL_SETS)]
        for labels in LABEL_SETS:
            name, parts = f"{path.stem}-{labels}", (train, test)
            seen, unseen = (part[features].assign(label=part[labels]) for part in parts)
            data = load_dataset(seen, test_data=unseen)
            ours[path.stem, labels] = Audited.of(data, train["clean"], arguments.output / name)
            measure = functools.partial(cleanlab, table, features, labels)
            peers[path.stem, labels] = stored(arguments.output / f"{name}-cleanlab.json", measure)

    results = {"sgn_tf": {cell: one.figures() for cell, one in ours.items()}, "cleanlab": peers}
    means = []
    for labels in LABEL_SETS:
        for name, cells in results.items():
            mean = pd.DataFrame([v for cell, v in cells.items() if cell[1] == labels]).mean()
            means.append(
                [f"`{labels}`", name, *(percent(mean.get(key, np.nan)) for key in FIGURES)]
            )
    keys = [*FIGURES, "low", "high"]
    each = [[*cell, *(percent(v[key]) for key in keys)] for cell, v in results["sgn_tf"].items()]
    groups = {f"Tables, `{s}`": [v for cell, v in ours.items() if cell[1] == s] for s in LABEL_SETS}
    smallest = min(ours, key=lambda cell: len(ours[cell].clean))[0]
    print(
        markdown(["Labels", "", *FIGURES.values()], means),
        markdown(["Table", "Labels", *FIGURES.values(), "Low", "High"], each),
        reliability_table(groups),
        coverage_table({f"`{smallest}`, `{s}`": ours[smallest, s] for s in LABEL_SETS}),
        sep="\n\n",
    )


def cleanlab(table: pd.DataFrame, features: list[str], column: str) -> dict[str, float]:
    """`CleanLearning` on LightGBM, whose rounds five-fold early stopping on noisy labels chose."""
    import lightgbm
    from cleanlab.classification import CleanLearning

    x, is_train = pd.get_dummies(table[features]).to_numpy(float), table["split"] == "train"
    names = np.unique(table["clean"])
    labels, clean = (np.searchsorted(names, table[name]) for name in (column, "clean"))
    settings = {"num_leaves": 15, "learning_rate": 0.08, "n_jobs": 1, "verbose": -1}
    goal = {"objective": "multiclass", "num_class": len(names)}
    losses = lightgbm.cv(
        settings | (goal if len(names) > 2 else {"objective": "binary"}),
        lightgbm.Dataset(x[is_train], labels[is_train], params=settings),
        500,
        callbacks=[lightgbm.early_stopping(20, verbose=False)],
    )
    model = lightgbm.LGBMClassifier(n_estimators=len(next(iter(losses.values()))), **settings)
    peer = CleanLearning(model, seed=0, find_label_issues_kwargs={"n_jobs": 1})
    with warnings.catch_warnings(action="ignore"):
        issues = peer.fit(x[is_train], labels[is_train]).get_label_issues()
        accuracy = np.mean(peer.predict(x[~is_train]) == clean[~is_train])
    return {"accuracy": accuracy, **cleanlab_detection(labels[is_train], clean[is_train], issues)}


if __name__ == "__main__":
    main()
