"""Several files are one dataset."""

import json

import numpy as np
import pandas as pd
import pytest

from sgn_tf import SgnError
from sgn_tf.formats.base import DROP
from sgn_tf.formats.digests import source_digest
from sgn_tf.formats.loading import read_dataset
from sgn_tf.runs.reading import Reading
from tests.formats import samples
from tests.formats.samples import LABELS, NAMES, TEXTS, corrected, labels, load, shades, write

FRAME = pd.DataFrame({"text": TEXTS, "label": LABELS})
SPLITS = {"train": FRAME[:6], "dev": FRAME[6:9], "test": FRAME[9:]}
SUFFIXES = [".csv", ".tsv.gz", ".jsonl", ".json", ".parquet", ".xlsx"]
EARLIER = Reading(literal=True, tools=[], class_names=samples.CLASSES)


def save(frame, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    if ".json" in path.name:
        frame.to_json(path, orient="records", lines=path.suffix == ".jsonl")
    elif path.suffix in (".parquet", ".xlsx"):
        (frame.to_excel if path.suffix == ".xlsx" else frame.to_parquet)(path, index=False)
    else:
        frame.to_csv(path, sep="\t" if ".tsv" in path.name else ",", index=False)


def texts(data):
    parts = (data.train, data.validation, data.test)
    return [part.inputs.frame.to_dict("list") for part in parts if part]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_file_per_split_whose_row_numbers_are_no_feature(tmp_path, suffix):
    root = tmp_path / "data"
    for split, rows in SPLITS.items():
        save(rows.assign(idx=range(len(rows))), root / "tweet_eval" / f"{split}{suffix}")
    digest = source_digest(root)
    write(root / "label_map.json", '{"cat": 0}')
    for name in ("skipped.csv", "audit/labels.csv", "train.csv"):
        save(FRAME, root / "runs/first" / name)
    expected = [{"text": rows["text"].tolist()} for rows in SPLITS.values()]
    assert texts(load(root)) == expected and source_digest(root) == digest
    assert (
        labels(
            load(root / "tweet_eval" / f"train{suffix}", test_data=root, ignore_columns="idx"),
            "test",
        )
        == LABELS[9:]
    )
    is_own = suffix in (".jsonl", ".parquet")
    copy, options = corrected(root, f"copy{suffix if is_own else '.csv'}", {0: 1})
    assert texts(again := load(copy, **options)) == expected
    assert labels(again) == ["dog", *LABELS[1:6]]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("has_ids", [False, True])
def test_a_file_per_annotator(tmp_path, suffix, has_ids):
    root, frame = tmp_path / "data", FRAME.assign(id=range(12)) if has_ids else FRAME
    save(frame.assign(label=["dog", *LABELS[1:]]), root / f"rater1{suffix}")
    save(frame[::-1].rename(columns=str.title), root / f"rater2{suffix}")
    save(frame[:6], root / f"rater3{suffix}")
    save(frame[:0], root / f"rater0{suffix}")
    data = load(root)
    assert (texts(data), labels(data)) == ([{"text": TEXTS}], LABELS)
    assert [label for _, label in data.train.votes[0]] == ["dog", "cat", "cat"]
    assert sum(map(len, data.train.votes)) == 30
    copy = pd.read_csv(corrected(root, "copy.csv", {1: 0, 2: DROP})[0])
    assert list(copy) == list(frame) and copy["label"].tolist() == ["cat", "cat", *LABELS[3:]]
    with pytest.raises(SgnError, match="somewhere else"):
        corrected(root, "data/copy.csv", {})


@pytest.mark.parametrize(
    "name", ["{who}/{split}.csv", "{split}/{who}.jsonl", "{who}_{split}.csv", "{split}-{who}.csv"]
)
@pytest.mark.parametrize("has_ids", [False, True])
def test_a_file_per_annotator_and_split(tmp_path, name, has_ids):
    root, voters = tmp_path / "data", ("ann", "rater1", "rater2")
    for split, rows in SPLITS.items():
        rows = rows.assign(id=range(len(rows))) if has_ids else rows
        for who in voters[split == "dev" :]:
            own = rows.assign(label=["dog", *rows["label"][1:]]) if who == "ann" else rows
            save(own, root / name.format(who=who, split=split))
    expected = [{"text": rows["text"].tolist()} for rows in SPLITS.values()]
    data = load(root)
    assert (texts(data), labels(data), labels(data, "test")) == (expected, LABELS[:6], LABELS[9:])
    assert data.train.votes[0] == tuple(zip(voters, ["dog", "cat", "cat"], strict=True))
    assert [who for who, _ in data.validation.votes[0]] == list(voters[1:])
    copy, options = corrected(root, "copy.csv", {1: 0})
    assert labels(again := load(copy, **options))[:2] == ["cat", "cat"]
    assert [part["text"] for part in texts(again)] == [part["text"] for part in expected]


def test_batches_are_no_annotators_though_their_ids_or_rows_recur(tmp_path):
    for name, rows in (("may", FRAME[:6]), ("june", FRAME[6:])):
        save(rows.assign(id=range(6)), tmp_path / "texts" / f"{name}.csv")
        save(pd.DataFrame({"size": [1, 2, 2] * 4, "label": LABELS}), tmp_path / f"few/{name}.csv")
    for name, count in (("texts", 12), ("few", 24)):
        data = load(tmp_path / name)
        assert (len(data.train), data.train.votes) == (count, None)


def test_a_file_per_task(tmp_path):
    for task, text in zip(samples.tasks(), TEXTS, strict=True):
        write(tmp_path / f"tasks/{task['id']}.json", json.dumps(task | {"data": {"text": text}}))
    assert labels(load(tmp_path / "tasks")) == LABELS
    copy, _ = corrected(tmp_path / "tasks", "copy.json", {0: 1})
    assert labels(load(copy)) == ["dog", *LABELS[1:]]


def test_partitions_keep_their_columns(tmp_path):
    FRAME.to_parquet(root := tmp_path / "data", partition_cols=["label"])
    write(root / "_SUCCESS", "")
    data, expected = load(root), set(zip(TEXTS, LABELS, strict=True))
    assert set(zip(data.train.inputs.frame["text"], labels(data), strict=True)) == expected
    copy = pd.read_parquet(corrected(root, "copy.parquet", {})[0])
    assert set(zip(copy["text"], copy["label"], strict=True)) == expected


def test_evaluation_shards_count_but_not_for_an_earlier_run(tmp_path):
    for name, rows in (("train-00000-of-00001", FRAME[:9]), ("evaluation-0-of-1", FRAME[9:])):
        save(rows, tmp_path / f"{name}.parquet")
    assert labels(load(tmp_path), "validation") == LABELS[9:]
    assert read_dataset(tmp_path, reading=EARLIER, validation_fraction=0).validation is None


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (
            {"sst2_train": FRAME[:6], "sst5_train": FRAME[6:]},
            "several tables: sst2_train, sst5_train",
        ),
        ({"train": FRAME[:6], "extra": FRAME[6:]}, "extra.parquet .* names no split"),
        ({"pets": FRAME, "plants": samples.TABLE}, "columns differ"),
        ({"a": FRAME[:6], "b": FRAME[6:].rename(columns={"label": "labels"})}, "columns differ"),
        ({"X": FRAME[["text"]], "y": FRAME[["label"]][1:]}, "cannot be paired"),
        ({"pets": FRAME, "more": FRAME[["text"]]}, "only some have labels"),
        (
            {"a": pd.concat([FRAME] * 6), "b": pd.concat([FRAME] * 6).assign(label=[0, 1] * 36)},
            "classes differ",
        ),
    ],
)
def test_different_tables_are_not_joined(tmp_path, files, cause):
    for name, rows in files.items():
        save(rows, tmp_path / f"{name}.parquet")
    with pytest.raises(SgnError, match=cause):
        load(tmp_path)


def test_a_list_in_each_class_folder(tmp_path):
    for folder, rows in (("first", range(6)), ("second", range(6, 12))):
        samples.write_pictures(tmp_path / folder, NAMES[:6], rows[0])
        frame = pd.DataFrame({"file_name": NAMES[:6], "label": LABELS[:6]})
        save(frame, tmp_path / folder / "metadata.jsonl")
    data = load(tmp_path)
    assert (shades(data.train), labels(data), data.train.votes) == (list(range(12)), LABELS, None)
    assert read_dataset(tmp_path, reading=EARLIER).class_names == ("first", "second")


def test_each_split_finds_its_own_images(tmp_path):
    for split, first in (("train", 0), ("test", 6)):
        samples.write_pictures(tmp_path / split, NAMES[:6], first)
        frame = pd.DataFrame({"id": [name[:3] for name in NAMES[:6]], "label": LABELS[:6]})
        save(frame, tmp_path / f"{split}.csv")
    data = load(tmp_path)
    assert shades(data.train) + shades(data.test) == list(range(12))


@pytest.mark.parametrize("orient", ["records", "values"])
def test_splits_as_the_keys_of_one_file(tmp_path, orient):
    whole = {name: json.loads(rows.to_json(orient=orient)) for name, rows in SPLITS.items()}
    data = load(write(tmp_path / "a.json", json.dumps(whole)))
    assert (labels(data), labels(data, "test")) == (LABELS[:6], LABELS[9:])


@pytest.mark.parametrize(("names", "copies"), [(("train", "train_small"), 1), (("a", "b"), 9)])
def test_versions_of_a_table_are_no_annotators(tmp_path, names, copies):
    frame = pd.concat([FRAME] * copies).assign(id=range(12 * copies))
    for name in names:
        save(frame, tmp_path / f"{name}.csv")
    with pytest.raises(SgnError, match=r"versions of one table.*--annotator-column '\(file\)'"):
        load(tmp_path)
    assert list(map(len, load(tmp_path, annotator_column="(file)").train.votes)) == [2] * len(frame)


def test_one_annotators_remarks_are_no_feature(tmp_path):
    remarks = ["surely this is a cat", "and this a dog, I think"] + [""] * 10
    save(FRAME.assign(remark=remarks), tmp_path / "ann.csv")
    save(FRAME, tmp_path / "bob.csv")
    assert texts(load(tmp_path)) == [{"text": TEXTS}]


def test_splits_that_a_suffix_names(tmp_path):
    for split, rows in SPLITS.items():
        write(
            tmp_path / f"pets.{split}", "".join(f"__label__{k} {t}\n" for t, k in rows.to_numpy())
        )
    assert texts(load(tmp_path)) == [{"text": rows["text"].tolist()} for rows in SPLITS.values()]


@pytest.mark.parametrize(
    "cell", ["('{0}', '{0}')", "{{{0},{0}}}", "{{'ann': '{0}', 'bob': '{0}'}}", "{0} {0}", dict]
)
def test_more_spellings_of_the_votes_in_a_cell(tmp_path, cell):
    votes = [{"ann": k, "bob": k} if cell is dict else cell.format(k) for k in LABELS]
    save(FRAME[["text"]].assign(votes=votes), path := tmp_path / "votes.jsonl")
    if cell == "{0} {0}":
        with pytest.raises(SgnError, match="put commas there"):
            load(path, vote_columns="votes")
    else:
        data = load(path, vote_columns="votes")
        assert [[k for _, k in cast] for cast in data.train.votes] == [[k, k] for k in LABELS]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    ("x", "y", "has_ids"),
    [("X_{}", "y_{}", False), ("{}", "{}Labels", True), ("{}/x", "{}/y", True)],
)
def test_inputs_and_labels_in_a_file_each(tmp_path, suffix, x, y, has_ids):
    root = tmp_path / "data"
    for split, rows in SPLITS.items():
        rows = rows.rename(columns={"label": "pet"})
        rows = rows.assign(id=[f"r{row}" for row in rows.index]) if has_ids else rows
        save(rows.drop(columns="pet"), root / (x.format(split) + suffix))
        save(rows.drop(columns="text")[:: -1 if has_ids else 1], root / (y.format(split) + suffix))
    data = load(root)
    assert texts(data) == [{"text": rows["text"].tolist()} for rows in SPLITS.values()]
    assert (labels(data), labels(data, "test")) == (LABELS[:6], LABELS[9:])
    copy, options = corrected(root, "copy.csv", {0: 1})
    assert labels(load(copy, **options)) == ["dog", *LABELS[1:6]]


@pytest.mark.parametrize("index", [False, True])
def test_arrays_that_pandas_saved_are_paired_and_bare_ones_are_not(tmp_path, index):
    x, y = np.random.default_rng(0).integers(3, size=(12, 2)), np.arange(12) // 3 % 2
    pd.DataFrame(x).to_csv(tmp_path / "X.csv", index=index)
    pd.Series(y).to_csv(tmp_path / "y.csv", index=index)
    data = load(tmp_path)
    assert data.train.inputs.frame.to_numpy().tolist() == x.tolist() and labels(data) == y.tolist()
    np.savetxt(tmp_path / "y.csv", y + 0.5)
    with pytest.raises(SgnError, match=r"y\.csv seems to have no header"):
        load(tmp_path)
    np.savetxt(tmp_path / "X.csv", x + 0.5, delimiter=",")
    with pytest.raises(SgnError, match=r"X\.csv seems to have no header"):
        load(tmp_path)


def test_items_and_their_votes_in_a_file_each(tmp_path):
    votes = [FRAME[:1:-1][["label"]].assign(who=who).reset_index(names="n") for who in "ab"]
    save(FRAME[["text"]].reset_index(names="n"), tmp_path / "pets_items.csv")
    save(pd.concat(votes), tmp_path / "pets_votes.csv")
    with pytest.raises(SgnError, match="give --annotator-column"):
        load(tmp_path)
    data = load(tmp_path, annotator_column="who")
    assert (texts(data), labels(data)) == ([{"text": TEXTS[2:]}], LABELS[2:])
    assert data.train.votes[0] == (("a", LABELS[2]), ("b", LABELS[2]))
    assert data.unlabelled.ids.tolist() == ["0", "1"]


def test_other_columns_in_the_file_of_labels_are_no_features(tmp_path):
    save(FRAME[["text"]], tmp_path / "features.csv")
    save(FRAME[["label"]].assign(breed=range(12, 0, -1)), tmp_path / "labels.csv")
    assert ("breed", "left out", "in the file of labels") in load(tmp_path).columns


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
@pytest.mark.parametrize("names", [("label_anna", "label_ben"), ("label", "Ben's label"), "ab"])
def test_annotators_who_named_their_columns_differently(tmp_path, suffix, names):
    root, options = tmp_path / "data", {}
    save(FRAME.rename(columns={"label": names[0]}), root / f"anna{suffix}")
    save(FRAME[["text"]].assign(**{names[1]: LABELS[::-1]}), root / f"ben{suffix}")
    if names == "ab":  # which may as well be two questions
        with pytest.raises(SgnError, match=r"one question, give --annotator-column '\(file\)'"):
            load(root)
        options = {"annotator_column": "(file)"}
    votes = [[label for _, label in cast] for cast in load(root, **options).train.votes]
    assert votes == [list(pair) for pair in zip(LABELS, LABELS[::-1], strict=True)]
    assert labels(load(corrected(root, "copy.csv", {0: 1}, **options)[0]))[0] == "dog"
