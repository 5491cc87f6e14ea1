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

from hierspark.compute.csr import from_arrays
from hierspark.learners.base.branches import Branches
from hierspark.learners.base.problems import Margins
from hierspark.learners.base.scorer import BEAM_FLOOR, Search
from hierspark.learners.base.segments import among_best, log_sum_exp


@dataclass(frozen=True)
class ScoredBranches:
    """The branches of a tree, with what every search needs to know about them.

    Attributes
    ----------
    branches : Branches
    scale, offset : ndarray of shape (n_branches,)
        A branch's score is ``scale × margin + offset``.
    group_size, empty_row_total : ndarray of shape (n_nodes,)
        The number of each node's branches, and their log Σ exp(score) for a row without features.
    is_child, can_open : ndarray of shape (n_branches,)
        Whether the branch leads to a child, and whether that has branches of its own.
    """

    branches: Branches
    scale: np.ndarray
    offset: np.ndarray
    group_size: np.ndarray
    empty_row_total: np.ndarray
    is_child: np.ndarray
    can_open: np.ndarray

    @staticmethod
    def of(branches: Branches, scale: np.ndarray, offset: np.ndarray) -> ScoredBranches:
        """Derive the other attributes from the first three."""
        sizes, is_child = np.diff(branches.offsets), ~branches.is_stop
        totals = np.zeros(len(sizes), np.float32)
        totals[sizes > 0] = log_sum_exp(offset, np.unique(branches.offsets))
        can_open = is_child & (sizes[branches.node] > 0)
        return ScoredBranches(branches, scale, offset, sizes, totals, is_child, can_open)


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
    pair, branch : ndarray of shape (n_entries,)
        The pair and the branch of each entry.
    log_p : ndarray of shape (n_entries,)
        log P(branch | parent).
    """

    row: np.ndarray
    source: np.ndarray
    evidence: np.ndarray
    in_beam: np.ndarray
    bounds: np.ndarray
    pair: np.ndarray
    branch: np.ndarray
    log_p: np.ndarray


@dataclass(frozen=True)
class Beam:
    """The result of a search for `n_rows` rows: its `levels`, from the root down."""

    tree: ScoredBranches
    n_rows: int
    levels: list[Level]

    @staticmethod
    def explore(tree: ScoredBranches, margins: Margins, n_rows: int, search: Search) -> Beam:
        """Search the tree from the root.

        Parameters
        ----------
        tree : ScoredBranches
            The branches of the tree.
        margins : callable
            Computes the margins of a parent's branches, for pairs of a row and a parent.
        n_rows : int
            The number of rows.
        search : Search
            Which nodes to open.
        """
        branches, sizes = tree.branches, tree.group_size
        levels = []
        row = source = np.arange(n_rows if sizes[0] else 0)
        node = np.zeros(len(row), np.int32)
        p = np.ones(len(row), np.float32)
        while len(row):
            branch, bounds = branches.of_parents(node)
            scores = margins(row, node) * tree.scale[branch] + tree.offset[branch]
            total = log_sum_exp(scores, bounds)
            pair = np.arange(len(row)).repeat(sizes[node])
            log_p = scores - total[pair]
            evidence = total - tree.empty_row_total[node]
            levels.append(Level(row, source, evidence, p > BEAM_FLOOR, bounds, pair, branch, log_p))

            can_open = tree.can_open[branch]
            p, row = p[pair] * np.exp(log_p), row[pair]
            is_promising = (p > search.floor) | among_best(p, row, search.width)
            source = (can_open & is_promising).nonzero()[0]
            row, node, p = row[source], branches.node[branch[source]], p[source]
        return Beam(tree, n_rows, levels)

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
        beam_power, one, evidence_weight = np.array([sharpness, 1, lookahead], np.float32)
        conditionals = []
        below: tuple[np.ndarray, np.ndarray] | None = None
        for level in reversed(self.levels):
            power = np.where(level.in_beam, beam_power, one)
            log_weight = level.log_p * power[level.pair]
            if below is not None:
                entries, log_weight_below = below
                log_weight[entries] += log_weight_below
            total = log_sum_exp(log_weight, level.bounds)
            conditionals.append(np.exp(log_weight - total[level.pair]))
            below = level.source, (total + evidence_weight * level.evidence) * level.in_beam

        # From the root down, multiply the new P(branch | parent) along each path.
        p = np.ones(self.n_rows, np.float32)
        n_nodes, first = len(self.tree.group_size), np.arange(self.n_rows + 1)
        if not self.levels:
            return from_arrays(p, np.zeros(self.n_rows, np.int32), first, n_nodes)
        parts = []
        for level, conditional in zip(self.levels, reversed(conditionals), strict=True):
            p = p[level.source][level.pair] * np.minimum(conditional, one)
            parts.append((p, level.row[level.pair], level.branch))
        values, rows, branch = map(np.concatenate, zip(*parts, strict=True))
        is_child = self.tree.is_child[branch]
        values = np.concatenate([np.ones(self.n_rows, np.float32), values[is_child]])
        rows = np.concatenate([first[:-1], rows[is_child]])
        nodes = np.zeros(len(rows), np.int32)
        nodes[self.n_rows :] = self.tree.branches.node[branch[is_child]]
        order = (rows * n_nodes + nodes).argsort(kind="stable")  # merges the sorted levels
        return from_arrays(values[order], nodes[order], rows[order].searchsorted(first), n_nodes)
