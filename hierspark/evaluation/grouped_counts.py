"""Reading the input of an assessment: rows that have been grouped and counted.

Rows with the same label, predictions, slices and confidence bins form a *group*. A table of groups
has these columns, where J numbers the classifiers or the slice columns:

- `label`, `prediction_J` and `slice_J`, as text;
- `ranking_J`, with `--ranked`: all the entries, of which `prediction_J` is the first;
- `confidence_J`, an integer bin from 0 to `CONFIDENCE_BINS`, if the classifier has confidences;
- `expected_right_J`, the sum of weight times confidence, likewise;
- `rows`, `weight` and `squared_weight`, summed over the group's rows.

A *segment* is a set of rows that gets its own metrics. Segment 0 is all rows, and each value of
each slice column follows. A *closed set* is a label's nodes with all their ancestors.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hierspark.evaluation.metrics import Outcomes
from hierspark.evaluation.rankings import Rankings, best_entries
from hierspark.evaluation.structured_distance import StructuredDistance
from hierspark.evaluation.unknown_predictions import UnknownPredictions
from hierspark.labels.interior import Relabelling
from hierspark.labels.label_sets import LabelSets, factorise
from hierspark.labels.marginals import holds_all_parents
from hierspark.labels.raw_labels import LabelCodes, read_predictions
from hierspark.loss.edge_weights import EdgeWeights
from hierspark.loss.penalties import Penalties
from hierspark.taxonomy.matching import LabelMatcher

SUM_COLUMNS = ("rows", "weight", "squared_weight")
CONFIDENCE_BINS = 20


@dataclass(frozen=True)
class Pairs:
    """One classifier's distinct (label, prediction) pairs, each of which is scored only once.

    Rankings are paired whole, so several pairs may then have the same label and first entry.

    Attributes
    ----------
    pair_of_group : ndarray of shape (n_groups,)
    label, prediction : ndarray of shape (n_pairs,)
        Positions among the distinct sets of the labels, and of the classifier's predictions.
    outcomes : Outcomes
        The closed sets, with a row for each pair.
    rows : ndarray of shape (n_pairs,)
        The number of rows with each pair.
    weight, squared_weight : sparse matrix of shape (n_segments, n_pairs)
        The sums over those rows.
    """

    pair_of_group: np.ndarray
    label: np.ndarray
    prediction: np.ndarray
    outcomes: Outcomes
    rows: np.ndarray
    weight: sparse.csr_matrix
    squared_weight: sparse.csr_matrix

    @cached_property
    def total_weight(self) -> np.ndarray:
        """The weight of each pair over all rows."""
        return self.weight[0].toarray().ravel()


@dataclass(frozen=True)
class GroupedCounts:
    """A table of groups whose text has been matched to nodes.

    Attributes
    ----------
    table : pyarrow.Table
        The groups whose label is valid.
    labels : LabelSets
        The label of each group.
    predictions : list of LabelSets
        The prediction of each group, for each classifier and then each baseline.
    pairs : list of Pairs
        In the order of `predictions`.
    segment_rows : ndarray of shape (n_segments,)
        The number of rows in each segment.
    unknown : list of UnknownPredictions
        For each classifier.
    """

    table: pa.Table
    labels: LabelSets
    predictions: list[LabelSets]
    pairs: list[Pairs]
    segment_rows: np.ndarray
    unknown: list[UnknownPredictions]

    @cached_property
    def has_parents(self) -> sparse.csr_matrix:
        """For each distinct label, the nodes whose parents are all in its closed set."""
        return holds_all_parents(self.labels.taxonomy, self.labels.closed)


@dataclass
class GroupedCountsReader:
    """A converter from tables of groups to `GroupedCounts`, which can be sent to executors.

    Attributes
    ----------
    codes : LabelCodes
        The node of each raw label.
    relabelling : Relabelling
        The map from the user's taxonomy to the one that may have added leaves.
    weights : EdgeWeights
    n_classifiers : int
        The number of `prediction_J` columns.
    slice_values : list of pyarrow.Array
        The distinct values of each slice column.
    distance : StructuredDistance or None
    penalties : Penalties or None
        Over the taxonomy of `weights`.
    baselines : list of LabelSets
        Constant predictions, which are scored after the classifiers.
    n_ranks : int
        The number of entries to score in each `ranking_J`, or 0 if there are no rankings.
    """

    codes: LabelCodes
    relabelling: Relabelling
    weights: EdgeWeights
    n_classifiers: int
    slice_values: list[pa.Array]
    distance: StructuredDistance | None
    penalties: Penalties | None = None
    baselines: list[LabelSets] = field(default_factory=list)
    n_ranks: int = 0
    _last_read: tuple[pa.Table, GroupedCounts] | None = field(default=None, repr=False)

    @cached_property
    def counted(self) -> np.ndarray:
        """1 for each node that metrics count, and 0 for the root and added leaves."""
        return ~self.relabelling.is_added * (self.weights.taxonomy.depth > 0) * 1.0

    def read(self, table: pa.Table) -> GroupedCounts:
        """Convert the groups with a valid label. The last result is cached for the next pass."""
        if self._last_read is None or self._last_read[0] is not table:
            self._last_read = None  # free the previous result before building this one
            self._last_read = table, self._convert(self.drop_invalid_labels(table))
        return self._last_read[1]

    def drop_invalid_labels(self, table: pa.Table) -> pa.Table:
        """Remove the rows of a table whose `label` matches no node."""
        labels = self.codes.read(table["label"])
        if not labels.invalid.any():
            return table
        return table.filter(pa.array(~labels.invalid[labels.code]))

    def read_labels(self, column: pa.ChunkedArray) -> LabelSets:
        """Match a column of valid true labels to nodes."""
        return self.relabelling.labels(self.codes.encode(column))

    def read_predictions(self, column: pa.ChunkedArray) -> LabelSets:
        """Match predictions to nodes. One that matches none is the root, and is marked invalid."""
        predictions = read_predictions(self._matcher, column)
        return predictions.moved(self.relabelling.taxonomy, self.relabelling.node)

    @cached_property
    def _matcher(self) -> LabelMatcher:
        return LabelMatcher(self.relabelling.given)

    def _convert(self, table: pa.Table) -> GroupedCounts:
        labels = self.read_labels(table["label"])
        zeros = np.zeros(table.num_rows, np.int32)
        predictions = [
            *(self.read_predictions(table[f"prediction_{j}"]) for j in range(self.n_classifiers)),
            *(replace(baseline, code=zeros) for baseline in self.baselines),
        ]

        # A group is in segment 0, and in one more segment for each slice column.
        segments, n_segments = [zeros], 1
        for j, values in enumerate(self.slice_values):
            position = pc.index_in(table[f"slice_{j}"], value_set=values).to_numpy()
            segments.append(n_segments + position)
            n_segments += len(values)

        sums = {name: table[name].to_numpy().astype(np.float64) for name in SUM_COLUMNS}
        rankings = [self._read_rankings(table, j) for j in range(len(predictions))]
        pairs = [
            self._pairs(labels, column, ranked, segments, n_segments, sums)
            for column, ranked in zip(predictions, rankings, strict=True)
        ]
        unknown = [
            self._count_unknown(table, j, predictions[j], rankings[j])
            for j in range(self.n_classifiers)
        ]
        segment_rows = sum(np.bincount(segment, sums["rows"], n_segments) for segment in segments)
        return GroupedCounts(table, labels, predictions, pairs, np.asarray(segment_rows), unknown)

    def _read_rankings(self, table: pa.Table, j: int) -> Rankings | None:
        if f"ranking_{j}" not in table.column_names:
            return None
        return Rankings.read(table[f"ranking_{j}"], self._matcher, self.relabelling, self.n_ranks)

    def _count_unknown(
        self, table: pa.Table, j: int, predictions: LabelSets, rankings: Rankings | None
    ) -> UnknownPredictions:
        """Count what classifier `j` invented, reading only the groups that have such a member."""
        if rankings is None:
            name, has_invalid = f"prediction_{j}", predictions.invalid[predictions.code]
        else:
            name, has_invalid = f"ranking_{j}", rankings.has_invalid[rankings.code]
        raw = table[name].cast(pa.string()).filter(pa.array(has_invalid))
        return UnknownPredictions.of(self._matcher, raw, table["rows"].to_numpy()[has_invalid])

    def _pairs(
        self,
        labels: LabelSets,
        predictions: LabelSets,
        rankings: Rankings | None,
        segments: list[np.ndarray],
        n_segments: int,
        sums: dict[str, np.ndarray],
    ) -> Pairs:
        """Merge the groups that have the same label and the same prediction of one classifier."""
        code = predictions.code if rankings is None else rankings.code
        radix = int(code.max(initial=0)) + 1
        keys, pair_of_group = factorise(labels.code.astype(np.int64) * radix + code)
        label, answer = np.divmod(keys, radix)
        n_pairs = len(keys)
        prediction = np.empty(n_pairs, np.int64)
        prediction[pair_of_group] = predictions.code

        def sum_by_segment(values: np.ndarray) -> sparse.csr_matrix:
            # Row 0 is dense, so it is built directly. The other rows start empty.
            totals = np.bincount(pair_of_group, values, n_pairs)
            offsets = [0] + [n_pairs] * n_segments
            matrix = sparse.csr_matrix((totals, np.arange(n_pairs), offsets), (n_segments, n_pairs))
            for segment in segments[1:]:
                matrix += sparse.csr_matrix((values, (segment, pair_of_group)), matrix.shape)
            return matrix

        distance = None
        if self.distance is not None:
            distance = self.distance.between(
                self._without_added_leaves(labels, label),
                self._without_added_leaves(predictions, prediction),
            )
        outcomes = Outcomes(
            truth=labels.closed[label],
            predicted=predictions.closed[prediction],
            invalid=predictions.invalid[prediction],
            weights=self.weights,
            counted=self.counted,
            distance=distance,
            penalties=self.penalties,
        )
        if rankings is not None:
            outcomes = replace(outcomes, best=best_entries(outcomes, rankings.nodes[answer]))
        rows = np.bincount(pair_of_group, sums["rows"], n_pairs)
        weights = sum_by_segment(sums["weight"]), sum_by_segment(sums["squared_weight"])
        return Pairs(pair_of_group, label, prediction, outcomes, rows, *weights)

    def _without_added_leaves(self, sets: LabelSets, positions: np.ndarray) -> LabelSets:
        """Take the distinct sets at `positions`, and map them back to the user's taxonomy."""
        given = self.relabelling.given
        node_of = np.empty(len(sets.taxonomy), np.int32)
        node_of[self.relabelling.node] = node_of[self.relabelling.label] = np.arange(len(given))
        return LabelSets(sets.taxonomy, sets.distinct, positions).moved(given, node_of)
