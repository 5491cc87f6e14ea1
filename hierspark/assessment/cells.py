"""The input of an assessment: rows counted by their truth, predictions, slices and confidences.

A table of cells has the string columns ``label``, ``prediction_J`` and ``slice_J``, the integer
bins ``confidence_J``, and the sums ``rows``, ``weight`` and ``squared_weight``. It may be one table
on the driver or many on executors, so an assessment sees it only through `Reduce`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cached_property
from typing import Any, Protocol, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hierspark.core.census import LabelCodes
from hierspark.core.interior import Relabelling
from hierspark.core.loss import EdgeWeights
from hierspark.core.metrics import Outcomes
from hierspark.taxonomy.matching import NO_NODE, LabelMatcher

T = TypeVar("T")
SUMS = ("rows", "weight", "squared_weight")
CONFIDENCE_BINS = 20
_DENSE_SPAN = 16


class Reduce(Protocol):
    """Applies a function to every part of the cells, and `merge`s the results.

    All the cells of one spelling of a label are in the same part.
    """

    def __call__(self, function: Callable[[pa.Table], T]) -> T: ...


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


@dataclass(frozen=True)
class Coded:
    """A column of closed sets: the distinct `sets`, their `text`, and each cell's `code`."""

    code: np.ndarray
    sets: sparse.csr_matrix
    text: np.ndarray
    invalid: np.ndarray

    @property
    def texts(self) -> np.ndarray:
        """Each cell's text."""
        return self.text[self.code]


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
class Cells:
    """A table of cells, with nodes in place of text."""

    table: pa.Table
    labels: Coded
    predictions: list[Coded]
    pairs: list[Pairs]
    segment_rows: np.ndarray


@dataclass
class CellReader:
    """Turns tables into `Cells`. After the `classifiers` come those that answer `constants`."""

    codes: LabelCodes
    relabelling: Relabelling
    weights: EdgeWeights
    classifiers: int
    constants: list[int]
    slices: list[pa.Array]
    _last: tuple[pa.Table, Cells] | None = field(default=None, repr=False)

    @cached_property
    def counted(self) -> np.ndarray:
        """1 for the nodes that set metrics count."""
        return ~self.relabelling.is_added * (self.weights.taxonomy.depth > 0) * 1.0

    def read(self, table: pa.Table) -> Cells:
        """The cells with a usable label. Two passes over one table read it once."""
        if self._last is None or self._last[0] is not table:
            self._last = table, self._read(self.usable(table))
        return self._last[1]

    def usable(self, table: pa.Table) -> pa.Table:
        """The cells whose label has a node."""
        known = pc.is_in(table["label"], value_set=self.codes.spellings)
        return table if pc.all(known).as_py() else table.filter(known)

    def label_nodes(self, labels: pa.ChunkedArray) -> np.ndarray:
        """The node of each usable label."""
        return self.relabelling.label[self.codes.encode(labels)]

    def predicted_nodes(self, predictions: pa.ChunkedArray) -> np.ndarray:
        """The node of each prediction, or `NO_NODE`."""
        encoded = pc.dictionary_encode(predictions.combine_chunks(), null_encoding="encode")
        nodes = self._matcher.match(encoded.dictionary.to_pylist()).nodes
        nodes = np.where(nodes == NO_NODE, NO_NODE, self.relabelling.node[nodes])
        return nodes[encoded.indices.to_numpy()]

    def labels(self, column: pa.ChunkedArray) -> Coded:
        """A column of usable labels."""
        return self._coded(self.label_nodes(column))

    def predictions(self, column: pa.ChunkedArray) -> Coded:
        """A column of predictions. One that matches no node is the root, and marked invalid."""
        return self._coded(self.predicted_nodes(column))

    @cached_property
    def _matcher(self) -> LabelMatcher:
        return LabelMatcher(self.relabelling.given)

    def _coded(self, nodes: np.ndarray) -> Coded:
        distinct, code = factorise(nodes)
        invalid, valid = distinct == NO_NODE, np.maximum(distinct, 0)
        taxonomy = self.weights.taxonomy
        text = taxonomy.ids[valid]
        text[invalid] = None
        return Coded(code, taxonomy.closure(valid), text, invalid)

    def _read(self, table: pa.Table) -> Cells:
        labels = self.labels(table["label"])
        predictions = [self.predictions(table[f"prediction_{j}"]) for j in range(self.classifiers)]
        predictions += [self._coded(np.full(table.num_rows, node)) for node in self.constants]

        segments, first = [np.zeros(table.num_rows, np.int32)], 1
        for j, values in enumerate(self.slices):
            segments.append(first + pc.index_in(table[f"slice_{j}"], value_set=values).to_numpy())
            first += len(values)
        sums = [table[name].to_numpy().astype(np.float64) for name in SUMS]
        pairs = [self._pairs(labels, column, segments, first, sums) for column in predictions]
        segment_rows = sum(np.bincount(segment, sums[0], first) for segment in segments)
        return Cells(table, labels, predictions, pairs, np.asarray(segment_rows))

    def _pairs(
        self,
        labels: Coded,
        predicted: Coded,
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

        outcomes = Outcomes(
            labels.sets[label],
            predicted.sets[prediction],
            predicted.invalid[prediction],
            self.weights,
            self.counted,
        )
        rows = np.bincount(of_cell, sums[0], len(distinct))
        return Pairs(
            of_cell, label, prediction, outcomes, rows, by_segment(sums[1]), by_segment(sums[2])
        )


def factorise(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct integers and each value's position among them, without sorting."""
    if len(values) and (span := np.ptp(values) + 1) <= _DENSE_SPAN * len(values):
        # A look-up table is several times faster than hashing a million distinct keys.
        offsets, is_present = values - values.min(), np.zeros(span, bool)
        is_present[offsets] = True
        distinct, position = np.flatnonzero(is_present), np.empty(span, np.int32)
        position[distinct] = np.arange(len(distinct))
        return distinct + values.min(), position[offsets]
    encoded = pc.dictionary_encode(pa.array(values))
    return encoded.dictionary.to_numpy(), encoded.indices.to_numpy()
