"""The variances of the metrics, by the delta method.

A metric's variance is the sum over rows of their squared *influences*. A row's influence is
w·a + b, where w is its weight:

- a, the *direct* term, is (numerator − value·denominator) / Σ w·denominator;
- b, the *indirect* term, is the row's effect on the metric through the edge weights. It is 0
  unless those come from the same table's label counts, which ignore row weights.

Both need the metric's value, so this pass over the input follows that of the sums. A *segment* is
a set of rows that gets its own metrics: segment 0 is all rows, and slices follow.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hierspark.evaluation.grouped_counts import SUM_COLUMNS, GroupedCounts
from hierspark.evaluation.metrics import BUSINESS_RISK, Outcomes, divide, metric, rank_of
from hierspark.evaluation.sums import ClassifierSums, Sums
from hierspark.labels.marginals import Marginals
from hierspark.loss.penalties import MISSED, WRONG, Penalties

_COMPARED_METRICS = (BUSINESS_RISK, "calibrated_risk", "accuracy", "h_f1")


def compared_metrics(metric_names: list[str]) -> list[str]:
    """Choose those of the measured metrics on which classifiers are compared."""
    of_rankings = [name for name in metric_names if rank_of(name) > 1]
    return [name for name in _COMPARED_METRICS if name in metric_names] + of_rankings


@dataclass(frozen=True)
class Variances:
    """Sums of squares over rows. Those of two parts of the input add up.

    Attributes
    ----------
    metrics : ndarray of shape (n_classifiers, n_metrics, n_segments)
        The variance of each metric. It is left at 0 for proportions that are not compared.
    squared_denominators : ndarray of shape (n_classifiers, n_metrics, n_segments)
        Σ (w·denominator)² for proportions, which gives their effective number of rows.
    macro_f1 : ndarray of shape (n_classifiers,)
        The variance of the macro F1.
    differences : ndarray of shape (n_comparisons, n_compared_metrics)
        The variance of each paired difference.
    """

    metrics: np.ndarray
    squared_denominators: np.ndarray
    macro_f1: np.ndarray
    differences: np.ndarray


@dataclass(frozen=True)
class VarianceEstimator:
    """What each part of the input needs to know of the whole in order to compute its `Variances`.

    Attributes
    ----------
    sums : Sums
        The sums over the whole input.
    metric_names : list of str
    comparisons : list of (int, int)
        The positions of the classifiers in each comparison.
    own_marginals : (Marginals, Marginals) or None
        The table's label counts with smoothing, which gave the edge weights, and without it. None
        if the edge weights come from another table.
    penalties : Penalties or None
        Over the taxonomy of the edge weights.
    """

    sums: Sums
    metric_names: list[str]
    comparisons: list[tuple[int, int]]
    own_marginals: tuple[Marginals, Marginals] | None
    penalties: Penalties | None

    def compute(self, groups: GroupedCounts) -> Variances:
        """Sum the squared influences of one part of the input."""
        n_classifiers, n_segments = len(groups.pairs), len(self.sums.segment_rows)
        variances = np.zeros((n_classifiers, len(self.metric_names), n_segments))
        squared_denominators = np.zeros_like(variances)
        macro_f1 = np.zeros(n_classifiers)
        compared = {j for comparison in self.comparisons for j in comparison}
        compared_names = compared_metrics(self.metric_names)
        # The direct and indirect terms of each group of rows, by classifier and compared metric.
        group_terms: dict[tuple[int, str], np.ndarray] = {}

        for j, (pairs, sums) in enumerate(zip(groups.pairs, self.sums.classifiers, strict=True)):
            squared_weight = pairs.squared_weight[0].toarray().ravel()
            slices = pairs.squared_weight[1:].tocoo()  # rows are slices, and columns are pairs
            macro_f1[j] = squared_weight @ _macro_f1_influence(pairs.outcomes, sums) ** 2
            for k, name in enumerate(self.metric_names):
                numerator, denominator = np.broadcast_arrays(*metric(name).ratio(pairs.outcomes))
                if metric(name).is_proportion:
                    # The nodes of one row's set are not independent trials, so they count as one.
                    squared_denominators[j, k] = pairs.squared_weight @ denominator**2
                    if name not in compared_names:
                        continue
                total = sums.denominators[k]
                value = divide(sums.numerators[k], total)
                direct = divide(numerator - value[0] * denominator, total[0])
                indirect = self._indirect_terms(name, sums, groups)[pairs.label]
                variances[j, k, 0] = _sum_squared_influences(
                    direct, indirect, pairs.rows, pairs.total_weight, squared_weight
                )
                if name in compared_names and j in compared:
                    group_terms[j, name] = np.array([direct, indirect])[:, pairs.pair_of_group]
                # Within a slice, the edge weights count as fixed.
                residual = numerator[slices.col] - value[slices.row + 1] * denominator[slices.col]
                squares = np.bincount(slices.row, slices.data * residual**2, n_segments - 1)
                variances[j, k, 1:] = divide(squares, total[1:] ** 2)

        group_sums = [groups.table[name].to_numpy() for name in SUM_COLUMNS]
        differences = np.zeros((len(self.comparisons), len(compared_names)))
        for row, (first, second) in enumerate(self.comparisons):
            for column, name in enumerate(compared_names):
                direct, indirect = group_terms[first, name] - group_terms[second, name]
                differences[row, column] = _sum_squared_influences(direct, indirect, *group_sums)
        return Variances(variances, squared_denominators, macro_f1, differences)

    def _indirect_terms(self, name: str, sums: ClassifierSums, groups: GroupedCounts) -> np.ndarray:
        """Compute, for each distinct label, how one more row with it would change a metric.

        The metric is Σ usage_v·w_v, where the edge weight w_v is about log n_parents − log n_v. A
        row adds 1/n_parents to w_v if it holds the parents of v, and takes 1/n_v away if it holds
        v. The result is centred on its mean over the table's rows.
        """
        truth = groups.labels.closed
        if self.own_marginals is None or (usage := self._usage(name, sums)) is None:
            return np.zeros(truth.shape[0])
        smoothed, observed = self.own_marginals
        increase = np.nan_to_num(divide(usage, smoothed.parents_count))
        decrease = np.nan_to_num(divide(usage, smoothed.count))
        mean = usage @ self._net_observed_fractions / observed.rows
        if smoothed.taxonomy.is_tree:
            return truth @ (smoothed.taxonomy.child_edges @ increase - decrease) - mean
        return groups.has_parents @ increase - truth @ decrease - mean

    def _usage(self, name: str, sums: ClassifierSums) -> np.ndarray | None:
        """Differentiate a metric by each edge weight, or return None if it depends on none."""
        if name == BUSINESS_RISK and self.penalties is not None:
            factors = self.penalties.factors  # the sums in a price do not vary with the weight
            usage = factors[MISSED] * sums.missed + factors[WRONG] * sums.wrong
        elif (k := rank_of(name)) and name.endswith("_risk"):
            is_ranked = sums.paid_by_best.shape[0] > 0  # a baseline is not
            usage = sums.paid_by_best[k - 1].toarray()[0] if is_ranked else sums.missed + sums.wrong
        elif (terms := metric(name).information_terms) is not None:
            usage = np.dot(terms, [sums.shared, sums.missed, sums.wrong])
        else:
            return None
        usage[0] = 0  # the root has no edge above it
        return usage / sums.shared[0]

    @cached_property
    def _net_observed_fractions(self) -> np.ndarray:
        """For each node, the observed fraction of its smoothed n_parents, less that of its n_v."""
        assert self.own_marginals is not None
        smoothed, observed = self.own_marginals
        of_parents = np.nan_to_num(divide(observed.parents_count, smoothed.parents_count))
        return of_parents - np.nan_to_num(divide(observed.count, smoothed.count))


def _macro_f1_influence(outcomes: Outcomes, sums: ClassifierSums) -> np.ndarray:
    """Differentiate the macro F1 with respect to the weight of each row of `outcomes`."""
    f1, denominator = sums.node_f1(outcomes.counted)
    scale = divide(1, denominator * np.count_nonzero(denominator))
    gain, cost = np.nan_to_num(2 * (1 - f1) * scale), np.nan_to_num(f1 * scale)
    difference = outcomes.difference
    return difference.shared @ gain - difference.missed @ cost - difference.wrong @ cost


def _sum_squared_influences(
    a: np.ndarray, b: np.ndarray, rows: np.ndarray, weight: np.ndarray, squared_weight: np.ndarray
) -> float:
    """Compute Σ (w·a + b)² from the Σ 1, Σ w and Σ w² of groups of rows that share a and b."""
    terms = (squared_weight, a, a), (2 * weight, a, b), (rows, b, b)
    return float(sum(np.einsum("i,i,i", *factors) for factors in terms))
