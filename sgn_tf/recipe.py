"""A whole run as plain values: what a gin file and flags amount to."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import keras

from sgn_tf.classifier import fit_and_warn
from sgn_tf.data.dataset import Dataset
from sgn_tf.formats.loading import load_dataset
from sgn_tf.methods import Method
from sgn_tf.models import own
from sgn_tf.runs.directory import RunDirectory
from sgn_tf.runs.request import Request, changed_settings
from sgn_tf.runs.settings import ModelOptions, Training
from sgn_tf.training.fitting import Fitted
from sgn_tf.training.tensorflow.distribute import default_strategy


class Length(NamedTuple):
    epochs: int
    batch_size: int | None = None
    rows: int | None = None  # of one epoch


@dataclass(frozen=True, kw_only=True)
class Recipe:
    data: Mapping[str, Any]  # arguments of `load_dataset`
    method: Method
    model: Mapping[str, Any] = field(default_factory=dict)  # of `Classifier`
    training: Mapping[str, Any] = field(default_factory=dict)  # of `Classifier.fit`
    compare: bool = False  # whether `train` also trains cross-entropy
    plugins: Sequence[str] = field(default=(), compare=False)  # noted in the run, never run from it
    # By gin name, the length for which a setting was chosen, where its file states one.
    lengths: Mapping[str, Length] = field(default_factory=dict, compare=False)

    @property
    def request(self) -> Request[Method]:
        return Request(self.method, ModelOptions(**self.model), Training(**self.training))

    def load_dataset(self) -> Dataset:
        default_strategy()  # a cluster must form before a reader runs any TensorFlow operation
        return load_dataset(**self.data)

    def located(self, dataset: Dataset) -> Recipe:
        """A copy whose paths are absolute, so that it runs from any directory."""
        model = dict(self.model)
        if backbone := model.get("backbone"):
            model["backbone"] = own.located(str(backbone))
        return replace(self, data=dataset.options, model=model)

    def run(
        self,
        dataset: Dataset,
        run_dir: Path,
        *,
        overwrite: bool = False,
        callbacks: Sequence[keras.callbacks.Callback] = (),
        more_epochs: int | None = None,
    ) -> Fitted:
        """Trains, resumes or reuses the run, and keeps this recipe with it."""
        recipe = self.located(dataset)
        return fit_and_warn(
            recipe.request,
            dataset,
            default_strategy(),
            RunDirectory(run_dir),
            more_epochs,
            overwrite=overwrite,
            callbacks=callbacks,
            config=recipe.to_gin(),
            plugins=self.plugins,
        )

    def default_run_dir(self, dataset: Dataset, prefix: str = "") -> Path:
        """The same settings give the same directory, so the same command resumes."""
        source = Path(dataset.options.get("layout") or dataset.options["data"]).stem
        settings = replace(self.located(dataset), compare=False).to_gin()
        digest = hashlib.sha256(settings.encode(errors="replace")).hexdigest()[:6]
        name = re.sub(r"[^\w+]+", "-", f"{prefix} {source} {self.method.name} {digest}".strip())
        return Path("runs", name)

    def to_gin(self) -> str:
        groups = {
            "load_dataset": {k: v for k, v in self.data.items() if v is not None and v != []},
            "Classifier": {"method": self.method.name, **self.model},
            type(self.method).__name__: changed_settings(self.method),
            "fit": self.training,
            "train": {"compare": True} if self.compare else {},
        }
        return "\n".join(
            "".join(f"{owner}.{name} = {value!r}\n" for name, value in sorted(settings.items()))
            for owner, settings in groups.items()
            if settings
        )
