"""The scorer of one-vs-rest on a tree.

A *branch* leads from a parent to a child, or stops at the parent, and has one classifier. A softmax
over a parent's branches gives P(branch | parent), and a beam search multiplies those down the tree.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
from scipy import sparse

from hierspark.labels.marginals import Marginals
from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.base.branches import Branches
from hierspark.learners.base.calibration import Choices
from hierspark.learners.base.node_scorer import NodeScorer, restore_classifiers
from hierspark.learners.base.scorer import Search
from hierspark.learners.tree.beam import Beam, ScoredBranches
from hierspark.learners.tree.calibration import TreeCalibrator


class TreeScorer(NodeScorer[TreeCalibrator]):
    """A `Scorer` with a classifier for each branch of a tree."""

    kind: ClassVar[str] = "descent"

    @cached_property
    def branches(self) -> Branches:
        """The branch of each classifier."""
        return Branches.of(self.marginals)

    def scores(self, features: sparse.csr_matrix, search: Search) -> sparse.csr_matrix:
        """Compute the probability of the subtree of each node that `search` reaches."""
        margins = self.classifiers.margins(features)
        beam = Beam.explore(self._tree, margins, features.shape[0], search)
        return beam.scores(self.calibration.sharpness, self.calibration.lookahead)

    def choices(self, held_out: TrainingBatch) -> Choices:
        """List the branches among which each row chose, at each node of its path."""
        branches, n_nodes = self.branches, len(self.marginals.taxonomy)
        # A row's true nodes come in order of depth: it moves to the next, or stops at its label.
        row, parent = self.marginals.taxonomy.closure(held_out.labels).nonzero()
        taken = np.where(parent == held_out.labels[row], parent, np.roll(parent, -1))
        trained = (branches.parent.astype(np.int64) * n_nodes + branches.node)[branches.is_trained]
        usable = np.isin(parent.astype(np.int64) * n_nodes + taken, trained)
        row, parent, taken = row[usable], parent[usable], taken[usable]
        branch, bounds = branches.of_parents(parent)
        margins = self.classifiers.margins(held_out.features)(row, parent)
        row, taken = (np.repeat(values, np.diff(bounds)) for values in (row, taken))
        return self._choices(held_out, row, branch, margins, branches.node[branch] == taken, bounds)

    def calibrated(self, held_out: TrainingBatch) -> tuple[TreeScorer, sparse.csr_matrix]:
        """Return a copy calibrated on the held-out rows, and its scores for them."""
        margins, bias = self.classifiers.margins(held_out.features), self.classifiers.bias
        calibration = self.calibration.fitted(self.branches, bias, self.choices(held_out))
        calibration, scores = calibration.with_lookahead(self.marginals, margins, bias, held_out)
        return self.with_calibration(calibration), scores

    @classmethod
    def restore(
        cls, marginals: Marginals, n_features: int, settings: dict[str, Any], table: pa.Table
    ) -> TreeScorer:
        """Rebuild a scorer from its stored form."""
        classifiers = restore_classifiers(Branches.of(marginals).offsets, n_features, table)
        return cls(marginals, classifiers, TreeCalibrator.from_settings(settings))

    @property
    def _problem_rows(self) -> np.ndarray:
        return self.marginals.count[self.branches.parent]

    def _problem_columns(self) -> dict[str, Any]:
        return {"parent": self.branches.parent, "index": self.branches.node}

    def _problem_weights(self, nodes: np.ndarray) -> sparse.csr_matrix:
        """Give each node the scale of the branch that leads to it."""
        scale, _ = self._terms
        branch = np.flatnonzero(~self.branches.is_stop)
        entries = scale[branch], (self.branches.node[branch], branch)
        return sparse.csr_matrix(entries, (len(self.marginals.taxonomy), len(scale)))[nodes]

    @cached_property
    def _tree(self) -> ScoredBranches:
        return ScoredBranches.of(self.branches, *self._terms)

    @cached_property
    def _terms(self) -> tuple[np.ndarray, np.ndarray]:
        """The calibrated scale and offset of each branch."""
        return self.calibration.terms(self.branches, self.classifiers.bias)
