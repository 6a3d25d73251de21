"""Several tags a row: reading, the mathematics, and each form of file there and back."""

import json
from types import SimpleNamespace
from unittest.mock import MagicMock

import keras
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score, precision_score

from sgn_tf import Classifier, SgnError, load_dataset
from sgn_tf.cli.main import main
from sgn_tf.data.options import ReadOptions
from sgn_tf.models.blend import learner_logits
from sgn_tf.targets import target_of
from sgn_tf.targets.slots import MODEL
from sgn_tf.targets.tags.noise import consensus, with_other_tags
from sgn_tf.targets.tags.stacking import fit_weights, shares_of, weighed
from sgn_tf.targets.tags.target import MOST_TAGS, Tags
from sgn_tf.training.slots import SlotFinisher

SETS = [["cat"], ["cat", "sea dog"], ["sea dog"], [], ["owl", "cat"], ["owl"]] * 5
SORTED = [sorted(tags) for tags in SETS]


def read(cells, **options):
    frame = pd.DataFrame({"x": np.random.default_rng(0).random(len(cells)), "label": cells})
    dataset = load_dataset(frame, validation_fraction=0, **options)
    return target_of(dataset).values(dataset.train.labels)


def simulated(rows, tags, seed=0):
    """True tags, and the log-odds of a judge who sees them through some blur."""
    rng = np.random.default_rng(seed)
    odds = 6 * rng.normal(size=(rows, tags)) - np.linspace(3, 10, tags)
    return rng.random(odds.shape) < expit(odds), odds.astype(np.float32), rng


@pytest.mark.parametrize(
    "write",
    [list, set, np.array, str, json.dumps, lambda tags: str(np.array(tags))]
    + [lambda tags: f"[{', '.join(tags)}]", lambda tags: ";".join(tags) or "(none)"]
    + [joint.join for joint in (";", "; ", ",", ", ", " | ", "\n")],
)
def test_every_way_to_write_tags_reads_alike_unasked(write):
    assert read([write(tags) for tags in SETS]) == SORTED


def test_order_case_repeats_and_stray_joints_do_not_matter():
    typed = ["sea dog;cat", "Cat; sea dog;", "cat;cat;sea dog", "cat, sea dog"]
    cells = [";".join(tags) for tags in SETS] + typed
    assert read(cells, target="tags") == SORTED + [["cat", "sea dog"]] * 4


def test_a_sign_joins_tags_only_where_that_leaves_fewer():
    assert read(["c# java", "java", "c#", "java c#"] * 3, target="tags")[0] == ["c#", "java"]
    assert read(["a#b", "a", "b"] * 3, target="tags")[0] == ["a", "b"]
    assert read(["New York", "Rome", ""] * 3, target="tags")[0] == ["New York"]


def test_an_empty_cell_has_no_tags_unless_something_else_says_so(caplog):
    joined, labelled = [";".join(tags) for tags in SETS], [tags for tags in SORTED if tags]
    assert read([cell or None for cell in joined]) == SORTED
    assert caplog.text.count("5 rows have an empty label") == 1
    assert read(joined, target="tags", unlabelled="") == labelled
    assert read([*SETS, None]) == SORTED
    assert read([cell or "none" for cell in joined] + [""], target="tags") == SORTED
    assert read([*joined, "?"], target="tags", unlabelled="?") == SORTED
    assert read(SETS, target="tags", unlabelled="[]") == labelled


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["a;b", "a", "N/A"] * 4, "'N/A' may mean 'not labelled'"),
        (["a;b", "b;a"] * 4, "same tags"),
        (["O O B-PER O", "O B-PER O", "B-PER O O", "['O', 'O']"] * 4, "tokens"),
        (["[[0, 4, 'PER']]", "[]"] * 4, "tokens"),
        ([["a;b", "c"], ["c"]] * 4, "rename the tag 'a;b'"),
        ([f"t{k};t{k + 1}" for k in range(MOST_TAGS)], "1,001 different tags.*limit is 1,000"),
    ],
)
def test_what_cannot_be_learned_is_named(cells, cause):
    with pytest.raises(SgnError, match=cause):
        read(cells, target="tags")


@pytest.mark.parametrize(
    "cells", [["a,a,b", "b,b,a", "a,b,a", "a", "b"] * 6, ["a", "b"] * 30 + ["a;b"]]
)
def test_votes_and_a_few_doubtful_cells_are_not_taken_for_tags(cells):
    with pytest.raises(SgnError, match="--target"):
        read(cells)


def test_a_decision_names_an_unknown_tag():
    target = Tags(names=("cat", "owl"), joint=", ")
    assert [target.decided(text) for text in ("Owl; cat", "owl,cat", "[]")] == [
        "cat;owl",
        "cat;owl",
        "(none)",
    ]
    assert [target.cell(label) for label in ("cat;owl", "(none)")] == ["cat, owl", ""]
    with pytest.raises(SgnError, match="owel"):
        target.decided("cat;owel")


def test_a_common_tag_gets_the_weights_of_its_own_regression_and_a_rare_one_the_others():
    rng = np.random.default_rng(0)
    term = rng.normal(size=(30_000, 3)).astype(np.float32)
    labels = rng.random(term.shape) < expit(term * [1, 2, 0] - [0, 1, 9])
    weights = fit_weights([term], labels, shares_of(labels))
    for tag in (0, 1):
        own = LogisticRegression(C=1e6).fit(term[:, [tag]], labels[:, tag])
        np.testing.assert_allclose(weights[:, tag], [*own.coef_[0], *own.intercept_], atol=0.03)
    assert weights[0, 2] > 1
    assert not fit_weights([-term], labels, shares_of(labels))[0, :2].any()
    assert expit(weighed([term], weights)).mean(0) == pytest.approx(labels.mean(0), abs=1e-3)


def test_other_tags_inform_a_cell_but_its_own_label_does_not():
    labels = np.random.default_rng(0).random((600, 12)) < 0.3
    labels[:, 1] = labels[:, 0]
    odds = with_other_tags(np.full(labels.shape, logit(0.3), np.float32), labels)
    precisions = [average_precision_score(labels[:, k], odds[:, k]) for k in range(12)]
    assert min(precisions[:2]) > 0.99
    assert max(precisions[2:]) < 0.42


def suspected(odds, labels, verified=None, labels_from="outcome"):
    target = Tags(names=tuple(range(labels.shape[1])))
    return target.suspect(
        {MODEL: expit(odds)}, labels, target.known_slots(len(labels), verified), labels_from
    )


def test_the_audit_tells_missing_tags_from_extra_ones():
    true, odds, rng = simulated(1_500, 10)
    labels = true & (rng.random(true.shape) > 0.25)
    verified = np.arange(len(true)) < 50
    labels[verified] = true[verified]
    found = suspected(odds, labels, verified)
    missing, extra = (sum(found.fitted[name].values()) for name in ("missing", "extra"))
    assert missing == pytest.approx((true & ~labels).sum(), rel=0.35)
    assert extra < missing / 4
    corrected = np.where(found.gains[:, None] > 0.55, found.suggested, labels)
    assert (corrected != true).sum() < 0.75 * (labels != true).sum()
    assert not found.slots[verified].any()


def test_fine_tuning_starts_with_missing_tags_put_back():
    true, odds, rng = simulated(1_500, 10)
    train = MagicMock(labels=true & (rng.random(true.shape) > 0.25), verified=None)
    train.__len__.return_value = len(true)
    finisher = SlotFinisher(
        SimpleNamespace(target=Tags(names=tuple(range(10)))),
        SimpleNamespace(train=train, validation=None),
    )
    found = finisher.likeliest_labels(SimpleNamespace(held_out=lambda _: {MODEL: expit(odds)}))
    assert (found != true).sum() < 0.75 * (train.labels != true).sum()


def test_a_persons_extra_tags_do_not_vouch_for_each_other():
    rng = np.random.default_rng(1)
    true = np.repeat(rng.random((1_500, 3)) < 0.3, 2, axis=1)
    labels = true | np.repeat(rng.random((1_500, 3)) < 0.1, 2, axis=1)
    odds = np.float32(5 * true - 2.5 + rng.normal(0, 0.5, true.shape))
    judged, recorded = (
        suspected(odds, labels, None, source).slots[labels != true].mean()
        for source in ("judgement", "outcome")
    )
    assert judged > 0.4 and judged > recorded + 0.2


def test_one_noisy_tag_is_found_among_clean_ones():
    rng = np.random.default_rng(0)
    true = rng.random((1_000, 3)) < 0.4
    labels = true.copy()
    labels[::10, 0] ^= True
    flagged = (
        suspected(np.float32(6 * true - 3 + rng.normal(0, 0.5, true.shape)), labels).gains > 0.55
    )
    assert flagged[::10].mean() > 0.7
    assert flagged.sum() == flagged[::10].sum()


def test_a_list_for_no_tags_does_not_make_the_other_cells_lists():
    cells = np.array([";".join(tags) or "[]" for tags in SETS], object)
    target = Tags.of(cells, ReadOptions())
    assert [target.cell(label) for label in ("cat;owl", "(none)")] == ["cat;owl", "[]"]


def test_clean_labels_and_blind_judges_flag_next_to_nothing():
    true, odds, rng = simulated(1_500, 10)
    assert np.mean(suspected(odds, true).gains > 0.55) < 0.015
    blind = suspected(rng.permutation(odds), true)
    assert not blind.knows
    assert not blind.slots.any()


def test_the_consensus_trusts_those_who_miss_and_add_least():
    true, _, rng = simulated(400, 6)
    items, annotators = np.tile(np.arange(400), 3), np.repeat(np.arange(3), 400)
    missed = np.array([0.05, 0.5, 0.5])[annotators, None]
    votes = true[items] ^ (rng.random((1_200, 6)) < np.where(true[items], missed, 0.01))
    found = consensus(items, annotators, votes, 400)
    majority = votes.reshape(3, 400, 6).sum(axis=0) > 1
    assert (found.labels != true).sum() < 0.5 * (majority != true).sum()
    assert found.accuracies[0] > found.accuracies[1:].max() + 0.15


def test_figures_are_scikit_learns_and_the_threshold_is_near_the_best():
    true, odds, _ = simulated(2_000, 5)
    true = np.random.default_rng(1).random(true.shape) < (chances := expit(odds / 4 - 1))
    target = Tags(names=tuple("abcde"))
    rule = target.rule(chances, true, None)
    found, predicted = target.metrics(chances, true, rule), target.decode(chances, rule)
    assert found["f1"] == pytest.approx(f1_score(true, predicted, average="micro"))
    assert found["macro_f1"] == pytest.approx(f1_score(true, predicted, average="macro"))
    assert found["precision"] == pytest.approx(precision_score(true, predicted, average="micro"))
    best = max(f1_score(true, chances > cut, average="micro") for cut in np.arange(0.1, 0.6, 0.05))
    assert found["f1"] > best - 0.01


def write_lines(path, records):
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))


def write_source(path, form):
    """As each tool saves it."""
    texts = [f"remark {n} on the {'big' if n % 2 else 'small'} animal" for n in range(len(SETS))]
    frame, names = pd.DataFrame({"text": texts}), ["cat", "owl", "sea dog"]
    ids = range(1, len(SETS) + 1)
    if form == "joined":
        frame.assign(label=[", ".join(tags) for tags in SETS]).to_csv(path, index=False)
    elif form == "columns":
        flags = {name: [int(name in tags) for tags in SETS] for name in names}
        frame.assign(**flags).to_csv(path, index=False)
    elif form == "doccano":
        frame = frame.assign(id=ids, label=SETS, Comments=[[]] * len(SETS))
        write_lines(path, frame.to_dict("records"))
    elif form == "doccano-flat":
        labels = ["#".join(tags) for tags in SETS]
        frame.assign(id=ids, label=labels, Comments="").to_csv(path, index=False)
    elif form == "hugging-face":
        feature = {"feature": {"names": names, "_type": "ClassLabel"}, "_type": "Sequence"}
        described = {"huggingface": json.dumps({"info": {"features": {"label": feature}}})}
        codes = [list(map(names.index, tags)) for tags in SETS]
        parquet.write_table(pa.table({"text": texts, "label": codes}, metadata=described), path)
    elif form == "studio":
        kind = {"from_name": "animals", "to_name": "text", "type": "choices"}
        # An annotation in which nothing is chosen has no result.
        results = [[kind | {"value": {"choices": tags}}] if tags else [] for tags in SETS]
        tasks = [
            {"id": n, "data": {"text": text}, "annotations": [{"id": n, "result": result}]}
            for n, text, result in zip(ids, texts, results, strict=True)
        ]
        path.write_text(
            json.dumps([*tasks, {"id": 99, "data": {"text": "new"}, "annotations": []}])
        )
    else:
        cells = [json.dumps({"choices": t}) if len(t) > 1 else "".join(t) for t in SETS]
        own = {"annotation_id": ids, "annotator": 1, "lead_time": 2.5}
        frame.assign(id=ids, label=cells, **own).to_csv(path, index=False)


@pytest.mark.parametrize(
    "name",
    [
        "joined.csv",
        "columns.csv",
        "doccano.jsonl",
        "doccano-flat.csv",
        "hugging-face.parquet",
        "studio.json",
        "studio-flat.csv",
    ],
)
def test_a_corrected_copy_has_its_sources_form(name, tmp_path, monkeypatch):
    def tags_in(path):
        dataset = load_dataset(path, validation_fraction=0, target="tags", **options)
        return target_of(dataset).values(dataset.train.labels)

    monkeypatch.chdir(tmp_path)
    source, copy = tmp_path / name, tmp_path / f"copy-{name}"
    write_source(source, source.stem)
    options = {"tag_columns": ["cat", "owl", "sea dog"]} if source.stem == "columns" else {}
    assert tags_in(source) == SORTED
    np.save("e.npy", np.random.default_rng(0).random((len(SETS) + (name == "studio.json"), 3)))
    flags = ["--tag-columns", "cat,owl,sea dog"] if options else []
    assert main(["audit", "--data", name, "--embeddings", "e.npy", "--run-dir", "run", *flags]) == 0
    (tmp_path / "d.csv").write_text("row,new_label\n0,owl;cat\n1,(none)\n3,sea dog\n")
    assert main(["audit", "--run-dir", "run", "--apply", "d.csv", "--output", copy.name]) == 0
    assert tags_in(copy) == [["cat", "owl"], [], SORTED[2], ["sea dog"], *SORTED[4:]]
    written = {
        "joined": '"cat, owl"',
        "doccano": '["cat", "owl"]',
        "doccano-flat": "cat#owl",
        "studio-flat": '"{""choices"": [""cat"", ""owl""]}"',
    }
    if source.stem in written:
        assert written[source.stem] in copy.read_text()


def test_the_served_forest_gives_each_tags_trees():
    x = np.random.default_rng(0).normal(size=(120, 3)).astype(np.float32)
    labels = np.column_stack([x[:, 0] > 0, x[:, 1] > 2, x[:, 2] > 0.5])
    target = Tags(names=tuple("abc"))
    trees = target.learned(x, labels, None, True, 0)["trees"].model
    assert set(trees.trees) == {0, 2}
    inputs = keras.Input((3,))
    served = keras.Model(inputs, learner_logits(inputs, target.arrays_of(trees)))
    np.testing.assert_allclose(served(x), trees.logits(x), atol=1e-3)


def test_the_network_alone_learns_tags_of_which_a_third_are_missing():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1_200, 6)).astype(np.float32)
    true = x[:, :4] > 0.6
    given = true & (rng.random(true.shape) > 1 / 3)
    lists = [np.flatnonzero(row).tolist() for row in given[:900]]
    model = Classifier().fit(x[:900], lists, epochs=30, learners=False)
    predicted = np.array([np.isin(range(4), tags) for tags in model.predict(x[900:])])
    assert f1_score(true[900:], predicted, average="micro") > 0.85
