"""`sgn evaluate`."""

import argparse
import textwrap
from pathlib import Path
from typing import Any

from sgn_tf._util.commands import command_line
from sgn_tf._util.errors import require
from sgn_tf._util.files import write_json
from sgn_tf._util.publishing import together
from sgn_tf.cli.flags import add_judging_flags, default_output, judging_options, start_judging
from sgn_tf.cli.pipeline import add_json_flag
from sgn_tf.data.warnings import warnings_so_far


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_judging_flags(parser)
    parser.add_argument(
        "--output",
        metavar="DIR",
        type=Path,
        help="gets evaluation.json and evaluation.png (default: <data name>-evaluation)",
    )
    add_json_flag(parser)


def run(arguments: argparse.Namespace) -> dict[str, Any]:
    output = default_output(arguments, "evaluation")
    require(not output.is_file(), f"--output must name a folder, and {output} is a file.")
    start_judging(arguments)
    from sgn_tf.classifier import Classifier, served_model
    from sgn_tf.serving.judging import evaluated

    model, options = served_model(Classifier.load(arguments.model)), judging_options(arguments)
    evaluation = evaluated(model, arguments.data, None, options, arguments.same_units)
    figures = {**evaluation.metrics, "warnings": warnings_so_far()}
    with together("evaluate"):
        write_json(output / "evaluation.json", figures)
        evaluation.plot(output / "evaluation.png")
    print(evaluation.describe())
    if rule := model.target.describe_rule(model.metrics):
        print(f"\n{textwrap.fill(rule, 90, break_on_hyphens=False)}")
    flags = [
        f"--{name.replace('_', '-')}={value}"
        for name, given in options.items()
        for value in (given if isinstance(given, list) else [given])
    ] + (["--same-units"] if arguments.same_units else [])
    check = command_line("check", arguments.model, arguments.data, *flags, plugins=arguments.plugin)
    print(f"\nPictures: {output / 'evaluation.png'}\nWrong labels bias these figures. Run: {check}")
    return figures
