"""The random permutations behind a first-hit scan of one block of the table.

Row i needs the other m − 1 rows in uniformly random order. Rows are dealt into blocks by a hash
of their id, so a block is a random sample. In each round the block is shuffled onto a ring. Row t
of the block reads the ring backwards from place t, stepping over itself: a uniform permutation of
its block-mates. Then it reads on through the rest of the table, of which only the first hits are
drawn, from the counts.

Since a row starts at the same place in every round, all rounds advance in step, and a row's costs
are complete as soon as the sweep passes it.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hierspark.compute.jit import has_numba
from hierspark.labels.marginals import Marginals, harmonic

_MAX_BLOCK_ROWS = 2**16
_MAX_RING_PLACES = 2**24
_MIN_LABELS_COMPILED = 5_000  # for fewer, compiling takes longer than it saves


def block_count(rows: int, rounds: int, nodes: int = 0) -> int:
    """How many blocks a table is dealt into: a power of two, the same on every cluster.

    Blocks are as large as the processor's cache allows, because the rounds share them, which
    leaves noise of about 1/√(block rows × p(u)). A block also draws for every label that it lacks,
    so on a very large taxonomy it takes up to four times the rows.
    """
    wanted = min(max(_MAX_BLOCK_ROWS, nodes // 2), 4 * _MAX_BLOCK_ROWS)
    block_rows = max(1, min(wanted, _MAX_RING_PLACES // rounds))
    return 1 << (max(rows - 1, 0) // block_rows).bit_length()


@dataclass(frozen=True)
class Permutations:
    """The permutations of a block of b rows over r rounds. Harmonic numbers are divided by r.

    Attributes
    ----------
    labels : (b,) each row's label
    ring : (r, b) the label at each place
    place : (r, b) each row's own place
    held : (d,) the block's rows in each subtree
    harmonic : (b + 1,) h(a)/r for a hit after a rows, and a final 0 for no hit in the block
    beyond : (d,) g(u) for a row that finds no hit in the block
    """

    labels: np.ndarray
    ring: np.ndarray
    place: np.ndarray
    held: np.ndarray
    harmonic: np.ndarray
    beyond: np.ndarray

    @staticmethod
    def draw(
        table: Marginals, labels: np.ndarray, rounds: int, seed: int, block: int
    ) -> Permutations:
        """Draw the permutations for a block with these labels, out of the whole `table`."""
        # Unlike Generator, RandomState gives the same stream in every version of NumPy.
        random = np.random.RandomState([seed % 2**32, seed // 2**32 % 2**32, block])
        rows, taxonomy = len(labels), table.taxonomy
        own = Marginals.from_counts(taxonomy, np.bincount(labels, minlength=len(taxonomy)))
        place = np.array([random.permutation(rows) for _ in range(rounds)], np.int32)
        ring = np.empty_like(place)
        np.put_along_axis(ring, place, labels[None, :], axis=1)
        steps = np.append(harmonic(np.arange(rows)) / rounds, 0).astype(np.float32)
        beyond = _information_beyond(table, own, rounds, random)
        return Permutations(labels.astype(np.int32), ring, place, own.count, steps, beyond)


def _information_beyond(
    table: Marginals, block: Marginals, rounds: int, random: np.random.RandomState
) -> np.ndarray:
    """The mean h(a(u)) of scans that run past the block; only a subtree of 0 or 1 rows has any."""
    rest = table.direct_count - block.direct_count
    rest_rows = int(rest.sum())
    sought = np.flatnonzero((rest > 0) & (block.count <= 1))
    below = table.taxonomy.closure(sought).tocsc()
    nodes = np.flatnonzero(np.diff(below.indptr))
    counts, members, starts = rest[sought], below.indices.astype(np.intp), below.indptr[nodes]

    # The last place stands for all the nodes that no scan finds.
    total, passed = np.zeros(len(nodes) + 1, np.float32), np.full(len(nodes) + 1, rest_rows)
    for _ in range(rounds):
        if len(sought):
            first = first_positions(counts, rest_rows, random)
            np.minimum.reduceat(first[members], starts, out=passed[:-1])
        total += (harmonic(block.rows - 1 + passed) / rounds).astype(np.float32)
    beyond = np.full(len(rest), total[-1])
    beyond[nodes] = total[:-1]
    return beyond


def first_positions(counts: np.ndarray, rows: int, random: np.random.RandomState) -> np.ndarray:
    """Where each label first occurs in a random order of `rows` rows, ``counts[j]`` with label j.

    Give every row an exponential waiting time. A label's first row comes at Exp(1)/count. As the
    waits have no memory, each row still pending passes in the next gap with equal probability.
    """
    times = random.standard_exponential(len(counts)) / counts
    order, times = _sorted(times)
    chances = -np.expm1(-np.diff(times, prepend=0))
    passing = _passing_rows(chances, counts[order], rows - int(counts.sum()), random)
    first = np.empty(len(counts), np.int64)
    first[order] = np.cumsum(passing + 1) - 1
    return first


def _sorted(times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The stable order of numbers that are not negative, and the numbers in that order.

    Such floats sort as their bits do, and sorting values is much faster than ``argsort``. So each
    carries its position in its last bits, and a second sort mends the few that this displaces.
    """
    mask = (1 << len(times).bit_length()) - 1
    order = np.sort(times.view(np.int64) & ~mask | np.arange(len(times))) & mask
    times = times[order]
    mended = np.argsort(times, kind="stable")
    return order[mended], times[mended]


def _passing_rows(
    chances: np.ndarray, counts: np.ndarray, pending: int, random: np.random.RandomState
) -> np.ndarray:
    """How many pending rows pass before each label's first row, after which its others wait too."""
    if len(counts) >= _MIN_LABELS_COMPILED and has_numba():
        from hierspark.loss.permutations_kernel import passing_rows

        bits = np.random.MT19937(0)
        bits.state = random.get_state(legacy=False)  # type: ignore[assignment]
        passing = passing_rows(chances, counts, pending, np.random.Generator(bits))
        random.set_state(dict(bits.state))
        return passing
    drawn = []
    for chance, count in zip(chances.tolist(), counts.tolist(), strict=True):
        drawn.append(random.binomial(pending, chance))
        pending += count - 1 - drawn[-1]
    return np.array(drawn, np.int64)
