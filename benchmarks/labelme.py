"""The classifier and the audit on LabelMe's crowd votes, beside cleanlab on the same features.

    python -m benchmarks.labelme FOLDER

FOLDER holds answers.txt, the lists of names and labels, train/ and test/. F1 scores the search
for photographs whose majority vote is wrong.
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score

from benchmarks.audits import percent
from benchmarks.datasets import DINO, features, labelme_items, labelme_votes
from benchmarks.results import markdown
from sgn_tf._util.startup import start_tensorflow


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder.resolve()
    start_tensorflow()
    from benchmarks.peers import TunedCleanlab, crowdlab
    from sgn_tf import Classifier, audit_labels, load_dataset

    train, test = labelme_items(folder, "train"), labelme_items(folder, "test")
    votes = labelme_votes(folder)

    def ours(data, **reading):
        model = Classifier(backbone=DINO)
        rows = audit_labels(data, model, **reading).to_frame().sort_values("row")
        return rows, (model.predict(test["path"].tolist()), rows["flagged"])

    rows, from_votes = ours(votes, id_column="item", annotator_column="annotator")
    majority = rows["label"].to_numpy(int)
    by_majority = load_dataset(train[["path"]].assign(label=majority))
    x, x_test = np.split(features([*train["path"], *test["path"]], by_majority), [len(train)])
    consensus = crowdlab(votes, train.index, x)
    plain, crowd = TunedCleanlab(x, majority, 0), TunedCleanlab(x, consensus, 0)
    contenders = {
        ("The majority", "sgn_tf"): ours(by_majority)[1],
        ("The majority", "cleanlab"): (plain.predict(x_test), plain.issues["is_label_issue"]),
        ("Every vote", "sgn_tf"): from_votes,
        ("Every vote", "cleanlab"): (crowd.predict(x_test), consensus != majority),
    }
    wrong = majority != train["clean"]
    lines = [
        [*names, percent((predicted == test["clean"]).mean()), percent(f1_score(wrong, flagged))]
        for names, (predicted, flagged) in contenders.items()
    ]
    print(markdown(["Given", "", "Test accuracy", "F1"], lines))


if __name__ == "__main__":
    main()
