"""Imports point one way, and the library's lowest layer and its oracles stand alone."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAYERS = ["cli", "tuning", "recipe", "classifier", "serving", "training", "methods", "ops", "_util"]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def imports_of(layer):
    paths = [*ROOT.glob(f"sgn_tf/{layer}.py"), *ROOT.glob(f"sgn_tf/{layer}/**/*.py")]
    assert paths, layer
    return [name for path in paths for name in imports(path)]


def test_no_layer_imports_one_above_it():
    for depth, layer in enumerate(LAYERS):
        used = {name[1] for name in imports_of(layer) if name[0] == "sgn_tf"}
        assert not used & set(LAYERS[:depth]), layer


def test_gin_stays_in_the_commands_and_tensorflow_out_of_the_core():
    assert [layer for layer in LAYERS if any(n[0] == "gin" for n in imports_of(layer))] == ["cli"]
    assert not {"keras", "tensorflow"} & {name[0] for name in imports_of("runs")}


def test_the_oracles_import_nothing_from_the_package():
    assert "sgn_tf" not in {name[0] for name in imports(ROOT / "tests/oracles.py")}
