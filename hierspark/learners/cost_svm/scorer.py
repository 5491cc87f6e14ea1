"""The scorer of the cost-sensitive SVM: one softmax over the labels, summed up the tree."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
from scipy import sparse, special

from hierspark.labels.marginals import Marginals
from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.base.linear_classifiers import LinearClassifiers
from hierspark.learners.base.scorer import Search, with_scores
from hierspark.learners.cost_svm.calibration import CostSvmCalibrator
from hierspark.learners.cost_svm.compressed_tree import CompressedTree, Regulariser
from hierspark.learners.cost_svm.solver import chunks

_SHARPNESSES = (1.0, 1.15, 1.3)
_DENSE_FROM = 0.2  # a feature with weights in this share of the slots is quicker as a dense row


@dataclass(frozen=True)
class CostSvmScorer:
    """A `Scorer` with a column of `weights` and a `bias` for each slot of a `CompressedTree`."""

    kind: ClassVar[str] = "flat"

    marginals: Marginals
    regulariser: Regulariser
    weights: sparse.csr_matrix
    bias: np.ndarray
    calibration: CostSvmCalibrator

    def __reduce__(self) -> tuple[Any, ...]:
        return CostSvmScorer, tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def skeleton(self) -> CompressedTree:
        """What the columns of the weights stand for."""
        return CompressedTree.of(self.marginals, self.regulariser)

    @cached_property
    def _below(self) -> sparse.csr_matrix:
        """For each node, the labels in its subtree."""
        return self.marginals.taxonomy.closure(self.skeleton.labels).T.tocsr().astype(np.float32)

    @cached_property
    def _frequent(self) -> tuple[np.ndarray, np.ndarray]:
        is_frequent = np.diff(self.weights.indptr) > _DENSE_FROM * len(self.bias)
        return is_frequent, self.weights[is_frequent].toarray()

    def margins(self, features: sparse.csr_matrix) -> Iterator[np.ndarray]:
        """Each label's f(x) less the row's mean, a few rows at a time."""
        is_frequent, dense = self._frequent
        frequent, rare = features[:, is_frequent], features.copy()
        rare.data[is_frequent[rare.indices]] = 0
        rare.eliminate_zeros()
        for part in chunks(features.shape[0], len(self.marginals.taxonomy)):
            by_slot = frequent[part] @ dense + (rare[part] @ self.weights).toarray() + self.bias
            margins = by_slot @ self.skeleton.paths.T
            yield margins - margins.mean(axis=1, keepdims=True)

    def scores(self, features: sparse.csr_matrix, search: Search) -> sparse.csr_matrix:
        scale, offset = self.calibration.terms(self.marginals)
        parts = [sparse.csr_matrix((0, len(self.marginals.taxonomy)), dtype=np.float32)]
        for margins in self.margins(features):
            parts.append(self._reached(self._mass(margins * scale + offset), search))
        return sparse.vstack(parts, "csr")

    def _mass(self, scores: np.ndarray) -> np.ndarray:
        """From the labels' scores, P(subtree) as nodes × rows."""
        mass = self._below @ special.softmax(scores, axis=1).T
        return (mass / mass[0]).astype(np.float32, copy=False)

    def _reached(self, mass: np.ndarray, search: Search) -> sparse.csr_matrix:
        """From nodes × rows, what a `search` from the root would see."""
        taxonomy = self.marginals.taxonomy
        reached, opened = np.ones((2, *mass.shape), bool)
        for level in taxonomy.levels[1:]:
            reached[level] = seen = (
                opened[taxonomy.parent[level]] & (self.marginals.count[level] > 0)[:, None]
            )
            p, width = mass[level] * seen, min(search.width, len(level))
            best = np.partition(p, -width, axis=0)[-width] if width > 1 else p.max(axis=0)
            opened[level] = seen & ((p > search.floor) | (p >= best))
        rows, nodes = np.nonzero(reached.T)
        return sparse.csr_matrix((mass[nodes, rows], (rows, nodes)), mass.shape[::-1])

    def at_temperature(self, temperature: float) -> CostSvmScorer:
        return self.with_calibration(CostSvmCalibrator.at(temperature))

    def calibrated(self, held_out: TrainingBatch) -> tuple[CostSvmScorer, sparse.csr_matrix]:
        margins = self.margins(held_out.features)
        likely = self.calibration.fitted(self.marginals, margins, held_out)
        # A few hopeless rows flatten the most likely softmax, and then answers back off too far.
        # So the Brier score and the risk, which bound each row's say, choose its sharpness.
        taxonomy, (scale, offset) = self.marginals.taxonomy, likely.terms(self.marginals)
        edge_weight, errors = self.marginals.edge_weight, np.zeros(len(_SHARPNESSES))
        parts = chunks(len(held_out), len(taxonomy))
        for part, chunk in zip(parts, self.margins(held_out.features), strict=True):
            truth = taxonomy.closure(held_out.labels[part]).T.toarray()
            for at, sharpness in enumerate(_SHARPNESSES):
                miss = np.abs(self._mass(sharpness * (chunk * scale + offset)) - truth)
                errors[at] += edge_weight @ (miss**2 + (miss > 0.5)) @ held_out.weights[part]
        fitted = likely.sharpened(_SHARPNESSES[errors.argmin()])
        return with_scores(self.with_calibration(fitted), held_out)

    def with_calibration(self, calibration: CostSvmCalibrator) -> CostSvmScorer:
        return replace(self, calibration=calibration)

    def node_weights(self, nodes: np.ndarray) -> sparse.csr_matrix:
        """The mean weights of the labels below each node, less those below its parent."""
        marginals = self.marginals
        rows = sparse.diags(marginals.direct_count[self.skeleton.labels].astype(float))
        means = sparse.diags(1 / np.maximum(marginals.count, 1)) @ self._below @ rows
        has_rows = sparse.diags(np.sign(marginals.count[nodes]).astype(float))
        contrast = has_rows @ (means[nodes] - means[marginals.taxonomy.parent[nodes]])
        by_slot = contrast @ self.skeleton.paths * self.calibration.of_scale[0]
        by_slot.data[np.abs(by_slot.data) < 1e-9] = 0  # the shared path cancels
        return (self.weights @ by_slot.T.astype(np.float32)).T.tocsr()

    def stored(self) -> tuple[dict[str, Any], pa.Table]:
        node = self.skeleton.node
        bank = LinearClassifiers(np.array([0, len(node)]), self.weights.T.tocsr(), self.bias)
        table = pa.table({"parent": node[self.skeleton.parent], "index": node, **bank.columns()})
        return {"regulariser": self.regulariser, **asdict(self.calibration)}, table

    @classmethod
    def restore(
        cls, marginals: Marginals, features: int, settings: dict[str, Any], table: pa.Table
    ) -> CostSvmScorer:
        regulariser = settings["regulariser"]
        slots = len(CompressedTree.of(marginals, regulariser))
        bank = LinearClassifiers.restore(np.array([0, slots]), features, table)
        calibration = CostSvmCalibrator(tuple(settings["of_scale"]), tuple(settings["of_offset"]))
        return cls(marginals, regulariser, bank.weights.T.tocsr(), bank.bias, calibration)
