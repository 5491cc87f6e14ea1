"""Beam search down a tree, one level at a time for all rows.

A *branch* leads from a parent to a child, or stops at the parent. The branches of one parent are a
*sibling group*. To *open* a node is to score its group, and a softmax of those scores gives
P(branch | parent).

Near the root, classes are broad and hardest to separate, and the classifiers further down know
more: if none of a node's children scores well, the row probably does not belong to the node. So
after the search, each path is reweighted by the *evidence* of the groups along it, which measures
how well a group's branches score together.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hierspark.learners.base.branches import Branches
from hierspark.learners.base.problems import Margins
from hierspark.learners.base.scorer import BEAM_FLOOR, Search
from hierspark.learners.base.segments import among_best, log_sum_exp


@dataclass(frozen=True)
class Level:
    """The (row, sibling group) pairs opened at one depth. A pair has an entry for each branch.

    Attributes
    ----------
    row : ndarray of shape (n_pairs,)
        The row of each pair.
    source : ndarray of shape (n_pairs,)
        The entry of the level above that led to it.
    evidence : ndarray of shape (n_pairs,)
        log Σ exp(score) over its branches, less the same for a row without features.
    in_beam : ndarray of shape (n_pairs,)
        Whether its parent's probability is above `BEAM_FLOOR`. Only such pairs reweight paths, so
        that a wider search gives the same scores.
    bounds : ndarray of shape (n_pairs + 1,)
        The entries of pair k are ``bounds[k]:bounds[k + 1]``.
    branch : ndarray of shape (n_entries,)
        The branch of each entry.
    log_p : ndarray of shape (n_entries,)
        log P(branch | parent).
    """

    row: np.ndarray
    source: np.ndarray
    evidence: np.ndarray
    in_beam: np.ndarray
    bounds: np.ndarray
    branch: np.ndarray
    log_p: np.ndarray

    def per_entry(self, values: np.ndarray) -> np.ndarray:
        """Repeat each pair's value for each of its entries."""
        return np.repeat(values, np.diff(self.bounds))


@dataclass(frozen=True)
class Beam:
    """The result of a search for `n_rows` rows: its `levels`, from the root down."""

    branches: Branches
    n_rows: int
    levels: list[Level]

    @staticmethod
    def explore(
        branches: Branches,
        margins: Margins,
        scale: np.ndarray,
        offset: np.ndarray,
        n_rows: int,
        search: Search,
    ) -> Beam:
        """Search the tree from the root.

        Parameters
        ----------
        branches : Branches
            The branches of the tree.
        margins : callable
            Computes the margins of a parent's branches, for pairs of a row and a parent.
        scale, offset : ndarray of shape (n_branches,)
            A branch's score is ``scale × margin + offset``.
        n_rows : int
            The number of rows.
        search : Search
            Which nodes to open.
        """
        sizes = np.diff(branches.offsets)
        empty_row_total = np.zeros(len(sizes), np.float32)
        empty_row_total[sizes > 0] = log_sum_exp(offset, np.unique(branches.offsets))
        can_open = ~branches.is_stop & (sizes[branches.node] > 0)

        levels = []
        row = source = np.arange(n_rows if sizes[0] else 0)
        node = np.zeros_like(row)
        p = np.ones(len(row), np.float32)
        while len(row):
            branch, bounds = branches.of_parents(node)
            scores = margins(row, node) * scale[branch] + offset[branch]
            total = log_sum_exp(scores, bounds)
            pair = np.repeat(np.arange(len(row)), sizes[node])
            log_p = scores - total[pair]
            evidence = total - empty_row_total[node]
            levels.append(Level(row, source, evidence, p > BEAM_FLOOR, bounds, branch, log_p))

            p, row = p[pair] * np.exp(log_p), row[pair]
            is_promising = (p > search.floor) | among_best(p, row, search.width)
            source = np.flatnonzero(can_open[branch] & is_promising)
            row, node, p = row[source], branches.node[branch[source]], p[source]
        return Beam(branches, n_rows, levels)

    def scores(self, sharpness: float = 1.0, lookahead: float = 0.0) -> sparse.csr_matrix:
        """Reweight the paths, and compute the probability of each node that was reached.

        Parameters
        ----------
        sharpness : float
            Within the beam, a path's probability is raised to this power.
        lookahead : float
            It is then multiplied by exp(`lookahead` × the evidence of the groups along it).

        Returns
        -------
        csr_matrix of shape (n_rows, n_nodes)
            The probability of each node's subtree. A child's never exceeds its parent's.
        """
        # From the leaves up, add to each branch the log weight of all the paths below it.
        conditionals = []
        below: tuple[np.ndarray, np.ndarray] | None = None
        for level in reversed(self.levels):
            power = np.where(level.in_beam, np.float32(sharpness), np.float32(1))
            log_weight = level.log_p * level.per_entry(power)
            if below is not None:
                entries, log_weight_below = below
                log_weight[entries] += log_weight_below
            total = log_sum_exp(log_weight, level.bounds)
            conditionals.append(np.exp(log_weight - level.per_entry(total)))
            below = level.source, (total + np.float32(lookahead) * level.evidence) * level.in_beam

        # From the root down, multiply the new P(branch | parent) along each path.
        p = np.ones(self.n_rows, np.float32)
        parts = [(p, np.arange(self.n_rows), np.zeros(self.n_rows, np.int32))]
        for level, conditional in zip(self.levels, reversed(conditionals), strict=True):
            p = level.per_entry(p[level.source]) * np.minimum(conditional, 1)
            is_child = ~self.branches.is_stop[level.branch]
            row = level.per_entry(level.row)[is_child]
            parts.append((p[is_child], row, self.branches.node[level.branch[is_child]]))
        values, rows, nodes = map(np.concatenate, zip(*parts, strict=True))
        shape = self.n_rows, len(self.branches.offsets) - 1
        return sparse.csr_matrix((values, (rows, nodes)), shape)
