import numpy as np
import pytest

from sgn_tf._util.errors import SgnError
from sgn_tf.papers.datasets import label_set_name, read_paper_source
from tests import miniature

KEYS = ("clean_label", "aggre_label", "worse_label", *(f"random_label{n}" for n in (1, 2, 3)))


def read(file, column="worst", layout="cifar10n"):
    label_file = file and str(file)
    return read_paper_source(
        None, layout=layout, label_column=column, label_file=label_file, test_data=None
    )


def label_sets(clean):
    """Each set moves every label on by its own number of classes."""
    return {key: (clean + shift) % 10 for shift, key in enumerate(KEYS)}


def names(labels):
    return [f"class {label}" for label in labels]


@pytest.mark.parametrize(
    ("column", "shift"),
    [("Aggregate", 1), ("worse_label", 2), ("Random 3", 5)],
)
def test_each_label_reaches_its_own_image(cifar, tmp_path, column, shift):
    images, clean = cifar
    source = read(miniature.torch_save(tmp_path / "CIFAR-10_human.pt", label_sets(clean)), column)
    place_of = {image.tobytes(): place for place, image in enumerate(images)}
    places = [place_of[image.tobytes()] for image in source.train.inputs.values]
    assert places != sorted(places)
    assert list(source.train.ids) == places
    assert list(source.train.labels) == names((clean[places] + shift) % 10)
    assert list(source.train.clean_labels) == names(clean[places])
    assert len(source.test) == 20


def test_only_the_published_name_may_follow_the_order_of_tfds(cifar, tmp_path):
    clean = cifar[1]
    np.save(tmp_path / "CIFAR-10_human.npy", label_sets(clean))
    expected = read(tmp_path / "CIFAR-10_human.npy").train
    for name in ("CIFAR-10_human_ordered.npy", "shuffled.npy"):
        np.save(tmp_path / name, label_sets(clean[expected.ids]))
    ordered = read(tmp_path / "CIFAR-10_human_ordered.npy").train
    assert list(ordered.labels) == list(expected.labels)
    with pytest.raises(SgnError, match=r"shuffled\.npy disagree .* wrong order"):
        read(tmp_path / "shuffled.npy")


def test_a_stray_disagreement_passes_and_more_do_not(cifar, tmp_path):
    sets = label_sets(cifar[1])
    sets["clean_label"][7] = (sets["clean_label"][7] + 1) % 10
    assert len(read(miniature.torch_save(tmp_path / "labels.pt", sets)).train) == 100
    sets["clean_label"][8] = (sets["clean_label"][8] + 1) % 10
    with pytest.raises(SgnError, match="those of 2 of the 100 images"):
        read(miniature.torch_save(tmp_path / "labels.pt", sets))


def test_cifar100n_has_one_noisy_set_under_two_names(tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    _, clean = miniature.cifar(tmp_path, num_classes=100)
    miniature.torch_save(tmp_path / "a.pt", {"clean_label": clean, "noisy_label": 99 - clean})
    np.save(tmp_path / "b.npy", {"clean_label": clean, "noise_label": 99 - clean})
    for file, column in (("a.pt", "label"), ("b.npy", "noisy_label")):
        train = read(tmp_path / file, column, "cifar100n").train
        assert list(train.labels) == names(99 - clean[train.ids])


@pytest.mark.parametrize(
    ("change", "column", "message"),
    [
        (lambda sets: sets, "label", "Choose one with --label-column: clean, aggregate, worst"),
        (lambda sets: sets, "wrost", "Did you mean 'worst'"),
        (lambda sets: {"worse_label": sets["worse_label"]}, "worst", "no clean_label"),
        (lambda sets: {key: y[:50] for key, y in sets.items()}, "worst", "labels 50 images"),
        (lambda sets: sets | {"worse_label": np.arange(100)}, "worst", "outside 0 to 9"),
        (lambda sets: sets | {"worse_label": np.arange(5)}, "worst", "differ in length"),
    ],
)
def test_faults_are_named(cifar, tmp_path, change, column, message):
    file = miniature.torch_save(tmp_path / "labels.pt", change(label_sets(cifar[1])))
    with pytest.raises(SgnError, match=message):
        read(file, column)


@pytest.mark.parametrize("file", [None, "absent.pt"])
def test_says_where_to_get_the_labels(file):
    with pytest.raises(SgnError, match=r"CIFAR-10_human\.pt from https://github\.com/UCSC-REAL"):
        read(file)


def test_every_spelling_has_one_name():
    spellings = ("aggre_label", "Random 2", "worse_label", "clean")
    found = [label_set_name("cifar10n", spelling) for spelling in spellings]
    assert found == ["aggregate", "random2", "worst", "clean"]
    assert label_set_name("cifar100n", "label") == label_set_name("webvision", "label") == "noisy"
