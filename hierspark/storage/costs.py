"""A stored cost matrix, as NumPy arrays."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hierspark.errors import InputError
from hierspark.io.location import ArrowLocation
from hierspark.io.stored_output import StoredOutput
from hierspark.storage.nodes import NODES

if TYPE_CHECKING:
    import pandas as pd

COSTS = "costs"


@dataclass(frozen=True)
class CostMatrix:
    """A cost matrix in memory, with its rows sorted by id.

    Attributes
    ----------
    ids, labels : (rows,) each row's id and label; in the label layout the ids are the labels
    label_index : (rows,) the label's position in `nodes`; for label sets, both hold arrays
    nodes : (d,) the node ids in index order
    costs : (rows, d) float32; in the path layout (rows, widest row), padded with NaN
    indices : in the path layout the node of each cell, padded with −1; otherwise None
    """

    ids: np.ndarray
    labels: np.ndarray
    label_index: np.ndarray
    nodes: np.ndarray
    costs: np.ndarray
    indices: np.ndarray | None

    def to_long(self) -> "pd.DataFrame":
        """The long form: id, node and cost, with a row for each stored cell."""
        import pandas as pd

        rows, columns = np.nonzero(~np.isnan(self.costs))
        nodes = columns if self.indices is None else self.indices[rows, columns]
        return pd.DataFrame(
            {"id": self.ids[rows], "node": self.nodes[nodes], "cost": self.costs[rows, columns]}
        )


def load_costs(output: str | os.PathLike[str]) -> CostMatrix:
    """Read the ``--output`` of ``cost-matrix`` into memory, with no Spark."""
    stored = StoredOutput.open(ArrowLocation.of(output), needs=COSTS)
    is_path = stored.record["layout"] == "path"
    table = stored.read_table(COSTS, ["id", "label", "label_index", COSTS] + ["indices"] * is_path)
    if stored.record["layout"] != "label" and len(table) != (used := stored.record["rows"]["used"]):
        raise InputError(
            f"{stored.folder / COSTS} has {len(table):,} rows, but its job read {used:,}. "
            "Run the job again."
        )
    order = pc.sort_indices(table["id"]).to_numpy()
    destination = np.argsort(order)
    return CostMatrix(
        ids=table["id"].to_numpy()[order],
        labels=table["label"].to_numpy()[order],
        label_index=table["label_index"].to_numpy()[order],
        nodes=stored.read_table(NODES, ["node"])["node"].to_numpy(),
        costs=_padded(table[COSTS], destination, np.float32(np.nan)),
        indices=_padded(table["indices"], destination, np.int32(-1)) if is_path else None,
    )


def _padded(lists: pa.ChunkedArray, destination: np.ndarray, padding: np.generic) -> np.ndarray:
    width = pc.max(pc.list_value_length(lists)).as_py()
    matrix, start = np.full((len(lists), width), padding), 0
    for chunk in lists.chunks:
        part = np.full((len(chunk), width), padding)
        part[np.arange(width) < chunk.value_lengths().to_numpy()[:, None]] = chunk.flatten()
        matrix[destination[start : start + len(chunk)]] = part
        start += len(chunk)
    return matrix
