import socket

import pytest

from tests import miniature


@pytest.fixture(autouse=True)
def attempts(monkeypatch, tmp_path):
    """Refuses and records connections from Python, and fails the test if there was one."""
    made = []

    def refuse(*arguments, **_):
        made.append(arguments)
        raise OSError("This test has no network.")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setenv("SGN_CACHE_DIR", str(tmp_path / "cache"))
    yield made
    assert made == []


@pytest.fixture(scope="session")
def prepared_cifar(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tfds")
    return folder, *miniature.cifar(folder)


@pytest.fixture
def cifar(prepared_cifar, monkeypatch):
    """The training images and labels of a miniature tfds:cifar10, in their original order."""
    folder, images, labels = prepared_cifar
    monkeypatch.setenv("TFDS_DATA_DIR", str(folder))
    return images, labels
