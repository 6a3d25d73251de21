"""Imports point one way, and the lower layers and the oracles stand alone."""

import ast
import graphlib
import subprocess
import sys
from pathlib import Path

import pytest

from tests.audits import write_images, write_table

ROOT = Path(__file__).parents[1]
LAYERS = (
    "cli", "papers", "tuning", "recipe", "estimator", "label_check", "label_audit",
    "own_model", "regressor", "classifier",
    "serving", "auditing", "review", "training", "methods", "formats", "kinds", "targets",
    "models", "ops", "noise", "learners", "estimates", "data", "runs", "_util",
)  # fmt: skip
WITHOUT_TENSORFLOW = (
    "auditing",
    "review",
    "targets",
    "formats",
    "noise",
    "learners",
    "estimates",
    "data",
    "runs",
)


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def files_of(layer):
    return [*ROOT.glob(f"sgn_tf/{layer}.py"), *ROOT.glob(f"sgn_tf/{layer}/**/*.py")]


def imports_of(layer):
    """A target keeps its Keras code in `network.py`, which counts among the methods."""
    networks = set(ROOT.glob("sgn_tf/targets/*/network.py"))
    paths = {*files_of(layer), *networks} if layer == "methods" else {*files_of(layer)} - networks
    return [name for path in paths if path.stem != "__main__" for name in imports(path)]


def test_no_layer_imports_one_above_it():
    assert {path.parent.name for path in ROOT.glob("sgn_tf/*/__init__.py")} <= set(LAYERS)
    for depth, layer in enumerate(LAYERS):
        used = {name[1] for name in imports_of(layer) if name[0] == "sgn_tf"}
        assert not used & set(LAYERS[:depth]), layer


def test_gin_stays_in_the_commands_and_tensorflow_out_of_the_lower_layers():
    assert [layer for layer in LAYERS if any(n[0] == "gin" for n in imports_of(layer))] == ["cli"]
    for layer in WITHOUT_TENSORFLOW:
        assert not {"keras", "tensorflow"} & {name[0] for name in imports_of(layer)}, layer


def test_only_a_kinds_own_code_asks_which_kind_it_has():
    kinds = {
        node.name
        for path in files_of("kinds")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.ClassDef)
    }
    for path in set(ROOT.glob("sgn_tf/**/*.py")) - set(files_of("kinds")):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "isinstance":
                names = {getattr(part, "id", None) for part in ast.walk(node.args[1])}
                assert not names & kinds, f"{path}:{node.lineno}"


def test_only_a_targets_own_code_imports_tags_or_numbers():
    for own in ("tags", "numbers"):
        for path in set(ROOT.glob("sgn_tf/**/*.py")) - set(files_of(f"targets/{own}")):
            assert ["sgn_tf", "targets", own] not in [name[:3] for name in imports(path)], path


@pytest.mark.parametrize(
    "code",
    [
        "sgn_tf.load_dataset('table.csv'), sgn_tf.load_dataset('photos')",
        "assert main('train --data table.csv --label-column absent'.split()) == 2",
    ],
)
def test_reading_data_imports_no_tensorflow(code, tmp_path):
    write_table(tmp_path / "table.csv")
    write_images(tmp_path / "photos")
    program = f"import sys, sgn_tf\nfrom sgn_tf.cli.main import main\n{code}\n"
    program += "assert not {'keras', 'tensorflow'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


def test_methods_ops_and_networks_import_without_tensorflow():
    """Keras is a stand-in, since it has no other back end here."""
    program = """
import os, sys
from unittest.mock import MagicMock

class Absent:
    def find_spec(self, name, *_):
        assert not name.startswith(("tensorflow", "tf_keras")), name

os.environ["KERAS_BACKEND"], sys.modules["keras"] = "jax", MagicMock()
sys.meta_path.insert(0, Absent())
from sgn_tf import methods
from sgn_tf.models import backbones, building, resnets
from sgn_tf.ops import entropy, gaussian, mixup, simplex
import benchmarks.paper_scale
"""
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True)


def test_the_oracles_import_nothing_from_the_package():
    assert "sgn_tf" not in {name[0] for name in imports(ROOT / "tests/oracles.py")}


def test_no_modules_import_each_other_in_a_circle():
    """An import inside a function counts too. The package's own `__init__` is lazy."""
    paths = {p.relative_to(ROOT).with_suffix("").parts: p for p in ROOT.glob("sgn_tf/**/*.py")}
    paths = {name[:-1] if name[-1] == "__init__" else name: path for name, path in paths.items()}
    del paths["sgn_tf",]
    graph = {
        module: {tuple(n) if tuple(n) in paths else tuple(n[:-1]) for n in imports(path)}
        for module, path in paths.items()
    }
    graphlib.TopologicalSorter(graph).prepare()
