"""Scoring rankings: lists of predictions with the best first, as `--ranked` reads them.

The usual metrics score a ranking's first entry. Those of the top K score the best of its first K
entries, or of all of them if it is shorter. A later entry that matches no node holds its place and
earns nothing: scored as the root, it would lower the best loss of a ranking that is far off.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hierspark.evaluation.metrics import BestEntries, Outcomes
from hierspark.labels.interior import Relabelling
from hierspark.labels.raw_labels import dictionary_encode, match_in_bulk, split_members
from hierspark.taxonomy.matching import NO_NODE, LabelMatcher
from hierspark.taxonomy.spelling import MEMBER_SEPARATOR


@dataclass(frozen=True)
class LongestRanking:
    """The most entries in any row of the columns `ranking_J`."""

    length: int

    @staticmethod
    def of(table: pa.Table) -> LongestRanking:
        """Measure one part of the input."""
        rankings = (table[name] for name in table.column_names if name.startswith("ranking"))
        counts = (pc.max(pc.count_substring(column, MEMBER_SEPARATOR)) for column in rankings)
        return LongestRanking(1 + max((count.as_py() or 0 for count in counts), default=0))

    def merged(self, other: LongestRanking) -> LongestRanking:
        """Combine the results of two parts."""
        return LongestRanking(max(self.length, other.length))


@dataclass(frozen=True)
class Rankings:
    """A dictionary-encoded column of rankings.

    Attributes
    ----------
    nodes : ndarray of shape (n_rankings, n_ranks)
        The entries of each distinct ranking. `NO_NODE` is one that is absent or matches no node.
    has_invalid : ndarray of shape (n_rankings,)
        Whether some entry matches no node.
    code : ndarray of shape (n_rows,)
        The position of each row's ranking in `nodes`.
    """

    nodes: np.ndarray
    has_invalid: np.ndarray
    code: np.ndarray

    @staticmethod
    def read(
        column: pa.ChunkedArray, matcher: LabelMatcher, relabelling: Relabelling, n_ranks: int
    ) -> Rankings:
        """Match the first `n_ranks` entries of each ranking to the nodes of `relabelling`."""
        distinct, code = dictionary_encode(column)
        entries, ranking = split_members(distinct)
        members, member_of_entry = dictionary_encode(entries)
        node = np.append(relabelling.node, NO_NODE)[match_in_bulk(matcher, members).nodes]
        node = node[member_of_entry]
        rank = np.arange(len(ranking)) - np.searchsorted(ranking, ranking)
        nodes = np.full((len(distinct), n_ranks), NO_NODE, np.int32)
        is_read = rank < n_ranks
        nodes[ranking[is_read], rank[is_read]] = node[is_read]
        has_invalid = np.bincount(ranking[node == NO_NODE], minlength=len(distinct)) > 0
        return Rankings(nodes, has_invalid, code)


def best_entries(first: Outcomes, nodes: np.ndarray) -> BestEntries:
    """Find the best of each row's first K entries, for every K.

    Parameters
    ----------
    first : Outcomes
        The true labels beside the first entries.
    nodes : ndarray of shape (n_rows, n_ranks)
        Each row's entries, as in `Rankings`. The first column is not read.
    """
    shape = nodes.shape[::-1]
    loss, is_exact = np.full(shape, np.inf), np.zeros(shape, bool)
    loss[0], is_exact[0] = first.loss, first.is_exact
    replaces = np.full(shape, NO_NODE, np.int32)
    for rank in range(1, len(loss)):
        loss[rank], is_exact[rank] = loss[rank - 1], is_exact[rank - 1]
        rows = np.flatnonzero(nodes[:, rank] != NO_NODE)
        if len(rows):
            entries = _beside(first, rows, nodes[rows, rank])
            is_exact[rank, rows] |= entries.is_exact
            is_better = entries.loss < loss[rank, rows]
            better = rows[is_better]
            loss[rank, better] = entries.loss[is_better]
            replaces[rank, better] = nodes[better, rank]
    return BestEntries(loss, is_exact, replaces)


def sum_edges_paid(first: Outcomes, weight: np.ndarray) -> sparse.csr_matrix:
    """Sum the `weight` of the rows whose best entry misses each node or claims it wrongly.

    Returns
    -------
    sparse matrix of shape (n_ranks, n_nodes)
        A row for each K, and none if the predictions are no rankings.
    """
    if first.best is None:
        return sparse.csr_matrix((0, first.truth.shape[1]))
    replaces = first.best.replaces

    def paid(outcomes: Outcomes) -> sparse.csr_matrix:
        return outcomes.difference.missed + outcomes.difference.wrong

    def by_rank() -> Iterator[sparse.csr_matrix]:
        best = np.full(len(weight), NO_NODE)  # while the first entry is the best
        of_first = paid(first)
        for nodes in replaces:
            best = np.where(nodes == NO_NODE, best, nodes)
            total = of_first.T @ (weight * (best == NO_NODE))
            if len(rows := np.flatnonzero(best != NO_NODE)):
                total += paid(_beside(first, rows, best[rows])).T @ weight[rows]
            yield sparse.csr_matrix(total)

    return sparse.vstack(list(by_rank()), "csr")


def _beside(first: Outcomes, rows: np.ndarray, nodes: np.ndarray) -> Outcomes:
    """Put the true labels of some `rows` beside other predictions, which are single `nodes`."""
    predicted = first.weights.taxonomy.closure(nodes)
    invalid = np.zeros(len(rows), bool)
    return Outcomes(first.truth[rows], predicted, invalid, first.weights, first.counted)
