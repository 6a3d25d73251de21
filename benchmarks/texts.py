"""Audits texts with no flag but the backbone, beside cleanlab on the same sentence vectors.

python -m benchmarks.texts FOLDER

Each CSV file in FOLDER has the columns text, split (train or test), noisy and clean. Only the
scoring sees `clean`.
"""

import argparse
import functools
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.results import markdown, stored
from sgn_tf._util.startup import start_tensorflow

MODEL = "hf://sentence-transformers/all-MiniLM-L6-v2"
CONTENDERS = ("n-grams", "encoder", "cleanlab")
FIGURES = {
    "accuracy": "Test accuracy",
    "auroc": "AUROC",
    "left_wrong": "Wrong labels left",
    "flagged": "Flagged",
}


def ours(train, test, backbone, run_dir):
    from sgn_tf import Classifier, audit_labels

    model = Classifier(backbone=backbone)
    audit = audit_labels(train[["text", "noisy"]], model, label_column="noisy", run_dir=run_dir)
    found = audit.to_frame().sort_values("row")
    verdicts = (found[name].to_numpy() for name in ("score", "flagged", "suggested_label"))
    return model.predict(test[["text"]]), *verdicts


def cleanlab(train, test, backbone):
    from benchmarks.peers import TunedCleanlab
    from sgn_tf.kinds.text.sentences import SentenceModel

    vectors = SentenceModel.find(backbone).vectors
    names, labels = np.unique(train.noisy, return_inverse=True)
    peer = TunedCleanlab(vectors(train.text.to_numpy(object)), labels, seed=0)
    predicted, found = peer.predict(vectors(test.text.to_numpy(object))), peer.issues
    suggested = names[found.predicted_label]
    return names[predicted], -found.label_quality, found.is_label_issue, suggested


def measure(contender, frame, backbone, run_dir):
    train, test = (frame[frame.split == part].reset_index(drop=True) for part in ("train", "test"))
    run = cleanlab if contender == "cleanlab" else functools.partial(ours, run_dir=run_dir)
    predicted, scores, flagged, suggested = run(
        train[["text", "noisy"]], test[["text"]], None if contender == "n-grams" else backbone
    )
    return {
        "accuracy": float(np.mean(predicted == test.clean)),
        "auroc": roc_auc_score(train.noisy != train.clean, scores),
        "left_wrong": float(np.mean(np.where(flagged, suggested, train.noisy) != train.clean)),
        "flagged": float(np.mean(flagged)),
        "wrong": float(np.mean(train.noisy != train.clean)),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--backbone", default=MODEL)
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument("--results", type=Path, default=Path("runs/benchmarks/texts"))
    arguments = parser.parse_args()
    start_tensorflow()
    arguments.results.mkdir(parents=True, exist_ok=True)
    rows = []
    for path in sorted(arguments.folder.glob("*.csv")):
        frame = pd.read_csv(path, dtype=str, keep_default_na=False)
        if not {"text", "split", "noisy", "clean"} <= set(frame):
            continue
        for contender in arguments.contenders:
            run_dir = arguments.results / f"{path.stem}-{contender}"
            result = stored(
                run_dir.with_name(f"{run_dir.name}.json"),
                functools.partial(measure, contender, frame, arguments.backbone, run_dir),
            )
            figures = (f"{result[figure]:.3f}" for figure in FIGURES)
            rows.append([f"{path.stem}, {result['wrong']:.3f} wrong", contender, *figures])
    print(markdown(["Data", "Model", *FIGURES.values()], rows))


if __name__ == "__main__":
    main()
