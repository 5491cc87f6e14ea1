"""Loading the output of the `cost-matrix` job as NumPy arrays.

The job stores its matrix in one of three *layouts*:

- `dense`: a row for each input row, with the cost of predicting every node;
- `path`: a row for each input row, with only the nodes on its label's path and their children;
- `label`: a dense row for each distinct label.
"""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hierspark.errors import InputError
from hierspark.io.location import ArrowLocation
from hierspark.io.stored_output import StoredOutput
from hierspark.options.naming import python_names
from hierspark.storage.nodes import NODES

if TYPE_CHECKING:
    import pandas as pd

COSTS = "costs"  # the table's folder in an output


@dataclass(frozen=True)
class CostMatrix:
    """A cost matrix in memory: the cost, in nats, of predicting each node for each row.

    `load_costs` returns one, with its rows sorted by id.

    Attributes
    ----------
    ids : ndarray of shape (n_rows,)
        The id of each row. In the `label` layout, the ids are the labels.
    labels : ndarray of shape (n_rows,)
        The true label of each row. For label sets, each element is an array.
    label_index : ndarray of shape (n_rows,)
        The position of each row's label in `nodes`. For label sets, each element is an array.
    nodes : ndarray of shape (n_nodes,)
        The ids of the taxonomy's nodes, in index order.
    costs : ndarray of float32, of shape (n_rows, n_nodes)
        `costs[i, j]` is the cost of predicting `nodes[j]` for row `i`. In the `path` layout, the
        array is only as wide as its longest row, shorter rows are padded with NaN, and
        `costs[i, j]` belongs to `nodes[indices[i, j]]`.
    indices : ndarray of int32, or None
        In the `path` layout, the node index of each entry of `costs`, padded with −1. In the
        other layouts, None.

    Examples
    --------
    >>> import numpy as np
    >>> from hierspark.storage.costs import CostMatrix
    >>> matrix = CostMatrix(
    ...     ids=np.array([1, 2]),
    ...     labels=np.array(["cat", "dog"]),
    ...     label_index=np.array([1, 2]),
    ...     nodes=np.array(["animal", "cat", "dog"]),
    ...     costs=np.array([[0.5, 0.0, 2.0], [1.5, 2.0, 0.0]], np.float32),
    ...     indices=None,
    ... )
    >>> matrix.nodes[matrix.costs.argmin(axis=1)].tolist()  # the cheapest node of each row
    ['cat', 'dog']
    """

    ids: np.ndarray
    labels: np.ndarray
    label_index: np.ndarray
    nodes: np.ndarray
    costs: np.ndarray
    indices: np.ndarray | None

    def to_long(self) -> "pd.DataFrame":
        """Convert the matrix to long form, with a row for each stored entry.

        Returns
        -------
        pandas.DataFrame
            The columns `id`, `node` and `cost`. The padding of the `path` layout is left out.

        Examples
        --------
        >>> import numpy as np
        >>> from hierspark.storage.costs import CostMatrix
        >>> matrix = CostMatrix(
        ...     ids=np.array([7]),
        ...     labels=np.array(["cat"]),
        ...     label_index=np.array([1]),
        ...     nodes=np.array(["animal", "cat", "dog"]),
        ...     costs=np.array([[0.5, 0.0, 2.0]], np.float32),
        ...     indices=None,
        ... )
        >>> matrix.to_long()
           id    node  cost
        0   7  animal   0.5
        1   7     cat   0.0
        2   7     dog   2.0
        """
        import pandas as pd

        rows, columns = np.nonzero(~np.isnan(self.costs))
        nodes = columns if self.indices is None else self.indices[rows, columns]
        return pd.DataFrame(
            {"id": self.ids[rows], "node": self.nodes[nodes], "cost": self.costs[rows, columns]}
        )


@python_names()
def load_costs(output: str | os.PathLike[str]) -> CostMatrix:
    """Read the output of the `cost-matrix` job into memory, without Spark.

    The dense layout takes 4 bytes for each row and node. Read a larger matrix with Spark, from the
    Parquet folder `costs` in the output.

    Parameters
    ----------
    output : str or path-like
        The job's output folder: a local path, or a URI that pyarrow reaches, such as
        `s3://bucket/costs`.

    Returns
    -------
    CostMatrix
        The costs as NumPy arrays, with the rows sorted by id.

    Raises
    ------
    InputError
        If the folder holds no finished cost matrix, or one of its files is lost or damaged.

    Examples
    --------
    First run the job, as `hierspark cost-matrix` does in a shell:

    >>> import pathlib, tempfile
    >>> from hierspark.cli.main import main
    >>> folder = pathlib.Path(tempfile.mkdtemp())
    >>> _ = (folder / "tree.csv").write_text("child,parent\\ncat,animal\\ndog,animal\\n")
    >>> _ = (folder / "rows.csv").write_text("id,label\\na,cat\\nb,cat\\nc,dog\\nd,dog\\n")
    >>> inputs = [f"--taxonomy={folder}/tree.csv", f"--input={folder}/rows.csv"]
    >>> main(["cost-matrix", *inputs, "--estimator=exact", f"--output={folder}/out"])
    Wrote ...

    Then load its output:

    >>> import hierspark
    >>> matrix = hierspark.load_costs(folder / "out")
    >>> matrix.ids.tolist(), matrix.nodes.tolist()
    (['a', 'b', 'c', 'd'], ['animal', 'cat', 'dog'])
    >>> [round(cost, 3) for cost in matrix.costs[0].tolist()]  # for row "a", a cat
    [0.833, 0.0, 1.167]
    """
    stored = StoredOutput.open(ArrowLocation.of(output), needs=COSTS)
    layout = stored.record["layout"]
    columns = ["id", "label", "label_index", "costs"]
    table = stored.read_table(COSTS, [*columns, "indices"] if layout == "path" else columns)
    if layout != "label" and len(table) != stored.record["rows"]["used"]:
        raise InputError(
            f"{stored.folder / COSTS} has {len(table):,} rows, but its job read "
            f"{stored.record['rows']['used']:,}. Run the job again."
        )
    order = pc.sort_indices(table["id"]).to_numpy()
    positions = np.argsort(order)
    return CostMatrix(
        ids=table["id"].to_numpy()[order],
        labels=table["label"].to_numpy()[order],
        label_index=table["label_index"].to_numpy()[order],
        nodes=stored.read_table(NODES, ["node"])["node"].to_numpy(),
        costs=_to_matrix(table["costs"], positions, np.float32(np.nan)),
        indices=_to_matrix(table["indices"], positions, np.int32(-1)) if layout == "path" else None,
    )


def _to_matrix(lists: pa.ChunkedArray, positions: np.ndarray, padding: np.generic) -> np.ndarray:
    """Put list `i` in row `positions[i]` of a matrix, padded to the length of the longest."""
    width = pc.max(pc.list_value_length(lists)).as_py()
    matrix = np.full((len(lists), width), padding)
    start = 0
    for chunk in lists.chunks:
        part = np.full((len(chunk), width), padding)
        part[np.arange(width) < chunk.value_lengths().to_numpy()[:, None]] = chunk.flatten()
        matrix[positions[start : start + len(chunk)]] = part
        start += len(chunk)
    return matrix
