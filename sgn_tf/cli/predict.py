"""`sgn predict`."""

import argparse
from pathlib import Path

from sgn_tf._util.errors import require
from sgn_tf._util.files import write_csv
from sgn_tf._util.paths import existing_path
from sgn_tf._util.publishing import is_as_written, together
from sgn_tf.cli.flags import add_plugin_flag, start
from sgn_tf.data.dataset import Skipped
from sgn_tf.data.options import LATER_OPTIONS, OPTIONS
from sgn_tf.formats.sources import located
from sgn_tf.runs.directory import RunDirectory
from sgn_tf.runs.finding import find_model

_AUTHOR = "predict"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "model",
        metavar="RUN_DIR_OR_EXPORT",
        help="a finished run or search, a version of an export, or the folder of its versions",
    )
    add("input", metavar="INPUT", help="one image or text, or anything that --data takes")
    add("--output", metavar="FILE.csv", type=Path, help="default: <input name>-predictions.csv")
    add("--id-column", metavar="NAME", help="fills the id column (default: as in training)")
    add("--all-probabilities", action="store_true", help="adds a column for each class or tag")
    add("--same-units", action="store_true", help="confirms numbers far from those of training")
    add("--overwrite", action="store_true", help="replace an output that was edited or is yours")
    for name in LATER_OPTIONS:
        add(f"--{name.replace('_', '-')}", **OPTIONS[name].metadata)
    add_plugin_flag(parser)


def run(arguments: argparse.Namespace) -> None:
    found, source = find_model(existing_path(arguments.model)), located(arguments.input)
    stem = Path(str(source).replace("tfds:", "").removesuffix(".gz")).stem
    output = (arguments.output or Path(f"{stem}-predictions.csv")).expanduser()
    require(
        output.suffix.lower() == ".csv" and not output.is_dir(),
        f"--output must name a .csv file, and {output} does not.",
    )
    skipped_list = output.with_suffix(".skipped.csv")
    for path in filter(Path.is_file, (output, skipped_list)):
        require(
            isinstance(source, str) or not path.samefile(source),
            f"Writing {path} would replace the input. Choose another --output.",
        )
        require(
            arguments.overwrite or is_as_written(path, _AUTHOR),
            f"Writing {path} would replace a file that `predict` did not write, or that was "
            "edited since. Choose another --output, or add --overwrite.",
        )
    start(arguments)
    from sgn_tf.serving import Servable, load_export
    from sgn_tf.serving.prediction import write_predictions
    from sgn_tf.training.fitting import Fitted

    if isinstance(found, RunDirectory):
        model = Servable.of(Fitted.load(found))
    else:
        model = load_export(found)
    flags = ("all_probabilities", "same_units", "id_column", *LATER_OPTIONS)
    options = {name: getattr(arguments, name) for name in flags}
    # The job can be long, so a file that was edited meanwhile is kept.
    with together(_AUTHOR, overwrite=arguments.overwrite):
        summary = write_predictions(model, source, output, **options)
        # A list from an earlier job must not pass for this one's.
        if summary.skipped or skipped_list.exists():
            write_csv(skipped_list, Skipped._fields, summary.skipped)

    if not arguments.output:
        for line in summary.preview:
            sure = f" ({float(line['confidence']):.1%})" if "confidence" in line else ""
            span = f" ({line['low']} to {line['high']})" if "low" in line else ""
            print(f"{line['id']}: {line['label']}{sure or span}")
    print(f"Wrote {summary.rows:,} prediction{'s' * (summary.rows > 1)} to {output}.")
    if summary.skipped:
        print(f"Skipped {len(summary.skipped):,}; the reasons are in {skipped_list}.")
