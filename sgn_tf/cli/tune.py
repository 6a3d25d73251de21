"""`sgn tune`."""

import argparse
import ast
import functools
import hashlib
from typing import Any

from sgn_tf._util.commands import command_line
from sgn_tf._util.display import figure_name
from sgn_tf._util.errors import require
from sgn_tf._util.validation import check_number
from sgn_tf.cli.flags import add_training_flags, read_job
from sgn_tf.runs.searches import ALGORITHMS, MOST_TRIALS, SearchDirectory
from sgn_tf.targets import target_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("search").add_argument
    add("--algorithm", type=str.lower, choices=ALGORITHMS, help="default: grid")
    add("--trials", metavar="N", type=int, help="default: the whole grid, or else 10")
    add(
        "--values",
        metavar="NAME=A,B,C",
        action="append",
        help="search these instead of the method's own values, such as alpha=0.8,0.9,0.99",
    )
    add_training_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    check_number("--trials", arguments.trials, 1, MOST_TRIALS, whole=True)
    values = _space(arguments.values) if arguments.values else None
    recipe, dataset = read_job(arguments)
    from sgn_tf.tuning import run_search
    from sgn_tf.tuning.report import describe

    path = arguments.run_dir or recipe.default_run_dir(dataset, _name(arguments, values))
    result = run_search(
        recipe,
        dataset,
        path,
        algorithm=arguments.algorithm,
        trials=arguments.trials,
        values=values,
        overwrite=arguments.overwrite,
    )
    best, directory = result.best, SearchDirectory(path)
    rows = len(dataset.validation or ())
    test = "" if best.test_accuracy is None else f"; test accuracy {best.test_accuracy:.4f}"
    goal, is_gain = target_of(dataset).goal
    meaning = (
        "" if goal == "accuracy" else f" ({'' if is_gain else 'minus the '}{figure_name(goal)})"
    )
    command = functools.partial(command_line, plugins=recipe.plugins)
    print(
        f"\nBest of {len(result.trials)} trials: {describe(best.settings)}\n"
        f"Score {best.score:.4f}{meaning} on {rows:,} given validation labels{test}\n"
        f"Trials:      {directory.table}, {directory.picture}\n"
        f"Train again: {command('train', '--config', directory.best_config)}\n"
        f"Export:      {command('export', directory.path)}"
    )


def _name(arguments: argparse.Namespace, values: dict[str, list[Any]] | None) -> str:
    """Tells apart the searches that could not share a directory."""
    algorithm = arguments.algorithm or "grid"
    choices = (values, arguments.trials if algorithm == "grid" else None)
    digest = hashlib.sha256(ascii(choices).encode()).hexdigest()[:4] if any(choices) else ""
    return f"{algorithm} {digest}"


def _space(flags: list[str]) -> dict[str, list[Any]]:
    space: dict[str, list[Any]] = {}
    for flag in flags:
        name, _, listed = flag.partition("=")
        items = [item.strip() for item in listed.strip(" []()").split(",") if item.strip()]
        require(name and items, f"--values {flag}: write NAME=A,B,C, such as alpha=0.8,0.9,0.99.")
        space.setdefault(name.strip(), []).extend(map(_literal, items))
    return space


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text.capitalize() if text.lower() in ("true", "false") else text)
    except (ValueError, SyntaxError):
        return text
