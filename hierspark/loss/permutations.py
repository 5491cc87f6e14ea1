"""The random permutations behind the first-hit scans of one block of a table.

To *scan* for row i of m is to read the labels of the other m − 1 rows in uniformly random order.
A label in the subtree of a node u is a *hit* of u. With a(u) labels before the first hit, and h
the harmonic number, g(u) = h(a(u)) estimates −log p(u). It is averaged over several *rounds*.

Shuffling the whole table for every row would be too slow, so rows share their permutations:

1. Rows are assigned to *blocks* by a hash of their id, so that a block is a random sample.
2. In each round the block is shuffled once. Row t reads that order backwards from position t,
   wraps round at the start, and skips itself. That is a uniform permutation of the other rows.
3. A scan without a hit in the block continues through the rest of the table. Only the first hits
   of that part are drawn, from the label counts.

A row starts at the same position in every round. So all rounds advance in step, and a row's costs
are complete as soon as a sweep over the positions passes it.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hierspark.compute.jit import has_numba
from hierspark.labels.marginals import Marginals, harmonic

_MAX_BLOCK_ROWS = 2**16
_MAX_POSITIONS = 2**24  # of a block, over all rounds
_MIN_LABELS_COMPILED = 5_000  # for fewer, compiling takes longer than it saves


def block_count(rows: int, rounds: int, nodes: int = 0) -> int:
    """Choose the number of blocks for a table: a power of two, the same on every cluster.

    Blocks are as large as the processor's cache allows, because all rounds share them, which
    leaves noise of about 1/√(block rows × p(u)). A block also makes a draw for every label that it
    lacks, so with very many `nodes` it takes up to four times as many rows.
    """
    wanted = min(max(_MAX_BLOCK_ROWS, nodes // 2), 4 * _MAX_BLOCK_ROWS)
    block_rows = max(1, min(wanted, _MAX_POSITIONS // rounds))
    return 1 << (max(rows - 1, 0) // block_rows).bit_length()


@dataclass(frozen=True)
class Permutations:
    """The permutations of a block of b rows over r rounds.

    Attributes
    ----------
    labels : ndarray of shape (b,)
        The node of each row.
    shuffled : ndarray of shape (r, b)
        The label at each position of each round's order.
    position : ndarray of shape (r, b)
        The position of each row in each round's order.
    subtree_rows : ndarray of shape (n_nodes,)
        The number of the block's rows in each node's subtree.
    harmonic : ndarray of shape (b + 1,)
        One round's term h(a)/r for a hit after a rows. The last entry, for no hit, is 0.
    g_outside : ndarray of shape (n_nodes,)
        The value of g(u) for a row that finds no hit of u in the block.
    """

    labels: np.ndarray
    shuffled: np.ndarray
    position: np.ndarray
    subtree_rows: np.ndarray
    harmonic: np.ndarray
    g_outside: np.ndarray

    @staticmethod
    def draw(
        table: Marginals, labels: np.ndarray, rounds: int, seed: int, block: int
    ) -> Permutations:
        """Draw the permutations of one block.

        Parameters
        ----------
        table : Marginals
            The counts of the whole table, including this block.
        labels : ndarray of shape (b,)
            The node of each row of the block.
        rounds : int
            The number of permutations for each row.
        seed : int
            Any signed 64-bit integer.
        block : int
            The block's number, which gives it a random stream of its own.
        """
        # Unlike Generator, RandomState gives the same stream in every version of NumPy.
        random = np.random.RandomState([seed % 2**32, seed // 2**32 % 2**32, block])
        rows, taxonomy = len(labels), table.taxonomy
        counts = Marginals.from_counts(taxonomy, np.bincount(labels, minlength=len(taxonomy)))
        position = np.array([random.permutation(rows) for _ in range(rounds)], np.int32)
        shuffled = np.empty_like(position)
        np.put_along_axis(shuffled, position, labels[None, :], axis=1)
        terms = np.append(harmonic(np.arange(rows)) / rounds, 0).astype(np.float32)
        g_outside = _information_outside(table, counts, rounds, random)
        return Permutations(
            labels.astype(np.int32), shuffled, position, counts.count, terms, g_outside
        )


def _information_outside(
    table: Marginals, block: Marginals, rounds: int, random: np.random.RandomState
) -> np.ndarray:
    """Draw g(u) for scans that leave the block, as they do if it has 0 or 1 rows below u."""
    outside = table.direct_count - block.direct_count
    outside_rows = int(outside.sum())
    rare_labels = np.flatnonzero((outside > 0) & (block.count <= 1))
    counts = outside[rare_labels]
    # The first hit of a node is the earliest among the rare labels in its subtree.
    below = table.taxonomy.closure(rare_labels).tocsc()
    nodes = np.flatnonzero(np.diff(below.indptr))
    members, starts = below.indices.astype(np.intp), below.indptr[nodes]

    # The last entry stands for all the nodes that have no hit outside the block either.
    total = np.zeros(len(nodes) + 1, np.float32)
    passed = np.full(len(nodes) + 1, outside_rows)
    for _ in range(rounds):
        if len(rare_labels):
            first = first_positions(counts, outside_rows, random)
            np.minimum.reduceat(first[members], starts, out=passed[:-1])
        total += (harmonic(block.rows - 1 + passed) / rounds).astype(np.float32)
    g = np.full(len(outside), total[-1])
    g[nodes] = total[:-1]
    return g


def first_positions(counts: np.ndarray, rows: int, random: np.random.RandomState) -> np.ndarray:
    """Draw where each label first occurs in a random order of rows, without shuffling them.

    Give every row an exponential waiting time. A label's first row then comes at Exp(1)/count.
    As the waits have no memory, each row that is still pending passes in the next gap with equal
    probability, so the number that pass is binomial.

    Parameters
    ----------
    counts : ndarray of shape (n_labels,)
        The number of rows with each label, at least 1.
    rows : int
        The number of all rows, including those with other labels.
    random : RandomState
        The source of randomness.

    Returns
    -------
    ndarray of shape (n_labels,)
        The number of rows before each label's first.
    """
    times = random.standard_exponential(len(counts)) / counts
    order, times = _stable_sort(times)
    probabilities = -np.expm1(-np.diff(times, prepend=0))
    passing = _passing_rows(probabilities, counts[order], rows - int(counts.sum()), random)
    first = np.empty(len(counts), np.int64)
    first[order] = np.cumsum(passing + 1) - 1
    return first


def _stable_sort(times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the stable order of non-negative floats, and the floats in that order.

    Such floats sort as their bits do, and sorting values is much faster than ``argsort``. So each
    carries its index in its lowest bits, and a second sort repairs the few that this displaces.
    """
    mask = (1 << len(times).bit_length()) - 1
    order = np.sort(times.view(np.int64) & ~mask | np.arange(len(times))) & mask
    times = times[order]
    repair = np.argsort(times, kind="stable")
    return order[repair], times[repair]


def _passing_rows(
    probabilities: np.ndarray, counts: np.ndarray, pending: int, random: np.random.RandomState
) -> np.ndarray:
    """Draw how many pending rows pass before each label's first row. Its others then join them."""
    if len(counts) >= _MIN_LABELS_COMPILED and has_numba():
        from hierspark.loss.permutations_kernel import passing_rows

        bits = np.random.MT19937(0)
        bits.state = random.get_state(legacy=False)  # type: ignore[assignment]
        passing = passing_rows(probabilities, counts, pending, np.random.Generator(bits))
        random.set_state(dict(bits.state))
        return passing
    drawn = []
    for probability, count in zip(probabilities.tolist(), counts.tolist(), strict=True):
        drawn.append(random.binomial(pending, probability))
        pending += count - 1 - drawn[-1]
    return np.array(drawn, np.int64)
