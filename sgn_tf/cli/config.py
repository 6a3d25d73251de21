"""Reads gin into a plain `Recipe`. Gin's global state goes no further than this file."""

from __future__ import annotations

import ast
import re
import tokenize
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import make_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import gin
from gin.config_parser import BindingStatement, ConfigParser, ParserDelegate

from sgn_tf._util.errors import SgnError, require
from sgn_tf._util.validation import check_number
from sgn_tf.cli.lookup import find_config
from sgn_tf.cli.paper_values import TABLES_EPOCHS, paper_values
from sgn_tf.data.options import OPTIONS
from sgn_tf.runs.directory import Record
from sgn_tf.runs.settings import Training

if TYPE_CHECKING:
    from sgn_tf.recipe import Length, Recipe

_DataNames = make_dataclass("_DataNames", ["data", "test_data", *OPTIONS])
_SCOPED_OWNERS = ("fit", "Classifier", "load_dataset")
_INCLUDE = re.compile(r"""^include\s*(['"])(?P<name>.*?)\1""", re.MULTILINE)


class _Line(NamedTuple):
    """A binding, and where it stands."""

    file: Path | None  # None for the command line
    scope: str
    name: str  # such as fit.epochs
    value: Any  # None for a macro


def read_data_settings(
    config: Path | None, bindings: Sequence[str], flags: Mapping[str, Any], stored: Record | None
) -> dict[str, Any] | None:
    """The arguments of `load_dataset`, without TensorFlow. None if they depend on the method."""
    _register_light_owners()
    with _parsed(config, bindings, skip_unknown=True):
        for name, value in flags.items():
            if not name.startswith("Classifier."):
                gin.bind_parameter(name, value)
        scoped = re.search(r"/(load_dataset\.|fit\.seed)", gin.config_str())
        return None if scoped else _data_settings("", stored)


def read_gin(
    config: Path | None,
    bindings: Sequence[str],
    flags: Mapping[str, Any],
    stored: Record | None = None,
) -> Recipe:
    """Flags override bindings, then come the file, the `stored` run and the paper's tables."""
    from sgn_tf.classifier import Classifier
    from sgn_tf.methods.base import all_methods, method_class
    from sgn_tf.recipe import Length, Recipe
    from sgn_tf.training.plan import Plan

    asked: Record = {"method": {"name": "sgn"}, "model": {}, "fit": {}}
    if stored:
        Plan.from_record(stored)  # refuses names that this release lacks
        asked = stored["request"]
    methods = {method.__name__: method for method in all_methods().values()}
    _register_light_owners()
    _register("Classifier", Classifier, denylist=["strategy"])
    for name, owner in methods.items():
        _register(name, owner)
    with _parsed(config, bindings) as lines:
        for name, value in flags.items():
            gin.bind_parameter(name, value)
        method = method_class(_bound("Classifier").get("method", asked["method"]["name"]))
        scope = method.__name__
        for binding in bindings:
            owner_name = binding.partition(".")[0].strip()
            if owner_name != scope and owner_name in methods:
                raise SgnError(
                    f"--gin {binding} has no effect, because the method is {method.name}. Leave "
                    f"it out, or give --method {methods[owner_name].name}."
                )
        deciding = _deciding(lines, scope)
        for name, line in deciding.items():
            if not line.scope and name.partition(".")[0] in _SCOPED_OWNERS:
                gin.bind_parameter(f"{scope}/{name}", gin.query_parameter(name))
        for name, value in flags.items():
            gin.bind_parameter(f"{scope}/{name}", value)
        training = asked["fit"] | _bound(f"{scope}/fit")
        model = asked["model"] | _bound(f"{scope}/Classifier")
        Training(**training)
        data = _data_settings(f"{scope}/", stored)
        kept = dict(asked["method"])
        kept = kept if kept.pop("name") == method.name else {}
        tuned = paper_values(_bound("paper").get("tables"), data, scope)
        compare = _bound("train").get("compare", False)
        require(compare in (True, False), f"train.compare must be True or False; got {compare!r}.")
        lengths = {f"{scope}.{name}": Length(TABLES_EPOCHS) for name in tuned if name not in kept}
        lengths = {name: length for name, length in lengths.items() if name not in deciding}
        for name, line in deciding.items():
            if line.file and (length := _stated_length(lines, line.file, scope)):
                lengths[name] = length
        return Recipe(
            data=data,
            method=method(**tuned | kept | _bound(scope)),
            model={name: value for name, value in model.items() if name != "method"},
            training=training,
            compare=bool(compare),
            lengths=lengths,
        )


def _deciding(lines: Sequence[_Line], scope: str) -> dict[str, _Line]:
    """The last line for each name. `CE/fit.epochs` outranks `fit.epochs` in its own file only."""
    deciding: dict[str, _Line] = {}
    for line in lines:
        earlier = deciding.get(line.name)
        yields = not line.scope and earlier and earlier.scope and earlier.file == line.file
        if line.scope in ("", scope) and not yields:
            deciding[line.name] = line
    return deciding


def _stated_length(lines: Sequence[_Line], file: Path, scope: str) -> Length | None:
    from sgn_tf.recipe import Length

    own = _deciding([line for line in lines if line.file == file], scope)
    names = ("fit.epochs", "fit.batch_size", "paper.rows")
    values: list[Any] = [own[name].value if name in own else None for name in names]
    for name, value in zip(names, values, strict=True):
        check_number(f"{name} in {file}", value, 1, whole=True)
    return Length(*values) if values[0] else None


def _train(compare: bool = False) -> None:
    """`train.compare` also trains cross-entropy."""


def _paper(tables: str | None = None, rows: int | None = None) -> None:
    """`paper.tables` names the dataset whose values in Tables 5 and 6 apply.

    `paper.rows` is the size of the epoch for which the values in the same file were chosen.
    """


def _register_light_owners() -> None:
    for name, owner in (
        ("load_dataset", _DataNames),
        ("fit", Training),
        ("train", _train),
        ("paper", _paper),
    ):
        _register(name, owner)


def _register(name: str, owner: Any, denylist: Sequence[str] | None = None) -> None:
    with gin.config.interactive_mode():  # allows registering again, when plugins have come
        gin.external_configurable(owner, name, module="sgn_tf", denylist=denylist)


@contextmanager
def _parsed(
    config: Path | None, bindings: Sequence[str], *, skip_unknown: bool = False
) -> Iterator[list[_Line]]:
    gin.clear_config()
    try:
        lines = _parse_file(config, skip_unknown) if config else []
        given: dict[str, str] = {}
        for binding in bindings:
            name, _, value = (part.strip() for part in _with_quotes(binding).partition("="))
            require(given.setdefault(name, value) == value, f"--gin sets {name} twice.")
            lines += _parse(_with_quotes(binding), f"--gin {binding}", skip_unknown)
        yield lines
    finally:
        gin.clear_config()


def _with_quotes(binding: str) -> str:
    """Restores the quotes that a shell strips from `--gin fit.optimizer='adam'`."""
    name, _, value = (part.strip() for part in binding.partition("="))
    if value and value[0] not in "%@[({'\"" and "\n" not in value:
        try:
            ast.literal_eval(value)
        except (ValueError, SyntaxError):
            return f"{name} = {value!r}"
    return binding.strip()


def _bound(selector: str) -> dict[str, Any]:
    try:
        return dict(gin.get_bindings(selector))
    except TypeError as error:
        raise SgnError(f"A value of {selector} uses a macro that is not defined.") from error


def _data_settings(scope: str, stored: Record | None) -> dict[str, Any]:
    settings = _bound(f"{scope}load_dataset")
    for name, value in settings.items():
        default = OPTIONS[name].default if name in OPTIONS else None
        parts = value if default == () and isinstance(value, list | tuple) else [value]
        require(
            isinstance(default, int | float)
            or (name == "first_year" and isinstance(value, int))
            or all(isinstance(part, str) for part in parts)
            or (value is None and default is None),
            f"load_dataset.{name} must be text in quotes; got {value!r}.",
        )
    defaults = {"data": None, "seed": _bound(f"{scope}fit").get("seed", 0)}
    return defaults | (stored["data"]["options"] if stored else {}) | settings


def _parse_file(path: Path, skip_unknown: bool, within: Sequence[Path] = ()) -> list[_Line]:
    """Follows includes itself: gin seeks them neither beside a file nor among the recipes."""
    require(not any(map(path.samefile, within)), f"{path} includes itself.")
    try:
        rest = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise SgnError(f"Cannot read {path} as UTF-8 text: {error}.") from error
    lines = []
    while include := _INCLUDE.search(rest):
        before = rest[: include.start()]
        lines += _parse(before, path, skip_unknown)
        included = find_config(include["name"], beside=path.parent)
        lines += _parse_file(included, skip_unknown, [*within, path])
        rest = "\n" * before.count("\n") + rest[include.end() :]  # keeps the line numbers
    return lines + _parse(rest, path, skip_unknown)


def _parse(text: str, where: Path | str, skip_unknown: bool) -> list[_Line]:
    try:
        gin.parse_config(text, skip_unknown)
    except (SyntaxError, tokenize.TokenError) as error:
        has_line = isinstance(error, SyntaxError) and "\n" in text
        line = f", line {getattr(error, 'lineno', 1)}" if has_line else ""
        raise SgnError(
            f"{where}{line}: cannot read this. Write Owner.name = value, with text in quotes."
        ) from error
    except (ValueError, KeyError, ImportError, OSError) as error:
        raise SgnError(f"{where}: {str(error).splitlines()[0]}") from error
    file = where if isinstance(where, Path) else None
    return [
        _Line(file, found.scope, f"{found.selector.split('.')[-1]}.{found.arg_name}", found.value)
        for found in ConfigParser(text, _LiteralsOnly())
        if isinstance(found, BindingStatement) and found.arg_name
    ]


class _LiteralsOnly(ParserDelegate):
    def configurable_reference(self, scoped_configurable_name: str, evaluate: bool) -> None:
        return None

    def macro(self, macro_name: str) -> None:
        return None
