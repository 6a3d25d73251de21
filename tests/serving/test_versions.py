import errno

import pytest

from sgn_tf._util.errors import SgnError
from sgn_tf.runs.exports import GRAPH, add_version, find_version


def write(folder):
    (folder / GRAPH).write_text("graph")


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_versions_count_on_from_the_highest(tmp_path):
    base = tmp_path / "new" / "model"
    assert [add_version(base, write).name for _ in range(2)] == ["1", "2"]
    (base / "2").rename(base / "0009")
    assert add_version(base, write) == find_version(base) == base / "10"
    assert find_version(base / "1") == base / "1"


def test_no_number_appears_before_the_version_is_whole(tmp_path):
    def watched(folder):
        write(folder)
        assert not [name for name in names(tmp_path) if name.isdigit()]
        assert find_version(tmp_path) is None
        (folder / "last").touch()

    assert names(add_version(tmp_path, watched)) == ["last", GRAPH]
    assert names(tmp_path) == ["1"]


@pytest.mark.parametrize(
    ("fault", "raised"),
    [(OSError(errno.ENOSPC, "No space left"), SgnError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_export_leaves_nothing(tmp_path, fault, raised):
    def failing(folder):
        write(folder)
        raise fault

    add_version(tmp_path, write)
    with pytest.raises(raised):
        add_version(tmp_path, failing)
    assert names(tmp_path) == ["1"]


def test_an_export_that_ends_meanwhile_keeps_its_number(tmp_path):
    def overtaken(folder):
        (folder / GRAPH).write_text("slow")
        add_version(tmp_path, write)

    assert add_version(tmp_path, overtaken).name == "2"
    assert [(tmp_path / name / GRAPH).read_text() for name in names(tmp_path)] == ["graph", "slow"]


def test_what_a_killed_export_left_is_removed(tmp_path):
    for name in (".partial-0123abcd", ".partial-4567abcd-", "notes"):
        (tmp_path / name / "variables").mkdir(parents=True)
    add_version(tmp_path, write)
    assert names(tmp_path) == ["1", "notes"]


def test_a_version_is_no_place_for_versions(tmp_path):
    version = add_version(tmp_path, write)
    with pytest.raises(SgnError, match="folder above"):
        add_version(version, write)
    assert names(version) == [GRAPH]
