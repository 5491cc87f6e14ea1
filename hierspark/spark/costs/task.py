"""Computing the rows of the cost matrix, on the executors.

The rows come in *blocks*: random samples of the table, chosen by a hash of the row id. All rows
of a block are in one partition.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hierspark.errors import InputError
from hierspark.labels.label_sets import LabelSets
from hierspark.labels.marginals import Marginals
from hierspark.labels.raw_labels import CHANGED_INPUT, LabelCodes
from hierspark.loss.exact_costs import ExactCosts
from hierspark.loss.penalties import Penalties
from hierspark.loss.permutations import Permutations
from hierspark.loss.scan import Scan, start_scan
from hierspark.options.steps import CostKind
from hierspark.spark.runtime import arrow
from hierspark.spark.runtime.arrow import Columns
from hierspark.storage.weighting import Weighting


@dataclass(frozen=True)
class CostTask:
    """All that an executor needs to compute the costs of its blocks.

    Attributes
    ----------
    codes : LabelCodes
        The node of each raw label.
    marginals : Marginals
        The label counts of the whole table, over the taxonomy with any added leaves.
    weighting : Weighting
        The added leaves, and the edge weights of the closed form.
    penalties : Penalties or None
        The prices of the edges, over the same taxonomy as `marginals`.
    kind : {"calibrated", "augmented", "figure2"}
        The kind of cost.
    is_path : bool
        Whether a row holds the costs of its label's path and that path's children, or of all nodes.
    has_sets : bool
        Whether ``label`` and ``label_index`` are written as arrays.
    rounds : int
        The number of scans to average, or 0 for the closed form.
    seed : int
        The seed of the scans.
    n_blocks : int
        The number of blocks. A row's block is its hash modulo this.
    batch_rows : int
        The largest number of rows in a batch of the output.
    """

    codes: LabelCodes
    marginals: Marginals
    weighting: Weighting
    penalties: Penalties | None
    kind: CostKind
    is_path: bool
    has_sets: bool
    rounds: int
    seed: int
    n_blocks: int
    batch_rows: int

    def compute_partition(self, batches: Iterator[Columns]) -> Iterator[Columns]:
        """Turn batches of (hash, id, raw label, kept columns) into batches of the costs table.

        A block with a null or repeated id is left out. The driver then finds rows missing, and
        names those ids.
        """
        received = list(batches)
        if not received:
            return
        names = ["hash", "id", "label", *(f"kept_{i}" for i in range(len(received[0]) - 3))]
        table = pa.Table.from_batches([pa.record_batch(batch, names) for batch in received])
        # Neighbours share much of their scans. In the order of the hash, they are unrelated rows.
        table = table.sort_by([("hash", "ascending"), ("id", "ascending")])
        block_of_row = table["hash"].to_numpy() % self.n_blocks
        for block in np.unique(block_of_row).tolist():
            rows = table.filter(pa.array(block_of_row == block))
            if _are_valid_ids(rows["id"]):
                yield from self._compute_block(rows, block)

    def _compute_block(self, rows: pa.Table, block: int) -> Iterator[Columns]:
        labels = self.weighting.nodes.relabelling.labels(self.codes.encode(rows["label"]))
        scan = self._start_scan(labels, block) if self.rounds else None
        label_columns = self._label_columns(labels)
        start = 0
        for batch in rows.to_batches(self.batch_rows):
            _, ids, _, *kept = batch.columns
            part = slice(start, start + len(ids))
            start = part.stop
            if self.is_path:
                costs = scan.path(len(ids)) if scan else self._exact.path(labels.take(part))
                cost_columns = arrow.sparse_lists(costs)
            else:
                costs = scan.dense(len(ids)) if scan else self._exact.dense(labels.take(part))
                cost_columns = [arrow.dense_lists(costs)]
            label, label_index = (column.take(labels.code[part]) for column in label_columns)
            yield [ids, label, label_index, *cost_columns, *kept]

    def _start_scan(self, labels: LabelSets, block: int) -> Scan:
        taxonomy = self.marginals.taxonomy
        if (np.bincount(labels.nodes, minlength=len(taxonomy)) > self.marginals.direct_count).any():
            raise InputError(CHANGED_INPUT)
        orders = Permutations.draw(self.marginals, labels.nodes, self.rounds, self.seed, block)
        return start_scan(taxonomy, orders, self.kind, self.penalties)

    def _label_columns(self, labels: LabelSets) -> list[pa.Array]:
        """Build ``label`` and ``label_index``, with an entry for each distinct set."""
        nodes = labels.distinct.indices
        members = [pa.array(labels.taxonomy.ids[nodes], pa.string()), pa.array(nodes, pa.int32())]
        if self.has_sets:
            return [pa.ListArray.from_arrays(labels.distinct.indptr, values) for values in members]
        return members

    @cached_property
    def _exact(self) -> ExactCosts:
        return ExactCosts(self.weighting.edge_weights.priced(self.penalties), self.kind)


def _are_valid_ids(ids: pa.ChunkedArray) -> bool:
    """Check that no id is null, NaN or repeated, given that equal ids are neighbours."""
    has_missing = pc.any(pc.is_null(ids, nan_is_null=True)).as_py()
    return not (has_missing or pc.any(pc.equal(ids[1:], ids[:-1])).as_py())
