"""The pass that precedes all others: it checks the cells, and finds which slices occur."""

from __future__ import annotations

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from hierspark.errors import InputError
from hierspark.options.steps import BAD_WEIGHT

MAX_SLICES = 1000


@dataclass(frozen=True)
class Inventory:
    """Each slice column's values."""

    slices: list[pa.Array]

    @staticmethod
    def of(cells: pa.Table, slice_columns: int) -> Inventory:
        """From one table of cells, in which a bad weight is NaN and a bad confidence −1."""
        if not pc.all(pc.is_finite(cells["weight"]), min_count=0).as_py():
            raise InputError(BAD_WEIGHT)
        for name in cells.column_names:
            if name.startswith("confidence") and pc.any(pc.less(cells[name], 0)).as_py():
                raise InputError(
                    "A --confidence-col holds a value outside 0 to 1. Give probabilities."
                )
        return Inventory([_distinct(cells[f"slice_{j}"]) for j in range(slice_columns)])

    def merged(self, other: Inventory) -> Inventory:
        """Of both parts."""
        pairs = zip(self.slices, other.slices, strict=True)
        return Inventory([_distinct(pa.chunked_array(both)) for both in pairs])


def _distinct(values: pa.ChunkedArray) -> pa.Array:
    distinct = pc.unique(values)
    if len(distinct) > MAX_SLICES:
        raise InputError(
            f"A --slice-col has over {MAX_SLICES:,} distinct values. Slice by a coarser column."
        )
    return distinct.sort()
