"""The trained cost-sensitive SVM: one softmax over the labels, summed up the taxonomy.

The *labels* are the nodes that label some training row. The model has a weight vector for each
*vertex* of a `CompressedTree`, and a label's *margin* is the sum of the vertices' linear scores
along its path. Calibration scales and shifts the margins into logits. The probability of a node's
subtree is the sum of their softmax over the labels in it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
from scipy import sparse, special

from hierspark.labels.marginals import Marginals
from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.base.block_weights import BlockWeights
from hierspark.learners.base.calibration import Choices
from hierspark.learners.base.linear_classifiers import LinearClassifiers
from hierspark.learners.base.scorer import Search, with_scores
from hierspark.learners.cost_svm.calibration import CostSvmCalibrator
from hierspark.learners.cost_svm.compressed_tree import CompressedTree, Regulariser
from hierspark.learners.cost_svm.solver import chunks

_SHARPNESSES = (1.0, 1.15, 1.3)  # the factors of the logits among which calibration chooses
# A feature with weights at more than this fraction of the vertices is quicker as a dense row.
_DENSE_FRACTION = 0.2
_MAX_CHOICE_ENTRIES = 2_000_000


@dataclass(frozen=True)
class CostSvmScorer:
    """The `Scorer` of the cost-sensitive SVM.

    Attributes
    ----------
    marginals : Marginals
        The label counts of the training rows.
    regulariser : {"tree", "plain"}
        With `marginals`, this determines the vertices.
    weights : csr_matrix of shape (n_features, n_vertices)
    bias : ndarray of shape (n_vertices,)
    calibration : CostSvmCalibrator
        The map from margins to logits.
    """

    kind: ClassVar[str] = "flat"

    marginals: Marginals
    regulariser: Regulariser
    weights: sparse.csr_matrix
    bias: np.ndarray
    calibration: CostSvmCalibrator

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle without the cached properties."""
        return CostSvmScorer, tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def tree(self) -> CompressedTree:
        """The tree whose vertices are the columns of `weights`."""
        return CompressedTree.of(self.marginals, self.regulariser)

    def margins(self, features: sparse.csr_matrix) -> Iterator[np.ndarray]:
        """Yield the margins less each row's mean, in chunks of shape (n_chunk_rows, n_labels)."""
        is_frequent, dense_weights = self._frequent_features
        frequent = features[:, is_frequent]
        rare = features.copy()
        rare.data[is_frequent[rare.indices]] = 0
        rare.eliminate_zeros()
        for chunk in chunks(features.shape[0], len(self.marginals.taxonomy)):
            rare_scores = (rare[chunk] @ self.weights).toarray()
            vertex_scores = frequent[chunk] @ dense_weights + rare_scores + self.bias
            margins = vertex_scores @ self.tree.paths.T
            yield margins - margins.mean(axis=1, keepdims=True)

    def scores(self, features: sparse.csr_matrix, search: Search) -> sparse.csr_matrix:
        """Compute P(subtree | x), as rows × nodes, for the nodes that `search` reaches."""
        scale, offset = self.calibration.terms(self.marginals)
        parts = [sparse.csr_matrix((0, len(self.marginals.taxonomy)), dtype=np.float32)]
        for margins in self.margins(features):
            probabilities = self._subtree_probabilities(margins * scale + offset)
            parts.append(self._keep_reached(probabilities, search))
        return sparse.vstack(parts, "csr")

    def at_temperature(self, temperature: float) -> CostSvmScorer:
        """Return a copy whose logits are the margins divided by `temperature`."""
        return self.with_calibration(CostSvmCalibrator.at(temperature))

    def calibrated(self, held_out: TrainingBatch) -> tuple[CostSvmScorer, sparse.csr_matrix]:
        """Fit the calibration to held-out rows; return the new scorer and its scores for them."""
        margins = self.margins(held_out.features)
        calibration = self.calibration.fitted(self.marginals, margins, held_out)
        calibration = calibration.sharpened(self._best_sharpness(calibration, held_out))
        return with_scores(self.with_calibration(calibration), held_out)

    def with_calibration(self, calibration: CostSvmCalibrator) -> CostSvmScorer:
        """Return a copy with another calibration."""
        return replace(self, calibration=calibration)

    def choices(self, held_out: TrainingBatch) -> Choices:
        """List all labels as the options of each row, skipping rows if that makes too many."""
        labels = self.tree.labels
        step = 1 + len(held_out) * len(labels) // _MAX_CHOICE_ENTRIES
        held_out = held_out.take(np.arange(0, len(held_out), step))
        scale, offset = self.calibration.terms(self.marginals)
        margins = np.vstack(list(self.margins(held_out.features)))
        return Choices(
            problem=np.tile(np.arange(len(labels)), len(held_out)),
            n_rows=np.full(margins.size, self.marginals.rows),
            margins=margins.ravel(),
            logits=(margins * scale + offset).ravel(),
            target=np.float32(held_out.labels[:, None] == labels).ravel(),
            weight=np.repeat(held_out.weights / (held_out.weights.mean() or 1), len(labels)),
            bounds=np.arange(len(held_out) + 1) * len(labels),
        )

    @classmethod
    def blend(cls, scorers: Sequence[CostSvmScorer], weights: BlockWeights) -> CostSvmScorer:
        """Sum the margins of scorers that were fitted to other features of the same rows."""
        factors = weights.for_classifiers(np.array([scorers[0].marginals.rows]))[:, 0]
        weighted = list(zip(factors, scorers, strict=True))
        return replace(
            scorers[0],
            weights=sum(factor * scorer.weights for factor, scorer in weighted),
            bias=np.sum([factor * scorer.bias for factor, scorer in weighted], axis=0),
        )

    def node_weights(self, nodes: np.ndarray) -> sparse.csr_matrix:
        """Compute how much each feature favours each of `nodes`, as nodes × features.

        That is the mean weight vector of the labels in the node's subtree, weighted by their rows,
        less the same mean for its parent.
        """
        marginals = self.marginals
        label_counts = sparse.diags(marginals.direct_count[self.tree.labels].astype(float))
        per_row = sparse.diags(1 / np.maximum(marginals.count, 1))
        label_fractions = per_row @ self._subtree_labels @ label_counts
        has_rows = sparse.diags(np.sign(marginals.count[nodes]).astype(float))
        parents = marginals.taxonomy.parent[nodes]
        contrast = has_rows @ (label_fractions[nodes] - label_fractions[parents])
        by_vertex = contrast @ self.tree.paths * self.calibration.scale_coef[0]
        by_vertex.data[np.abs(by_vertex.data) < 1e-9] = 0  # the shared path cancels
        return (self.weights @ by_vertex.T.astype(np.float32)).T.tocsr()

    def stored(self) -> tuple[dict[str, Any], pa.Table]:
        """Return the stored form: settings for JSON, and a table with a row for each vertex."""
        settings = {"regulariser": self.regulariser, **self.calibration.to_settings()}
        node = self.tree.node
        classifiers = LinearClassifiers(np.array([0, len(node)]), self.weights.T.tocsr(), self.bias)
        table = pa.table({"parent": node[self.tree.parent], "index": node, **classifiers.columns()})
        return settings, table

    @classmethod
    def restore(
        cls, marginals: Marginals, n_features: int, settings: dict[str, Any], table: pa.Table
    ) -> CostSvmScorer:
        """Rebuild a scorer from its stored form."""
        regulariser = settings["regulariser"]
        n_vertices = len(CompressedTree.of(marginals, regulariser))
        classifiers = LinearClassifiers.restore(np.array([0, n_vertices]), n_features, table)
        weights = classifiers.weights.T.tocsr()
        calibration = CostSvmCalibrator.from_settings(settings)
        return cls(marginals, regulariser, weights, classifiers.bias, calibration)

    @cached_property
    def _subtree_labels(self) -> sparse.csr_matrix:
        """A matrix of nodes × labels, with a 1 where the label is in the node's subtree."""
        return self.marginals.taxonomy.closure(self.tree.labels).T.tocsr().astype(np.float32)

    @cached_property
    def _frequent_features(self) -> tuple[np.ndarray, np.ndarray]:
        """A mask of the features that have weights at many vertices, and those weights, dense."""
        is_frequent = np.diff(self.weights.indptr) > _DENSE_FRACTION * len(self.bias)
        return is_frequent, self.weights[is_frequent].toarray()

    def _subtree_probabilities(self, logits: np.ndarray) -> np.ndarray:
        """Convert logits, as rows × labels, to P(subtree | x), as nodes × rows."""
        probabilities = self._subtree_labels @ special.softmax(logits, axis=1).T
        return (probabilities / probabilities[0]).astype(np.float32, copy=False)

    def _keep_reached(self, probabilities: np.ndarray, search: Search) -> sparse.csr_matrix:
        """Turn nodes × rows into rows × nodes, keeping what a search from the root would reach."""
        taxonomy = self.marginals.taxonomy
        is_reached, is_expanded = np.ones((2, *probabilities.shape), bool)
        for level in taxonomy.levels[1:]:
            has_rows = self.marginals.count[level] > 0
            reached = is_expanded[taxonomy.parent[level]] & has_rows[:, None]
            candidates = probabilities[level] * reached
            width = min(search.width, len(level))
            if width > 1:
                cutoff = np.partition(candidates, -width, axis=0)[-width]
            else:
                cutoff = candidates.max(axis=0)
            is_reached[level] = reached
            is_expanded[level] = reached & ((candidates > search.floor) | (candidates >= cutoff))
        rows, nodes = np.nonzero(is_reached.T)
        return sparse.csr_matrix((probabilities[nodes, rows], (rows, nodes)), is_reached.T.shape)

    def _best_sharpness(self, calibration: CostSvmCalibrator, held_out: TrainingBatch) -> float:
        """Choose the factor of the logits with the smallest sum of Brier score and risk.

        A few badly misclassified rows flatten a softmax that is fitted by maximum likelihood, and
        predictions then stop too near the root. These two measures bound the effect of any one row.
        """
        taxonomy = self.marginals.taxonomy
        edge_weight = self.marginals.edge_weight
        scale, offset = calibration.terms(self.marginals)
        losses = np.zeros(len(_SHARPNESSES))
        row_chunks = chunks(len(held_out), len(taxonomy))
        for chunk, margins in zip(row_chunks, self.margins(held_out.features), strict=True):
            truth = taxonomy.closure(held_out.labels[chunk]).T.toarray()
            logits = margins * scale + offset
            for index, sharpness in enumerate(_SHARPNESSES):
                error = np.abs(self._subtree_probabilities(sharpness * logits) - truth)
                losses[index] += edge_weight @ (error**2 + (error > 0.5)) @ held_out.weights[chunk]
        return _SHARPNESSES[losses.argmin()]
