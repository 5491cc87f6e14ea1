"""The scorer of the split learner.

A *split* is a group of nodes with the same parents, and its *classes* are combinations of them. A
softmax gives each class a probability. P(v | its parents) is the sum over the classes that contain
node v, and P(v) is that times the lowest probability among its parents.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
from scipy import sparse

from hierspark.compute.csr import runs
from hierspark.labels.marginals import Marginals
from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.base.calibration import Choices
from hierspark.learners.base.node_scorer import NodeScorer, restore_classifiers
from hierspark.learners.base.problems import Margins
from hierspark.learners.base.scorer import Search, root_scores, with_scores
from hierspark.learners.base.segments import among_best, log_softmax
from hierspark.learners.split.calibration import SplitCalibrator
from hierspark.learners.split.problems import Splits

_MIN_PROBABILITY = 1e-30  # a sparse matrix would lose a node that was reached with probability 0


@dataclass(frozen=True)
class SplitScorer(NodeScorer[SplitCalibrator]):
    """A `Scorer` whose classifiers give a margin for each class of `splits`."""

    kind: ClassVar[str] = "split"

    splits: Splits

    def scores(self, features: sparse.csr_matrix, search: Search) -> sparse.csr_matrix:
        """Compute the probability of each node that `search` reaches."""
        groups = self.splits.groups
        margins = self.classifiers.margins(features)
        shape = features.shape[0], len(self.marginals.taxonomy)
        scores = opened = root_scores(*shape)
        is_parent = groups.parents.getnnz(axis=0) > 0
        for level in self._levels:
            row, split = groups.opened_by(opened, level)
            if not len(row):
                break
            conditional = self._conditionals(margins, row, split, search.top_down)
            parent_p = groups.min_parent_score(scores, row, split)[conditional.row]
            p = parent_p * np.minimum(conditional.data, 1)
            p = np.maximum(p, _MIN_PROBABILITY).astype(np.float32)
            row, node = row[conditional.row], conditional.col
            scores = scores + sparse.csr_matrix((p, (row, node)), shape)

            row, node, p = (array[is_parent[node]] for array in (row, node, p))
            opens = search.top_down | (p > search.floor) | among_best(p, row, search.width)
            positions = row[opens], node[opens]
            opened = opened + sparse.csr_matrix((np.ones(opens.sum()), positions), shape)
        scores.sort_indices()
        return scores

    def choices(self, held_out: TrainingBatch) -> Choices:
        """List the classes among which each row chose, in each split whose parents it holds."""
        splits = self.splits
        truth = held_out.truth(self.marginals.taxonomy)
        row, split = splits.groups.calibration_pairs(truth, splits.offsets)
        is_trained = splits.group_rows[split] > 0
        row, split = row[is_trained], split[is_trained]
        margins = self.classifiers.margins(held_out.features)(row, split)
        classes, bounds = runs(splits.offsets, split)
        row = np.repeat(row, np.diff(bounds))
        fractions = splits.fractions(truth)[row, classes].A1 if len(row) else np.zeros(0)
        return self._choices(held_out, row, classes, margins, fractions, bounds)

    def calibrated(self, held_out: TrainingBatch) -> tuple[SplitScorer, sparse.csr_matrix]:
        """Return a copy calibrated on the held-out rows, and its scores for them."""
        choices = self.choices(held_out)
        if choices.bounds is None or not len(choices.problem):
            return with_scores(self, held_out)
        bias, targets = self.classifiers.bias, choices.target * choices.weight
        calibration = self.calibration.fitted(
            self.splits, bias, choices.problem, choices.bounds, choices.margins, targets
        )
        return with_scores(self.with_calibration(calibration), held_out)

    @classmethod
    def restore(
        cls, marginals: Marginals, n_features: int, settings: dict[str, Any], table: pa.Table
    ) -> SplitScorer:
        """Rebuild a scorer from its stored form."""
        split, count = np.array(table["split"]), np.array(table["count"])
        splits = Splits.of(marginals, split, table["indices"].combine_chunks(), count)
        classifiers = restore_classifiers(splits.offsets, n_features, table)
        return cls(marginals, classifiers, SplitCalibrator.from_settings(settings), splits)

    @property
    def _problem_rows(self) -> np.ndarray:
        return self.splits.group_rows[self.splits.split]

    def _problem_columns(self) -> dict[str, Any]:
        members = self.splits.members
        return {
            "split": self.splits.split,
            "indices": pa.ListArray.from_arrays(members.indptr, members.indices),
            "count": self.splits.count,
        }

    def _problem_weights(self, nodes: np.ndarray) -> sparse.csr_matrix:
        """Contrast the mean of the classes that contain a node with that of its split's others."""
        split, count = self.splits.split, self.splits.count
        contrasts = np.zeros((len(nodes), len(split)))
        for i, contains in enumerate(self.splits.members[:, nodes].T.toarray()):
            lacks = np.isin(split, split[contains > 0]) & (contains == 0)
            if lacks.any():
                contrasts[i] = contains * count / (contains @ count)
                contrasts[i] -= lacks * count / (lacks @ count)
        scale, _ = self._terms
        return sparse.csr_matrix(contrasts * scale)

    def _conditionals(
        self, margins: Margins, row: np.ndarray, split: np.ndarray, only_best: bool
    ) -> sparse.coo_matrix:
        """Compute P(node | parents) for (row, split) pairs, with the shape (n_pairs, n_nodes).

        With `only_best`, keep only the nodes of each pair's most probable class.
        """
        scale, offset = self._terms
        members = self.splits.members
        classes, bounds = runs(self.splits.offsets, split)
        logits = margins(row, split) * scale[classes] + offset[classes]
        p = np.maximum(np.exp(log_softmax(logits, bounds)), _MIN_PROBABILITY)
        class_p = sparse.csr_matrix((p, classes, bounds), (len(row), members.shape[0]))
        conditional = class_p @ members
        if only_best:
            max_logits = np.repeat(np.maximum.reduceat(logits, bounds[:-1]), np.diff(bounds))
            best = np.flatnonzero(logits == max_logits)
            first_best = best[np.searchsorted(best, bounds[:-1])]
            conditional = conditional.multiply(members[classes[first_best]])
        return conditional.tocoo()

    @cached_property
    def _terms(self) -> tuple[np.ndarray, np.ndarray]:
        """The calibrated scale and offset of each class."""
        return self.calibration.terms(self.splits, self.classifiers.bias)

    @cached_property
    def _levels(self) -> list[np.ndarray]:
        return self.splits.groups.levels(self.marginals.taxonomy)
