"""Scoring a tree by descending it with a beam, a level at a time for all rows.

A softmax over each opened family gives P(branch | parent). Those alone decide near the root, where
classes are broad and hardest to separate, though the classifiers further down know more: if none of
a node's children scores well, the row probably does not belong to the node. So the beam's paths are
weighed again, by the *evidence* of the families that they pass.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hierspark.learners.base.branches import Branches

# The raw scores of each family in turn, for pairs of a row and a family.
Margins = Callable[[np.ndarray, np.ndarray], np.ndarray]

BEAM_FLOOR = 0.01  # a node more probable than this is always opened


@dataclass(frozen=True)
class Level:
    """The families opened at one depth.

    Attributes
    ----------
    row, source : for each family, its row and the entry of the level above that led to it
    evidence : for each family, log Σ exp(score), less its value for a row without features
    in_beam : whether it was opened for its probability; the others do not weigh paths
    bounds : where each family's entries start and end
    branch, log_share : for each entry, its branch and log P(branch | parent)
    """

    row: np.ndarray
    source: np.ndarray
    evidence: np.ndarray
    in_beam: np.ndarray
    bounds: np.ndarray
    branch: np.ndarray
    log_share: np.ndarray

    def each(self, values: np.ndarray) -> np.ndarray:
        """A value of each family, repeated for its entries."""
        return np.repeat(values, np.diff(self.bounds))


@dataclass(frozen=True)
class Beam:
    """All that was scored for some rows."""

    branches: Branches
    rows: int
    levels: list[Level]

    @staticmethod
    def explore(
        branches: Branches,
        margins: Margins,
        scale: np.ndarray,
        offset: np.ndarray,
        rows: int,
        floor: float,
        width: int,
    ) -> Beam:
        """Open the nodes above `floor`, and at least each row's `width` best on every level.

        A branch's score is ``scale × margin + offset``.
        """
        sizes = np.diff(branches.offsets)
        blank = np.zeros(len(sizes), np.float32)
        blank[sizes > 0] = log_sum_exp(offset, np.unique(branches.offsets))
        leads_on = ~branches.is_stop & (sizes[branches.node] > 0)

        levels = []
        row = source = np.arange(rows if sizes[0] else 0)
        node, p = np.zeros_like(row), np.ones(len(row), np.float32)
        while len(row):
            branch, bounds = branches.of_parents(node)
            scores = margins(row, node) * scale[branch] + offset[branch]
            total, family = log_sum_exp(scores, bounds), np.repeat(np.arange(len(row)), sizes[node])
            log_share = scores - total[family]
            levels.append(
                Level(row, source, total - blank[node], p > BEAM_FLOOR, bounds, branch, log_share)
            )

            p, row = p[family] * np.exp(log_share), row[family]
            source = np.flatnonzero(leads_on[branch] & ((p > floor) | among_best(p, row, width)))
            row, node, p = row[source], branches.node[branch[source]], p[source]
        return Beam(branches, rows, levels)

    def scores(self, sharpness: float = 1.0, lookahead: float = 0.0) -> sparse.csr_matrix:
        """P(subtree | x) at every node reached. A child never exceeds its parent.

        Within the beam, a path's probability is raised to the power `sharpness`, and multiplied by
        exp(`lookahead` × the evidence of its families).
        """
        shares = []
        below: tuple[np.ndarray, np.ndarray] | None = None
        for level in reversed(self.levels):
            weight = level.log_share * level.each(
                np.where(level.in_beam, np.float32(sharpness), np.float32(1))
            )
            if below is not None:
                weight[below[0]] += below[1]
            total = log_sum_exp(weight, level.bounds)
            shares.append(np.exp(weight - level.each(total)))
            below = level.source, (total + np.float32(lookahead) * level.evidence) * level.in_beam

        p = np.ones(self.rows, np.float32)
        parts = [(p, np.arange(self.rows), np.zeros(self.rows, np.int32))]
        for level, share in zip(self.levels, reversed(shares), strict=True):
            p = level.each(p[level.source]) * np.minimum(share, 1)
            on = ~self.branches.is_stop[level.branch]
            parts.append((p[on], level.each(level.row)[on], self.branches.node[level.branch[on]]))
        values, rows, nodes = map(np.concatenate, zip(*parts, strict=True))
        return sparse.csr_matrix(
            (values, (rows, nodes)), (self.rows, len(self.branches.offsets) - 1)
        )


def log_sum_exp(values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """log Σ exp over each run between `bounds`; none may be empty."""
    largest = np.maximum.reduceat(values, bounds[:-1])
    shifted = np.exp(values - np.repeat(largest, np.diff(bounds)))
    return largest + np.log(np.add.reduceat(shifted, bounds[:-1]))


def among_best(p: np.ndarray, row: np.ndarray, width: int) -> np.ndarray:
    """Whether each entry is one of its row's `width` largest. Entries are in order of row."""
    starts = np.flatnonzero(np.diff(row, prepend=-1))
    sizes = np.diff(starts, append=len(row))
    if width == 1:
        return p == np.repeat(np.maximum.reduceat(p, starts), sizes)
    rank = np.empty(len(p), int)
    rank[np.lexsort((-p, row))] = np.arange(len(p)) - np.repeat(starts, sizes)
    return rank < width
