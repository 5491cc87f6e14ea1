"""The scorer for label sets and DAGs.

Each node v has a classifier for P(v | its parents), and P(v) is that times the lowest probability
among its parents. Nodes with the same parents form a *sibling group*, and are scored together.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
from scipy import sparse, special

from hierspark.compute.csr import runs
from hierspark.labels.marginals import Marginals
from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.base.calibration import Choices
from hierspark.learners.base.node_scorer import NodeScorer, restore_classifiers
from hierspark.learners.base.scorer import Search, root_scores, with_scores
from hierspark.learners.multilabel.calibration import PlattCalibrator
from hierspark.learners.multilabel.problems import Conditionals, SiblingGroups


class MultilabelScorer(NodeScorer[PlattCalibrator]):
    """A `Scorer` with an independent classifier for each node that has training rows."""

    kind: ClassVar[str] = "conditional"

    def scores(self, features: sparse.csr_matrix, search: Search) -> sparse.csr_matrix:
        """Compute the probability of each node whose parents are all above ``search.floor``."""
        groups = self._groups
        margins = self.classifiers.margins(features)
        scale, offset = self._terms
        scores = root_scores(features.shape[0], len(self.marginals.taxonomy))
        for level in self._levels:  # a group's parents all lie on the levels above it
            row, group = groups.opened_by(scores > max(search.floor, 0), level)
            if not len(row):
                break
            problem, bounds = runs(groups.offsets, group)
            sizes = np.diff(bounds)
            conditional = special.expit(margins(row, group) * scale[problem] + offset[problem])
            p = np.repeat(groups.min_parent_score(scores, row, group), sizes) * conditional
            positions = np.repeat(row, sizes), groups.node[problem]
            scores += sparse.csr_matrix((p.astype(np.float32), positions), scores.shape)
        scores.sort_indices()
        return scores

    def choices(self, held_out: TrainingBatch) -> Choices:
        """List the nodes whose parents each row holds, and whether it holds them too."""
        groups = self._groups
        truth = held_out.truth(self.marginals.taxonomy)
        row, group = groups.calibration_pairs(truth, groups.offsets)
        problem, bounds = runs(groups.offsets, group)
        is_trained = ~self._problems.is_certain[problem]
        margins = self.classifiers.margins(held_out.features)(row, group)[is_trained]
        row, problem = np.repeat(row, np.diff(bounds))[is_trained], problem[is_trained]
        is_true = truth[row, groups.node[problem]].A1 if len(row) else np.zeros(0)
        return self._choices(held_out, row, problem, margins, is_true, None)

    def calibrated(self, held_out: TrainingBatch) -> tuple[MultilabelScorer, sparse.csr_matrix]:
        """Return a copy calibrated on the held-out rows, and its scores for them."""
        choices = self.choices(held_out)
        if not len(choices.problem):
            return with_scores(self, held_out)
        nodes, bias = self._groups.node[choices.problem], self.classifiers.bias[choices.problem]
        calibration = self.calibration.fitted(
            self.marginals, nodes, bias, choices.margins, choices.target, choices.weight
        )
        return with_scores(self.with_calibration(calibration), held_out)

    @classmethod
    def restore(
        cls, marginals: Marginals, n_features: int, settings: dict[str, Any], table: pa.Table
    ) -> MultilabelScorer:
        """Rebuild a scorer from its stored form."""
        classifiers = restore_classifiers(SiblingGroups.of(marginals).offsets, n_features, table)
        return cls(marginals, classifiers, PlattCalibrator.from_settings(settings))

    @property
    def _problem_rows(self) -> np.ndarray:
        return self.marginals.parents_count[self._groups.node]

    def _problem_columns(self) -> dict[str, Any]:
        return {"index": self._groups.node}

    def _problem_weights(self, nodes: np.ndarray) -> sparse.csr_matrix:
        """Give each node the scale of its own classifier."""
        scale, _ = self._terms
        entries = scale, (self._groups.node, np.arange(len(scale)))
        return sparse.csr_matrix(entries, (len(self.marginals.taxonomy), len(scale)))[nodes]

    @cached_property
    def _problems(self) -> Conditionals:
        return Conditionals(self.marginals, by_cost=False)

    @property
    def _groups(self) -> SiblingGroups:
        return self._problems.groups

    @cached_property
    def _levels(self) -> list[np.ndarray]:
        return self._groups.levels(self.marginals.taxonomy)

    @cached_property
    def _terms(self) -> tuple[np.ndarray, np.ndarray]:
        """The scale and offset of each problem. A node that its parents imply has probability 1."""
        nodes, bias = self._groups.node, self.classifiers.bias
        scale, offset = self.calibration.terms(self.marginals, nodes, bias)
        return scale, np.where(self._problems.is_certain, np.inf, offset)
