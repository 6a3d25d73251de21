"""Columns that give the label away or group the rows, and honest ones that do not."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

from sgn_tf import SgnError, load_dataset
from sgn_tf.formats.loading import read_dataset
from tests.audits import write_images
from tests.support import blobs

RANDOM = np.random.default_rng(0)
ROWS, LABELS, DIE = np.arange(600), RANDOM.integers(3, size=600), RANDOM.integers(3, size=600)
NAMES = np.array(["cat", "dog", "fox"])
HONEST = pd.DataFrame({"x": LABELS + RANDOM.normal(size=600), "y": RANDOM.normal(size=600)})
VOTES = RANDOM.integers(9, size=(600, 3)) + 9 * np.eye(3)[LABELS]


def spoiled(values, every):
    return np.where(ROWS % every == 0, np.roll(values, 1), values)


def features(frame, labels=NAMES[LABELS], **options):
    return list(read_dataset(frame, labels, **options).train.inputs.frame)


LEAKS = {
    "code": {"a": 10.5 * LABELS},
    "other labels": {"a": spoiled(NAMES[LABELS], 4)},
    "other labels in another code": {"old_label": spoiled(LABELS, 4)},
    "partly filled in": {"a": np.where(ROWS % 3, NAMES[LABELS], "")},
    "subclass": {"a": [f"k{2 * label + row % 2}" for row, label in enumerate(LABELS)]},
    "one-hot": {name: label == LABELS for label, name in enumerate("abc")},
    "a pair": {"a": DIE, "b": (DIE + LABELS) % 3},
    "counts of votes": dict(zip("abc", VOTES.T, strict=True)),
    "probabilities": dict(zip("abc", VOTES.T / VOTES.sum(axis=1), strict=True)),
    "jitter": {"a": LABELS + 0.03 * np.random.default_rng(1).normal(size=600)},
    "one-hot with jitter": {
        name: (label == LABELS) + 0.01 * np.random.default_rng(label).normal(size=600)
        for label, name in enumerate("abc")
    },
    "a rounded score": {"a": (20 * (LABELS + np.random.default_rng(1).random(600))).round()},
    "a score, with edited labels": {
        "a": spoiled(LABELS, 70) + np.random.default_rng(1).random(600)
    },
    "a score": {"a": LABELS + RANDOM.random(600)},
}


@pytest.mark.parametrize("kind", LEAKS)
def test_columns_that_tell_the_label_are_asked_about(kind):
    frame, names = HONEST.assign(**LEAKS[kind]), list(LEAKS[kind])
    with pytest.raises(SgnError, match=f"--ignore-columns {','.join(names)}. .*honest") as error:
        features(frame)
    keyword = "number_columns" if "--number" in str(error.value) else "category_columns"
    assert features(frame, ignore_columns=names) == ["x", "y"]
    assert features(frame, **{keyword: names}) == features(frame, as_given=True) == list(frame)


COUNTS, RATES = np.random.default_rng(2).integers(1, 200, (2, 600))
PRICES, JITTER = COUNTS * RATES / 4, 1 + 0.02 * np.random.default_rng(3).normal(size=600)


@pytest.mark.parametrize(
    "leak",
    [
        {"a": (0.9 * PRICES * JITTER).round(2)},
        {"a": np.where(ROWS % 3, -np.log(PRICES * JITTER), np.nan)},
        {"a": PRICES + 50 * RATES, "b": 50 * RATES},
        {"a": COUNTS, "b": RATES},
    ],
)
def test_columns_that_tell_a_number_are_asked_about(leak):
    frame, names = HONEST.assign(**leak), ",".join(leak)
    with pytest.raises(SgnError, match=f"--ignore-columns {names}. .*--number-columns {names}"):
        features(frame, PRICES, target="number")
    assert features(frame, PRICES, target="number", number_columns=list(leak)) == list(frame)


def test_columns_that_repeat_many_tags_are_asked_about():
    ticks = np.random.default_rng(0).random((600, 12)) < 0.3
    labels = [[f"t{k}" for k in np.flatnonzero(row)] for row in ticks]
    frame = HONEST.join(pd.DataFrame(np.where(ticks, "yes", "no")).add_prefix("has"))
    with pytest.raises(SgnError, match=f"--ignore-columns {','.join(frame.columns[2:])}\\."):
        features(frame, labels, target="tags")
    assert features(frame.iloc[:, :4], labels, target="tags") == ["x", "y", "has0", "has1"]


def test_columns_that_foretell_a_number_well_are_used():
    frame = HONEST.assign(estimate=PRICES * JITTER**15, z=HONEST.y[::-1].to_numpy())
    for labels in (PRICES, 3 * frame.x - 2 * frame.y, np.where(ROWS % 40, 0, PRICES)):
        assert features(frame, labels, target="number") == list(frame)


def test_a_column_that_is_filled_in_for_one_class_alone_is_asked_about():
    with pytest.raises(SgnError, match="told from 'refund'"):
        features(HONEST.assign(refund=np.where(LABELS == 0, HONEST.y, np.nan)), LABELS == 0)


def test_comments_that_name_the_class_are_asked_about():
    words = ["".join(RANDOM.choice(list("aeklmnost"), 6)) for _ in ROWS]
    frame = pd.DataFrame({"text": [f"{word} is what we saw there on that day" for word in words]})
    frame["comment"] = [f"a {n} near {word}" for n, word in zip(NAMES[LABELS], words, strict=True)]
    with pytest.raises(SgnError, match="told from 'comment'"):
        load_dataset(frame, NAMES[LABELS])
    load_dataset(frame, NAMES[DIE])


def test_a_plain_copy_of_the_label_is_left_out():
    assert features(HONEST.assign(a=spoiled(np.char.upper(NAMES[LABELS]), 100))) == ["x", "y"]
    short = HONEST.assign(animal=NAMES[LABELS])[:6]
    assert features(short, short.animal) == ["x", "y"]
    names = [f"card payment fee {'x' * (label + 1)}" for label in ROWS % 40]
    assert features(HONEST.assign(label_text=names), ROWS % 40) == ["x", "y"]


def test_strong_honest_features_are_used(caplog):
    frame = HONEST.assign(
        tail=5 * LABELS - HONEST.y,
        diet=spoiled(LABELS, 8),
        feathers=LABELS == 0,
        size=10 * LABELS + HONEST.y,
    )
    frame["seldom"] = np.where((LABELS == 2) & (ROWS % 2 == 0), ROWS**2, 0)
    assert features(frame) == list(frame)
    assert features(frame[["x", "seldom"]], LABELS == 2) == ["x", "seldom"]
    for load in (datasets.load_iris, datasets.load_wine, datasets.load_breast_cancer):
        inputs, labels = load(return_X_y=True, as_frame=True)
        assert features(inputs, labels) == list(inputs)
    rules = pd.DataFrame(itertools.product(range(4), repeat=5), columns=list("abcde"))
    assert features(rules, rules.sum(axis=1) // 6) == list("abcde")
    assert features(HONEST[["x"]].assign(x=LABELS)) == ["x"]
    assert not caplog.text


def test_test_labels_have_no_part_in_the_choice_of_features():
    frame = HONEST.assign(copy=NAMES[LABELS], split=np.where(ROWS >= 300, "test", "train"))
    assert features(frame, NAMES[np.where(ROWS >= 300, DIE, LABELS)]) == ["x", "y"]


@pytest.mark.parametrize(
    ("copy", "labels"),
    [(LABELS, NAMES[LABELS]), (LABELS + JITTER, NAMES[LABELS]), (PRICES * JITTER, PRICES)],
)
def test_a_copy_of_the_label_in_an_array_is_asked_about(copy, labels):
    values = HONEST.assign(copy=copy).to_numpy()
    with pytest.raises(SgnError, match=r"Column 2 of the inputs .* --number-columns 2"):
        load_dataset(values, labels)
    data = load_dataset(values, labels, number_columns=[2])
    assert data.num_classes == (0 if labels is PRICES else 3)


@pytest.mark.parametrize("rows", [24, 240])
def test_an_array_of_distant_clusters_is_no_copy(rows):
    assert load_dataset(*blobs(rows, classes=2, features=4)).num_classes == 2


@pytest.mark.parametrize("spell", [lambda who: f"P{who}", lambda who: 7 * who])
def test_rows_that_belong_together_are_asked_about(spell):
    frame, labels = HONEST.assign(who=list(map(spell, ROWS % 150))), spoiled(DIE[ROWS % 150], 10)
    with pytest.raises(SgnError, match=r"--group-column who.*-columns who"):
        load_dataset(frame, labels)
    assert features(frame, labels, group_column="who") == ["x", "y"]
    assert features(frame, labels, category_columns="who") == list(frame)
    assert features(frame, labels, as_given=True) == features(frame) == list(frame)


def test_measurements_and_copies_make_no_groups():
    age = RANDOM.integers(18, 90, 600)
    assert "age" in features(HONEST.assign(age=age), spoiled(age > 50, 10))
    twice = HONEST.assign(n=RANDOM.integers(10**4, size=600)).iloc[ROWS % 200]
    assert "n" in features(twice, DIE[ROWS % 200])


def test_a_manifest_has_groups_too(tmp_path):
    paths = write_images(tmp_path, ("a", "b"), 40)
    frame = pd.DataFrame({"path": paths, "label": ROWS[:80] // 40, "lesion_id": ROWS[:80] // 4})
    frame.to_csv(tmp_path / "list.csv", index=False)
    with pytest.raises(SgnError, match=r"--group-column lesion_id.*--ignore-columns lesion_id"):
        load_dataset(tmp_path / "list.csv")


def test_a_category_of_many_values_is_left_out_if_it_tells_nothing():
    random = np.random.default_rng(1)
    shops, x = random.integers(500, size=5000), random.normal(size=5000)
    frame = pd.DataFrame({"x": x, "shop": [f"s{shop}" for shop in shops]})
    assert features(frame, x + random.normal(size=5000) > 0) == ["x"]
    assert features(frame, shops % 2 + random.normal(size=5000) > 0.5) == ["x", "shop"]
