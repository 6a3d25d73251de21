"""The command that trains the audited run's model on a corrected copy."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from sgn_tf._util.commands import command_line
from sgn_tf.data.options import OPTIONS, ReadOptions
from sgn_tf.runs.directory import RunDirectory
from sgn_tf.runs.settings import ModelOptions, Training

_FLAGS = {
    "backbone",
    "image_size",
    "fine_tune",
    "last_blocks",
    "epochs",
    "batch_size",
    "mixed_precision",
}
_OWNERS = {"model": ("Classifier", ModelOptions), "fit": ("fit", Training)}


def training_command(run: RunDirectory, reading: Mapping[str, Any]) -> str:
    """`reading` holds the arguments of `load_dataset` for the copy.

    Every setting is spelled out, so that the command outlives the run's folder.
    """
    record = run.read_record() if run.record.exists() else {}
    request = record.get("request", {})
    seed = request.get("fit", {}).get("seed", reading.get("seed", 0))
    words = [*_data_words(reading, seed), *_flag("seed", seed or None)]
    if (method := request.get("method", {}).get("name", "sgn")) != "sgn":
        words += _flag("method", method)
    for binding in record.get("method_bindings") or ():
        words += ["--gin", binding]
    for group, (owner, settings) in _OWNERS.items():
        for name, value in _changed(request.get(group, {}), asdict(settings())):
            if name != "seed":
                words += _flag(name, value) if name in _FLAGS else _binding(owner, name, value)
    return command_line("train", *words, plugins=plugins_of(run))


def plugins_of(run: RunDirectory) -> list[str]:
    return run.read_record().get("plugins", []) if run.record.exists() else []


def _data_words(reading: Mapping[str, Any], seed: int) -> Iterator[str]:
    # --seed also sets the split's.
    defaults = {name: getattr(ReadOptions, name) for name in OPTIONS} | {"seed": seed}
    for name, value in _changed(reading, defaults):
        metavar = OPTIONS[name].metadata["metavar"] if name in OPTIONS else "SOURCE"
        values = value if isinstance(value, list) else [value]
        if metavar is None or ("," in metavar and any("," in name for name in values)):
            yield from _binding("load_dataset", name, value)
        else:
            for item in [",".join(values)] if "," in metavar else values:
                yield from _flag(name, item)


def _changed(values: Mapping[str, Any], defaults: Mapping[str, Any]) -> list[tuple[str, Any]]:
    stored = json.loads(json.dumps(defaults))
    return [(name, value) for name, value in values.items() if value != stored.get(name)]


def _flag(name: str, value: Any) -> list[str]:
    flag = f"--{name.replace('_', '-')}"
    if value is None or value is True:
        return [flag] if value else []
    # A value that starts with a dash would be taken for the next flag.
    return [f"{flag}={value}"] if str(value).startswith("-") else [flag, str(value)]


def _binding(owner: str, name: str, value: Any) -> list[str]:
    return ["--gin", f"{owner}.{name}={value!r}"]
