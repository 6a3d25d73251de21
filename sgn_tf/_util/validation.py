"""Checks of settings, which may come untyped from a gin file."""

import dataclasses
import math
import numbers
from collections.abc import Collection, Mapping
from typing import Any

from sgn_tf._util.errors import require, unknown_name


def check_number(
    name: str,
    value: object,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    above: bool = False,
    below: bool = False,
    whole: bool = False,
) -> None:
    """Accepts None, which means "derive it". `above` and `below` exclude the bounds."""
    if value is None:
        return
    kind = numbers.Integral if whole else numbers.Real
    is_number = isinstance(value, kind) and not isinstance(value, bool)
    number = float(value) if is_number else math.nan  # type: ignore[arg-type]
    fits = (number > low if above else number >= low) and (
        number < high if below else number <= high
    )
    bounds = [f"{'above' if above else 'at least'} {low:g}"] if low > -math.inf else []
    bounds += [f"{'below' if below else 'at most'} {high:g}"] if high < math.inf else []
    wanted = ", ".join(["a whole number" if whole else "a number", *bounds])
    require(fits and math.isfinite(number), f"{name} must be {wanted}; got {value!r}.")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if value is not None and not (isinstance(value, str) and value in choices):
        raise unknown_name(name, value, choices)


def check_kinds(settings: Any) -> None:
    """A dataclass's switches must be real booleans, and only its open settings may be None."""
    for field in dataclasses.fields(settings):
        value = getattr(settings, field.name)
        require(value is not None or field.default is None, f"{field.name} cannot be None.")
        if isinstance(field.default, bool):
            require(value in (True, False), f"{field.name} must be True or False; got {value!r}.")


def check_names(kind: str, given: Mapping[str, object], settings_class: Any) -> None:
    known = [field.name for field in dataclasses.fields(settings_class)]
    for name in given:
        check_choice(kind, name, known)
