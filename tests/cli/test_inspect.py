import subprocess
import sys

import numpy as np
import pandas as pd

from sgn_tf import load_dataset
from sgn_tf.cli.main import main
from sgn_tf.formats.description import describe_dataset


def write_orders(path):
    rows = np.arange(42)
    labels = np.where(rows < 40, np.array(["stay", "leave"])[rows % 2], "-1")
    columns = {
        "order": rows,
        "placed": [f"{row % 20 + 1}/1/2024" for row in rows],
        "weight": [f"{row % 13}.5 kg" for row in rows],
        "shop": rows % 3,
        "outcome": labels,
        "split": np.where(rows < 30, "train", "test"),
        "status": labels,
    }
    pd.DataFrame(columns).to_csv(path, index=False)
    return ["inspect", "--data", str(path), "--label-column", "status", "--unlabelled", "-1"]


def test_inspect_shows_splits_classes_columns_and_what_was_skipped(tmp_path, capsys):
    flags = ["--category-columns", "shop"]
    assert main([*write_orders(tmp_path / "orders.csv"), *flags]) == 0
    printed = capsys.readouterr()
    assert printed.out.splitlines() == [
        "Data:     26 training, 4 validation, 10 test examples in 2 classes",
        "Input:    a table",
        "Classes:  leave (15), stay (15)",
        "Columns:  label: status",
        "          date (day first): placed",
        "          number (in kg): weight",
        "          category: shop",
        "          split: split",
        "          left out (looks like an id): order",
        "          left out (repeats the label): outcome",
        "Skipped:  marked unlabelled (2)",
    ]


def test_inspect_needs_data(capsys):
    assert main(["inspect"]) == 2
    assert "--data" in capsys.readouterr().err


def test_the_description_of_many_classes_is_brief_and_cannot_steer_the_terminal():
    labels = [f"class {row % 300}" for row in range(900)] + ["\x1b[2J"] * 4 + ["rare"]
    described = describe_dataset(load_dataset(np.arange(905) / 7, labels))
    assert len(described.splitlines()) <= 6
    assert "'\\x1b[2J' (4)" in described
    assert "290 more, down to rare (1)" in " ".join(described.split())


def test_inspect_imports_no_tensorflow(tmp_path):
    program = (
        "import sys; from sgn_tf.cli.main import main;"
        f"assert main({write_orders(tmp_path / 'orders.csv')}) == 0;"
        "assert not {'keras', 'tensorflow'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)
