import contextlib
import os
import pickle

import numpy as np
import pytest

from sgn_tf._util.errors import SgnError
from sgn_tf.papers.datasets.pickled_arrays import MOST_BYTES, read_integer_arrays
from tests import miniature

NUMBERS = np.random.default_rng(0).integers(0, 100, 300)
ENTRIES = {
    **{code: NUMBERS.astype(code) for code in ("<i8", ">i8", "<i4", "u1")},
    "column": NUMBERS[:, None],
    "list": NUMBERS.tolist(),
    "scalars": list(NUMBERS),
}


def save_numpy(path, value):
    with path.open("wb") as file:
        np.save(file, value)


def save_with_numpy_1(path, value):
    """Before NumPy 2, the module had another name and `save` used protocol 3."""
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "|O", "fortran_order": False, "shape": ()}
        )
        file.write(pickle.dumps(np.array(value), 3).replace(b"numpy._core", b"numpy.core"))


def save_legacy_torch(path, value):
    miniature.torch_save(path, value, legacy=True)


WRITERS = [save_numpy, save_with_numpy_1, miniature.torch_save, save_legacy_torch]


@pytest.mark.parametrize("write", WRITERS)
def test_reads_every_published_format(tmp_path, write):
    write(tmp_path / "labels", ENTRIES | {"note": "unused", "rate": 0.4})
    arrays = read_integer_arrays(tmp_path / "labels", [*ENTRIES, "absent"])
    assert list(arrays) == list(ENTRIES)
    for array in arrays.values():
        np.testing.assert_array_equal(array, NUMBERS, strict=True)


@pytest.mark.parametrize("write", WRITERS)
def test_calls_nothing_that_the_file_names(tmp_path, write):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    write(tmp_path / "labels", {"a": NUMBERS, "b": MakesFolder()})
    with pytest.raises(SgnError, match=r"refers to '\w+\.mkdir'"):
        read_integer_arrays(tmp_path / "labels", ["a"])
    assert not (tmp_path / "made").exists()


@pytest.mark.filterwarnings("ignore:invalid escape sequence")
@pytest.mark.parametrize("write", WRITERS)
def test_damage_never_gives_a_traceback(tmp_path, write):
    path, rng = tmp_path / "labels", np.random.default_rng(0)
    write(path, {"a": NUMBERS[:3], "b": list(NUMBERS[:2])})
    whole = path.read_bytes()
    for position in range(0, len(whole), 3):
        changed = whole[:position] + rng.bytes(1) + whole[position + 1 :]
        for contents in (changed, whole[:position]):
            path.write_bytes(contents)
            with contextlib.suppress(SgnError):
                arrays = read_integer_arrays(path, ["a", "b"])
                assert all(array.dtype == np.int64 for array in arrays.values())


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"a": NUMBERS / 2}, "not integers"),
        ({"a": NUMBERS.reshape(3, -1)}, "more than one dimension"),
        (NUMBERS, "no dictionary"),
    ],
)
def test_other_contents_are_refused(tmp_path, value, message):
    with pytest.raises(SgnError, match=message):
        read_integer_arrays(miniature.torch_save(tmp_path / "labels.pt", value), ["a"])


def test_a_web_page_and_a_huge_file_are_refused(tmp_path):
    path = tmp_path / "labels.pt"
    path.write_text("\n\n<!DOCTYPE html>")
    with pytest.raises(SgnError, match="not the web page"):
        read_integer_arrays(path, ["a"])
    os.truncate(path, MOST_BYTES + 1)
    with pytest.raises(SgnError, match="larger than"):
        read_integer_arrays(path, ["a"])
