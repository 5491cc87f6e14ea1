"""The input of an assessment: rows counted by their truth, predictions, slices and confidences.

A table of cells has the string columns ``label``, ``prediction_J`` and ``slice_J``, the integer
bins ``confidence_J``, and the sums ``rows``, ``weight`` and ``squared_weight``. It may be one table
on the driver or many on executors, so an assessment sees it only through `Reduce`.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hierspark.evaluation.metrics import Outcomes
from hierspark.evaluation.structured_distance import StructuredDistance
from hierspark.labels.counts import LabelCodes, read_predictions
from hierspark.labels.interior import Relabelling
from hierspark.labels.label_sets import LabelSets, factorise
from hierspark.loss.edge_weights import EdgeWeights
from hierspark.taxonomy.matching import LabelMatcher

SUMS = ("rows", "weight", "squared_weight")
CONFIDENCE_BINS = 20


@dataclass(frozen=True)
class Pairs:
    """One classifier's distinct (truth, prediction) pairs, and the cells' sums for each.

    `weight` and `squared_weight` have a row for each segment: all rows first, then each slice.
    """

    of_cell: np.ndarray
    label: np.ndarray
    prediction: np.ndarray
    outcomes: Outcomes
    rows: np.ndarray
    weight: sparse.csr_matrix
    squared_weight: sparse.csr_matrix

    @cached_property
    def total_weight(self) -> np.ndarray:
        """The weight of each pair."""
        return self.weight[0].toarray().ravel()


@dataclass(frozen=True)
class GroupedCounts:
    """A table of cells, with nodes in place of text."""

    table: pa.Table
    labels: LabelSets
    predictions: list[LabelSets]
    pairs: list[Pairs]
    segment_rows: np.ndarray


@dataclass
class GroupedCountsReader:
    """Turns tables into `GroupedCounts`. After the `classifiers` come those that answer `constants`."""

    codes: LabelCodes
    relabelling: Relabelling
    weights: EdgeWeights
    classifiers: int
    constants: list[LabelSets]
    slices: list[pa.Array]
    distance: StructuredDistance | None
    _last: tuple[pa.Table, GroupedCounts] | None = field(default=None, repr=False)

    @cached_property
    def counted(self) -> np.ndarray:
        """1 for the nodes that set metrics count."""
        return ~self.relabelling.is_added * (self.weights.taxonomy.depth > 0) * 1.0

    def read(self, table: pa.Table) -> GroupedCounts:
        """The cells with a usable label. Two passes over one table read it once."""
        if self._last is None or self._last[0] is not table:
            self._last = None  # not to hold two tables' cells at once
            self._last = table, self._read(self.usable(table))
        return self._last[1]

    def usable(self, table: pa.Table) -> pa.Table:
        """The cells whose label has a node."""
        labels = self.codes.read(table["label"])
        return (
            table.filter(pa.array(~labels.invalid[labels.code])) if labels.invalid.any() else table
        )

    def labels(self, column: pa.ChunkedArray) -> LabelSets:
        """A column of usable labels."""
        return self.relabelling.labels(self.codes.encode(column))

    def predictions(self, column: pa.ChunkedArray) -> LabelSets:
        """A column of predictions. One that matches no node is the root, and marked invalid."""
        predicted = read_predictions(self._matcher, column)
        return predicted.moved(self.relabelling.taxonomy, self.relabelling.node)

    @cached_property
    def _matcher(self) -> LabelMatcher:
        return LabelMatcher(self.relabelling.given)

    def _given(self, sets: LabelSets, code: np.ndarray) -> LabelSets:
        """Some of the distinct `sets`, back in the taxonomy without added leaves."""
        moves, node_of = self.relabelling, np.empty(len(sets.taxonomy), np.int32)
        node_of[moves.node] = node_of[moves.label] = np.arange(len(moves.given))
        return LabelSets(sets.taxonomy, sets.distinct, code).moved(moves.given, node_of)

    def _read(self, table: pa.Table) -> GroupedCounts:
        labels = self.labels(table["label"])
        predictions = [self.predictions(table[f"prediction_{j}"]) for j in range(self.classifiers)]
        predictions += [
            replace(answer, code=np.zeros(table.num_rows, np.int32)) for answer in self.constants
        ]

        segments, first = [np.zeros(table.num_rows, np.int32)], 1
        for j, values in enumerate(self.slices):
            segments.append(first + pc.index_in(table[f"slice_{j}"], value_set=values).to_numpy())
            first += len(values)
        sums = [table[name].to_numpy().astype(np.float64) for name in SUMS]
        pairs = [self._pairs(labels, column, segments, first, sums) for column in predictions]
        segment_rows = sum(np.bincount(segment, sums[0], first) for segment in segments)
        return GroupedCounts(table, labels, predictions, pairs, np.asarray(segment_rows))

    def _pairs(
        self,
        labels: LabelSets,
        predicted: LabelSets,
        segments: list[np.ndarray],
        count: int,
        sums: list[np.ndarray],
    ) -> Pairs:
        width = max(len(predicted.text), 1)
        distinct, of_cell = factorise(labels.code.astype(np.int64) * width + predicted.code)
        label, prediction = np.divmod(distinct, width)

        def by_segment(values: np.ndarray) -> sparse.csr_matrix:
            size = len(distinct)
            parts = np.bincount(of_cell, values, size), np.arange(size), [0] + [size] * count
            whole = sparse.csr_matrix(parts, (count, size))
            return sum(
                (sparse.csr_matrix((values, (s, of_cell)), whole.shape) for s in segments[1:]),
                whole,
            )

        distances = None
        if self.distance is not None:
            distances = self.distance.between(
                self._given(labels, label), self._given(predicted, prediction)
            )
        outcomes = Outcomes(
            labels.closed[label],
            predicted.closed[prediction],
            predicted.invalid[prediction],
            self.weights,
            self.counted,
            distances,
        )
        rows = np.bincount(of_cell, sums[0], len(distinct))
        return Pairs(
            of_cell, label, prediction, outcomes, rows, by_segment(sums[1]), by_segment(sums[2])
        )
