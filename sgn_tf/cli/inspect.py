"""`sgn inspect`."""

import argparse
from typing import Any

from sgn_tf._util.errors import require
from sgn_tf.cli.flags import add_data_flags
from sgn_tf.cli.pipeline import add_json_flag
from sgn_tf.data.options import OPTIONS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_flags(parser)
    add_json_flag(parser)


def run(arguments: argparse.Namespace) -> dict[str, Any]:
    require(arguments.data is not None, "Name the data to inspect with --data.")
    from sgn_tf.formats.description import describe_dataset, summarize_dataset
    from sgn_tf.formats.loading import load_dataset

    names = ("data", "test_data", *OPTIONS)
    given = {name: v for name in names if (v := getattr(arguments, name, None)) is not None}
    print(describe_dataset(dataset := load_dataset(**given), in_full=True))
    return summarize_dataset(dataset)
