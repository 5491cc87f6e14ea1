"""Options as frozen dataclasses: one declaration serves flags, config keys and Python arguments."""

from __future__ import annotations

import difflib
import math
import os
from collections.abc import Mapping
from dataclasses import Field, dataclass, field, fields
from functools import cache
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from hierspark.errors import InputError

AnyOptions = TypeVar("AnyOptions", bound="Options")


def option(
    default: Any,
    help: str,
    metavar: str | None = None,
    *,
    minimum: float = -math.inf,
    maximum: float = math.inf,
    required: bool = False,
    stored: bool = False,
) -> Any:
    """Declare an option. A tuple is a repeatable flag, and a ``Literal`` lists the choices.

    A `stored` option names the output of another job.
    """
    about = {"help": help, "metavar": metavar, "range": (minimum, maximum)}
    return field(default=default, metadata=about | {"required": required, "stored": stored})


def flag(name: str) -> str:
    """The command line's spelling of an option."""
    return "--" + name.replace("_", "-")


@dataclass(frozen=True)
class Spec:
    """What a declaration says about one option. `kind` is a type, or a tuple of choices."""

    field: Field[Any]
    kind: Any
    repeatable: bool

    def convert(self, value: Any) -> Any:
        """`value` in the declared type, from Python, YAML or the command line."""
        if value is None:
            value = self.field.default
        if self.repeatable:
            value = tuple(map(self._one, value if isinstance(value, list | tuple) else [value]))
        elif value is not None:
            value = self._one(value)
        if self.field.metadata["required"] and value in (None, (), ""):
            raise InputError(f"{flag(self.field.name)} is required: {self.field.metadata['help']}")
        return value

    def _one(self, value: Any) -> Any:
        minimum, maximum = self.field.metadata["range"]
        if isinstance(self.kind, tuple):
            valid, expected = value in self.kind, "one of " + ", ".join(self.kind)
        elif self.kind is bool:
            valid, expected = isinstance(value, bool), "true or false"
        elif self.kind is str:
            valid = isinstance(value, str | os.PathLike | int) and not isinstance(value, bool)
            value, expected = str(value) if valid else value, "one piece of text"
        elif self.kind in (int, float):
            number = _number(value, self.kind)
            valid = number is not None and minimum <= number <= maximum
            value = number if valid else value
            expected = "a whole number" if self.kind is int else "a number"
            expected += f" of at least {minimum:g}" * (minimum > -math.inf)
            expected += f" and at most {maximum:g}" * (maximum < math.inf)
        elif self.field.metadata["stored"]:  # in Python, also the DataFrame that it would hold
            valid = isinstance(value, str | os.PathLike) or hasattr(value, "sparkSession")
            expected = "one folder"
        else:
            return value
        if not valid:
            raise InputError(f"{flag(self.field.name)} must be {expected}, not {value!r}.")
        return value


@dataclass(frozen=True, kw_only=True)
class Options:
    """Converts and checks its fields on construction."""

    def __post_init__(self) -> None:
        for name, spec in specs(type(self)).items():
            object.__setattr__(self, name, spec.convert(getattr(self, name)))
        self.check()

    def check(self) -> None:
        """Refuse combinations that cannot be honoured. Overrides call this one too."""

    @classmethod
    def of(cls: type[AnyOptions], values: Mapping[str, Any]) -> AnyOptions:
        """From a mapping, in which an unknown key is an error."""
        known = specs(cls)
        for name in values:
            if name not in known:
                near = difflib.get_close_matches(name, known, n=1)
                remedy = f"Did you mean {near[0]!r}?" if near else f"Use: {', '.join(known)}."
                raise InputError(f"Unknown option {name!r}. {remedy}")
        return cls(**values)

    @classmethod
    def of_arguments(cls: type[AnyOptions], arguments: Mapping[str, Any]) -> AnyOptions:
        """Build from a function's ``locals()``, ignoring the names that are not options."""
        return cls(**{name: arguments[name] for name in specs(cls) if name in arguments})

    def values(self, group: type[Options] | None = None) -> dict[str, Any]:
        """All options by name, or those that `group` declares."""
        return {name: getattr(self, name) for name in specs(group or type(self))}

    @property
    def stored_outputs(self) -> dict[str, Any]:
        """The outputs of other jobs that are read, by the name of their option."""
        stored = (name for name, spec in specs(type(self)).items() if spec.field.metadata["stored"])
        values = {name: getattr(self, name) for name in stored}
        return {name: value for name, value in values.items() if value not in (None, "", "self")}


def specs(group: type) -> dict[str, Spec]:
    """The options of `group`, by name."""
    return dict(_specs(group))


@cache
def _specs(group: Any) -> dict[str, Spec]:
    hints = get_type_hints(group)
    found = {}
    for each in fields(group):
        hint = hints[each.name]
        repeatable = get_origin(hint) is tuple
        if repeatable or type(None) in get_args(hint):
            hint = get_args(hint)[0]
        found[each.name] = Spec(
            each, get_args(hint) if get_origin(hint) is Literal else hint, repeatable
        )
    return found


def _number(value: Any, kind: type) -> Any:
    try:
        number = kind(value)
        exact = isinstance(value, str) or (number == value and not isinstance(value, bool))
        return number if exact and math.isfinite(number) else None
    except (TypeError, ValueError, OverflowError):
        return None
