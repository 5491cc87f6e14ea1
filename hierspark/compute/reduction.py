"""Map and reduce over the parts of an Arrow table.

A table may be in one piece on the driver, or in many on executors. Code that takes a `Reduce`
works with either: it gives a function of one part, and gets the sum of that function's results.
This module has the reducers for a table in memory, and `merge`, which defines the sum.
"""

from collections.abc import Callable, Iterable
from dataclasses import fields, is_dataclass, replace
from typing import Any, Protocol, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

T = TypeVar("T")

_ROWS_IN_A_PART = 250_000
_USUAL_DEPTH = 20


class Reduce(Protocol):
    """A table in parts. Calling it applies a function to every part and merges the results.

    All rows with the same value in the ``label`` column are in the same part.
    """

    def __call__(self, function: Callable[[pa.Table], T]) -> T: ...


def in_one_piece(table: pa.Table) -> Reduce:
    """Return a `Reduce` that passes the whole table as a single part."""
    return lambda function: function(table)


def rows_in_a_part(depth: int, n_classifiers: int = 1) -> int:
    """Choose `part_rows` for labels and predictions, each of which takes memory for every level."""
    return max(_ROWS_IN_A_PART * _USUAL_DEPTH // max(depth, _USUAL_DEPTH) // n_classifiers, 1)


def in_parts(table: pa.Table, part_rows: int) -> Reduce:
    """Return a `Reduce` that passes a table in parts, to bound the memory that a function uses.

    Parameters
    ----------
    table : pyarrow.Table
        A table with a ``label`` column.
    part_rows : int
        The approximate size of a part. A part is larger if a single label has more rows.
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
    """Add two results of the same structure.

    An object with a ``merged`` method is merged by it. Other dataclasses are merged field by
    field, lists item by item, and everything else with ``+``.
    """
    if hasattr(first, "merged"):
        return first.merged(second)
    if is_dataclass(first) and not isinstance(first, type):
        names = [field.name for field in fields(first)]
        sums = {name: merge(getattr(first, name), getattr(second, name)) for name in names}
        return replace(first, **sums)
    if isinstance(first, list):
        return [merge(a, b) for a, b in zip(first, second, strict=True)]
    return first + second


def merge_all(results: Iterable[Any]) -> Any:
    """Merge results one at a time. Return None if there are none."""
    total = None
    for result in results:
        total = result if total is None else merge(total, result)
        del result  # free it before the next one is computed, as both may be large
    return total
