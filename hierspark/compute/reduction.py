"""Computing over a table that may be in one piece on the driver, or in many on executors."""

from collections.abc import Callable, Iterable
from dataclasses import fields, is_dataclass, replace
from typing import Any, Protocol, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

T = TypeVar("T")


class Reduce(Protocol):
    """Applies a function to every part of the table, and `merge`s the results.

    All the rows of one spelling of a label are in the same part.
    """

    def __call__(self, function: Callable[[pa.Table], T]) -> T: ...


def in_one_piece(table: pa.Table) -> Reduce:
    """For a table that is on the driver."""
    return lambda function: function(table)


def in_parts(table: pa.Table, part_rows: int) -> Reduce:
    """For a table whose rows need more memory while a function reads them than as they are.

    A part has about `part_rows` rows, or more where a single label has more.
    """
    if table.num_rows <= part_rows:
        return in_one_piece(table)
    labels = table["label"].combine_chunks()
    code = pc.dictionary_encode(labels, null_encoding="encode").indices.to_numpy()
    sizes = np.bincount(code)
    part_of_row = ((np.cumsum(sizes) - sizes) // part_rows).astype(np.int32)[code]
    parts = np.unique(part_of_row)
    return lambda function: merge_all(
        function(table.filter(pa.array(part_of_row == part))) for part in parts
    )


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
    total = None
    for result in results:
        total = result if total is None else merge(total, result)
        del result  # it may be large, and the next is made before the name is bound again
    return total
