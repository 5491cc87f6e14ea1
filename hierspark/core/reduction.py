"""Computing over a table that may be in one piece on the driver, or in many on executors."""

from collections.abc import Callable, Iterable
from dataclasses import fields, is_dataclass, replace
from functools import reduce
from typing import Any, Protocol, TypeVar

import pyarrow as pa

T = TypeVar("T")


class Reduce(Protocol):
    """Applies a function to every part of the table, and `merge`s the results.

    All the rows of one spelling of a label are in the same part.
    """

    def __call__(self, function: Callable[[pa.Table], T]) -> T: ...


def in_one_piece(table: pa.Table) -> Reduce:
    """For a table that is on the driver."""
    return lambda function: function(table)


def merge(first: Any, second: Any) -> Any:
    """Add two results of the same shape. An object with its own ``merged`` decides for itself."""
    if hasattr(first, "merged"):
        return first.merged(second)
    if is_dataclass(first) and not isinstance(first, type):
        pairs = ((f.name, getattr(first, f.name), getattr(second, f.name)) for f in fields(first))
        return replace(first, **{name: merge(a, b) for name, a, b in pairs})
    if isinstance(first, list):
        return [merge(a, b) for a, b in zip(first, second, strict=True)]
    return first + second


def merge_all(results: Iterable[Any]) -> Any:
    """The `merge` of them all, or None if there are none."""
    rest = iter(results)
    return reduce(merge, rest, next(rest, None))
