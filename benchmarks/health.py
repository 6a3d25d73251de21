"""The consensus of annotators, outliers, copies and the checks' cost, beside cleanlab.

python -m benchmarks.health music FOLDER      music_items.csv and music_votes.csv
python -m benchmarks.health labelme FOLDER    LabelMe's answers.txt, lists of names and train/
python -m benchmarks.health outliers FOLDER   clinc.csv and its embeddings, clinc.minilm.npy
python -m benchmarks.health copies FOLDER [--backbone NAME]    CIFAR-10N's train.csv
python -m benchmarks.health cost FOLDER       the same
"""

import argparse
import io
import os
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.datasets import DINO, features, labelme_items, labelme_votes
from benchmarks.results import markdown
from sgn_tf import Classifier, audit_labels, load_dataset

PHOTOGRAPHS, COPIES = 5000, 200


def audited(data: Any, folder: Path, *tables: str, **options: Any) -> list[pd.DataFrame]:
    audit_labels(data, run_dir=folder / "run", **options)
    return [pd.read_csv(folder / "run/audit" / f"{name}.csv") for name in tables]


def music(source: Path, folder: Path, _: Any) -> None:
    items = pd.read_csv(source / "music_items.csv").set_index("item")
    votes, truth = pd.read_csv(source / "music_votes.csv"), items.pop("clean")
    x = ((items - items.mean()) / items.std()).to_numpy()
    crowd(votes.join(items, on="item"), truth, x, folder)


def labelme(source: Path, folder: Path, _: Any) -> None:
    from sgn_tf._util.startup import start_tensorflow

    start_tensorflow()
    items, model = labelme_items(source, "train"), Classifier(backbone=DINO)
    crowd(labelme_votes(source), items["clean"], features(items["path"]), folder, model=model)


def crowd(
    votes: pd.DataFrame, truth: pd.Series, x: np.ndarray, folder: Path, **options: Any
) -> None:
    from benchmarks.peers import crowdlab
    from sgn_tf.estimates.consensus import with_consensus

    reading = {"id_column": "item", "annotator_column": "annotator"}
    labels, annotators = audited(votes, folder, "labels", "annotators", **reading, **options)
    labels = labels.set_index("id").loc[truth.index]
    trained = with_consensus(load_dataset(votes, validation_fraction=0, **reading))
    names = np.array(trained.class_names)
    by_votes = pd.Series(names[trained.train.labels], trained.train.ids)[truth.index.astype(str)]

    found = {
        "Majority": labels["label"],
        "cleanlab's CROWDLAB": names[crowdlab(votes, truth.index, x)],
        "Consensus of the votes, as trained on": by_votes,
        "Consensus with the model, as audited": labels["suggested_label"],
    }
    right = [[name, f"{np.mean(np.array(v) == truth):.1%}"] for name, v in found.items()]
    print(markdown(["", "Right"], right))
    true = (votes["label"] == truth[votes["item"]].to_numpy()).groupby(votes["annotator"]).mean()
    busy = annotators[annotators["votes"] >= 20].set_index("annotator")["accuracy"]
    error = (busy - true[busy.index]).abs().mean()
    print(f"Mean error in the accuracy of {len(busy)} annotators with 20 votes: {error:.3f}")


def outliers(source: Path, folder: Path, _: Any) -> None:
    from cleanlab.outlier import OutOfDistribution
    from sklearn.metrics import average_precision_score

    frame, x = pd.read_csv(source / "clinc.csv"), np.load(source / "clinc.minilm.npy")
    labels, issues = audited((x, frame["label"]), folder, "labels", "issues")
    listed = issues[issues["issue"] == "outlier"].set_index("row")["score"]
    scores = {
        "cleanlab": -OutOfDistribution().fit_score(features=x, verbose=False),
        "`outlier_score`": labels.sort_values("row")["outlier_score"],
        "Only the rows in `issues.csv`": listed.reindex(frame.index, fill_value=0),
    }
    rows = [[n, f"{average_precision_score(frame['outlier'], s):.3f}"] for n, s in scores.items()]
    print(markdown(["", "Average precision"], rows))
    hits, total = frame["outlier"][listed.index].sum(), frame["outlier"].sum()
    print(f"{len(listed)} rows are listed, with {hits} of the {total} outliers.")


def altered(path: Path, number: int) -> bytes:
    """By turns resized by a factor of 0.5 to 2, or compressed at a quality of 30 to 70."""
    image, encoded, way = Image.open(path).convert("RGB"), io.BytesIO(), number // 2 % 4
    if number % 2:
        image.save(encoded, "JPEG", quality=(30, 40, 50, 70)[way])
    else:
        size = [round(side * (0.5, 0.75, 1.5, 2)[way]) for side in image.size]
        filters = (Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS)
        image.resize(size, filters[number % 3]).save(encoded, "JPEG", quality=85)
    return encoded.getvalue()


def copies(source: Path, folder: Path, backbone: str | None) -> None:
    frame = pd.read_csv(source / "train.csv", nrows=PHOTOGRAPHS)
    paths = [source / path for path in frame["path"]]
    originals = np.random.default_rng(0).choice(PHOTOGRAPHS, COPIES, replace=False)
    for number, row in enumerate(originals):
        paths.append(folder / f"{number}.jpg")
        paths[-1].write_bytes(altered(paths[row], number))
    data = (list(map(str, paths)), [*frame["aggregate"], *frame["aggregate"][originals]])
    (issues,) = audited(data, folder, "issues", model=Classifier(backbone=backbone), epochs=1)
    pairs = issues[issues["issue"].str.endswith("duplicate")]
    found = set(zip(pairs["row"], pairs["other_row"].astype(int), strict=True))
    planted = set(enumerate(originals, PHOTOGRAPHS))
    print(f"Found {len(found & planted)} of {COPIES} copies. Other pairs: {found - planted}")
    print(issues["issue"].value_counts().to_string())


def cost(source: Path, folder: Path, _: Any) -> None:
    """CPU seconds on arrays of 384 numbers in 10 classes, and on files that no cache has seen."""
    from sgn_tf.auditing.checks.remoteness import remoteness
    from sgn_tf.data.copies import find_copies
    from sgn_tf.kinds.arrays.inputs import Arrays
    from sgn_tf.kinds.images.inputs import ImageFiles

    rng, rows = np.random.default_rng(0), []
    paths = pd.read_csv(source / "train.csv")["path"].to_numpy(object)
    for count in (12_500, 25_000, 50_000):
        labels = rng.integers(10, size=count)
        x = (rng.normal(size=(10, 384))[labels] / 5 + rng.normal(size=(count, 384))).astype("f4")
        os.environ["SGN_CACHE_DIR"] = str(folder / str(count))
        files = ImageFiles(source, paths[:count], np.zeros(count, bool))
        copied, remote = seconds(find_copies, [Arrays(x)]), seconds(remoteness, x, labels)
        times = (copied, remote, seconds(find_copies, [files]), seconds(find_copies, [files]))
        rows.append([f"{count:,}", *(f"{taken:.1f}" for taken in times)])
    header = ["Rows", "Copies, arrays", "Outliers, arrays", "Copies, image files", "Again, cached"]
    print(markdown(header, rows), flush=True)
    table = pd.DataFrame(x[:, :20]).add_prefix("x").assign(label=labels)
    inputs = load_dataset(table, validation_fraction=0).train.inputs
    # At most, copies are sought twice: for the split, and again for the report.
    checks = 2 * seconds(find_copies, [inputs]) + seconds(remoteness, x[:, :20], labels)
    whole = seconds(audit_labels, table, run_dir=folder / "run")
    share = checks / (whole - checks)
    print(f"An audit of a table of 20 columns takes {whole:.0f}; the checks add {share:.0%}.")


def seconds(function: Any, *arguments: Any, **options: Any) -> float:
    start = time.process_time()
    function(*arguments, **options)
    return time.process_time() - start


def main() -> None:
    parts = {part.__name__: part for part in (music, labelme, outliers, copies, cost)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--backbone")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        parts[arguments.part](arguments.folder.resolve(), Path(folder), arguments.backbone)


if __name__ == "__main__":
    main()
