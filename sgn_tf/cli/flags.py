"""The flags that several commands share."""

from __future__ import annotations

import argparse
import runpy
from collections.abc import Mapping
from dataclasses import Field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sgn_tf._util.errors import require
from sgn_tf._util.paths import existing_path
from sgn_tf._util.progress import log
from sgn_tf._util.startup import start_tensorflow
from sgn_tf.cli.lookup import find_config
from sgn_tf.data.dataset import Dataset
from sgn_tf.data.options import JUDGING_OPTIONS, OPTIONS
from sgn_tf.formats.description import describe_dataset
from sgn_tf.runs.directory import Record, RunDirectory
from sgn_tf.runs.finding import find_model
from sgn_tf.runs.searches import SearchDirectory
from sgn_tf.runs.settings import AIMS, Training

if TYPE_CHECKING:
    from sgn_tf.recipe import Recipe

_DATA_FLAGS = {name: option for name, option in OPTIONS.items() if option.metadata["metavar"]}
# Each flag stands for these gin names.
_BINDINGS = {
    **{name: [f"load_dataset.{name}"] for name in ("data", "test_data", *_DATA_FLAGS)},
    "method": ["Classifier.method"],
    "backbone": ["Classifier.backbone"],
    "image_size": ["Classifier.image_size"],
    "fine_tune": ["Classifier.fine_tune"],
    "last_blocks": ["Classifier.last_blocks"],
    "second_look": ["Classifier.second_look"],
    "epochs": ["fit.epochs"],
    "batch_size": ["fit.batch_size"],
    "optimize": ["fit.optimize"],
    "mixed_precision": ["fit.mixed_precision"],
    "seed": ["fit.seed", "load_dataset.seed"],
}
_NEED_DATA = ("test_data", *(name for name in _DATA_FLAGS if name not in ("noise", "label_file")))


class Switch(argparse.BooleanOptionalAction):
    """A flag with a `--no-` form. Given both, argparse would keep the last."""

    def __call__(self, parser: Any, namespace: Any, values: Any, flag: Any = None) -> None:
        first = getattr(namespace, self.dest)
        super().__call__(parser, namespace, values, flag)
        if first not in (None, getattr(namespace, self.dest)):
            parser.error(f"{' and '.join(self.option_strings)} are both given. Keep one.")


def add_data_flags(parser: argparse.ArgumentParser) -> None:
    add: Any = parser.add_argument_group("data").add_argument
    add(
        "--data",
        metavar="SOURCE",
        help="class folders; a table or a manifest of images (CSV, TSV, Parquet, xlsx, JSON); a "
        "Label Studio export; an .npz; digits; tfds:NAME; or the root of a recipe's dataset",
    )
    add("--test-data", metavar="SOURCE", help="trusted test data in the same form")
    _add_options(add, _DATA_FLAGS)


def add_judging_flags(parser: argparse.ArgumentParser) -> None:
    """For labelled data that a trained model is to judge."""
    parser.add_argument("model", metavar="MODEL", help="a finished run or search, or an export")
    parser.add_argument("data", metavar="DATA", help="labelled; only its test split, if any")
    add = parser.add_argument_group("data (default: as in training)").add_argument
    _add_options(add, {name: OPTIONS[name] for name in JUDGING_OPTIONS})
    add("--same-units", action="store_true", help="confirms numbers far from those of training")
    add_plugin_flag(parser)


def judging_options(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name in JUDGING_OPTIONS if (value := getattr(arguments, name))}


def default_output(arguments: argparse.Namespace, kind: str) -> Path:
    stem = Path(arguments.data.replace("tfds:", "").removesuffix(".gz")).absolute().stem
    return (arguments.output or Path(f"{stem}-{kind}")).expanduser()


def start_judging(arguments: argparse.Namespace) -> None:
    """Names a mistyped path before the slow start."""
    from sgn_tf.formats.sources import located

    find_model(existing_path(arguments.model))
    located(arguments.data)
    start(arguments)


def _add_options(add: Any, options: Mapping[str, Field]) -> None:
    for name, option in options.items():
        repeats = {"action": "append"} if option.default == () else {}
        listed = (
            {"type": split_names, "action": "extend"} if "," in option.metadata["metavar"] else {}
        )
        add(f"--{name.replace('_', '-')}", **option.metadata, **repeats | listed)


def add_training_flags(parser: argparse.ArgumentParser) -> None:
    add_data_flags(parser)
    add = parser.add_argument_group("model").add_argument
    add(
        "--method",
        metavar="NAME",
        help="sgn (default), ce, gce, ls, het, nan, ln, elr, sop, nal, forward, coteaching, "
        "elr+, dividemix, bl, bc, erl or l2",
    )
    add(
        "--backbone",
        metavar="NAME",
        help="mlp, cnn4, wrn-28-2, resnet-34, resnet-50, resnet-50-scratch, inception-resnet-v2, "
        "a .keras file, or a pretrained model for images or texts: a folder, or a name such as "
        "hf://facebook/dinov2-small (default: suits the data)",
    )
    add("--image-size", metavar="N", type=int, help="side length that images are resized to")
    add("--fine-tune", action="store_true", default=None, help="train a pretrained backbone too")
    add("--last-blocks", metavar="N", type=int, help="fine-tune only the backbone's last N blocks")
    add(
        "--second-look",
        action=Switch,
        default=None,
        help="pass doubtful images through a frozen backbone again: slower, a little more accurate",
    )
    add(
        "--optimize",
        choices=AIMS,
        type=lambda text: text.lower().replace("_", "-"),
        help="what the predicted label aims at (default: accuracy, unless that would leave a "
        "rare class unpredicted)",
    )

    add = parser.add_argument_group("run").add_argument
    add("--config", metavar="FILE", help="a gin recipe, such as configs/cifar10.gin")
    add("--gin", metavar="BINDING", action="append", default=[], help="such as SGN.alpha=0.99")
    add("--epochs", metavar="N", type=int, help="default: suits the data")
    add("--batch-size", metavar="N", type=int, help="across all replicas")
    add("--seed", metavar="N", type=int, help="fixes noise, split, weights and order (default: 0)")
    add("--mixed-precision", action="store_true", default=None, help="compute in bfloat16")
    add("--run-dir", metavar="DIR", type=Path, help="default: under runs/, named for the settings")
    add("--overwrite", action="store_true", help="replace the run that the directory holds")
    add("--verbose", action="store_true", help="also show the method's settings")
    add_plugin_flag(parser)


def add_plugin_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--plugin",
        metavar="FILE.py",
        action="append",
        default=[],
        help="run a Python file that defines a method of your own",
    )


def start(arguments: argparse.Namespace) -> None:
    """The slow part of starting a command: TensorFlow, then any plugins."""
    plugins = [existing_path(name) for name in arguments.plugin]
    start_tensorflow()
    from sgn_tf.training.tensorflow.devices import prepare_gpus

    prepare_gpus()
    for plugin in plugins:
        runpy.run_path(str(plugin))


def read_job(arguments: argparse.Namespace) -> tuple[Recipe, Dataset]:
    recipe, dataset = read_recipe(arguments)
    from sgn_tf.cli.rescaling import rescaled

    if dataset is None:
        log.info(describe_dataset(dataset := recipe.load_dataset()))
    is_continued = arguments.run_dir and not arguments.overwrite
    stored = RunDirectory(arguments.run_dir).config if is_continued else None
    return rescaled(recipe, dataset, stored), dataset


def read_recipe(arguments: argparse.Namespace) -> tuple[Recipe, Dataset | None]:
    """Reads local data before TensorFlow starts, so that a fault in it is named at once."""
    from sgn_tf.cli.config import read_data_settings, read_gin
    from sgn_tf.formats.loading import read_dataset

    config, record = _base_settings(arguments)
    given = {flag: value for flag in _BINDINGS if (value := getattr(arguments, flag)) is not None}
    flags = {name: value for flag, value in given.items() for name in _BINDINGS[flag]}
    Training(epochs=arguments.epochs, batch_size=arguments.batch_size, seed=arguments.seed or 0)
    settings, reading = read_data_settings(config, arguments.gin, flags, record), None
    if arguments.run_dir and not arguments.overwrite:
        run, search = RunDirectory(arguments.run_dir), SearchDirectory(arguments.run_dir)
        reading = run.reading() if run.record.exists() else search.reading()
    dataset = (
        read_dataset(**settings, reading=reading) if settings and _is_local(settings) else None
    )
    if dataset is not None:
        log.info(describe_dataset(dataset))
    start(arguments)
    plugins = tuple(str(existing_path(name)) for name in arguments.plugin)
    return replace(read_gin(config, arguments.gin, flags, record), plugins=plugins), dataset


def _base_settings(arguments: argparse.Namespace) -> tuple[Path | None, Record | None]:
    """The gin file that the flags change, or else the record of a run that has none.

    Without data or a recipe, a run directory's own settings apply, or else the demonstration's.
    """
    run = RunDirectory(arguments.run_dir) if arguments.run_dir else None
    if arguments.config is not None:
        return find_config(arguments.config), None
    names = {binding.partition("=")[0].strip() for binding in arguments.gin}
    if arguments.data is not None or names & {"load_dataset.data", "load_dataset.layout"}:
        return None, None
    if run and run.config.exists():  # a search has one too
        if run.record.exists() and not arguments.overwrite:
            run.read_record()  # refuses a damaged run, or a later release's
        return run.config, None
    if run and run.record.exists():
        record = run.read_record()
        require(
            "data" in record["data"]["options"],
            f"The run in {run.path} was made in Python from data in memory, so a command cannot "
            "find its data. To resume it, call fit() again with the same run_dir.",
        )
        return None, record
    for flag in _NEED_DATA:
        require(getattr(arguments, flag) is None, f"--{flag.replace('_', '-')} needs --data.")
    if run:
        log.info(f"{run.path} holds no run and there is no --data, so this is the demonstration.")
    return find_config("demo.gin", shipped=True), None


def _is_local(settings: Mapping[str, Any]) -> bool:
    """A published dataset may need TensorFlow and a download, so only its files are sought."""
    from sgn_tf.papers.datasets import check_layout

    sources = [str(settings.get(name)) for name in ("data", "test_data")]
    if settings.get("layout") is not None:
        check_layout(settings["layout"], settings.get("data"), settings.get("label_file"))
    return not settings.get("layout") and not any(name.startswith("tfds:") for name in sources)


def split_names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]
