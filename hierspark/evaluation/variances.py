"""The second pass over the cells: the variances, by the delta method.

A row's influence on a metric is w·a + b. The first term is its own outcome, centred. The second is
its effect on the edge weights, where those come from the same table; row weights do not enter it.
A variance is the sum of the squared influences.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hierspark.evaluation.grouped_counts import SUMS, GroupedCounts
from hierspark.evaluation.intervals import effect_on_weights
from hierspark.evaluation.metrics import Outcomes, divide, metric
from hierspark.evaluation.sums import ClassifierSums, Sums
from hierspark.labels.marginals import Marginals

COMPARED = ("calibrated_risk", "accuracy", "h_f1")


@dataclass(frozen=True)
class Variances:
    """Sums of squares.

    Attributes
    ----------
    variances : (classifiers, metrics, segments)
    squared_denominators : likewise, Σ (w·denominator)², for a proportion's effective rows
    macro_f1 : (classifiers,)
    differences : (comparisons, `COMPARED`)
    """

    variances: np.ndarray
    squared_denominators: np.ndarray
    macro_f1: np.ndarray
    differences: np.ndarray


@dataclass(frozen=True)
class Influences:
    """Measures the spread about a `tally`. `own` is None where the edge weights are frozen."""

    tally: Sums
    metrics: list[str]
    comparisons: list[tuple[int, int]]
    own: tuple[Marginals, Marginals] | None  # the counts behind the weights, and the real ones

    def spread(self, cells: GroupedCounts) -> Variances:
        """Sum one part of the cells."""
        shape = len(cells.pairs), len(self.metrics), len(self.tally.rows)
        variances, squared_denominators, macro = (
            np.zeros(shape),
            np.zeros(shape),
            np.zeros(shape[0]),
        )
        by_cell: dict[tuple[int, str], np.ndarray] = {}
        compared = {j for pair in self.comparisons for j in pair}
        for j, (pairs, sums) in enumerate(zip(cells.pairs, self.tally.classifiers, strict=True)):
            squared, slices = pairs.squared_weight, pairs.squared_weight[1:].tocoo()
            squared_weight = squared[0].toarray().ravel()
            for k, name in enumerate(self.metrics):
                numerator, denominator = np.broadcast_arrays(*metric(name).ratio(pairs.outcomes))
                if metric(name).proportion:
                    # The nodes of one row's set are not independent trials, so they count as one.
                    squared_denominators[j, k] = squared @ denominator**2
                    if name not in COMPARED:
                        continue
                total, value = (
                    sums.denominators[k],
                    divide(sums.numerators[k], sums.denominators[k]),
                )
                a = divide(numerator - value[0] * denominator, total[0])
                b = self._effect_on_weights(name, sums, cells)[pairs.label]
                variances[j, k, 0] = _sum_of_squares(
                    a, b, pairs.rows, pairs.total_weight, squared_weight
                )
                if name in COMPARED and j in compared:
                    by_cell[j, name] = np.array([a, b])[:, pairs.of_cell]
                # In a slice, the edge weights count as fixed.
                residual = numerator[slices.col] - value[slices.row + 1] * denominator[slices.col]
                squares = np.bincount(slices.row, slices.data * residual**2, shape[2] - 1)
                variances[j, k, 1:] = divide(squares, total[1:] ** 2)
            macro[j] = squared_weight @ _macro_f1_influence(pairs.outcomes, sums) ** 2

        cell_sums = [cells.table[name].to_numpy() for name in SUMS]
        differences = [
            [
                _sum_of_squares(*(by_cell[j, name] - by_cell[i, name]), *cell_sums)
                for name in COMPARED
            ]
            for j, i in self.comparisons
        ]
        return Variances(
            variances, squared_denominators, macro, np.reshape(differences, (-1, len(COMPARED)))
        )

    def _effect_on_weights(
        self, name: str, sums: ClassifierSums, cells: GroupedCounts
    ) -> np.ndarray:
        edges = metric(name).edges
        if self.own is None or edges is None:
            return np.zeros(cells.labels.closed.shape[0])
        smoothed, real = self.own
        usage = np.dot(edges, [sums.shared, sums.missed, sums.wrong]) / sums.shared[0]
        usage[0] = 0
        mean = usage @ self._net_fractions / real.rows
        return effect_on_weights(smoothed, usage, cells.labels.closed) - mean

    @cached_property
    def _net_fractions(self) -> np.ndarray:
        """The fraction of real rows in each node's parents' count, less that in its own."""
        assert self.own is not None
        smoothed, real = self.own
        fractions = divide(
            [real.parents_count, real.count], np.array([smoothed.parents_count, smoothed.count])
        )
        return np.subtract(*np.nan_to_num(fractions))


def node_f1(sums: ClassifierSums, counted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each node's F1, NaN if it is never true or predicted, and the F1's denominator."""
    total = (2 * sums.shared + sums.missed + sums.wrong) * counted
    return divide(2 * sums.shared, total), total


def _macro_f1_influence(outcomes: Outcomes, sums: ClassifierSums) -> np.ndarray:
    f1, total = node_f1(sums, outcomes.counted)
    scale = divide(1, total * np.count_nonzero(total))
    gain, cost = np.nan_to_num(2 * (1 - f1) * scale), np.nan_to_num(f1 * scale)
    difference = outcomes.difference
    return difference.shared @ gain - difference.missed @ cost - difference.wrong @ cost


def _sum_of_squares(
    a: np.ndarray, b: np.ndarray, rows: np.ndarray, weight: np.ndarray, squared_weight: np.ndarray
) -> float:
    terms = (squared_weight, a, a), (2 * weight, a, b), (rows, b, b)
    return float(sum(np.einsum("i,i,i", *factors) for factors in terms))
