"""Declaring options as dataclass fields, and converting and checking their values.

One declaration serves the command line, config files, Python arguments and MLlib Params.
"""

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
    table: bool = False,
) -> Any:
    """Declare a field of an `Options` class.

    The field's annotation gives the type of its values. A tuple makes the flag repeatable, and a
    `Literal` lists its choices.

    Parameters
    ----------
    default : object
        The value if the option is absent or None.
    help : str
        The text that `--help` shows.
    metavar : str, optional
        The placeholder for the value in `--help`. By default it is the list of choices.
    minimum, maximum : float, optional
        Inclusive bounds for a number.
    required : bool, default=False
        Whether an absent or empty value is an error.
    stored : bool, default=False
        Whether the value names the output folder of another job.
    table : bool, default=False
        Whether the value is a small table: a path, or in Python a DataFrame.
    """
    metadata = {
        "help": help,
        "metavar": metavar,
        "minimum": minimum,
        "maximum": maximum,
        "required": required,
        "stored": stored,
        "table": table,
    }
    return field(default=default, metadata=metadata)


def flag(name: str) -> str:
    """Return the command line's spelling of an option: `--text-col` for `text_col`."""
    return "--" + name.replace("_", "-")


@dataclass(frozen=True)
class Spec:
    """The declaration of one option.

    Attributes
    ----------
    field : dataclasses.Field
        The field, which has the option's name and default.
    kind : type or tuple of str
        The type of a single value, or the choices.
    repeatable : bool
        Whether the option holds a tuple of values.
    help, metavar, minimum, maximum, required, stored, table
        The arguments of `option`.
    """

    field: Field[Any]
    kind: Any
    repeatable: bool
    help: str
    metavar: str | None
    minimum: float
    maximum: float
    required: bool
    stored: bool
    table: bool

    def convert(self, value: Any) -> Any:
        """Convert a value from Python, YAML or the command line, or raise `InputError`."""
        if value is None:
            value = self.field.default
        if self.repeatable:
            items = value if isinstance(value, list | tuple) else [value]
            value = tuple(map(self._convert_item, items))
        elif value is not None:
            value = self._convert_item(value)
        if self.required and value in (None, (), ""):
            raise InputError(f"{flag(self.field.name)} is required: {self.help}")
        return value

    def _convert_item(self, value: Any) -> Any:
        if self.kind in (int, float):
            number = _to_number(value, self.kind)
            if number is None or not self.minimum <= number <= self.maximum:
                raise self._invalid(value, self._describe_number())
            return number
        if self.table and not hasattr(type(value), "columns"):
            if not (isinstance(value, str | os.PathLike) and value):
                raise self._invalid(value, "a file or a DataFrame")
            return os.fspath(value)
        if self.kind is str:
            if isinstance(value, bool) or not isinstance(value, str | os.PathLike | int):
                raise self._invalid(value, "one piece of text")
            return str(value)
        if self.kind is bool and not isinstance(value, bool):
            raise self._invalid(value, "true or false")
        if isinstance(self.kind, tuple) and value not in self.kind:
            raise self._invalid(value, f"one of {', '.join(self.kind)}")
        # A Python caller may pass the DataFrame that the folder would hold.
        if self.stored and not (
            isinstance(value, str | os.PathLike) or hasattr(value, "sparkSession")
        ):
            raise self._invalid(value, "one folder")
        return value

    def _describe_number(self) -> str:
        expected = "a whole number" if self.kind is int else "a number"
        if self.minimum > -math.inf:
            expected += f" of at least {self.minimum:g}"
        if self.maximum < math.inf:
            expected += f" and at most {self.maximum:g}"
        return expected

    def _invalid(self, value: Any, expected: str) -> InputError:
        return InputError(f"{flag(self.field.name)} must be {expected}, not {value!r}.")


@dataclass(frozen=True, kw_only=True)
class Options:
    """The base of every group of options. Construction converts and checks the values."""

    def __post_init__(self) -> None:
        for name, spec in specs(type(self)).items():
            object.__setattr__(self, name, spec.convert(getattr(self, name)))
        self.check()

    def check(self) -> None:
        """Raise `InputError` for options that conflict. An override must call `super().check()`."""

    @classmethod
    def of(cls: type[AnyOptions], values: Mapping[str, Any]) -> AnyOptions:
        """Build from a mapping. An unknown key is an error, which suggests the nearest name."""
        known = specs(cls)
        for name in values:
            if name not in known:
                near = difflib.get_close_matches(name, known, n=1)
                remedy = f"Did you mean {near[0]!r}?" if near else f"Use: {', '.join(known)}."
                raise InputError(f"Unknown option {name!r}. {remedy}")
        return cls(**values)

    @classmethod
    def of_arguments(cls: type[AnyOptions], arguments: Mapping[str, Any]) -> AnyOptions:
        """Build from a function's `locals()`, ignoring the names that are not options."""
        return cls(**{name: arguments[name] for name in specs(cls) if name in arguments})

    def values(self, group: type[Options] | None = None) -> dict[str, Any]:
        """Return the values by name: all of them, or only those of the base class `group`."""
        return {name: getattr(self, name) for name in specs(group or type(self))}

    @property
    def stored_outputs(self) -> dict[str, Any]:
        """The outputs of other jobs that these options name, by the name of the option."""
        return {
            name: getattr(self, name)
            for name, spec in specs(type(self)).items()
            if spec.stored and getattr(self, name) not in (None, "", "self")
        }


def specs(group: type) -> dict[str, Spec]:
    """Return the declarations of an `Options` class, by the name of the option."""
    return {spec.field.name: spec for spec in _read_specs(group)}


@cache
def _read_specs(group: Any) -> tuple[Spec, ...]:
    hints = get_type_hints(group)
    return tuple(_read_spec(declared, hints[declared.name]) for declared in fields(group))


def _read_spec(declared: Field[Any], hint: Any) -> Spec:
    repeatable = get_origin(hint) is tuple
    if repeatable or type(None) in get_args(hint):  # tuple[X, ...] or X | None
        hint = get_args(hint)[0]
    kind = get_args(hint) if get_origin(hint) is Literal else hint
    return Spec(declared, kind, repeatable, **declared.metadata)


def _to_number(value: Any, kind: type) -> Any:
    """Convert to a finite int or float, or return None if that would change the value."""
    try:
        number = kind(value)
        is_exact = isinstance(value, str) or (number == value and not isinstance(value, bool))
        return number if is_exact and math.isfinite(number) else None
    except (TypeError, ValueError, OverflowError):
        return None
