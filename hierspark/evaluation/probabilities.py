"""The log loss and the expected calibration error of node scores, on each level of a taxonomy.

With single labels on a tree, level K is a multiclass problem: each label is cut off at depth K. Its
classes are the nodes at depth K, each with its P(subtree), and the nodes above them, each with what
its children leave of its P(subtree). Every row counts on every level, so the true probabilities
have the least log loss even where branches differ in depth.

With label sets or on a DAG, each node at depth K is a binary problem, and their log losses add up.

The calibration error is that of each row's most probable class, or node at depth K.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from hierspark.compute.csr import entry_rows
from hierspark.compute.reduction import Reduce, merge_all
from hierspark.evaluation import intervals
from hierspark.evaluation.average_precision import read_entries
from hierspark.evaluation.metrics import MAX_LEVELS, divide
from hierspark.labels.counts import LabelCounts
from hierspark.labels.marginals import Marginals

CALIBRATION_BINS = 10
_MIN_PROBABILITY = 1e-7  # float32 cannot tell a smaller difference between two scores from 0
_SCORES_AT_ONCE = 2**18  # each takes about 100 bytes of working memory
_TOLERANCE = 1e-4  # how far rounding may take a probability outside 0 to 1

# For each row: its log loss, the probability of its best guess, and whether that guess is true.
_RowResults = tuple[np.ndarray, np.ndarray, np.ndarray]


def probability_metric_names(depth: int) -> list[str]:
    """List the metrics of a taxonomy of this depth: each over whole labels, and then by level."""
    suffixes = ["", *(f"_level_{k}" for k in range(1, min(depth, MAX_LEVELS) + 1))]
    return [name + suffix for name in ("log_loss", "calibration_error") for suffix in suffixes]


def calibration_error(excess: np.ndarray, total_weight: float) -> np.ndarray:
    """Compute the expected calibration error from Σ weight × (probability − outcome) in each bin.

    The bins lie along the last axis of `excess`.
    """
    return divide(np.abs(excess).sum(axis=-1), total_weight)


def by_level(
    scores: sparse.csr_matrix, truth: sparse.csr_matrix, marginals: Marginals, weights: np.ndarray
) -> list[dict[str, Any]]:
    """Compute the log loss and the calibration error of a beam search's scores, level by level.

    A true node that the search did not reach gets the probability of its deepest reached ancestor,
    times its fraction of that ancestor's rows.

    Parameters
    ----------
    scores : csr_matrix of shape (n_rows, n_nodes)
        P(subtree) of the nodes that were reached, which include the root and their own ancestors.
    truth : csr_matrix of shape (n_rows, n_nodes)
        Each row's labels and their ancestors, the root included.
    marginals : Marginals
        The label counts of the training rows.
    weights : ndarray of shape (n_rows,)
        The weight of each row. At least one must be positive.

    Returns
    -------
    list of dict
        For each `level` from 1 down to at most 20: the `rows` that have a true node on it, the
        `log_loss` in nats, and the `calibration_error`.
    """
    depth = marginals.taxonomy.depth
    truth = truth.sorted_indices()
    are_paths = depth[truth.indices[truth.indptr[1:] - 1]] + 1 == np.diff(truth.indptr)
    is_single_path = marginals.is_single_path and bool(are_paths.all())
    sums = ProbabilitySums.of(scores, truth, marginals, weights, is_single_path)
    return [
        {
            "level": level,
            "rows": int(np.count_nonzero(truth @ (depth == level))),
            "log_loss": float(sums.log_loss[level]),
            "calibration_error": float(sums.calibration_error[level]),
        }
        for level in range(1, len(sums.loss))
    ]


def sum_probabilities(
    reduce: Reduce, label_counts: LabelCounts, name: str, remedy: str = ""
) -> ProbabilitySums:
    """Measure a table of `label`, `weight` and `scores`, as `average_precision` takes it."""
    codes, marginals = label_counts.codes, label_counts.marginals

    def sum_part(table: pa.Table) -> ProbabilitySums:
        step = max(_SCORES_AT_ONCE // len(codes.taxonomy), 1)
        return merge_all(sum_rows(table.slice(at, step)) for at in range(0, len(table), step))

    def sum_rows(table: pa.Table) -> ProbabilitySums:
        entries = read_entries(table, codes, name, remedy)
        n_rows, n_nodes = len(entries.weight), len(codes.taxonomy)
        root = np.ones((n_rows, 1), bool)
        # Every node is stored, since one that is absent would count as not reached.
        values = np.hstack([root, entries.scores]).ravel()
        nodes, offsets = np.tile(np.arange(n_nodes), n_rows), np.arange(n_rows + 1) * n_nodes
        scores = sparse.csr_matrix((values, nodes, offsets), (n_rows, n_nodes))
        truth = sparse.hstack([sparse.csr_matrix(root), entries.is_positive], "csr")
        return ProbabilitySums.of(
            scores, truth, marginals, entries.weight, marginals.is_single_path
        )

    return reduce(sum_part)


@dataclass(frozen=True)
class ProbabilitySums:
    """Sums over rows of weight w and log loss l. Those of two parts of the input add up.

    On an axis of levels, position 0 is for whole labels and position K for level K.

    Attributes
    ----------
    weight : float
        Σ w.
    loss : ndarray of shape (n_levels + 1,)
        Σ w·l.
    moments : ndarray of shape (n_levels + 1, 3)
        Σ w², Σ w²·l and Σ w²·l², which give the variance of the mean.
    excess : ndarray of shape (n_levels + 1, CALIBRATION_BINS)
        Σ w·(probability − outcome) of the rows' best guesses, in bins of that probability.
    out_of_range : int
        The number of scores outside 0 to 1. If there are any, the other sums mean nothing.
    """

    weight: float
    loss: np.ndarray
    moments: np.ndarray
    excess: np.ndarray
    out_of_range: int

    @staticmethod
    def of(
        scores: sparse.csr_matrix,
        truth: sparse.csr_matrix,
        marginals: Marginals,
        weights: np.ndarray,
        is_single_path: bool,
    ) -> ProbabilitySums:
        """Sum some rows. The arguments are those of `by_level`, and the kind of the labels."""
        weights = np.asarray(weights, np.float64)
        nodes = _ScoredNodes(scores, truth, marginals)
        n_levels = min(marginals.taxonomy.depth.max(), MAX_LEVELS)
        levels = (_multiclass_levels if is_single_path else _binary_levels)(nodes, n_levels)
        loss, moments, excess = [], [], []
        for row_loss, confidence, is_right in levels:
            loss.append(weights @ row_loss)
            moments.append([weights**2 @ row_loss**power for power in range(3)])
            # The tolerance keeps a float32 0.7, which is slightly smaller, in the bin of 0.7.
            bins = np.minimum(confidence * CALIBRATION_BINS + 1e-5, CALIBRATION_BINS - 1)
            row_excess = weights * (confidence - is_right)
            excess.append(np.bincount(bins.astype(int), row_excess, CALIBRATION_BINS))
        out_of_range = np.count_nonzero(np.abs(scores.data - 0.5) > 0.5 + _TOLERANCE)
        return ProbabilitySums(
            weights.sum(), np.array(loss), np.array(moments), np.array(excess), int(out_of_range)
        )

    @property
    def log_loss(self) -> np.ndarray:
        """The mean log loss in nats, for whole labels and then for each level."""
        return divide(self.loss, self.weight)

    @property
    def calibration_error(self) -> np.ndarray:
        """The expected calibration error, for whole labels and then for each level."""
        return calibration_error(self.excess, self.weight)

    def estimates(self, n_rows: int) -> dict[str, tuple[float, float, float]]:
        """Return each metric's value and the bounds of its 95% interval, or NaN where undefined."""
        mean = self.log_loss
        squares = self.moments[:, 2] - 2 * mean * self.moments[:, 1] + mean**2 * self.moments[:, 0]
        margin = intervals.margin(np.maximum(squares, 0) / self.weight**2, n_rows)
        rows = [
            *zip(mean, np.maximum(mean - margin, 0), mean + margin, strict=True),
            *((error, np.nan, np.nan) for error in self.calibration_error),
        ]
        if self.out_of_range:
            rows = [(np.nan, np.nan, np.nan)] * len(rows)
        return dict(zip(probability_metric_names(len(mean) - 1), rows, strict=True))


class _ScoredNodes:
    """The (row, node) pairs that have a score, and those that are true, each in row-major order.

    Attributes
    ----------
    row, node, p, is_true : ndarray of shape (n_scored,)
        The scored pairs.
    true_row, true_node, true_p, true_position : ndarray of shape (n_true,)
        The true pairs. The position is among the scored pairs, and −1 for an unreached node.
    """

    def __init__(self, scores: sparse.csr_matrix, truth: sparse.csr_matrix, marginals: Marginals):
        scores, truth = scores.sorted_indices(), truth.sorted_indices()
        self.marginals, self.n_rows = marginals, scores.shape[0]
        self.starts, self.true_offsets = scores.indptr[:-1], truth.indptr
        self.row, self.node = entry_rows(scores), scores.indices
        self.p = np.clip(scores.data.astype(np.float64), 0, 1)
        self._keys = self.row * len(marginals.taxonomy) + self.node

        self.true_row, self.true_node = entry_rows(truth), truth.indices
        self.true_position = self.find(self.true_row, self.true_node)
        is_reached = self.true_position >= 0
        self.is_true = np.zeros(len(self.p), bool)
        self.is_true[self.true_position[is_reached]] = True
        self.true_p = self.p[self.true_position]
        if not is_reached.all():
            unreached = self.true_row[~is_reached], self.true_node[~is_reached]
            self.true_p[~is_reached] = self._share_of_ancestor(*unreached)

    def find(self, rows: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """Return the position of each pair among the scored ones, or −1."""
        keys = rows * len(self.marginals.taxonomy) + nodes
        position = np.searchsorted(self._keys, keys, "right") - 1
        return np.where(self._keys[position] == keys, position, -1)

    def best_guess(self, p: np.ndarray, is_true: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's largest `p`, and the fraction of the pairs with it that are true."""
        largest = np.maximum.reduceat(p, self.starts)
        best = np.flatnonzero(p == largest[self.row])
        rows = self.row[best]
        return largest, np.bincount(rows, is_true[best]) / np.bincount(rows)

    def _share_of_ancestor(self, rows: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """Estimate unreached nodes from the deepest reached ancestor; of several, the lowest."""
        taxonomy, count = self.marginals.taxonomy, self.marginals.count
        above = taxonomy.closure(nodes)
        pair, ancestor = entry_rows(above), above.indices
        position = self.find(rows[pair], ancestor)
        p = self.p[position] * np.nan_to_num(divide(count[nodes[pair]], count[ancestor]))
        depth = np.where(position >= 0, taxonomy.depth[ancestor], -1)
        return p[np.lexsort((p, -depth, pair))[above.indptr[:-1]]]


def _multiclass_levels(nodes: _ScoredNodes, n_levels: int) -> Iterator[_RowResults]:
    """Score single labels on a tree: whole, and then cut off at each level."""
    marginals, taxonomy = nodes.marginals, nodes.marginals.taxonomy
    depth = taxonomy.depth[nodes.node]
    is_child = depth > 0
    parent = nodes.find(nodes.row[is_child], taxonomy.parent[nodes.node[is_child]])
    left_over = np.maximum(nodes.p - np.bincount(parent, nodes.p[is_child], len(depth)), 0)

    # The probability that a node is itself the label. Where the search did not score its children,
    # it keeps only the fraction that its own rows have among those of its subtree.
    own_fraction = np.nan_to_num(divide(marginals.direct_count, marginals.count))
    own_fraction[taxonomy.is_leaf] = 1
    is_open = np.bincount(parent, minlength=len(depth)) > 0
    own_p = np.where(is_open, left_over, nodes.p * own_fraction[nodes.node])

    first, last = nodes.true_offsets[:-1], nodes.true_offsets[1:] - 1
    label, position = nodes.true_node[last], nodes.true_position[last]
    label_p = np.where(position >= 0, own_p[position], nodes.true_p[last] * own_fraction[label])
    is_label = nodes.node == label[nodes.row]

    for level in (taxonomy.depth.max(), *range(1, n_levels + 1)):
        is_above = depth < level
        level_p = nodes.p * (depth == level)
        # This is 1, unless children have more than their parent, as independent classifiers may.
        total = np.add.reduceat(np.where(is_above, left_over, level_p), nodes.starts)
        node_p = nodes.true_p[np.minimum(first + level, last)]
        true_p = np.where(first + level <= last, node_p, label_p)
        is_true = np.where(is_above, is_label, nodes.is_true & (depth == level))
        confidence, is_right = nodes.best_guess(np.where(is_above, own_p, level_p), is_true)
        yield _surprisal(true_p / total), confidence / total, is_right


def _binary_levels(nodes: _ScoredNodes, n_levels: int) -> Iterator[_RowResults]:
    """Score each node as a binary problem: all nodes, and then those on each level."""
    taxonomy = nodes.marginals.taxonomy
    depth, true_depth = taxonomy.depth[nodes.node], taxonomy.depth[nodes.true_node]
    false_loss = np.where(nodes.is_true, 0, _surprisal(1 - nodes.p))
    true_loss = _surprisal(nodes.true_p)

    def loss(is_scored: np.ndarray, is_true: np.ndarray) -> np.ndarray:
        of_false = np.bincount(nodes.row[is_scored], false_loss[is_scored], nodes.n_rows)
        return of_false + np.bincount(nodes.true_row[is_true], true_loss[is_true], nodes.n_rows)

    # The scores of nodes do not say how probable a whole set is, so it has no calibration error.
    yield loss(depth > 0, true_depth > 0), np.zeros(nodes.n_rows), np.full(nodes.n_rows, np.nan)
    for level in range(1, n_levels + 1):
        on_level = depth == level
        guess = nodes.best_guess(np.where(on_level, nodes.p, -1), nodes.is_true & on_level)
        yield loss(on_level, true_depth == level), np.maximum(guess[0], 0), guess[1]


def _surprisal(p: np.ndarray) -> np.ndarray:
    return -np.log(np.clip(p, _MIN_PROBABILITY, 1))
