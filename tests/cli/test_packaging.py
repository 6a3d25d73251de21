"""The wheel works on its own, outside the checkout."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
# What TensorFlow, absl, CUDA and Python's warnings print.
CHATTER = r"(?im)^[IWE]\d{4} |^\d{4}-\d\d-\d\d |tensorflow|absl|cuda|onednn|\w+Warning"


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout + result.stderr


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    dist, site = tmp_path_factory.mktemp("dist"), tmp_path_factory.mktemp("site")
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", dist, cwd=CHECKOUT)
    offline = ("--no-deps", "--no-index", "--no-compile", "--disable-pip-version-check")
    run(sys.executable, "-m", "pip", "install", *offline, "--target", site, *dist.iterdir())
    return site


def files_in(folder):
    paths = (path for path in folder.rglob("*") if "__pycache__" not in path.parts)
    return {path.relative_to(folder) for path in paths if path.is_file()}


def test_the_wheel_holds_the_package_and_the_recipes_and_nothing_else(installed):
    recipes = {"configs" / path for path in files_in(CHECKOUT / "configs")}
    assert files_in(installed / "sgn_tf") == files_in(CHECKOUT / "sgn_tf") | recipes
    assert {path.name for path in installed.iterdir() if path.suffix != ".dist-info"} == {
        "bin",
        "sgn_tf",
    }


def test_the_installed_command_runs_a_recipe_quietly_and_writes_the_page(installed, tmp_path):
    environment = os.environ | {"PYTHONPATH": str(installed)}
    del environment["TF_CPP_MIN_LOG_LEVEL"]
    options = {"cwd": tmp_path, "env": environment}
    code = "from sgn_tf.cli.lookup import CONFIGS; print(CONFIGS)"
    assert run(sys.executable, "-c", code, **options).strip() == str(installed / "sgn_tf/configs")

    flags = "audit --config configs/demo.gin --epochs 2 --run-dir run"
    screen = run(sys.executable, installed / "bin/sgn", *flags.split(), **options)
    assert "symmetric:0.4" in screen
    assert not re.search(CHATTER, screen), screen
    page = (tmp_path / "run/audit/review.html").read_text("utf-8")
    styles = [path.read_text("utf-8") for path in installed.glob("sgn_tf/review/page/styles/*.css")]
    assert styles and all(style.strip() in page for style in styles)
