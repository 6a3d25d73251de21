"""New settings and defaults leave a stored run as it was."""

import json
from dataclasses import asdict, dataclass, fields
from pathlib import Path

import pytest

from sgn_tf import Classifier, SgnError, load_dataset
from sgn_tf.methods import ELR
from sgn_tf.methods.base import METHODS
from sgn_tf.runs.request import flattened
from sgn_tf.runs.settings import ModelOptions, Training, added

RELEASED = Path(__file__).with_name("v1")


def test_no_released_default_has_changed_and_later_open_settings_say_how_runs_behaved():
    released = json.loads((RELEASED / "expected.json").read_text())["methods"]
    request = json.loads((RELEASED / "stopped-run/run.json").read_text())["request"]
    released |= {"model": request["model"], "fit": request["fit"] | {"epochs": None}}
    owners = {name: (METHODS | {"model": ModelOptions, "fit": Training})[name] for name in released}
    now = json.loads(json.dumps({name: asdict(owner()) for name, owner in owners.items()}))
    assert flattened(released).items() <= flattened(now).items()
    for name, owner in owners.items():
        for field in fields(owner):
            assert field.name in released[name] or field.default is not None or field.metadata


def test_a_setting_that_a_run_predates_keeps_its_earlier_value(stored, monkeypatch):
    monkeypatch.setitem(METHODS, "elr", ELR)  # restores it afterwards

    @dataclass(frozen=True, kw_only=True)
    class Later(ELR):
        name = "elr"
        boost: float | None = added(None, earlier=0.0)

    def resume(**settings):
        return Classifier(Later(**settings)).fit(data, epochs=4, run_dir="stopped-run")

    data = load_dataset("table.csv", id_column="id")
    with pytest.raises(SgnError, match=r"method.boost was 0.0 and is now 2"):
        resume(boost=2)
    for settings in ({}, {"boost": 0.0}):
        assert resume(**settings)._fitted.plan.method.boost == 0.0
