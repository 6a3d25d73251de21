"""Which cells of an experiment a command asks for, and can run."""

from collections.abc import Callable, Sequence

from sgn_tf._util.errors import require
from sgn_tf._util.progress import log
from sgn_tf._util.validation import check_choice
from sgn_tf.papers.experiments.declarations import DATASETS, Cell, Condition, Experiment
from sgn_tf.papers.experiments.scale import Scale


def select_cells(
    experiment: Experiment, scale: Scale, methods: Sequence[str], conditions: Sequence[str]
) -> list[Cell]:
    """The cells that match any of `methods` and any of `conditions`. An empty filter keeps all."""
    cells = list((scale.is_reduced and experiment.reduced_cells) or experiment.cells)
    of_methods = _matching(cells, "--methods value", methods, _method_names)
    of_conditions = _matching(cells, "--conditions value", conditions, _condition_names)
    cells = [cell for cell in of_methods if cell in of_conditions]
    require(cells, f"{experiment.name} runs none of these methods under these conditions.")
    return _on_local_data(experiment, cells, scale, conditions) if scale.data else cells


def require_sources(cells: Sequence[Cell], scale: Scale) -> None:
    """Refuses to start a grid that would stop at a dataset which cannot be downloaded."""
    names = dict.fromkeys(cell.condition.dataset for cell in cells if not scale.data)
    flags = [
        f"--source {name}={'ROOT' if DATASETS[name].source == 'data' else 'LABEL_FILE'}"
        for name in names
        if DATASETS[name].source and name not in scale.sources
    ]
    require(
        not flags,
        f"This experiment needs {' and '.join(flags)}. docs/datasets.md says where to get them. "
        "You can also leave datasets out with --conditions, or use your own with --data.",
    )


def _method_names(cell: Cell) -> list[str]:
    return [cell.variant.name.partition(":")[0], cell.variant.name]


def _condition_names(cell: Cell) -> list[str]:
    return [cell.condition.dataset, cell.condition.labels, cell.condition.name]


def _matching(
    cells: list[Cell], kind: str, wanted: Sequence[str], names_of: Callable[[Cell], list[str]]
) -> list[Cell]:
    known = dict.fromkeys(name for cell in cells for name in names_of(cell))
    for name in wanted:
        check_choice(kind, name, known)
    return [cell for cell in cells if not wanted or set(wanted) & set(names_of(cell))]


def _on_local_data(
    experiment: Experiment, cells: list[Cell], scale: Scale, asked_for: Sequence[str]
) -> list[Cell]:
    """One dataset stands in for all, so of conditions with the same labels the first is kept."""
    scores_true_labels = any(measure.key.startswith("clean_") for measure in experiment.measures)
    kept: dict[str, Condition] = {}
    lacking: dict[str, None] = {}
    for condition in dict.fromkeys(cell.condition for cell in cells):
        missing = scale.missing_columns(condition, scores_true_labels)
        require(
            not missing or not {condition.labels, condition.name} & set(asked_for),
            f"{condition.labels} needs a column that {scale.data_name} lacks: "
            f"{', '.join(missing)}. --label-column names the column of true labels.",
        )
        lacking |= dict.fromkeys(missing)
        if not missing:
            kept.setdefault(condition.labels, condition)
    columns = f"a column that {scale.data_name} lacks: {', '.join(lacking)}"
    require(kept, f"Each condition needs {columns}. --label-column names that of true labels.")
    if lacking:
        log.info(f"Leaving out the conditions that need {columns}.")
    return [cell for cell in cells if cell.condition in kept.values()]
