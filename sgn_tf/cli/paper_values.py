"""The per-method values of the SGN paper's Tables 5 and 6, from `configs/tuned.csv`."""

import csv
from collections.abc import Mapping
from typing import Any

from sgn_tf._util.progress import log
from sgn_tf._util.validation import check_choice
from sgn_tf.cli.lookup import CONFIGS
from sgn_tf.data.noise import parse_noise

# Of the methods whose values in those tables depend on the length.
TABLES_EPOCHS = 600


def paper_values(dataset: str | None, data: Mapping[str, Any], method: str) -> dict[str, Any]:
    """The method's values in the SGN paper's Tables 5 and 6, for these labels."""
    if dataset is None:
        return {}
    with (CONFIGS / "tuned.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    check_choice("paper.tables", dataset, dict.fromkeys(row["dataset"] for row in rows))
    rows = [row for row in rows if row["dataset"] == dataset]
    columns = [column for column in rows[0] if column.startswith(f"{method}.")]
    labels = _label_set(data)
    for row in rows:
        if row["labels"] == labels:
            return {column.split(".")[1]: _number(row[column]) for column in columns}
    if columns:
        log.info(f"The paper has no {method} settings for {dataset} with {labels} labels.")
    return {}


def _label_set(data: Mapping[str, Any]) -> str:
    if data.get("layout"):
        from sgn_tf.papers.datasets import label_set_name

        return label_set_name(data["layout"], data.get("label_column", "label"))
    noise = parse_noise(data["noise"]) if data.get("noise") else None
    return str(noise) if noise and noise.rate else "clean"


def _number(text: str) -> float:
    return int(text) if text.isdigit() else float(text)
