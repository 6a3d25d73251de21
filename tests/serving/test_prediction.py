import numpy as np
import pytest
import tensorflow as tf

from sgn_tf._util.errors import SgnError
from sgn_tf.serving import Servable
from sgn_tf.serving.prediction import write_predictions
from tests.audits import read_rows, write_images

ROWS = 5000


def echo(on_request=lambda size: None):
    """A model whose inputs are its probabilities, unless they are negative."""

    def signature(request):
        on_request(len(request["inputs"]))
        return {"probabilities": tf.where(request["inputs"] < 0, np.nan, request["inputs"])}

    return Servable(signature, ("no", "=yes"), {"kind": "array", "shape": [2]})


@pytest.fixture
def source(tmp_path):
    share = np.random.default_rng(0).random(ROWS)
    np.savez(tmp_path / "in.npz", x=np.stack([1 - share, share], axis=1))
    return tmp_path / "in.npz"


def test_rows_reach_the_disk_while_later_ones_wait(source, tmp_path):
    output, sizes, written = tmp_path / "out" / "labels.csv", [], []

    def on_request(size):
        assert not output.exists()
        sizes.append(size)
        written.append(sum(path.stat().st_size for path in output.parent.glob("*")))

    summary = write_predictions(echo(on_request), source, output)
    assert sum(sizes) == summary.rows == ROWS and max(sizes) <= 1024
    assert (np.diff(written) > 0).all() and len(summary.preview) == 10
    header, *rows = read_rows(output)
    ids, labels, confidences = zip(*rows, strict=True)
    given = np.load(source)["x"]
    assert header == ["id", "label", "confidence"]
    assert ids == tuple(map(str, range(ROWS)))
    assert labels == tuple(["no", "'=yes"][at] for at in given.argmax(axis=1))
    np.testing.assert_allclose(np.array(confidences, float), given.max(axis=1), atol=1e-6)


def test_images_are_sent_a_few_at_a_time(tmp_path):
    write_images(tmp_path / "photos", names="abcd", each=6)
    write_images(tmp_path / "photos", names="efgh", each=6)
    sizes = []

    def signature(request):
        sizes.append(len(request["image_bytes"]))
        return {"probabilities": tf.fill([sizes[-1], 2], 0.5)}

    model = Servable(signature, (0, 1), {"kind": "images"})
    assert write_predictions(model, tmp_path / "photos", tmp_path / "out.csv").rows == 48
    assert sizes == [32, 16]


def test_an_interruption_keeps_the_earlier_output(source, tmp_path):
    def on_request(size):
        if size < 1024:
            raise KeyboardInterrupt

    (tmp_path / "out.csv").write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        write_predictions(echo(on_request), source, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.npz", "out.csv"]


def test_an_answer_that_is_not_finite_is_never_a_label(tmp_path):
    source, output = tmp_path / "in.npz", tmp_path / "out.csv"
    np.savez(source, x=[[-1, -1]])
    with pytest.raises(SgnError, match=r"Nothing in .* could be labelled"):
        write_predictions(echo(), source, output)
    assert not output.exists()
    np.savez(source, x=[[-1, -1], [1, 0]])
    assert write_predictions(echo(), source, output).skipped == [
        ("0", "the model's output is not finite")
    ]
    assert read_rows(output)[1:] == [["1", "no", "1.000000"]]
