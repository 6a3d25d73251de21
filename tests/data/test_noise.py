import numpy as np
import pytest

from sgn_tf._util.errors import SgnError
from sgn_tf.data.noise import Noise, corrupt, flip_targets, parse_noise

CIFAR = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"]


def flips(names, shape=(), kind="asymmetric"):
    targets = flip_targets(Noise(kind, 0.4), names, shape)
    return {names[a]: names[b] for a, b in enumerate(targets) if a != b}


def test_parsing_round_trips():
    assert parse_noise("symmetric-other:0.4") == Noise("symmetric-other", 0.4)
    assert parse_noise(str(Noise("pair", 1 / 3))) == Noise("pair", 1 / 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("symmetric", "KIND:RATE"),
        ("symetric:0.4", "Did you mean 'symmetric'"),
        ("pair:40", "from 0 to 1, not 40. For 40%, write 0.4"),
        ("pair:-0.1", "from 0 to 1"),
        ("pair:nan", "from 0 to 1"),
    ],
)
def test_bad_noise_is_refused(text, message):
    with pytest.raises(SgnError, match=message):
        parse_noise(text)


@pytest.mark.parametrize(
    ("kind", "first_row"),
    [
        ("symmetric", [0.6, 0.2, 0.2]),
        ("symmetric-other", [0.4, 0.3, 0.3]),
        ("asymmetric", [0.4, 0.6, 0]),
        ("pair", [0.4, 0.6, 0]),
    ],
)
def test_corruption_draws_from_the_transition_matrix(kind, first_row):
    noise, clean = Noise(kind, 0.6), np.arange(150_000) % 3
    noisy = corrupt(clean, noise, "abc", seed=1)
    shares = np.bincount(3 * clean + noisy, minlength=9).reshape(3, 3) / 50_000
    expected = [np.roll(first_row, shift) for shift in range(3)]
    np.testing.assert_allclose(shares, expected, atol=0.01)
    assert (noisy == corrupt(clean, noise, "abc", seed=1)).all()
    assert (noisy != corrupt(clean, noise, "abc", seed=2)).any()


def test_asymmetric_noise_follows_the_classes():
    animals = {
        "truck": "automobile",
        "bird": "airplane",
        "cat": "dog",
        "dog": "cat",
        "deer": "horse",
    }
    assert flips(CIFAR) == flips(CIFAR[::-1]) == animals
    assert flips(range(10), (32, 32, 3)) == {9: 1, 2: 0, 3: 5, 5: 3, 4: 7}
    assert flips(range(10), (28, 28)) == {2: 7, 3: 8, 5: 6, 6: 5, 7: 1}
    assert flips(range(100), (32, 32, 3)) == {n: (n + 1) % 100 for n in range(100)}
    assert flips(range(10), kind="pair") == {n: (n + 1) % 10 for n in range(10)}
