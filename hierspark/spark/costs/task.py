"""The executors' side of the cost matrix."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hierspark.errors import InputError
from hierspark.labels.counts import LabelCodes
from hierspark.labels.label_sets import LabelSets
from hierspark.labels.marginals import Marginals
from hierspark.loss.exact_costs import ExactCosts
from hierspark.loss.permutations import Permutations
from hierspark.loss.scan import start_scan
from hierspark.options.steps import CostKind
from hierspark.spark.runtime import arrow
from hierspark.spark.runtime.arrow import Columns
from hierspark.storage.weighting import Weighting


@dataclass(frozen=True)
class CostTask:
    """Computes the costs of whole blocks. `rounds` is 0 for the closed form."""

    codes: LabelCodes
    own: Marginals
    weighting: Weighting
    kind: CostKind
    is_path: bool
    as_sets: bool
    rounds: int
    seed: int
    blocks: int
    batch_rows: int

    def partition(self, batches: Iterator[Columns]) -> Iterator[Columns]:
        """From (hash, id, label, kept...) to the output's columns."""
        received = [pa.record_batch(batch, list(map(str, range(len(batch))))) for batch in batches]
        if not received:
            return
        # In order of hash, neighbours, which share much of their scans, are unrelated rows.
        table = pa.Table.from_batches(received).sort_by([("0", "ascending"), ("1", "ascending")])
        block_of_row = table["0"].to_numpy() % self.blocks
        for block in np.unique(block_of_row).tolist():
            rows = table.filter(pa.array(block_of_row == block))
            if not _are_unique(rows["1"]):
                continue
            labels = self.weighting.nodes.relabelling.labels(self.codes.encode(rows["2"]))
            costs_of, label_columns = self._block_costs(labels, block), self._columns(labels)
            part = slice(0, 0)
            for batch in rows.to_batches(self.batch_rows):
                _, ids, _, *kept = batch.columns
                part = slice(part.stop, part.stop + len(ids))
                costs = costs_of(part)
                lists = arrow.sparse_lists(costs) if self.is_path else [arrow.dense_lists(costs)]
                yield [
                    ids,
                    *(each.take(labels.code[part]) for each in label_columns),
                    *lists,
                    *kept,
                ]

    def _block_costs(self, labels: LabelSets, block: int) -> Callable[[slice], Any]:
        """A function that takes the block's rows, piece by piece, and gives their costs."""
        if not self.rounds:
            exact = self._exact.path if self.is_path else self._exact.dense
            return lambda part: exact(labels.take(part))
        if (np.bincount(labels.nodes, minlength=len(self.own.count)) > self.own.direct_count).any():
            raise InputError("The input changed while it was being read. Save it as a table first.")
        rings = Permutations.draw(self.own, labels.nodes, self.rounds, self.seed, block)
        scan = start_scan(self.own.taxonomy, rings, self.kind)
        return lambda part: (scan.path if self.is_path else scan.dense)(part.stop - part.start)

    def _columns(self, labels: LabelSets) -> list[pa.Array]:
        """``label`` and ``label_index`` for each distinct set."""
        nodes = labels.distinct.indices
        members = [pa.array(labels.taxonomy.ids[nodes], pa.string()), pa.array(nodes, pa.int32())]
        return (
            [pa.ListArray.from_arrays(labels.distinct.indptr, each) for each in members]
            if self.as_sets
            else members
        )

    @cached_property
    def _exact(self) -> ExactCosts:
        return ExactCosts(self.weighting.edge_weights, self.kind)


def _are_unique(ids: pa.ChunkedArray) -> bool:
    """For ids in order of their hashes. As in pandas, NaN is a missing id."""
    is_missing = pc.any(pc.is_null(ids, nan_is_null=True)).as_py()
    return not (is_missing or pc.any(pc.equal(ids[1:], ids[:-1])).as_py())
