"""The metric `auprc`: the micro-averaged precision of a classifier's node scores.

An *entry* is one (row, node) score. It is *positive* if the node is the row's label or an ancestor
of it. Average precision is the mean, over the positive entries, of the precision at their score.

Only the scores of positive entries matter as thresholds. One pass gathers them, and a second sums
the weight of all entries at and between them, which is exact. Where there are too many, K quantiles
stand in. A gap between two quantiles holds 1/K of the positive weight, and within it the precision
moves by no more than the logarithm of the weight above it does. So the error is of the order of
log(entries)/K, whatever the scale of the scores. A score that many positive entries have in common
is itself a quantile.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse

from hierspark.compute.reduction import Reduce
from hierspark.errors import InputError
from hierspark.evaluation.metrics import divide
from hierspark.labels.raw_labels import LabelCodes

_MAX_QUANTILES = 2**17


def average_precision(
    reduce: Reduce, codes: LabelCodes, name: str, *, exact: bool, remedy: str = ""
) -> float:
    """Compute the micro-averaged precision over all nodes but the root.

    Parameters
    ----------
    reduce : Reduce
        Access to a table of `label`, `weight` and `scores`, a list with a number for each node.
        Rows with an invalid label are ignored.
    codes : LabelCodes
        The node of each raw label.
    name : str
        The name of the classifier, for error messages.
    exact : bool
        Whether to keep every threshold, however many there are.
    remedy : str, optional
        Advice to add to the error for malformed scores.

    Returns
    -------
    float
        NaN if no entry is positive.
    """

    def read(table: pa.Table) -> ScoredEntries:
        return read_entries(table, codes, name, remedy)

    max_size = np.iinfo(np.int64).max if exact else _MAX_QUANTILES
    thresholds = reduce(lambda table: Thresholds.of(*read(table).positives(), max_size)).scores
    return reduce(lambda table: ScoreHistogram.of(read(table), thresholds)).average_precision()


@dataclass(frozen=True)
class ScoredEntries:
    """The scores of some rows.

    Attributes
    ----------
    scores : ndarray of shape (n_rows, n_nodes)
    is_positive : sparse boolean matrix of shape (n_rows, n_nodes)
    weight : ndarray of shape (n_rows,)
    """

    scores: np.ndarray
    is_positive: sparse.csr_matrix
    weight: np.ndarray

    def positives(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the score and the weight of each positive entry."""
        row, node = self.is_positive.nonzero()
        return self.scores[row, node].astype(np.float64), self.weight[row]


@dataclass(frozen=True)
class Thresholds:
    """At most `max_size` ascending `scores` of positive entries, and the `weight` behind each."""

    scores: np.ndarray
    weight: np.ndarray
    max_size: int

    @staticmethod
    def of(scores: np.ndarray, weight: np.ndarray, max_size: int) -> Thresholds:
        """Keep the distinct scores, or their weighted quantiles if there are too many."""
        distinct, position = np.unique(scores[weight > 0], return_inverse=True)
        weight = np.bincount(position, weight[weight > 0], len(distinct))
        if len(distinct) <= max_size:
            return Thresholds(distinct, weight, max_size)
        step = weight.sum() / max_size
        steps = np.diff(np.round(np.cumsum(weight) / step), prepend=0)
        return Thresholds(distinct[steps > 0], step * steps[steps > 0], max_size)

    def merged(self, other: Thresholds) -> Thresholds:
        """Combine the thresholds of two parts of the input."""
        scores, weight = np.append(self.scores, other.scores), np.append(self.weight, other.weight)
        return Thresholds.of(scores, weight, self.max_size)


@dataclass(frozen=True)
class ScoreHistogram:
    """The weight of the `positive` entries, and the `total` weight, in bins of scores.

    Bin 2k + 1 holds the scores equal to threshold k, and bin 2k those between it and the threshold
    below. The histograms of two parts of the input add up.
    """

    positive: np.ndarray
    total: np.ndarray

    @staticmethod
    def of(entries: ScoredEntries, thresholds: np.ndarray) -> ScoreHistogram:
        """Bin one part of the input."""
        padded = np.append(thresholds, np.nan)

        def sum_by_bin(scores: np.ndarray, weight: np.ndarray) -> np.ndarray:
            below = np.searchsorted(thresholds, scores)
            bins = 2 * below + (padded[below] == scores)
            return np.bincount(bins, weight, 2 * len(thresholds) + 1)

        weight = np.repeat(entries.weight, entries.scores.shape[1])
        total = sum_by_bin(entries.scores.ravel(), weight)
        return ScoreHistogram(sum_by_bin(*entries.positives()), total)

    def average_precision(self) -> float:
        """Compute the metric. Entries between two thresholds take the precision halfway."""
        positive, total = self.positive[::-1], self.total[::-1]
        unreached = 0.5 * (np.arange(len(positive)) % 2 == 0)
        precision = divide(
            np.cumsum(positive) - unreached * positive, np.cumsum(total) - unreached * total
        )
        return float(divide(positive[positive > 0] @ precision[positive > 0], positive.sum()))


def read_entries(table: pa.Table, codes: LabelCodes, name: str, remedy: str) -> ScoredEntries:
    """Check the scores of the rows with a valid label, and drop the root's column."""
    labels, n_nodes = codes.read(table["label"]), len(codes.taxonomy)
    is_valid = ~labels.invalid[labels.code]
    if not is_valid.all():
        table = table.filter(pa.array(is_valid))
    lists = table["scores"].combine_chunks()
    lengths = lists.value_lengths().fill_null(0).to_numpy()
    scores = lists.flatten().to_numpy(zero_copy_only=False)
    bad_lengths = lengths[lengths != n_nodes]
    if len(bad_lengths) or np.isnan(scores).any():
        problem = f"a row of {bad_lengths[0]:,} numbers" if len(bad_lengths) else "a null or NaN"
        raise InputError(
            f"The scores of {name!r} hold {problem}. Each row needs {n_nodes:,} numbers: one for "
            f"each node, the root included, in the order of the nodes' index. {remedy}".rstrip()
        )
    return ScoredEntries(
        scores.reshape(-1, n_nodes)[:, 1:],
        labels.closed[labels.code[is_valid]][:, 1:],
        table["weight"].to_numpy(),
    )
