"""The result of an evaluation, as small tables."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

import pandas as pd
import pyarrow as pa

_TYPES = {
    pa.string(): "classifier versus metric column slice node name path label label_name prediction "
    "prediction_name kind verdict gate rarest_node",
    pa.int64(): "rows support predicted",
    pa.int32(): "index depth",
    pa.bool_(): "passed landing_failed",
    pa.list_(pa.string()): "examples",
}
_TYPE_OF = {column: kind for kind, columns in _TYPES.items() for column in columns.split()}


@dataclass(frozen=True, repr=False)
class EvaluationTables:
    """Each table is written under its name; docs/evaluation.md gives their columns."""

    metrics: pd.DataFrame
    comparisons: pd.DataFrame
    gates: pd.DataFrame
    slices: pd.DataFrame
    per_node: pd.DataFrame
    subtrees: pd.DataFrame
    confusions: pd.DataFrame
    changes: pd.DataFrame
    curve: pd.DataFrame
    bounds: pd.DataFrame
    nodes: pd.DataFrame
    cautions: list[str]
    facts: dict[str, Any]

    @property
    def passed(self) -> bool:
        """Whether every gate passed."""
        return bool(self.gates.passed.all())

    def tables(self) -> dict[str, pa.Table]:
        """All but the nodes, with fixed types even when empty, and null for what is undefined."""
        found = {field.name: getattr(self, field.name) for field in fields(EvaluationTables)}
        return {
            name: pa.table({c: _typed(table[c], _TYPE_OF.get(c, pa.float64())) for c in table})
            for name, table in found.items()
            if isinstance(table, pd.DataFrame) and name != "nodes"
        }


def _typed(column: pd.Series, kind: pa.DataType) -> pa.Array:
    is_number = pa.types.is_floating(kind)
    return pa.array(column.to_numpy(float if is_number else object), kind, from_pandas=True)
