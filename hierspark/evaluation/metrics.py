"""The definitions of the metrics. A new one goes in `METRICS`.

Each metric is a ratio of two sums over rows, Σ w·numerator / Σ w·denominator, where w is the row's
weight. A mean is a ratio whose denominator is 1. In this form every metric can be summed across
partitions, split into slices, and given an interval by the delta method.

A true label and a prediction are compared as *closed sets*: their nodes with all ancestors. A node
is *shared* if it is in both sets, *missed* if it is only true, and *wrong* if it is only predicted.
The *information* of some nodes is the sum of the weights of the edges above them, in nats.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from hierspark.loss.edge_weights import Difference, EdgeWeights, Information
from hierspark.loss.penalties import Penalties

BUSINESS_RISK = "business_risk"
MAX_LEVELS = 20
MAX_RANKS = 20
_TOP_K = re.compile(r"top_([1-9][0-9]*)_(?:accuracy|risk)")
_ZERO_LOSS = 1e-12  # a smaller loss is rounding error


@dataclass(frozen=True)
class BestEntries:
    """The best of the first K entries of each row's ranking. Position 0 of an array is for K = 1.

    Attributes
    ----------
    loss : ndarray of shape (n_ranks, n_rows)
        The least calibrated loss among them.
    is_exact : ndarray of shape (n_ranks, n_rows)
        Whether one of them is exact.
    replaces : ndarray of shape (n_ranks, n_rows)
        The node of entry K, if it has less loss than those before it, and otherwise −1.
    """

    loss: np.ndarray
    is_exact: np.ndarray
    replaces: np.ndarray


@dataclass(frozen=True)
class Outcomes:
    """True labels beside predictions, row by row: the input of every metric.

    Attributes
    ----------
    truth, predicted : sparse boolean matrix of shape (n_rows, n_nodes)
        The closed sets.
    invalid : ndarray of shape (n_rows,)
        Whether the prediction matched no node, and so stands as the root.
    weights : EdgeWeights
    counted : ndarray of shape (n_nodes,)
        1 for the nodes that metrics count, and 0 for the root and for the leaves that
        `--interior-labels leaf` adds.
    distance : ndarray of shape (n_rows,) or None
        The structured distance, if it is defined.
    penalties : Penalties or None
        Over the taxonomy of `weights`.
    best : BestEntries or None
        If `predicted` holds the first entries of rankings, how the others do.
    """

    truth: sparse.csr_matrix
    predicted: sparse.csr_matrix
    invalid: np.ndarray
    weights: EdgeWeights
    counted: np.ndarray
    distance: np.ndarray | None = None
    penalties: Penalties | None = None
    best: BestEntries | None = None

    @cached_property
    def difference(self) -> Difference:
        """The shared, missed and wrong nodes of each row."""
        return Difference(self.truth, self.predicted)

    @cached_property
    def information(self) -> Information:
        """The shared, missed and wrong information of each row."""
        return self.weights.weigh(self.difference)

    @cached_property
    def counts(self) -> Information:
        """The number of shared, missed and wrong nodes of each row."""
        parts = self.difference.shared, self.difference.missed, self.difference.wrong
        return Information(*(part @ self.counted for part in parts))

    @cached_property
    def loss(self) -> np.ndarray:
        """The calibrated loss of each row: its missed plus its wrong information."""
        return self.information.cost()

    @cached_property
    def prices(self) -> EdgeWeights:
        """The price of missing each node, and of claiming it wrongly."""
        return self.weights.priced(self.penalties)

    @cached_property
    def business_loss(self) -> np.ndarray:
        """The business loss of each row: the prices of its missed and its wrong nodes."""
        return self.prices.weigh(self.difference).cost()

    @cached_property
    def is_exact(self) -> np.ndarray:
        """Whether each row's two sets have the same counted nodes."""
        return self.counts.cost() == 0

    @cached_property
    def is_mistake(self) -> np.ndarray:
        """Whether each row is inexact, invalid, or has a loss, as for missing an added leaf."""
        return ~self.is_exact | self.invalid | (self.loss > _ZERO_LOSS)

    def in_top(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Return whether one of each row's first `k` entries is exact, and their least loss."""
        if self.best is None:
            return self.is_exact, self.loss
        return self.best.is_exact[k - 1], self.best.loss[k - 1]

    def at_level(self, level: int) -> tuple[np.ndarray, np.ndarray]:
        """Count each row's shared nodes and its true nodes at the depth `level`."""
        if self._truths_are_paths:
            return self.counts.shared >= level, self.counts.shared + self.counts.missed >= level
        shared, truth = self._by_level
        return shared[:, level].toarray().ravel(), truth[:, level].toarray().ravel()

    @cached_property
    def _by_level(self) -> list[sparse.csc_matrix]:
        """Each row's numbers of shared nodes and of true nodes, with a column for each level."""
        depth = self.weights.taxonomy.depth
        nodes = np.flatnonzero(depth <= MAX_LEVELS)
        entries = self.counted[nodes], (nodes, depth[nodes])
        levels = sparse.csr_matrix(entries, (len(depth), MAX_LEVELS + 1))
        return [(sets @ levels).tocsc() for sets in (self.difference.shared, self.truth)]

    @cached_property
    def _truths_are_paths(self) -> bool:
        """Whether each truth has one node at every depth, as a single label on a tree has."""
        taxonomy, offsets = self.weights.taxonomy, self.truth.indptr
        last_depth = taxonomy.depth[self.truth.indices[offsets[1:] - 1]]
        return taxonomy.is_tree and bool((last_depth + 1 == np.diff(offsets)).all())


Ratio = tuple[np.ndarray, np.ndarray | float]


@dataclass(frozen=True)
class Metric:
    """The definition of one metric.

    Attributes
    ----------
    ratio : callable
        Takes `Outcomes`, and returns each row's numerator and denominator.
    min_value, max_value : float
        The range of the metric, to which its intervals are clipped.
    higher_is_better : bool
    information_terms : tuple of int, or None
        For a sum of edge weights, its multiples of the shared, missed and wrong information.
    is_proportion : bool
        Whether the metric is a fraction of rows, which gets Wilson's interval.
    """

    ratio: Callable[[Outcomes], Ratio]
    min_value: float = 0.0
    max_value: float = 1.0
    higher_is_better: bool = False
    information_terms: tuple[int, int, int] | None = None
    is_proportion: bool = False


def _mean_information(shared: int = 0, missed: int = 0, wrong: int = 0) -> Metric:
    """Define the mean of these multiples of the shared, missed and wrong information."""

    def ratio(rows: Outcomes) -> Ratio:
        nats = rows.information
        return shared * nats.shared + missed * nats.missed + wrong * nats.wrong, 1.0

    min_value = -np.inf if shared else 0.0
    return Metric(ratio, min_value, np.inf, information_terms=(shared, missed, wrong))


def _rate(condition: Callable[[Outcomes], np.ndarray], higher_is_better: bool = False) -> Metric:
    """Define the fraction of rows that meet a condition."""
    return Metric(
        lambda rows: (condition(rows), 1.0), higher_is_better=higher_is_better, is_proportion=True
    )


def _overlap(missed: float, wrong: float) -> Metric:
    """Define the shared nodes over themselves plus these multiples of the missed and wrong ones."""

    def ratio(rows: Outcomes) -> Ratio:
        counts = rows.counts
        return counts.shared, counts.shared + missed * counts.missed + wrong * counts.wrong

    return Metric(ratio, higher_is_better=True)


def _structured_distance(rows: Outcomes) -> Ratio:
    if rows.distance is None:
        return np.zeros(len(rows.invalid)), 0.0  # 0/0: undefined
    return rows.distance, 1.0


METRICS: dict[str, Metric] = {
    BUSINESS_RISK: Metric(lambda rows: (rows.business_loss, 1.0), max_value=np.inf),
    "calibrated_risk": _mean_information(missed=1, wrong=1),
    "augmented_risk": _mean_information(shared=-1, wrong=1),
    "missed_information": _mean_information(missed=1),
    "wrong_information": _mean_information(wrong=1),
    "accuracy": _rate(lambda rows: rows.is_exact, higher_is_better=True),
    "h_precision": _overlap(missed=0, wrong=1),
    "h_recall": _overlap(missed=1, wrong=0),
    "h_f1": _overlap(missed=0.5, wrong=0.5),
    "tree_distance": Metric(lambda rows: (rows.counts.cost(), 1.0), max_value=np.inf),
    "structured_distance": Metric(_structured_distance, max_value=np.inf),
    "too_general_rate": _rate(lambda rows: (rows.counts.missed > 0) & (rows.counts.wrong == 0)),
    "too_specific_rate": _rate(lambda rows: (rows.counts.missed == 0) & (rows.counts.wrong > 0)),
    "off_path_rate": _rate(lambda rows: (rows.counts.missed > 0) & (rows.counts.wrong > 0)),
    "free_mistake_rate": Metric(
        lambda rows: (~rows.is_exact & (rows.loss < _ZERO_LOSS), ~rows.is_exact), is_proportion=True
    ),
    "invalid_rate": _rate(lambda rows: rows.invalid),
}


def metric_names(depth: int, has_penalties: bool = False, n_ranks: int = 0) -> list[str]:
    """List `METRICS`, then `accuracy_level_K` for each level of a taxonomy of this depth.

    The business risk is listed only if there are penalties. For rankings, `top_K_accuracy` and
    `top_K_risk` follow, for each K up to `n_ranks`.
    """
    names = [name for name in METRICS if has_penalties or name != BUSINESS_RISK]
    names += [f"accuracy_level_{k}" for k in range(1, min(depth, MAX_LEVELS) + 1)]
    ranks = range(1, n_ranks + 1)
    return [*names, *(f"top_{k}_{kind}" for kind in ("accuracy", "risk") for k in ranks)]


def rank_of(name: str) -> int:
    """Return the K of `top_K_accuracy` or `top_K_risk`, and 0 for any other metric."""
    parts = _TOP_K.fullmatch(name)
    return int(parts[1]) if parts else 0


def main_risk(has_penalties: bool) -> str:
    """Name the metric that ranks classifiers, and by which a champion is defended."""
    return BUSINESS_RISK if has_penalties else "calibrated_risk"


def metric(name: str) -> Metric:
    """Look up the definition of one of the `metric_names`."""
    if name in METRICS:
        return METRICS[name]
    if k := rank_of(name):
        if name.endswith("_accuracy"):
            return _rate(lambda rows: rows.in_top(k)[0], higher_is_better=True)
        return Metric(lambda rows: (rows.in_top(k)[1], 1.0), max_value=np.inf)
    level = int(name.removeprefix("accuracy_level_"))
    return Metric(lambda rows: rows.at_level(level), higher_is_better=True, is_proportion=True)


def divide(numerator: ArrayLike, denominator: ArrayLike) -> np.ndarray:
    """Divide, giving NaN where the denominator is 0, because such a value is undefined."""
    return np.divide(numerator, np.where(np.equal(denominator, 0), np.nan, denominator))
