"""Finding the slices of an evaluation: the distinct values of each `--slice-col`."""

from __future__ import annotations

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from hierspark.errors import InputError

MAX_SLICES = 1000


@dataclass(frozen=True)
class SliceValues:
    """The sorted distinct values of each slice column."""

    by_column: list[pa.Array]

    @staticmethod
    def of(table: pa.Table, n_columns: int) -> SliceValues:
        """Collect the values of the columns `slice_0`, `slice_1`, ... in one part of the input."""
        return SliceValues([_distinct(table[f"slice_{j}"]) for j in range(n_columns)])

    def merged(self, other: SliceValues) -> SliceValues:
        """Combine the values of two parts."""
        pairs = zip(self.by_column, other.by_column, strict=True)
        return SliceValues([_distinct(pa.chunked_array(pair)) for pair in pairs])


def _distinct(values: pa.ChunkedArray) -> pa.Array:
    distinct = pc.unique(values)
    if len(distinct) > MAX_SLICES:
        raise InputError(
            f"A --slice-col has over {MAX_SLICES:,} distinct values. Slice by a coarser column."
        )
    return distinct.sort()
